import json

import pytest

from cbir_ray.errors import InvalidError, NotFoundError
from tests.atlas.sections import OFFSET, PATCH, TISSUE_HEIGHT, type_at


def sample(library, slide="one", seed=7):
    (summary,) = library.sample(slide, step=64, patch=PATCH, seed=seed)
    return library.grid(summary.id)


def test_the_grid_lies_on_tissue_at_its_recorded_start(library):
    grid = sample(library)
    assert 40 <= len(grid.points) <= 56
    assert all(point.y < TISSUE_HEIGHT + 16 for point in grid.points)
    assert {((p.x - grid.start[0]) % 64, (p.y - grid.start[1]) % 64) for p in grid.points} == {
        (0, 0)
    }


def test_each_start_is_random_unless_its_seed_is_given(library):
    grids = [library.sample("one", step=200)[0] for _ in range(4)]
    assert len({grid.start for grid in grids}) > 1
    assert library.sample("one", step=200, seed=grids[0].seed) == grids[:1]


def test_microns_give_each_scale_its_own_step(library):
    grids = library.sample("one", "fine", step=40, patch=20, unit="um")
    assert [(grid.step, grid.patch) for grid in grids] == [(80, 40), (160, 80)]


def test_labels_give_area_fractions_and_can_be_taken_back(library):
    grid = sample(library)
    library.label_grid(grid.id, {0: "fat", 1: "fat", 2: "fat", 3: "nerve", 4: "nerve"})
    fat, nerve = library.label_grid(grid.id, {4: None}).fractions
    assert (fat.label, fat.fraction, nerve.points) == ("fat", 0.75, 1)
    assert fat.error == pytest.approx((0.75 * 0.25 / 4) ** 0.5)
    assert [point.label for point in sample(library).points[2:5]] == ["fat", "nerve", None]


def test_labels_that_differ_only_in_letter_case_have_one_area_fraction(library):
    labels = {0: "Healthy", 1: "healthy", 2: "healthy", 3: "fat"}
    fractions = library.label_grid(sample(library).id, labels).fractions
    assert [(each.label, each.points) for each in fractions] == [("healthy", 3), ("fat", 1)]
    assert library.grids()[0].fractions == fractions


@pytest.mark.parametrize("correction", ["table", "line"])
def test_a_files_correction_overrules_the_grids_own_label(library, tmp_path, correction):
    grid = sample(library)
    library.label_grid(grid.id, {0: "fat", 1: "fat", 2: "fat"})
    x, y = grid.points[0].x, grid.points[0].y
    if correction == "table":
        (file := tmp_path / "one.csv").write_text(f"x,y,label\n{x},{y},Nerve\n")
    else:
        vertices = f'<Vertex X="{x + 3}" Y="{y}"/><Vertex X="{x + 20}" Y="{y + 2}"/>'
        line = f'<Region Type="0"><Vertices>{vertices}</Vertices></Region></Regions>'
        exported = library.export_grids([grid.id], "xml", types=["Nerve"]).data.decode()
        nerve = exported.index("</Regions>", exported.index('Name="Nerve"'))
        corrected = exported[:nerve] + exported[nerve:].replace("</Regions>", line, 1)
        (file := tmp_path / "one.xml").write_text(corrected)

    (counted,) = library.build_atlas(file, grids=[grid.id]).slides

    assert [(each.label, each.points) for each in counted.fractions] == [("fat", 2), ("Nerve", 1)]
    assert [patch.region for patch in library.atlas_patches(label="nerve")] == [
        grid.points[0].region
    ]


def test_a_label_on_no_point_changes_nothing(library):
    grid = sample(library)
    with pytest.raises(InvalidError, match="none is 999"):
        library.label_grid(grid.id, {0: "fat", 999: "fat"})
    assert library.grid(grid.id) == grid


def test_labels_wait_for_a_slide_that_is_removed_and_indexed_again(library, sections):
    library.label_grid(sample(library).id, {0: "fat"})
    library.remove_slide("one")
    assert library.grids() == []
    library.index(sections.parent / "one.svs")
    assert library.grids()[0].fractions[0].label == "fat"


def test_a_removed_grid_is_gone(library):
    grid = sample(library)
    library.remove_grid(grid.id)
    with pytest.raises(NotFoundError, match="no grid"):
        library.grid(grid.id)


def test_a_grid_classed_in_qupath_builds_an_atlas_at_its_own_points(library, tmp_path):
    grid = sample(library, "offset")
    document = json.loads(library.export_grids([grid.id], "geojson").data)
    for feature in document["features"]:
        left = feature["geometry"]["coordinates"][0][0][0]
        feature["properties"]["classification"] = {"name": type_at(left + PATCH / 2)}
    (tmp_path / "labelled.geojson").write_text(json.dumps(document))

    assert library.build_atlas(tmp_path / "labelled.geojson").patch == PATCH

    wanted = {(point.region, type_at(point.x - OFFSET[0])) for point in grid.points}
    assert {(patch.region, patch.label) for patch in library.atlas_patches()} == wanted


def test_short_lines_drawn_in_imagescope_label_the_grids_points(library, tmp_path):
    grid = sample(library)
    lines = "".join(
        f'<Region Type="0"><Vertices><Vertex X="{point.x + 3}" Y="{point.y - 9}"/>'
        f'<Vertex X="{point.x + 20}" Y="{point.y + 2}"/></Vertices></Region>'
        for point in grid.points[:5]
    )
    empty = library.export_grids([grid.id], "xml", types=["Fibroadenoma"]).data.decode()
    (tmp_path / "grid.xml").write_text(empty.replace("</Regions>", f"{lines}</Regions>", 1))

    (counted,) = library.build_atlas(tmp_path / "grid.xml").slides

    assert [(each.label, each.points) for each in counted.fractions] == [("Fibroadenoma", 5)]
    assert [p.region for p in library.atlas_patches()] == [p.region for p in grid.points[:5]]
