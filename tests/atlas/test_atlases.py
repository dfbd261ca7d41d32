import io
import zipfile

import numpy as np
import pytest
import tifffile
from PIL import Image

from cbir_ray import Client
from cbir_ray.errors import DamagedError, InvalidError, NotFoundError
from cbir_ray.models.atlases import UNLIKE
from cbir_ray.slides import decode_image
from tests.atlas.sections import PATCH, TISSUE_HEIGHT, points, type_at
from tests.web.server import serving


def test_an_atlas_keeps_some_patches_of_each_type_and_reports_on_held_out_cases(library):
    atlas = library.atlas()
    assert [(t.label, t.labelled, t.kept) for t in atlas.types] == [
        ("stroma", 48, 10),
        ("tumour", 48, 10),
    ]
    assert library.atlas_report().confusion == [[48, 0], [0, 48]]


@pytest.mark.parametrize("signature", ["dense", "paper"])
def test_a_new_slide_at_another_scale_gets_its_types_and_fractions(library, signature):
    library.build_atlas(points=points("one", "two"), patch=PATCH, keep=10, signature=signature)
    before = library.atlas_patches()
    (slide,) = library.classify("fine")
    assert {point.region.width for point in slide.points} == {2 * PATCH}
    assert all(point.likeliest == type_at(point.region.x / 2) for point in slide.points)
    assert all(point.neighbours[0].label == point.likeliest for point in slide.points)
    assert slide.fractions == pytest.approx({"stroma": 0.5, "tumour": 0.5}, abs=0.05)
    assert library.atlas_patches() == before


def test_foreign_tissue_is_unlike_any_type_and_glass_has_none(library):
    foreign, glass = library.classify("foreign", "glass")
    assert (foreign.label, foreign.fractions) == (UNLIKE, {UNLIKE: 1})
    assert (glass.label, glass.fractions, glass.points) == (None, {}, [])


def test_hits_get_their_nearest_type(library):
    hits = library.query("one", (20, 20, 200, 200), within={"slide": ["two"]}, top=1).hits
    assert [patch.label for patch in library.nearest_types(hits)] == ["tumour"]


def test_patches_are_found_by_type_slide_and_position(library):
    patch = library.atlas_patches(label="tumour", slide="two")[0]
    assert (patch.label, patch.slide) == ("tumour", "two")
    assert library.atlas_patches(slide="two", x=patch.region.x, y=patch.region.y) == [patch]
    left = library.atlas_patches(x=0, y=0, width=256, height=512)
    assert left == library.atlas_patches(label="tumour")
    with pytest.raises(NotFoundError, match="no type 'fat'"):
        library.atlas_patches(label="fat")


def test_patches_export_as_uncompressed_tiffs_named_by_type_slide_and_position(library):
    archive = zipfile.ZipFile(io.BytesIO(library.export_atlas(label="stroma").data))
    patch = library.atlas_patches(label="stroma")[0]
    name = f"stroma/stroma_{patch.slide}_x{patch.region.x}_y{patch.region.y}.tif"
    assert len(archive.namelist()) == 10 + 1
    with tifffile.TiffFile(io.BytesIO(archive.read(name))) as tiff:
        assert tiff.pages.first.compression == tifffile.COMPRESSION.NONE
        assert np.array_equal(
            tiff.asarray(), decode_image(library.crop(patch.slide, patch.region).data)
        )


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_plot_shows_each_type_in_its_colour_whatever_its_name(library, dimensions):
    odd = [{**point, "label": f"_$\\{point['label']}$"} for point in points("one")]
    atlas = library.build_atlas(points=odd, patch=PATCH)
    picture = np.array(Image.open(io.BytesIO(library.plot_atlas(dimensions=dimensions).data)))
    chart = picture[:, : picture.shape[1] * 3 // 4, :3].astype(int)
    for each in atlas.types:
        assert (np.abs(chart - list(bytes.fromhex(each.colour[1:]))).max(axis=2) < 70).sum() > 50


def test_outlines_are_filled_but_not_on_glass(library, tmp_path):
    (tmp_path / "boxes.csv").write_text("slide,x,y,width,height,label\none,0,0,256,512,tumour\n")
    assert library.build_atlas(tmp_path / "boxes.csv", patch=PATCH).slides == []
    patches = library.atlas_patches()
    assert 24 <= len(patches) <= 28
    assert all(patch.region.y <= TISSUE_HEIGHT for patch in patches)


def test_spellings_that_differ_in_case_are_one_type(library):
    shouted = {"slide": "one", "x": 9, "y": 9, "label": "TUMOUR"}
    atlas = library.build_atlas(points=[shouted, *points("one")], patch=PATCH)
    assert [(each.label, each.labelled) for each in atlas.types] == [("stroma", 24), ("tumour", 25)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "Nothing is labelled"),
        (
            {"points": [{"slide": "one", "x": 9000, "y": 1, "label": "a"}]},
            "outside the slide 'one'",
        ),
        ({"points": points("one"), "patch": 5000}, "4 to 4096 px"),
    ],
)
def test_a_build_that_is_refused_leaves_the_atlas_as_it_was(library, options, cause):
    before = library.atlas()
    with pytest.raises(InvalidError, match=cause):
        library.build_atlas(**options)
    assert library.atlas() == before


