"""Every example in the manual, in the docstrings and in the commands' help runs, and the README's links lead somewhere.

The manual's own links are checked when it is built.
"""

import doctest
import importlib
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import deadreckon as dr
from deadreckon.workflows._demo import digits, payments

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "src").rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.fixture(scope="session")
def demo_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    for name, outputs in digits(0).items():
        dr.write(outputs, folder / f"{name}.npz")
    for name, outputs in payments(0).items():
        dr.write(outputs, folder / f"{name}.csv")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, demo_files, tmp_path, monkeypatch, cli):
    blocks = re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    shutil.copytree(demo_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in blocks:
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in re.findall(r"^\$ deadreckon (.*)", code.replace("\\\n", " "), re.M):
            run = cli(*shlex.split(line, comments=True))
            assert run.code == 0, f"{line}: {run.err}"


def test_the_links_of_the_readme_lead_somewhere():
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert links and [link for link in links if not (ROOT / link).exists()] == []


@pytest.mark.slow
@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_docstring_examples(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    result = doctest.testmod(importlib.import_module(module), extraglobs={"np": np, "dr": dr}, optionflags=flags)
    assert result.attempted and not result.failed
