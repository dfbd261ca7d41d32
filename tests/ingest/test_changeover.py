import pytest

from cbir_ray.catalog.changeover import waiting
from cbir_ray.errors import InvalidError
from cbir_ray.ingest import changeover
from tests.encoders.test_registry import write_network
from tests.ingest.archive import REGION, checked, found_on, records, stray_files


@pytest.fixture
def network(tmp_path):
    return write_network(tmp_path / "network.onnx")


def test_every_slide_changes_over_and_labels_stay(library, folder, network):
    answer = library.query("a", REGION)
    labels = library.label(answer.session, {answer.hits[0].id: True}).labels
    points = [{"slide": s, "x": x, "y": 80, "label": str(x)} for s in "abc" for x in (50, 120)]
    library.build_atlas(points=points, patch=32, name="types")
    report = library.index(folder / "a.png", encoder=network)
    assert (report.indexed, report.failures) == (["a", "b", "c"], [])
    assert library.status().encoder.startswith("onnx:")
    assert library.session(answer.session).labels == labels
    assert library.feedback(answer.session).complete
    assert found_on(library) == {"a", "b", "c"}
    assert {name.partition("/")[0] for name in stray_files(library)} == {"graphs", "atlases"}
    assert not checked(library).damaged
    with pytest.raises(InvalidError, match="earlier encoder: build it again"):
        library.classify("a")


def test_the_old_encoder_serves_until_the_end_and_the_work_resumes(library, folder, network):
    before, hits = records(library), library.query("a", REGION).hits
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(changeover, "_code", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            library.index(folder, encoder=network)
    assert (records(library), library.query("a", REGION).hits) == (before, hits)
    encoded = {entry.slide.maps for entry in waiting(library.backend.archive.catalog).values()}
    library.tag("b", tags={"stain": "PAS"})
    library.index(folder, encoder=network)
    assert {slide.maps for slide in records(library).values()} == encoded
    assert records(library)["b"].tags == {"stain": "PAS"}


def test_a_slide_that_cannot_be_read_keeps_the_library_as_it_was(library, folder, network):
    (folder / "c.png").unlink()
    (failure,) = library.index(folder, encoder=network).failures
    assert (failure.cause, library.status().encoder) == ("missing", "colour-texture")
    library.remove_slide("c")
    assert library.index(folder, encoder=network).indexed == ["a", "b"]


def test_a_tag_that_is_set_while_a_slide_is_encoded_again_stays(library, folder):
    def tag(share, slide):
        library.tag("a", tags={"cloud": "no"})

    library.tag("a", tags={"cloud": "yes"})
    assert library.index(folder / "a.png", mpp=1, encoder=None, progress=tag).indexed == ["a"]
    assert records(library)["a"].tags == {"cloud": "no"}


def test_a_waiting_slide_whose_maps_have_gone_is_encoded_again(library, folder, network):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(changeover, "_code", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            library.index(folder, encoder=network)
    archive = library.backend.archive
    for entry in waiting(archive.catalog).values():
        archive.files.remove(entry.slide.maps)
    assert library.index(folder, encoder=network).indexed == ["a", "b", "c"]
    assert found_on(library) == {"a", "b", "c"}
