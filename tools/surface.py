"""What users may rely on: the Python names with their arguments, the commands' flags, and the keys of their JSON."""

import dataclasses
import importlib
import inspect
import io
import json
import pkgutil
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import typer

import deadreckon as dr
from deadreckon.cli import app
from deadreckon.io._table_out import write_table

JSON_COMMANDS = (
    "audit reference.npz target.npz",
    "audit reference.npz target.npz --labels sheet.csv",
    "audit numbers.npz moved.npz",
    "methods",
    "monitor reference.npz target.npz --every month",
    "monitor numbers.npz moved.npz --rows 200",
    "guard fit reference.npz --target target.npz --out model.guard",
    "guard show model.guard",
    "guard apply model.guard target.npz --out decisions.csv",
    "adapt reference.npz target.npz --out adapted.npz",
    "compare target.npz twin.npz --shifted target.npz --shifted twin.npz",
    "embeddings evaluate reference.npz",
    "embeddings search train.npz target.npz --calibrate reference.npz --out matches.csv",
    "attribute train.npz target.npz",
    "select train.npz --like target.npz --budget 20 --out chosen.csv",
    "condense scores.csv --items 5",
)
USERS_NAMES = {"classes": 1, "groups": 2, "families": 1, "skipped": 1, "undefined": 1, "weights": 1}
"""Below these keys come that many levels whose keys are names from the data."""


def packages() -> Iterator[tuple[str, ModuleType]]:
    """``dr`` and the packages that can be reached from it by public names."""
    waiting = [("dr", dr)]
    for prefix, package in waiting:
        yield prefix, package
        inner = {m.name for m in pkgutil.iter_modules(package.__path__) if m.ispkg} & set(package.__all__)
        waiting += [
            (f"{prefix}.{name}", importlib.import_module(f"{package.__name__}.{name}")) for name in sorted(inner)
        ]


def objects(package: ModuleType) -> Iterator[tuple[str, Any]]:
    return ((name, found) for name in package.__all__ if not inspect.ismodule(found := getattr(package, name)))


def members(cls: type) -> Iterator[tuple[str, Any]]:
    """The public methods and properties that deadreckon's own classes define."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("deadreckon")]
    names = {name for base in ours for name in (*vars(base), *vars(base).get("__annotations__", ()))}
    return ((name, getattr(cls, name, None)) for name in sorted(names) if not name.startswith("_"))


def parameters(function: Any) -> list[inspect.Parameter]:
    """Results are read and never built by users, so their constructors are left out."""
    if isinstance(function, type) and (dataclasses.is_dataclass(function) or not inspect.isfunction(function.__init__)):
        return []
    found = inspect.signature(function).parameters.values()
    return [p.replace(annotation=p.empty) for p in found if p.name != "self" and not p.name.startswith("_")]


def python_lines() -> Iterator[str]:
    for prefix, package in packages():
        for name, found in objects(package):
            inside = members(found) if isinstance(found, type) else ()
            for path, thing in [(name, found), *((f"{name}.{member}", value) for member, value in inside)]:
                yield f"{prefix}.{path}"
                for at, p in enumerate(parameters(thing) if callable(thing) else ()):
                    place = "keyword" if p.kind in (p.KEYWORD_ONLY, p.VAR_KEYWORD) else f"position {at}"
                    yield f"{prefix}.{path}({p.name}): {place}, {'required' if p.default is p.empty else 'optional'}"


def commands(group: Any = None, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in (group or typer.main.get_command(app)).commands.items():
        yield from commands(command, f"{name} ") if hasattr(command, "commands") else [(prefix + name, command)]


def flag_lines() -> Iterator[str]:
    for name, command in commands():
        arguments = [p for p in command.params if not p.opts[0].startswith("-")]
        yield from (f"deadreckon {name} argument {at}: {p.name}" for at, p in enumerate(arguments))
        yield from (f"deadreckon {name} {flag}" for p in command.params if p not in arguments for flag in p.opts)


def json_lines() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        _write_examples()
        for line in JSON_COMMANDS:
            with redirect_stdout(printed := io.StringIO()), redirect_stderr(io.StringIO()):
                app([*shlex.split(line), "--json"], standalone_mode=False)
            name = next(name for name, _ in commands() if f"{line} ".startswith(f"{name} "))
            yield from (f"deadreckon {name} --json {key}" for key in _keys(json.loads(printed.getvalue())))


def lines() -> list[str]:
    return sorted({*python_lines(), *flag_lines(), *json_lines()})


def shown(every_line: list[str]) -> list[str]:
    """The lines whose names, argument, flag or key stand together on some page of the manual."""
    pages = _code_by_page()
    kept = []
    for line in every_line:
        path = line.partition(":")[0]
        if " --json " in path:
            names = [path.split()[1], *re.findall(r"\w+", path.partition(" --json ")[2])]
        elif path.startswith("dr."):
            names = re.findall(r"\w+", path)[1:]
        else:
            names = [word for word in path.split() if word.startswith("-")]
        if any(set(names) <= words for words in pages):
            kept.append(line)
    return kept


def _code_by_page() -> list[set[str]]:
    """The words in code type, for each written page and tutorial."""
    root = Path(__file__).parents[1]
    code = [example.read_text(encoding="utf-8") for example in root.glob("examples/*.*")]
    for page in [root / "README.md", *root.glob("docs/*.md")]:
        if page.name != "api.md":
            code.append(" ".join(re.findall(r"```.*?```|`[^`]+`", page.read_text(encoding="utf-8"), re.S)))
    return [set(re.findall(r"--[\w-]+|\w+", text)) for text in code]


def _keys(value: Any, path: str = "", names: int = 0) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            here = f"{path}.{'*' if names or path.endswith(('.start', '.end')) else key}"
            yield here
            yield from _keys(item, here, names - 1 if names else USERS_NAMES.get(key, 0))


def _write_examples() -> None:
    """Small outputs with every field, shifted enough to fill every section of every report."""
    rng, rows = np.random.default_rng(0), 400
    for name, numbers, noise in (("reference", "numbers", 1.0), ("train", "spare", 1.0), ("target", "moved", 2.0)):
        labels = rng.integers(3, size=rows)
        points = 2.5 * np.eye(3, 6)[labels] + noise * rng.normal(size=(rows, 6))
        shared = {"features": points[:, :4], "groups": rng.choice(["a", "b"], rows)}
        shared["times"] = np.datetime64("2020-01-01") + np.arange(rows) // 7
        members = 2.5 * points[:, :3] + rng.normal(size=(3, rows, 3))
        dr.write(dr.Outputs(member_logits=members, embeddings=points, labels=labels, **shared), f"{name}.npz")
        outcomes = points[:, 0] + noise * rng.normal(size=rows)
        dr.write(dr.Outputs(predictions=points[:, 0], std=np.ones(rows), labels=outcomes, **shared), f"{numbers}.npz")
    reference, target = dr.read("reference.npz"), dr.read("target.npz")
    dr.write(target.replace(logits=target.member_logits[0]), "twin.npz")
    right = rng.random((30, 40)) < rng.random((30, 1))
    write_table(
        {"model": [f"m{at}" for at in range(30)], **{f"q{at}": right[:, at] * 1 for at in range(40)}}, "scores.csv"
    )
    plan = dr.audit(reference, target).plan_labels()
    sample = plan.complete(target.labels[plan.rows])
    dr.audit(reference, target, sample=sample).plan_labels(budget=1).save("sheet.csv")
