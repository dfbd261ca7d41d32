"""Searching with images, and importing annotations."""

import json
import re

import pytest
import tifffile
from playwright.sync_api import expect

from cbir_ray.slides import decode_image
from tests.web.archive import BROWN, PURPLE, box_round, smear
from tests.web.driver import (
    answer_with,
    button,
    cards,
    choose_file,
    drag,
    session_id,
    settle,
    verdicts,
)

pytestmark = pytest.mark.browser


def test_a_tiff_is_cropped_and_searched_for(page, serve, library, tmp_path):
    tifffile.imwrite(tmp_path / "field.tif", smear(0))
    page.goto(serve(library))
    with page.expect_file_chooser() as chooser:
        button(page, "Image").click()
    chooser.value.set_files(tmp_path / "field.tif")
    page.get_by_label("µm per pixel").fill("0.5")
    canvas, cell = page.locator(".cropper canvas").bounding_box(), box_round(PURPLE[0])
    scale = canvas["width"] / 640
    start = canvas["x"] + cell["x"] * scale, canvas["y"] + cell["y"] * scale
    drag(page, start, [at + cell["width"] * scale for at in start])
    page.keyboard.press("Enter")
    expect(cards(page)).to_have_count(20)
    expect(page.locator("#query canvas")).to_be_visible()
    query = library.session(session_id(page)).query
    pixels = decode_image(query.image)
    assert query.mpp == 0.5
    assert pixels.shape == pytest.approx((32, 32, 3), abs=1)
    assert pixels[16, 16].tolist() == [80, 30, 140]


@pytest.mark.parametrize(
    "event",
    [
        "new DragEvent('drop', {dataTransfer: files})",
        "new ClipboardEvent('paste', {clipboardData: files})",
    ],
)
def test_an_image_can_be_dropped_or_pasted(page, serve, library, event):
    page.goto(serve(library))
    settle(page)
    image = library.crop("first", box_round(PURPLE[0])).data
    page.evaluate(
        f"""bytes => {{
            const files = new DataTransfer();
            files.items.add(new File([new Uint8Array(bytes)], "cell.png"));
            dispatchEvent({event});
        }}""",
        list(image),
    )
    page.get_by_role("dialog").get_by_role("button", name="Search").click()
    expect(cards(page)).to_have_count(20)
    assert library.session(session_id(page)).query.image == image


def test_an_images_source_is_marked_and_any_other_scale_is_called_a_guess(
    page, serve, library, tmp_path
):
    def told(source, scale):
        def change(answer):
            hits = [{**hit, "source": source and not n} for n, hit in enumerate(answer["hits"])]
            return {**answer, "hits": hits, "scale": scale}

        answer_with(page, change)
        choose_file(page, "Image", tmp_path / "cell.png")
        page.get_by_role("dialog").get_by_role("button", name="Search").click()
        return expect(page.locator("#notes"))

    (tmp_path / "cell.png").write_bytes(library.crop("first", box_round(PURPLE[0])).data)
    page.goto(serve(library))
    told(True, 1.5).to_have_text(re.compile(r"was cut from hit 1, in .+, at 0\.75 µm per pixel"))
    expect(cards(page).first).to_contain_text("Source")
    told(False, 4).to_contain_text("guessed to be 2 µm per pixel, to the nearest factor of two")
    expect(page.locator(".card .origin")).to_have_count(0)
    told(False, None).to_contain_text("scale could not be told")


def test_qupath_classes_become_a_query_and_labels(page, serve, library, tmp_path):
    def feature(centre, name):
        x, y, side, _ = box_round(centre).values()
        ring = [[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]
        return {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [ring]},
            "properties": {"objectType": "annotation", "classification": {"name": name}},
        }

    features = [feature(PURPLE[0], "blast"), feature(BROWN[0], "dirt"), feature(BROWN[1], "dirt")]
    path = tmp_path / "drawn.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    page.goto(f"{serve(library)}#slide=second")
    settle(page)
    with page.expect_file_chooser() as chooser:
        button(page, "Import").click()
    chooser.value.set_files(path)
    page.get_by_label("Use of blast").select_option("Search for these")
    page.get_by_label("Use of dirt").select_option("Mark wrong")
    page.get_by_role("dialog").get_by_role("button", name="Import").click()
    expect(page.locator(".card[data-verdict=wrong]")).to_have_count(2)
    assert verdicts(page, library) == [False, False]
    query = library.session(session_id(page)).query
    assert (query.slide, dict(query.region)) == ("second", box_round(PURPLE[0]))


def test_an_exported_zip_is_imported_and_many_regions_start_a_session(
    page, serve, library, tmp_path
):
    answer = library.query("first", box_round(PURPLE[0]), top=55)
    assert len(answer.hits) == 55
    (tmp_path / "hits.zip").write_bytes(library.export(answer, "geojson").data)
    page.goto(serve(library))
    choose_file(page, "Import", tmp_path / "hits.zip")
    page.get_by_role("dialog").get_by_role("button", name="Import").click()
    expect(page.locator("#query")).to_contain_text("51 examples")
    assert verdicts(page, library) == [True] * 4
