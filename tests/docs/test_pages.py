"""The manual leaves nothing out, and names nothing that does not exist."""

import re

import pytest
import typer

from cbir_ray.calls import ENDPOINTS, Calls
from cbir_ray.cli import app
from tests.docs.manual import PAGES, ROOT, blocks, commands

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def command_names(group, above=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from command_names(command, (*above, name))
        else:
            yield " ".join((*above, name))


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"]\((?!https:)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), (name, anchor)


@each_page
def test_the_commands_options_scripts_and_benchmarks_that_are_shown_exist(page):
    scripts = (text for language, text in blocks(page) if language in ("sh", ""))
    lines = re.findall(r"^(?:uv run )?cbir-ray (?:.*\\\n)*.*", "".join(scripts), re.M)
    for _, *words in commands("\n".join(lines)):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert set(re.findall(r"(?<![\w-])--[\w-]+", " ".join(words))) <= known, words
    text = page.read_text()
    for module in re.findall(r"python -m ([a-z_]+\.[a-z_]+)", text):
        assert (path := ROOT / module.replace(".", "/")).with_suffix(".py").exists() or (
            path / "__main__.py"
        ).exists(), module
    for path in re.findall(r"\b(?:cbir_ray|cluster|deployments|load_tests|tests)/[\w/.-]*\w", text):
        assert any(ROOT.glob(f"{path}*")), path


def test_the_reference_has_every_call_and_command():
    text = (ROOT / "docs/reference.md").read_text()
    for call in dir(Calls):
        assert call.startswith("_") or re.search(rf"`{call}[(`]", text), call
    for command in command_names(typer.main.get_command(app)):
        assert re.search(rf"`{command}[ `]", text), command


def test_the_http_page_has_every_route():
    text = (ROOT / "docs/http.md").read_text()
    for endpoint in ENDPOINTS:
        parts = [part for part in endpoint.path.split("/") if part and "{" not in part]
        assert re.search(rf"/{parts[-1]}\b", text), endpoint.path
