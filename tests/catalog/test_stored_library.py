import json
import shutil

import pytest

from cbir_ray import Library, Region
from cbir_ray.catalog import migration
from cbir_ray.catalog.catalog import FORMAT
from cbir_ray.catalog.records import Place
from cbir_ray.catalog.tokens import digest, list_tokens
from cbir_ray.encoders.families import MOBILENET
from cbir_ray.encoders.registry import mobilenet_weights
from tests.catalog.stored_library import FOLDER
from tests.drawn import overlap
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


def unpacked(name, folder):
    shutil.unpack_archive(FOLDER / f"{name}.zip", folder)
    return folder / "library"


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_library_of_the_default_encoder_opens_whole_without_its_slides(tmp_path, version):
    with Library(unpacked(f"format{version}-default", tmp_path)) as library:
        facts = json.loads((tmp_path / "facts.json").read_text())
        assert [(slide.profile, slide.state) for slide in library.slides()] == [
            ("tissue", "ready"),
            ("blood", "ready"),
        ]
        for slide in library.slides():
            then = facts[slide.id]
            best = library.query(slide.id, then["region"], top=3).hits[0]
            assert any(overlap(best.region, Place.from_id(hit).region) for hit in then["hits"])
            assert [one.hit for one in library.session(slide.profile).labels] == then["hits"][:1]
            assert library.feedback(slide.profile).complete
        (grid,) = library.grids()
        assert {share.label: share.points for share in grid.fractions} == {
            "cortex": 2,
            "medulla": 2,
        }
        (token,) = list_tokens(library.backend.archive.catalog)
        assert (token.name, token.role, token.digest) == ("ada", "admin", digest(facts["token"]))

        # With its slides and networks back, pixels encoded today agree with what was stored then.
        encoder = library.status().encoder
        assert library.index(tmp_path / "slides").unchanged == ["kidney", "smear"]
        assert not checked(library).failures
        assert library.status().encoder == encoder
        assert library.classify("kidney")[0].fractions == facts["fractions"]
        for slide in ("kidney", "smear"):
            region = Region.of(*facts[slide]["region"])
            found = library.query(image=library.crop(slide, region).data).hits[0]
            assert found.slide == slide
            assert overlap(found.region, region)


def test_a_migration_that_is_cut_short_changes_nothing(tmp_path, monkeypatch):
    def cut_short(db):
        step(db)
        raise KeyboardInterrupt

    folder, step = unpacked("format1", tmp_path), migration.STEPS[1]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setitem(migration.STEPS, 1, cut_short)
        Library(folder)
    with Library(folder) as library:
        assert library.status().encoder == "colour-texture"
        assert found_on(library) == {"a", "b"}


def test_the_folder_that_an_old_library_was_indexed_with_does_not_change_its_encoder(tmp_path):
    shutil.copy(mobilenet_weights(), tmp_path)
    with Library(unpacked("format1-default", tmp_path)) as library:
        report = library.index(tmp_path / "slides", encoder=str(tmp_path))
        assert (report.indexed, library.status().encoder) == ([], MOBILENET)
        assert not checked(library).damaged


def test_an_upgrade_shows_progress_and_resumes_after_a_kill(tmp_path):
    def killed_at_the_second_slide(share, slide):
        if slide == "kidney":
            raise KeyboardInterrupt

    folder, seen = unpacked("format1-default", tmp_path), []
    with pytest.raises(KeyboardInterrupt):
        Library(folder, upgrading=killed_at_the_second_slide)
    with Library(folder, upgrading=lambda share, slide: seen.append(slide)) as library:
        assert [slide.state for slide in library.slides()] == ["ready", "ready"]
    assert seen == ["kidney"]
