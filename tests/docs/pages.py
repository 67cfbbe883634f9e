"""The manual's pages, and the code in them."""

import re
import shutil
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PAGES = sorted(
    each.relative_to(ROOT).as_posix()
    for pattern in ("README.md", "CHANGELOG.md", "docs/*.md", "experiments/**/*.md")
    for each in ROOT.glob(pattern)
)
TUTORIAL = "docs/tutorial.md"


class Block(NamedTuple):
    language: str
    text: str
    line: int

    @property
    def file(self):
        """The name to save it under, if its first line is a comment that gives one."""
        named = re.match(r"# (\S+\.\w+)\n", self.text)
        return named and named[1]


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text())


def blocks(page, language=None):
    found = (Block(t.info, t.content, t.map[0] + 1) for t in tokens(page) if t.type == "fence")
    return [each for each in found if language in (None, each.language)]


def spans(page, *kinds):
    """The links, images or pieces of code within the page's text, each with its line."""
    return [
        (child, token.map[0] + 1)
        for token in tokens(page)
        for child in token.children or ()
        if child.type in kinds
    ]


def copy_checkout(to):
    """What a clone holds, but for the tests."""
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    leftovers = shutil.ignore_patterns("__pycache__", "runs")
    for name in (*packages, "benchmarks", "deploy", "docs", "examples", "experiments"):
        shutil.copytree(ROOT / name, to / name, ignore=leftovers)
    build = (".python-version", "Makefile", "docker-compose.yml", "pyproject.toml")
    for name in (*build, "LICENSE", "README.md"):
        shutil.copy(ROOT / name, to)
    return to
