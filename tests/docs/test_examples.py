"""Follows each page from top to bottom, on drawn slides that have the names which the manual uses.

Python blocks, `curl` and the commands in `sh` blocks are run. The server is a thread with the same
routes. What starts Ray, names another machine or needs a reader's own files is only parsed.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest
import typer

from cbir_ray import Client, Library
from cbir_ray.annotations import imagescope, qupath
from cbir_ray.annotations.shapes import Annotation, corners
from cbir_ray.cli import app, main
from cbir_ray.demo.drawings import kidney
from cbir_ray.serving.settings import Settings
from cbir_ray.slides import find_sources
from tests.docs.manual import PAGES, blocks, commands
from tests.slides.files import write_svs
from tests.web.server import serving

CASES = {"kidney2": "patient1", "kidney7": "patient2", "biopsy12": "patient3"}
REGION = (1200, 800, 400, 400)
WITH_EXAMPLES = [page for page in PAGES if any(language for language, _ in blocks(page))]
SERVER = re.compile(r"(http://)?(localhost|127\.0\.0\.1):8000")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    (folder / "slides").mkdir()
    for seed, name in enumerate(CASES):
        pixels = cv2.resize(kidney(1100, 1100, seed).pixels, None, fx=2, fy=2)
        write_svs(folder / "slides" / f"{name}.svs", pixels)
    rows = [f"slides/{name}.svs,{case}" for name, case in CASES.items()]
    (folder / "slides.csv").write_text("\n".join(["path,case", *rows]))
    with Library(folder / "library") as library:
        assert library.index(folder / "slides.csv").indexed
    return folder


class Reader:
    """Someone with a library, a server and a session, who types what a page shows."""

    def __init__(self, archive, library, url, monkeypatch, capsys):
        self.slides, self.url = str(archive / "slides"), url
        self.monkeypatch, self.capsys = monkeypatch, capsys
        answer = library.query("kidney7", REGION)
        library.label(answer.session, {answer.hits[0].id: True, answer.hits[-1].id: False})
        self.session, self.hits = answer.session, (hit.id for hit in answer.hits[1:])
        self.variables = {"library": library, "client": Client(url)}
        shapes = [
            Annotation("outline", corners(*REGION), label="Sclerotic"),
            Annotation("outline", corners(400, 400, 400, 400), label="Normal"),
        ]
        Path("kidney7.geojson").write_bytes(qupath.write(shapes))
        Path("kidney7.xml").write_bytes(imagescope.write(shapes))

    def follow(self, language, text):
        if language == "python":
            code = compile(self.filled_in(text), "example", "exec")
            if not self.leads_elsewhere(self.filled_in(text)):
                exec(code, self.variables)
        elif language == "sh":
            for program, *words in commands(self.filled_in(text)):
                if program == "cbir-ray":
                    self.cbir_ray(words)
                elif program == "curl" and self.url in (line := " ".join(words)):
                    assert not self.leads_elsewhere(line)
                    self.curl(words)
        elif language == "yaml":
            Path("settings.yaml").write_text(text)
            Settings.read(Path("settings.yaml"))
        elif language == "csv":
            Path("manifest.csv").write_text(text)
            for line in text.splitlines()[1:]:
                Path(line.split(",")[0]).parent.mkdir(exist_ok=True)
                Path(line.split(",")[0]).touch()
            assert not find_sources([Path("manifest.csv")])[1]

    def filled_in(self, text):
        text = SERVER.sub(self.url, text).replace("~/slides", self.slides)
        return re.sub(r"\bHIT\b", lambda _: next(self.hits), text.replace("SESSION", self.session))

    def leads_elsewhere(self, text):
        return "://" in text.replace(self.url, "")

    def cbir_ray(self, words):
        elsewhere = self.leads_elsewhere(" ".join(words))
        if words[0] in ("serve", "demo", "evaluate") or "--encoder" in words or elsewhere:
            command = typer.main.get_command(app)
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            command.make_context(command.name, words)
            return
        matches = (sorted(map(str, Path().glob(word))) if "*" in word else [word] for word in words)
        self.monkeypatch.setattr(sys, "argv", ["cbir-ray", *(m for each in matches for m in each)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = self.capsys.readouterr()
        assert stop.value.code == 0, (words, printed.err)
        if words[:2] == ["tokens", "add"] and not os.environ["CBIR_TOKEN"]:
            self.monkeypatch.setenv("CBIR_TOKEN", printed.out.split()[-1])
        if words[:2] == ["atlas", "sample"]:
            self.label_in_qupath()

    def curl(self, words):
        command = ["curl", "--fail-with-body", "--noproxy", "*", *map(os.path.expandvars, words)]
        done = subprocess.run(command, capture_output=True)
        assert done.returncode == 0, (words, done.stdout)

    def label_in_qupath(self):
        for path in Path().glob("grid.*.geojson"):
            document = json.loads(path.read_text())
            for number, feature in enumerate(document["features"]):
                feature["properties"]["classification"] = {"name": "AB"[number % 2]}
            path.write_text(json.dumps(document))


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_a_pages_examples_work_one_after_another(page, archive, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CBIR_LIBRARY", raising=False)
    monkeypatch.setenv("CBIR_TOKEN", "")
    monkeypatch.setattr("secrets.randbelow", lambda _: 1)
    shutil.copytree(archive / "library", "cbir-library")
    with Library() as library, serving(library) as url:
        reader = Reader(archive, library, url.rstrip("/"), monkeypatch, capsys)
        for language, text in blocks(page):
            reader.follow(language, text)
    if page.name == "first-search.md":
        assert re.search(r"one [1-9]\ntwo [1-9]\n$", capsys.readouterr().out)
