import json
import shutil

import pytest

from cbir_ray import Library
from cbir_ray.catalog.catalog import FORMAT
from tests.catalog.stored_library import FOLDER
from tests.ingest.archive import REGION, checked, found_on, index, write_images


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_library_opens_searches_and_grows(tmp_path, version):
    shutil.unpack_archive(FOLDER / f"format{version}.zip", tmp_path)
    hits = json.loads((tmp_path / "hits.json").read_text())
    with Library(tmp_path / "library") as library:
        assert [(slide.id, slide.case, slide.tags) for slide in library.slides()] == [
            ("a", "007", {"stain": "PAS"}),
            ("b", "008", {"stain": "H&E"}),
        ]
        labels = library.session("nuclei").labels
        assert [(one.hit, one.relevant) for one in labels] == [(hits[0], True), (hits[1], False)]
        assert index(library, tmp_path / "slides").unchanged == ["a", "b"]
        # Pixels encoded today have to find their own place in the maps stored then.
        found = library.query(image=library.crop("a", REGION).data).hits[0]
        assert (found.slide, found.region.centre) == ("a", pytest.approx((64, 64), abs=16))
        assert library.feedback("nuclei").hits
        index(library, write_images(tmp_path / "slides", "c"))
        assert found_on(library) == {"a", "b", "c"}
        assert dict(checked(library)) == {"damaged": [], "rebuilt": [], "failures": []}
