import os
import shutil

import pytest

from cbir_ray.errors import InvalidError
from cbir_ray.ingest import plan
from tests.ingest.archive import REGION, found_on, index, records, stray_files, write_images


def maps(library):
    return {name: slide.maps for name, slide in records(library).items()}


def manifest(folder, text):
    (folder / "slides.csv").write_text(text)
    return folder / "slides.csv"


def labelled(library):
    return library.label(library.query("a", REGION).session, [label("b")]).id


def label(slide):
    return {"slide": slide, "region": REGION, "relevant": True}


def test_adding_or_touching_a_slide_encodes_no_other(library, folder):
    before = maps(library)
    os.utime(folder / "a.png", (1, 1))
    report = index(library, write_images(folder, "d"))
    assert (report.indexed, report.unchanged) == (["d"], ["a", "b", "c"])
    assert maps(library).items() > before.items()


def test_moved_and_renamed_slides_keep_their_maps_ids_and_labels(library, folder):
    before, session = maps(library), labelled(library)
    moved = folder.rename(folder.with_name("moved"))
    (moved / "b.png").rename(moved / "renamed.png")
    assert index(library, moved).unchanged == ["a", "b", "c"]
    assert maps(library) == before
    assert library.crop("b", REGION).data
    assert [one.lost for one in library.session(session).labels] == [False]


def test_a_slide_moved_named_and_rescaled_at_once_is_still_one_slide(library, folder):
    session = labelled(library)
    (folder / "b.png").rename(folder / "moved.png")
    report = index(library, manifest(folder, "path,slide,mpp\nmoved.png,kidney,2\n"))
    assert (report.indexed, report.unchanged) == (["kidney"], [])
    assert list(records(library)) == ["a", "c", "kidney"]
    assert [one.lost for one in library.session(session).labels] == [False]


def test_files_with_one_stem_are_all_kept_under_lasting_ids(library, folder):
    other = write_images(folder.with_name("second"), "a")
    shutil.copy(folder / "c.png", other / "a.jpg")
    assert index(library, other).indexed == ["a~second", "a~second~png"]
    paths = {name: slide.path for name, slide in records(library).items()}
    assert not index(library, other, folder).indexed
    assert {name: slide.path for name, slide in records(library).items()} == paths


def test_a_manifest_cannot_give_one_id_to_two_files(empty, folder):
    report = index(empty, manifest(folder, "path,slide\na.png,007\nb.png,007\n"))
    assert report.indexed == ["007"]
    assert "'007' of b.png already belongs to" in report.failures[0].message


def test_a_copy_that_takes_over_an_id_leaves_the_original_a_slide_of_its_own(library, folder):
    shutil.copy(folder / "a.png", folder.parent / "copy.png")
    index(library, manifest(folder.parent, "path,slide\ncopy.png,a\n"), folder)
    assert list(records(library)) == ["a", "a~slides", "b", "c"]


def test_a_changed_file_is_never_shown_stale_and_is_encoded_again(library, folder):
    session = labelled(library)
    shutil.copy(write_images(folder.with_name("other"), "b") / "b.png", folder)
    with pytest.raises(InvalidError, match="has changed"):
        library.crop("b", REGION)
    assert index(library, folder).indexed == ["b"]
    assert [one.lost for one in library.session(session).labels] == [True]
    assert not stray_files(library)


def test_any_write_to_a_file_too_large_to_hash_encodes_it_again(library, folder, monkeypatch):
    monkeypatch.setattr(plan, "WHOLE_UP_TO", 0)
    os.utime(folder / "a.png", (1, 1))
    assert index(library, folder).indexed == ["a"]
    assert not index(library, folder).indexed


@pytest.mark.parametrize("setting", [{"mpp": 2}, {"smallest": 80}])
def test_a_changed_setting_encodes_again_and_then_stays(library, folder, setting):
    assert index(library, folder / "a.png", **setting).indexed == ["a"]
    assert not index(library, folder).indexed


def test_a_manifest_sets_and_clears_details_and_a_folder_leaves_them(library, folder):
    index(library, manifest(folder, "path,case,cloud\na.png,7,yes\n"))
    index(library, folder)
    assert (records(library)["a"].case, records(library)["a"].cloud) == ("7", True)
    assert not index(library, manifest(folder, "path,case,cloud\na.png,,\n")).indexed
    assert (records(library)["a"].case, records(library)["a"].cloud) == (None, False)


def test_removal_takes_the_features_away_and_names_the_sessions(library):
    session, before = labelled(library), records(library)["b"]
    assert library.remove_slide("b").sessions == [session]
    assert found_on(library) == {"a", "c"}
    assert not library.backend.archive.files.path(before.maps).exists()
    assert not stray_files(library)
