"""The commands that go with a server."""

import json

import pytest
from typer.testing import CliRunner

from cbir_ray.cli import app
from cbir_ray.errors import InvalidError, NotFoundError, UnauthorisedError
from tests.serving.slides import write_slides


def run(*words, token=None):
    result = CliRunner().invoke(
        app, list(map(str, words)), env={"CBIR_TOKEN": token}, catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_token_is_made_used_listed_and_withdrawn(library, url):
    here = ("--library", library.path)
    run("tokens", "add", "ops", "--admin", *here)
    secret = run("tokens", "add", "Zoë", *here).strip()
    status = json.loads(run("status", "--server", url, "--json", token=secret))
    assert (status["user"], status["admin"], status["slides"]) == ("Zoë", False, 8)
    rows = [line.split()[:2] for line in run("tokens", "list", *here).splitlines()]
    assert rows == [["name", "rights"], ["Zoë", "reader"], ["ops", "admin"]]
    with pytest.raises(InvalidError, match="already a token"):
        run("tokens", "add", "Zoë", *here)
    run("tokens", "remove", "Zoë", *here)
    with pytest.raises(UnauthorisedError):
        run("status", "--server", url, token=secret)


def test_a_job_is_started_listed_and_shown(library, url, tmp_path):
    manifest, there = write_slides(tmp_path / "more", ["new"]), ("--server", url)
    job = run("jobs", "index", manifest, "--profile", "blood", "--urgent", *there).strip()
    library.wait(library.job(job))
    assert run("jobs", "list", *there).splitlines()[1].split() == [job, "index", "done", "100%"]
    assert json.loads(run("jobs", "show", job, *there))["report"]["indexed"] == ["new"]
    assert run("jobs", "cancel", job, *there) == "done\n"


def test_serve_refuses_wrong_files_before_it_starts_ray(library, tmp_path):
    (tmp_path / "tls.pem").write_text("not a certificate")
    serve = ("serve", "--library", library.path, "--port", 0)
    with pytest.raises(InvalidError, match="should hold a certificate"):
        run(*serve, "--tls", tmp_path / "tls.pem")
    with pytest.raises(NotFoundError, match="Cannot read the settings"):
        run(*serve, "--settings", tmp_path / "absent.yaml")
