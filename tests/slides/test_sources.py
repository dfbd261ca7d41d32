import os
import unicodedata

import pytest

from cbir_ray.errors import ForbiddenError, NotFoundError
from cbir_ray.slides import Source, find_sources


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def from_manifest(folder, text):
    (folder / "slides.csv").write_text(text)
    return find_sources([folder / "slides.csv"])


def test_a_folder_gives_its_slides_and_nothing_else(tmp_path):
    touch(tmp_path, "a.svs", "Néphron 1.JPG", "deep/er/a.ome.tif", "scan.vms", "b.isyntax")
    touch(tmp_path, "._a.svs", "Thumbs.db", "a.xml", "a.csv", ".trash/c.svs", "__MACOSX/d.svs")
    touch(tmp_path, "scan.jpg", "scan(1,0).jpg", "scan_macro.jpg")
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    sources, failures = find_sources([tmp_path, tmp_path / "a.svs"])
    assert [source.id for source in sources] == ["Néphron 1", "a", "b", "a", "scan"]
    assert not failures


def test_what_is_missing_is_listed_and_the_rest_kept(tmp_path):
    touch(tmp_path, "a.svs", "empty/notes.txt")
    names = ["gone.svs", "a.svs", "empty", "gone.csv"]
    sources, failures = find_sources([tmp_path / name for name in names])
    assert [source.id for source in sources] == ["a"]
    assert [(path.name, type(error)) for path, error in failures] == [
        (name, NotFoundError) for name in names if name != "a.svs"
    ]


def test_a_manifest_gives_ids_cases_scales_and_tags(tmp_path):
    touch(tmp_path, "in/a.svs", "b.svs")
    text = "Path;Slide;Case;MPP;Stain\nin\\a.svs;007;01;0,25;PAS\nb.svs;;N/A;NA;\n"
    assert from_manifest(tmp_path, text) == (
        [
            Source(tmp_path / "in/a.svs", "007", True, "01", 0.25, {"stain": "PAS"}, listed=True),
            Source(tmp_path / "b.svs", "b", listed=True),
        ],
        [],
    )


def test_a_manifest_outranks_the_folder_in_either_order(tmp_path):
    touch(tmp_path, "a.svs")
    from_manifest(tmp_path, "path,case\na.svs,7\n")
    for paths in ([tmp_path, tmp_path / "slides.csv"], [tmp_path / "slides.csv", tmp_path]):
        assert [source.case for source in find_sources(paths)[0]] == ["7"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b.svs,big", "line 3: in the column 'mpp', 'big' is not a number"),
        ("b.svs,0", "line 3: an mpp of 0"),
        (",0.5", "line 3: the column 'path' is empty"),
        ("c.svs,0.5", "c.svs does not exist"),
        ("a.svs,0.25", "lists a.svs again"),
    ],
)
def test_a_bad_row_fails_alone(tmp_path, row, cause):
    touch(tmp_path, "a.svs", "b.svs")
    sources, [(_, error)] = from_manifest(tmp_path, f"path,mpp\na.svs,0.5\n{row}\n")
    assert [source.mpp for source in sources] == [0.5]
    assert cause in str(error)


def test_accents_as_a_mac_spells_them_are_matched(tmp_path):
    touch(tmp_path, unicodedata.normalize("NFD", "Néphron.svs"))
    [source], _ = from_manifest(tmp_path, "path\nNéphron.svs\n")
    assert (source.id, source.path.exists()) == ("Néphron", True)


def test_a_name_that_is_not_utf_8_fails_alone(tmp_path):
    touch(tmp_path, "a.svs", os.fsdecode(b"N\xe9phron.svs"))
    [source], [(_, error)] = find_sources([tmp_path])
    assert source.id == "a"
    assert "N?phron.svs has a name that is not UTF-8" in str(error)


def test_nothing_leads_outside_the_roots_or_tells_what_is_there(tmp_path):
    touch(tmp_path, "root/a.svs", "root2/b.svs", "root2/list.csv")
    root = tmp_path / "root"
    (root / "link.svs").symlink_to(tmp_path / "root2/b.svs")
    (root / "linked").symlink_to(tmp_path / "root2")
    (root / "rows.csv").write_text("path\n../root2/b.svs\n../root2/gone.svs\n")
    paths = [root, root / "rows.csv", root / "../root2", tmp_path / "root2/list.csv"]
    sources, failures = find_sources(paths, roots=[root])
    assert [source.id for source in sources] == ["a"]
    assert [type(error) for _, error in failures] == [ForbiddenError] * 6
