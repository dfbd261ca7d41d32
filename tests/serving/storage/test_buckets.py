"""Slides that lie only in S3, on a real S3 server."""

import os
import secrets
import shutil
import subprocess
import sys

import fsspec
import pytest

from cbir_ray import Library
from cbir_ray.backup.destination import Destination
from cbir_ray.backup.restoring import restore
from cbir_ray.backup.saving import back_up
from cbir_ray.errors import ForbiddenError
from cbir_ray.ingest.outlines import Outlines
from cbir_ray.slides.buckets import Buckets
from tests.serving.s3 import CREDENTIALS
from tests.serving.slides import OPTIONS, PURPLE_CELL, write_slides
from tests.serving.test_jobs import restart_jobs
from tests.serving.vms import VMS_IMAGES, write_vms


@pytest.fixture
def store(storage, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", storage.options["endpoint_url"])
    return fsspec.filesystem("s3", use_listings_cache=False, **storage.options)


@pytest.fixture
def bucket(store, tmp_path):
    """The URL of a folder with two slides and their manifest, of which no file is left."""
    url = f"s3://archive/{secrets.token_hex(4)}/år 2"
    for file in write_slides(tmp_path / "gone", ["open-far", "secret-far"]).parent.iterdir():
        store.put_file(file, f"{url}/{file.name}")
    shutil.rmtree(tmp_path / "gone")
    return url


def copies(library):
    return {path.name: path.stat() for path in library.path.glob(".buckets/**/*.png")}


def test_the_command_indexes_a_manifest_in_a_bucket(bucket, tmp_path):
    command = [sys.executable, "-m", "cbir_ray.cli", "index", f"{bucket}/slides.csv"]
    options = [f"--{name}={value}" for name, value in OPTIONS.items()]
    subprocess.run([*command, *options, "--library", tmp_path / "new"], check=True)
    with Library(tmp_path / "new") as library:
        assert [(s.id, s.tags["cloud"]) for s in library.slides()] == [
            ("open-far", "yes"),
            ("secret-far", "no"),
        ]
        assert library.query("open-far", PURPLE_CELL).hits
        assert library.crop("secret-far", PURPLE_CELL).data


def test_a_slide_is_copied_once_follows_the_bucket_and_goes_when_removed(library, bucket, store):
    assert library.index(bucket, mpp=0.5, **OPTIONS).indexed == ["open-far", "secret-far"]
    first = copies(library)
    store.copy(f"{bucket}/secret-far.png", f"{bucket}/open-far.png")
    report = library.index(f"{bucket}/")
    assert (report.indexed, report.unchanged) == (["open-far"], ["secret-far"])
    assert copies(library)["secret-far.png"].st_ino == first["secret-far.png"].st_ino

    library.remove_slide("open-far")
    assert copies(library).keys() == {"secret-far.png"}
    assert store.exists(f"{bucket}/open-far.png")


def test_removing_a_slide_that_is_no_copy_leaves_its_file(library):
    path = library.backend.archive.snapshot().slide("open-0").path
    library.remove_slide("open-0")
    assert os.access(path, os.R_OK)


def test_a_local_manifest_lists_urls_and_a_missing_one_fails_alone(library, bucket, tmp_path):
    (tmp_path / "list.csv").write_text(f"path\n{bucket}/open-far.png\n{bucket}/open\n", "utf-8")
    report = library.index(tmp_path / "list.csv", mpp=0.5, **OPTIONS)
    assert report.indexed == ["open-far"]
    assert [(f.path, f.cause, f.message) for f in report.failures] == [
        (f"{bucket}/open", "missing", f"There is nothing at {bucket}/open.")
    ]
    assert copies(library).keys() == {"open-far.png"}


@pytest.mark.parametrize(
    ("named", "parts"), [("a.mrxs", ["a/Slidedat.ini", "a/0.dat"]), ("d/1.dcm", ["d/2.dcm"])]
)
def test_a_slide_of_many_files_comes_whole(store, bucket, tmp_path, named, parts):
    store.pipe({f"{bucket}/{name}": b"data" for name in (named, *parts, "d/deeper/3.dcm")})
    buckets = Buckets(tmp_path)
    buckets.fetch(buckets.path_of(f"{bucket}/{named}"))
    folder = buckets.path_of(bucket)
    assert {str(p.relative_to(folder)) for p in folder.rglob("*.*")} == {named, *parts}


def fetched(buckets, url):
    folder = buckets.path_of(url)
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def put_unreadable(store, url):
    """Like an archived object, one with a key of its owner's is listed but cannot be read."""
    store.pipe_file(url, bytes(200), SSECustomerAlgorithm="AES256", SSECustomerKey="k" * 32)


def test_only_the_slides_of_a_folder_are_fetched(store, bucket, tmp_path):
    parts = ["m.mrxs", "m/0.dat", "z/.zattrs", "z/0/0.0", "y.zarr/0/c/1", "d/1.dcm", "e/b.svs"]
    others = ["a.pdf", "all.tar.gz", "README", "d/7", "._a.svs", ".trash/b.svs", "__MACOSX/c.svs"]
    store.pipe({f"{bucket}/{name}": bytes(200) for name in parts + others})
    store.pipe(f"{bucket}/d/1.2.3", bytes(128) + b"DICM")
    for file in write_vms(tmp_path / "scans/a.vms").parent.iterdir():
        store.put_file(file, f"{bucket}/v/{file.name}")
    vms = {f"v/{name}" for name in ("a.vms", *VMS_IMAGES)}

    buckets = Buckets(tmp_path)
    assert not buckets.fetch(buckets.path_of(f"{bucket}/v/a.vms"))
    assert fetched(buckets, bucket) == vms
    buckets.discard(buckets.path_of(f"{bucket}/v/a.vms"))
    assert not fetched(buckets, bucket)
    assert not buckets.fetch(buckets.path_of(bucket))
    assert fetched(buckets, bucket) == {"open-far.png", "secret-far.png", "d/1.2.3", *parts, *vms}


def test_an_unreadable_object_holds_back_only_its_own_slide(library, store, bucket):
    store.pipe({f"{bucket}/{name}": b"{}" for name in ("z/.zattrs", "z/0/0", "m.mrxs", "1.dcm")})
    bad = [f"{bucket}/{name}" for name in ("2.dcm", "a.svs", "m/0.dat", "z/0/1")]
    for url in (*bad, f"{bucket}/report.pdf"):
        put_unreadable(store, url)
    report = library.index(bucket, mpp=0.5, **OPTIONS)
    assert report.indexed == ["open-far", "secret-far"]
    assert sorted(failure.path for failure in report.failures) == bad
    assert [failure.path for failure in library.index(bad[1]).failures] == [bad[1]]


def test_a_folder_of_outlines_brings_only_outlines(store, bucket, tmp_path):
    store.pipe(f"{bucket}/open-far.geojson", b"{}")
    buckets = Buckets(tmp_path)
    Outlines(bucket, 2, None, buckets)
    assert fetched(buckets, bucket) == {"open-far.geojson"}


def test_a_backup_in_s3_is_restored_elsewhere_and_its_slides_fetched_again(
    library, bucket, tmp_path
):
    library.index(bucket, mpp=0.5, **OPTIONS)
    answer = library.query("open-far", PURPLE_CELL)
    library.label(answer.session, {answer.hits[0].id: True})
    place = Destination(f"{bucket}-backups/")
    made = [back_up(library.backend.archive, place, keep=1) for _ in range(2)]
    assert place.finished() == [made[1].name]
    assert not place.sizes(made[0].name)

    absent = restore(place, tmp_path / "new").absent_slides
    assert absent == [f"{bucket}/open-far.png", f"{bucket}/secret-far.png"]
    with Library(tmp_path / "new") as restored:
        assert restored.index(bucket).unchanged == ["open-far", "secret-far"]
        assert restored.session(answer.session) == library.session(answer.session)
        assert restored.query("open-far", PURPLE_CELL).hits == answer.hits


def test_an_aws_profile_works_in_the_servers_own_home(storage, bucket, tmp_path):
    (tmp_path / ".aws").mkdir()
    keys = "".join(f"{name.lower()} = {value}\n" for name, value in CREDENTIALS.items())
    (tmp_path / ".aws/credentials").write_text(f"[lab]\n{keys}")
    endpoint = storage.options["endpoint_url"]
    script = f"""
import fsspec
from cbir_ray.serving.runtime import private_environment
with private_environment():
    assert fsspec.filesystem("s3", endpoint_url={endpoint!r}).cat_file("{bucket}/slides.csv")
"""
    env = {"HOME": str(tmp_path), "AWS_PROFILE": "lab", "AWS_EC2_METADATA_DISABLED": "true"}
    subprocess.run([sys.executable, "-c", script], env=env, check=True)
    assert (tmp_path / ".aws/credentials").exists()


def test_a_job_fetches_only_from_the_urls_that_the_server_was_given(library, bucket, store):
    store.copy(f"{bucket}/secret-far.png", f"{bucket}-not/outside.png")
    rows = f"path\nopen-far.png\n../år 2-not/outside.png\n{bucket}-not/outside.png\n"
    store.pipe(f"{bucket}/list.csv", rows.encode())
    restart_jobs(library, roots=[bucket, library.path])
    for url in (f"{bucket}-not", f"{bucket}/../år 2-not", "s3://archive", "s3://"):
        with pytest.raises(ForbiddenError):
            library.submit_index(url)
    report = library.wait(library.submit_index(f"{bucket}/list.csv", mpp=0.5, **OPTIONS)).report
    assert report.indexed == ["open-far"]
    assert [failure.cause for failure in report.failures] == ["refused"] * 2
    assert copies(library).keys() == {"open-far.png"}
