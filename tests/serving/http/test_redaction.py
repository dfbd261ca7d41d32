"""A reader sees slide ids, and never the names of files or folders."""

import shutil
from types import SimpleNamespace

import pytest

from cbir_ray import Client
from cbir_ray.catalog.tokens import add_token
from cbir_ray.errors import CbirError
from cbir_ray.models.base import Region
from cbir_ray.models.hits import Missing
from cbir_ray.serving.http.redaction import WITHHELD, for_reader
from tests.serving.slides import OPTIONS, PURPLE_CELL, write_slides


@pytest.fixture
def admin(url, library):
    return Client(url, add_token(library.backend.archive.catalog, "ops", admin=True))


@pytest.fixture
def reader(url, library):
    return Client(url, add_token(library.backend.archive.catalog, "reader"))


@pytest.fixture
def file(library, tmp_path):
    """The file of the slide `s1`. Its name and its folder's are a patient's."""
    manifest = write_slides(tmp_path / "ward of Jane Roe", ["s1"])
    file = manifest.with_name("s1.png").rename(manifest.with_name("Jane Roe.png"))
    manifest.write_text(manifest.read_text().replace("s1.png", file.name))
    assert library.index(manifest, **OPTIONS).indexed == ["s1"]
    return file


def told(call):
    try:
        return repr(call())
    except CbirError as error:
        return str(error)


FAULTS = {
    "its share is gone": lambda file: shutil.rmtree(file.parent),
    "it is emptied": lambda file: file.write_bytes(b""),
    "it is no longer an image": lambda file: file.write_bytes(b"Not a picture."),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_slide_that_cannot_be_read_is_named_by_its_id(reader, admin, file, fault):
    FAULTS[fault](file)
    scan = {"method": "hah", "within": {"slide": ["s1"]}}
    calls = [
        lambda client: client.crop("s1", PURPLE_CELL),
        lambda client: client.tile("s1", 0, 0, 0),
        lambda client: client.query("s1", PURPLE_CELL, method="hah"),
        lambda client: client.query("open-0", PURPLE_CELL, **scan),
        lambda client: client.wait(client.submit_query("open-0", PURPLE_CELL, **scan)),
        lambda client: client.wait(client.submit_query("s1", PURPLE_CELL, **scan)),
        lambda client: client.thumbnails(
            [SimpleNamespace(slide="s1", region=Region.of(0, 0, 9, 9))]
        ),
    ]
    for call in calls:
        assert "Jane Roe" in told(lambda call=call: call(admin))
        message = told(lambda call=call: call(reader))
        assert "The slide 's1' cannot be read." in message
        assert "Roe" not in message
    assert "Roe" not in repr(reader.jobs())


def test_an_admins_indexing_job_shows_a_reader_no_file(reader, admin, file):
    file.with_name("John Roe.png").write_bytes(b"Not a picture.")
    job = admin.wait(admin.submit_index(file.with_name("John Roe.png"), **OPTIONS))
    assert "John Roe" in job.report.failures[0].path
    seen = reader.job(job.id)
    assert [failure.cause for failure in seen.report.failures] == ["unsupported"]
    assert "Roe" not in repr(seen)


def test_a_damaged_index_file_does_not_give_away_the_librarys_folder(reader, admin, library):
    archive = library.backend.archive
    archive.files.path(archive.snapshot().slide("open-1").maps).write_bytes(b"")
    assert str(library.path) in told(lambda: admin.query("open-0", PURPLE_CELL))
    [gap] = reader.query("open-0", PURPLE_CELL).missing
    assert (gap.reason, gap.slides) == (WITHHELD, ["open-1"])


@pytest.mark.parametrize(
    ("reason", "shown"),
    [
        ("/slides/Jane Roe/a.svs is busy.", False),
        ("Cannot open '/Jane Roe.svs'.", False),
        ("Cannot use the storage s3://roe/a.", False),
        ("There is no slide '2024/a b' at 0.5 µm/px.", True),
        ("There is no route GET /v1/slide: see /docs.", True),
    ],
)
def test_an_explanation_with_a_full_path_is_withheld_whole(reason, shown):
    assert for_reader(Missing(reason=reason)).reason == (reason if shown else WITHHELD)
