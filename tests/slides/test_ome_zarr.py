import json

import numpy as np
import pytest
import zarr

from cbir_ray.errors import DamagedError, ForbiddenError, UnsupportedError
from cbir_ray.slides import find_sources, fingerprint, identity, open_slide
from tests.slides.files import LABEL, difference, reduced, tissue, whole

PIXELS = tissue(300, 200)
MARKED = 255 - reduced(PIXELS, 4)
KINDS = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}


def write_image(path, levels=(PIXELS, MARKED), version="0.4", axes="cyx", name="", **options):
    """Levels a factor of four apart at 250 nm per pixel, in the first plane and time point."""
    group = zarr.create_group(path, zarr_format=2 if version == "0.4" else 3)
    ome, datasets = options.pop("ome", {}), []
    for number, pixels in enumerate(levels):
        samples = np.moveaxis(pixels, -1, 0) if "c" in axes else pixels
        for axis, letter in enumerate(axes):
            if letter in "tz":
                samples = np.stack([samples, samples // 2], axis)
        leading = (1,) * (len(axes) - 2)
        group.create_array(str(number), data=samples, chunks=(*leading, 64, 64), **options)
        scale = {"type": "scale", "scale": [*leading, 250 * 4**number, 250 * 4**number]}
        datasets.append({"path": str(number), "coordinateTransformations": [scale]})
    described = [{"name": a, "type": KINDS[a], "unit": "nanometer"} for a in axes]
    ome = {**ome, "multiscales": [{"name": name, "axes": described, "datasets": datasets}]}
    group.attrs.update(ome if version == "0.4" else {"ome": {"version": version, **ome}})
    return path


@pytest.fixture
def store(tmp_path):
    return write_image(tmp_path / "case1.ome.zarr")


@pytest.mark.parametrize(
    "options",
    [{}, {"axes": "tczyx"}, {"version": "0.5"}, {"version": "0.5", "shards": (3, 128, 128)}],
)
def test_an_image_gives_its_levels_and_scale(tmp_path, options):
    slide = open_slide(write_image(tmp_path / "a.zarr", **options))
    assert slide.mpp == pytest.approx(0.25)
    assert np.array_equal(slide.read(slide.bounds), PIXELS)
    assert np.array_equal(slide.read(slide.bounds, (75, 50)), MARKED)


def test_12_bit_grey_is_scaled(tmp_path):
    path = write_image(tmp_path / "a.zarr", [PIXELS[..., 0].astype("u2") * 16], axes="yx")
    assert difference(whole(path), PIXELS[..., [0, 0, 0]]) <= 1


def test_channels_follow_their_stated_colours(tmp_path):
    omero = {"channels": [{"color": colour} for colour in ("0000FF", "00FF00", "FF0000")]}
    path = write_image(tmp_path / "a.zarr", [PIXELS[..., ::-1]], ome={"omero": omero})
    assert np.array_equal(whole(path), PIXELS)


def test_a_bioformats2raw_store_is_read_without_its_label(tmp_path):
    path = tmp_path / "a.zarr"
    zarr.create_group(path, zarr_format=2, attributes={"bioformats2raw.layout": 3})
    write_image(path / "0", [LABEL[:400, :400]], name="label image")
    write_image(path / "1")
    assert np.array_equal(whole(path), PIXELS)


def test_a_store_in_a_folder_is_one_slide(store):
    sources, failures = find_sources([store.parent])
    assert ([(one.id, one.path) for one in sources], failures) == ([("case1", store)], [])


def test_a_missing_or_corrupt_chunk_is_white_and_counted(store):
    for channel in range(3):
        (store / f"0/{channel}.0.0").unlink()
    (store / "0/1.0.1").write_bytes(b"broken")
    slide, expected = open_slide(store), PIXELS.copy()
    expected[:64, :128] = 255
    assert np.array_equal(slide.read(slide.bounds), expected)
    assert slide.damaged_tiles == 2


@pytest.mark.parametrize("whole_up_to", [10**8, 40_000])
def test_a_fingerprint_follows_the_chunks_and_not_the_name(store, monkeypatch, whole_up_to):
    monkeypatch.setattr(identity, "WHOLE_UP_TO", whole_up_to)
    before = fingerprint(store)
    moved = store.rename(store.with_name("other.zarr"))
    assert fingerprint(moved) == before
    (moved / "0/1.1.1").write_bytes(b"other")
    assert fingerprint(moved) != before


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"shape": [5, 200, 300]}, UnsupportedError, "5 channels"),
        ({"compressor": {"id": "secret"}}, UnsupportedError, "compression"),
        # Decoding a pickled chunk would run whatever code the store's author put in it.
        ({"compressor": {"id": "pickle"}}, DamagedError, "metadata"),
        ({"filters": [{"id": "pickle"}]}, DamagedError, "metadata"),
        ({"shape": "none"}, DamagedError, "metadata"),
    ],
)
def test_a_store_that_cannot_be_read_gets_its_cause(store, change, error, cause):
    array = store / "0/.zarray"
    array.write_text(json.dumps(json.loads(array.read_text()) | change))
    with pytest.raises(error, match=cause):
        open_slide(store)


def test_a_store_with_no_image_is_unsupported(tmp_path):
    zarr.create_group(tmp_path / "table.zarr")
    zarr.create_array(tmp_path / "array.zarr", shape=(8, 8), dtype="u1")
    for name in ("table.zarr", "array.zarr"):
        with pytest.raises(UnsupportedError, match="not an image in OME-Zarr"):
            open_slide(tmp_path / name)


def test_a_link_never_leads_a_store_outside_the_roots(tmp_path):
    store = write_image(tmp_path / "root/a.zarr")
    (store / "0").symlink_to((store / "0").rename(tmp_path / "outside"))
    sources, failures = find_sources([store], roots=[tmp_path / "root"])
    assert (sources, [type(error) for _, error in failures]) == ([], [ForbiddenError])
