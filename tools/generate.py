"""Write the method index, the API reference and the record of the public surface. Run it as ``make docs``."""

import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import surface

from deadreckon.workflows._catalogue import catalogue

ROOT = Path(__file__).parents[1]
RECORD = ROOT / "tests/fixtures/surface.txt"


def method_index() -> str:
    parts = [
        "# Method index\n\n`deadreckon methods` prints this list, and `make docs` writes it from the families' tables."
    ]
    for family, methods in catalogue().items():
        rows = [f"| `{method.entry}` | {method.summary} | {method.citation} |" for method in methods]
        parts.append("\n".join([f"## `dr.{family}`\n", "| Name | What it is | Source |", "|---|---|---|", *rows]))
    return "\n\n".join(parts) + "\n"


def api_reference() -> str:
    parts = [
        "# API reference\n\nThese names are public, and later releases keep them working. Everything else is private.\n"
        "`help()` on a name gives its assumptions and an example. `make docs` writes this page from the code."
    ]
    for prefix, package in surface.packages():
        entries = [line for name, found in surface.objects(package) for line in _entry(name, found)]
        parts.append("\n".join([f"## `{prefix}`\n", _summary(package), "", *entries]))
    return "\n\n".join(parts) + "\n"


def _entry(name: str, found: Any) -> Iterator[str]:
    yield f"- `{_call(name, found)}`: {_summary(found)}"
    members = list(surface.members(found)) if isinstance(found, type) else []
    if members:
        yield "  - " + ", ".join(f"`.{_call(member, value)}`" for member, value in members)


def _call(name: str, found: Any) -> str:
    parameters = surface.parameters(found) if callable(found) else []
    plain = not callable(found) or (isinstance(found, type) and not parameters)
    return name if plain else name + re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(parameters)))


def _summary(found: Any) -> str:
    text = found.__doc__ or ""
    # A dataclass without a docstring is given its signature as one.
    generated = text.startswith(f"{getattr(found, '__name__', '')}(")
    return "A result." if generated else " ".join(text.split("\n\n")[0].split()).replace("``", "`")


def pages() -> dict[Path, str]:
    return {ROOT / "docs/methods.md": method_index(), ROOT / "docs/api.md": api_reference()}


if __name__ == "__main__":
    current = surface.lines()
    recorded = set(RECORD.read_text().splitlines() if RECORD.exists() else ())
    if lost := sorted(recorded - set(current)):
        sys.exit("Released programs may use these, so they must stay:\n" + "\n".join(lost))
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
    RECORD.write_text("\n".join(sorted(recorded | set(surface.shown(current)))) + "\n", encoding="utf-8")
