"""The public surface only grows, and what is generated from it is up to date."""

import importlib
import subprocess
import sys
from functools import reduce

import generate
import pytest
import surface

from deadreckon.cli._help import JOBS
from deadreckon.workflows._catalogue import catalogue


@pytest.mark.slow
def test_the_surface_matches_its_record():
    recorded, current = set(generate.RECORD.read_text().splitlines()), set(surface.lines())
    assert sorted(recorded - current) == [], "Released programs may use these."
    shown = set(surface.shown(sorted(current)))
    assert sorted(shown - recorded) == [], "These will be supported for good. If that is meant, run: make docs"


@pytest.mark.slow
def test_generated_pages_are_current():
    stale = [path.name for path, text in generate.pages().items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "Run: make docs"


@pytest.mark.slow
@pytest.mark.parametrize("family", catalogue())
def test_every_listed_method_is_public(family):
    for method in catalogue()[family]:
        package = importlib.import_module("deadreckon" if method.entry.startswith("dr.") else f"deadreckon.{family}")
        path = method.entry.removeprefix("dr.").partition("(")[0].split(".")
        assert path[0] in package.__all__ and callable(reduce(getattr, path, package))


@pytest.mark.parametrize("name", [name for name, _ in surface.commands()])
def test_every_command_has_an_example(cli, name):
    run = cli(*name.split(), "--help")
    assert run.code == 0 and f"deadreckon {name}" in run.out.partition("Example")[2]


def test_the_help_lists_every_command_once():
    listed = [name for names in JOBS.values() for name in names]
    assert sorted(listed) == sorted({name.split()[0] for name, _ in surface.commands()})


def test_version_and_completion(cli):
    assert cli("--version").out == f"deadreckon {importlib.metadata.version('deadreckon')}\n"
    assert "--install-completion" in cli("--help").out


@pytest.mark.slow
@pytest.mark.parametrize(("arguments", "absent"), [(["--help"], "numpy"), (["demo"], "torch")])
def test_heavy_imports_wait_until_they_are_needed(arguments, absent, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "deadreckon", *arguments]
    run = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported and absent not in imported


def test_methods_refuses_an_unknown_family(cli):
    assert "ATC" in cli("methods", "estimation").out
    assert cli("methods", "estimate").code == 2
