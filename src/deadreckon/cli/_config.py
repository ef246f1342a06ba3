"""deadreckon.toml: the defaults of the commands' flags. A flag on the command line wins."""

import difflib
import os
import re
import tomllib
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from deadreckon._base.errors import FileError, InputError, OptionError, listing, naming

NAME = "deadreckon.toml"
ARGUMENTS: ContextVar[Sequence[str]] = ContextVar("arguments", default=())
"""The command line."""


@dataclass(frozen=True)
class Key:
    kind: Literal["text", "number", "texts", "pairs", "path"] = "text"
    commands: tuple[str, ...] = ()
    """Empty for every command that has such a flag."""
    parameter: str | None = None
    """Where the command's parameter has another name than the key."""


TEXT = Key()
TEXTS = Key("texts")
NUMBER = Key("number")
JUDGING = ("audit", "monitor")
SECTIONS: dict[str, dict[str, Key]] = {
    "columns": {
        **dict.fromkeys(("label", "score", "confidence", "prediction", "id", "time", "unit", "weight"), TEXT),
        **dict.fromkeys(("amount", "decimal", "dates", "task"), TEXT),
        **dict.fromkeys(("scores", "group", "ignore"), TEXTS),
        "types": Key("pairs"),
    },
    "objective": {
        "metric": TEXTS,
        "threshold": NUMBER,
        "positive": TEXT,
        "costs": Key("pairs", parameter="cost"),
        "tolerance": Key("pairs"),
    },
    "sources": {
        "reference": Key("path", (*JUDGING, "label", "adapt", "guard fit")),
        "target": Key("path", ("audit", "label", "adapt", "guard fit", "guard apply")),
        "log": Key("path", ("monitor",), "stream"),
        "train": Key("path", (*JUDGING, "label", "adapt", "guard fit")),
        "outcomes": Key("path", JUDGING),
    },
    "monitor": {
        **dict.fromkeys(("every", "timezone"), Key("text", ("monitor",))),
        **dict.fromkeys(("rows", "false_alarms"), Key("number", ("monitor",))),
        "state": Key("path", ("monitor",)),
    },
    "guard": dict.fromkeys(("coverage", "max_risk", "precision", "recall"), Key("number", ("guard fit",))),
    "outputs": {
        **dict.fromkeys(("out", "markdown"), Key("path", JUDGING)),
        **dict.fromkeys(("fail_on", "webhook", "mlflow", "experiment"), Key("text", JUDGING)),
        "prometheus": Key("path", ("monitor",)),
    },
}
ALTERNATIVES = (("score", "scores", "confidence"), ("every", "rows"))
"""A flag from one of these sets displaces the file's others."""


def _use(context: typer.Context, given: Path | None) -> None:
    """It runs before any other flag is read."""
    path = given or Path(NAME)
    if context.resilient_parsing or (given is None and (context.info_name == "init" or not path.exists())):
        return
    command = context.command_path.partition(" ")[2]
    with naming(path):
        defaults = defaults_in(path, command, {str(p.name): p.multiple for p in context.command.params})
    typed = {word.partition("=")[0].removeprefix("--") for word in ARGUMENTS.get() if word.startswith("--")}
    displaced = {name for names in ALTERNATIVES if typed.intersection(names) for name in names}
    context.default_map = {name: value for name, value in defaults.items() if name not in displaced}


Config = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        envvar="DEADRECKON_CONFIG",
        is_eager=True,
        callback=_use,
        help=f"Defaults for these flags. By default {NAME}, if it is here.",
    ),
]


def defaults_in(path: Path, command: str, parameters: dict[str, bool]) -> dict[str, Any]:
    """``parameters`` are the command's, each with whether it is repeatable."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise FileError(f"this is not valid TOML ({error}).") from None
    defaults = {}
    for section, entries in document.items():
        if section not in SECTIONS or not isinstance(entries, dict):
            raise _unknown(section, None)
        for name, value in entries.items():
            if (key := SECTIONS[section].get(name.replace("-", "_"))) is None:
                raise _unknown(name, section)
            parameter = key.parameter or name.replace("-", "_")
            with naming(f"{section}.{name}"):
                texts = _texts(value, key)
                if parameter in parameters and (command in key.commands or not key.commands) and texts:
                    texts = [_placed(_expanded(text), key, path.parent) for text in texts]
                    defaults[parameter] = texts if parameters[parameter] else texts[0]
    return defaults


def _unknown(name: str, section: str | None) -> InputError:
    known = {key: f"{key!r} under [{where}]" for where, keys in SECTIONS.items() for key in keys}
    known |= {key: repr(key) for key in SECTIONS[section]} if section else {key: f"[{key}]" for key in SECTIONS}
    nearest = difflib.get_close_matches(name.lower(), known, 1, 0)[0]
    place = f"under [{section}]" if section else "at the top"
    return OptionError(f"there is no setting {name!r} {place}. Did you mean {known[nearest]}?")


def _texts(value: Any, key: Key) -> list[str]:
    """The value as a flag would have it."""
    if key.kind == "pairs" and isinstance(value, dict):
        return [f"{name}={item}" for name, item in value.items()]
    items = value if isinstance(value, list) and key.kind in ("texts", "pairs") else [value]
    if key.kind == "number" and type(value) not in (int, float):
        raise OptionError("write one number, without quotes.")
    if any(isinstance(item, list | dict) for item in items):
        raise OptionError("write a list of names." if key.kind == "texts" else "write one value.")
    return list(map(str, items))


def _expanded(text: str) -> str:
    """With each ${NAME} taken from the environment, so that the file need hold no secret."""
    pattern = re.compile(r"\$\{(\w+)\}")
    if unset := [name for name in pattern.findall(text) if name not in os.environ]:
        raise OptionError(f"the environment has no {listing(unset)}.")
    return pattern.sub(lambda found: os.environ[found[1]], text)


def _placed(text: str, key: Key, folder: Path) -> str:
    """A path is relative to the file."""
    return str(folder / Path(text).expanduser()) if key.kind == "path" and "://" not in text else text
