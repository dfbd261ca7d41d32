import csv
import io
import zipfile

from cbir_ray.annotations.training_set import LabelledCrop, training_set
from cbir_ray.models.base import Region


def test_the_manifest_names_each_crops_file_and_case(slides):
    crops = [
        LabelledCrop(slides["k7"], Region.of(1, 2, 30, 30), "right"),
        LabelledCrop(slides["k7"], Region.of(1, 2, 60, 60), "right"),
        LabelledCrop(slides["007"], Region.of(5, 6, 30, 30), "a/b"),
    ]
    file = training_set("set.zip", crops, [b"0", b"1", b"2"], "png")
    archive = zipfile.ZipFile(io.BytesIO(file.data))
    rows = list(csv.DictReader(io.StringIO(archive.read("manifest.csv").decode())))
    assert [(archive.read(row["path"]), row["label"], row["case"]) for row in rows] == [
        (b"0", "right", "case k7"),
        (b"1", "right", "case k7"),
        (b"2", "a/b", "case 007"),
    ]
    assert rows[2]["path"] == "a_b/a_b_007_x5_y6.png"
