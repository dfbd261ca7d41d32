import re
import shlex
from pathlib import Path

import pytest
import typer

from cbir_ray.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_first_search_runs_as_it_stands(tmp_path, monkeypatch, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/first-search.md").read_text(), re.S)
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert re.search(r"one [1-9]\ntwo [1-9]\n$", capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"]\((?!https:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_and_options_that_are_shown_exist(page):
    blocks = "".join(re.findall(r"```.*?```", page.read_text(), re.S)).replace("\\\n", " ")
    for line in re.findall(r"^(?:uv run )?cbir-ray (.*)", blocks, re.M):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert set(re.findall(r"(?<![\w-])--[\w-]+", " ".join(words))) <= known, line