def test_holding_out_cases_never_quietly_means_slides(library):
    labels = [*points("one", "two"), {"slide": "foreign", "x": 99, "y": 99, "label": "ink"}]
    library.build_atlas(points=labels, patch=PATCH)
    with pytest.raises(InvalidError, match="'foreign' has none"):
        library.atlas_report()
    report = library.build_atlas(points=labels, patch=PATCH, hold_out="slide").report
    assert (report.held_out, report.untestable) == ("slide", ["ink"])


def test_a_library_holds_several_atlases(library):
    for name in ("a/b", "c"):
        library.build_atlas(points=points("one"), patch=PATCH, name=name, keep=len(name))
    library.remove_atlas("default")
    assert len(library.atlas_patches("a/b")) == 2 * 3
    with pytest.raises(InvalidError, match="a/b, c"):
        library.classify("one")
    assert len(list((library.path / "index/atlases").iterdir())) == 2


def test_removing_a_slide_takes_its_patches_out_and_names_the_atlas(library):
    staying = {patch.region for patch in library.atlas_patches(slide="two")}
    assert library.remove_slide("glass").atlases == []
    assert library.remove_slide("one").atlases == ["default"]
    assert {patch.region for patch in library.atlas_patches()} == staying
    assert sum(each.kept for each in library.atlas().types) == len(staying)
    assert library.classify("offset")[0].fractions.keys() == {"stroma", "tumour"}
    assert library.remove_slide("two").atlases == ["default"]
    assert library.atlases() == []
    assert not list((library.path / "index/atlases").iterdir())


def test_a_removal_that_was_cut_short_is_finished_on_the_next_use(library):
    archive = library.backend.archive
    archive.catalog.remove_slide(archive.snapshot().slide("one"))
    assert {patch.slide for patch in library.atlas_patches()} == {"two"}


def test_a_damaged_atlas_is_named(library):
    (file,) = (library.path / "index/atlases").iterdir()
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(DamagedError, match="'default' is damaged"):
        library.classify("one")


def test_a_client_gets_what_the_library_gives(library, tmp_path):
    (tmp_path / "one.csv").write_text("x,y,label\n50,50,tumour\n400,50,stroma\n")
    with serving(library) as url, Client(url) as client:
        built = client.build_atlas(tmp_path / "one.csv", name="a/é", patch=PATCH)
        (grid,) = client.sample("one", step=100, seed=1)
        client.label_grid(grid.id, {1: "fat"})
        answer = client.query("one", (20, 20, 200, 200), top=3)
        assert built == library.atlas("a/é")
        for call in (
            lambda source: source.atlases(),
            lambda source: source.atlas_report(),
            lambda source: source.atlas_patches("a/é", x=50, y=50),
            lambda source: source.export_atlas("a/é"),
            lambda source: source.classify("two", "glass"),
            lambda source: source.nearest_types(answer.hits),
            lambda source: source.grid(grid.id),
            lambda source: source.export_grids([grid.id], "csv"),
            lambda source: source.export(answer, "geojson"),
            lambda source: source.import_regions(tmp_path / "one.csv"),
        ):
            assert call(client) == call(library)
