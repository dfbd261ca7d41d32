"""The manual's pages, and the examples on them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    """The language and the text of each block of code."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M)


def commands(text):
    """Each command of a shell script as its words. Lines that continue one are indented."""
    lines = re.sub(r"\\?\n +", " ", text).splitlines()
    found = (shlex.split(line.removeprefix("uv run "), comments=True) for line in lines)
    return [words for words in found if words]
