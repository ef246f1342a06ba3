"""What a user may say about how to read a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from deadreckon._base.errors import InputError


@dataclass(frozen=True)
class Options:
    """The keyword arguments of ``read``."""

    label: str | None = None
    score: str | None = None
    prediction: str | None = None
    time: str | None = None
    unit: str | None = None
    weight: str | None = None
    amount: str | None = None
    group: Sequence[str] = ()
    ignore: Sequence[str] = ()
    positive: str | None = None
    decimal: str | None = None
    dates: str | None = None
    task: str | None = None

    @classmethod
    def of(cls, **given: Any) -> "Options":
        given = {name: value for name, value in given.items() if value is not None}
        for name in {"group", "ignore"} & set(given):
            given[name] = (given[name],) if isinstance(given[name], str) else tuple(given[name])
        if "positive" in given:
            given["positive"] = str(given["positive"])
        for name, choices in (("decimal", (".", ",")), ("dates", ("day-first", "month-first"))):
            if given.get(name, choices[0]) not in choices:
                raise InputError(f"--{name} must be {choices[0]!r} or {choices[1]!r}, not {given[name]!r}.")
        return cls(**given)
