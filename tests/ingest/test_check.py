import shutil

import pytest

from tests.ingest.archive import REGION, checked, found_on, index, records, stray_files


def spoil(library, slide, kind, how="flip"):
    name = getattr(records(library)[slide], kind)
    path = library.backend.archive.files.path(name)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.unlink()
    if how != "delete":
        path.write_bytes(data if how == "flip" else data[:5])
    return name


def test_a_sound_library_is_left_as_it_is(library):
    before = records(library)
    assert dict(checked(library)) == {"damaged": [], "rebuilt": [], "failures": []}
    assert records(library) == before


@pytest.mark.parametrize(
    ("kind", "how", "rebuilt"),
    [
        ("maps", "flip", ["b"]),
        ("maps", "cut", ["b"]),
        ("codes", "delete", ["b"]),
        ("basis", "flip", ["a", "b", "c"]),
        ("space", "flip", ["a", "b", "c"]),
    ],
)
def test_each_kind_of_file_is_rebuilt_and_labels_stay(library, kind, how, rebuilt):
    answer = library.query("b", REGION)
    library.label(answer.session, {hit.id: True for hit in answer.hits})
    name = spoil(library, "b", kind, how)
    assert dict(checked(library)) == {"damaged": [name], "rebuilt": rebuilt, "failures": []}
    assert found_on(library) == {"a", "b", "c"}
    assert not any(label.lost for label in library.session(answer.session).labels)
    assert not checked(library).damaged
    assert not stray_files(library)


def test_codes_are_rebuilt_without_the_slide_and_a_running_search_recovers(library, folder):
    spoil(library, "b", "codes", "delete")
    assert not library.query("a", REGION).complete
    (folder / "b.png").unlink()
    report = checked(library)
    assert (report.rebuilt, [one.cause for one in report.failures]) == (["b"], ["missing"])
    assert found_on(library) == {"a", "b", "c"}


def test_maps_of_a_moved_slide_are_rebuilt_once_it_is_found(library, folder):
    spoil(library, "b", "maps")
    moved = (folder / "b.png").rename(folder.parent / "b.png")
    assert [one.cause for one in checked(library).failures] == ["missing"]
    index(library, moved)
    assert checked(library).rebuilt == ["b"]


def test_what_cannot_be_rebuilt_can_be_removed(library, folder):
    spoil(library, "b", "maps", "cut")
    spoil(library, "a", "space")
    (folder / "b.png").unlink()
    assert checked(library).failures
    library.remove_slide("b")
    assert not checked(library).failures
    assert found_on(library) == {"a", "c"}


def test_a_changed_slide_is_encoded_again(library, folder):
    shutil.copy(folder / "a.png", folder / "b.png")
    assert checked(library).rebuilt == ["b"]


def test_a_damaged_atlas_is_named(library):
    points = [{"slide": s, "x": x, "y": 80, "label": str(x)} for s in "abc" for x in (50, 120)]
    library.build_atlas(points=points, patch=32, name="types")
    [file] = library.path.glob("index/atlases/*")
    file.write_bytes(b"")
    [failure] = checked(library).failures
    assert failure.message == "The atlas 'types' is damaged: build it again."
