"""What a user may say about how to read a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from deadreckon._base.errors import OptionError
from deadreckon.outputs import name_key


@dataclass(frozen=True)
class Options:
    """The keyword arguments of ``read``."""

    label: str | None = None
    score: str | None = None
    scores: Sequence[str] = ()
    prediction: str | None = None
    confidence: str | None = None
    id: str | None = None
    time: str | None = None
    unit: str | None = None
    weight: str | None = None
    amount: str | None = None
    group: Sequence[str] = ()
    ignore: Sequence[str] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    positive: str | None = None
    decimal: str | None = None
    dates: str | None = None
    task: str | None = None

    @classmethod
    def of(cls, **given: Any) -> "Options":
        given = {name: value for name, value in given.items() if value is not None}
        for name in {"group", "ignore", "scores"} & set(given):
            given[name] = (given[name],) if isinstance(given[name], str) else tuple(given[name])
        if "types" in given:
            given["types"] = _types(given["types"])
        if len(given.keys() & {"score", "scores", "confidence"}) > 1:
            raise OptionError("Give only one of --score, --scores and --confidence.")
        if "positive" in given:
            given["positive"] = str(given["positive"])
        for name, choices in (("decimal", (".", ",")), ("dates", ("day-first", "month-first"))):
            if given.get(name, choices[0]) not in choices:
                raise OptionError(f"--{name} must be {choices[0]!r} or {choices[1]!r}, not {given[name]!r}.")
        return cls(**given)

    def type_of(self, column: str) -> str | None:
        """What the user declared the column to hold."""
        return next((kind for name, kind in self.types.items() if name_key(name) == name_key(column)), None)


def _types(given: Mapping[str, str] | Sequence[str]) -> dict[str, str]:
    if isinstance(given, str):
        given = [given]
    types = dict(given) if isinstance(given, Mapping) else dict(item.rpartition("=")[::2] for item in given)
    if not all(types) or not set(types.values()) <= {"number", "category"}:
        raise OptionError("--type must be COLUMN=number or COLUMN=category.")
    return types
