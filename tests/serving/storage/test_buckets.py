"""Slides that lie only in S3, on a real S3 server."""

import os
import secrets
import shutil
import subprocess
import sys

import fsspec
import pytest

from cbir_ray import Library
from cbir_ray.errors import ForbiddenError
from cbir_ray.slides.buckets import Buckets
from tests.serving.slides import OPTIONS, PURPLE_CELL, write_slides
from tests.serving.test_jobs import restart_jobs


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
