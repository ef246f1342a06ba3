"""Proposals for the roles of columns that the reader would not assume. A person checks them before they are used."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from deadreckon._base.errors import InputError, MissingError, naming
from deadreckon.io import _cells, _times
from deadreckon.io._atomic import PathLike
from deadreckon.io._evidence import Evidence
from deadreckon.io._folders import partition_of, shards
from deadreckon.io._options import Options
from deadreckon.io._resolve import model_columns
from deadreckon.io._roles import label_column
from deadreckon.io._table import tables

NAMES = {
    "score": r"score|prob|risk|^p[ _]",
    "prediction": r"pred|decision|alert|flag|forecast",
    "label": r"(^|[ _.-])(label|truth|actual|outcome|target)|^y$|^is[ _]",
    "unit": r"user|customer|account|patient|session|client|device",
    "id": r"(^|[ _.-])(uu)?id$|[a-z](?-i:I[dD])$|key$",
}
MOST_GROUPS = 12


@dataclass(frozen=True)
class Proposal:
    columns: tuple[str, ...]
    guessed: dict[str, str]
    """Options of ``read``."""
    groups: tuple[str, ...]


def propose(path: PathLike, given: dict[str, Any]) -> Proposal:
    file = shards(path)[0]
    options = Options.of(**given)
    with naming(path):
        table = next(tables(file, partition=partition_of(file, path)))[:20_000]
    if not len(table):
        raise MissingError(f"{path}: there are no rows below the header.")
    evidence = Evidence(table, options)
    header = table.column_names
    flat = [name for name in header if not _cells.holds_lists(table[name])]
    levels = {name: len(_cells.encoded(table[name])[0]) for name in flat}
    taken = {value for value in given.values() if isinstance(value, str)}
    guessed: dict[str, str] = {}

    def choose(role: str, candidates: list[str], *, by_name: bool = True) -> None:
        """By its name, or else as the only candidate."""
        free = [name for name in candidates if name not in taken]
        named = [name for name in free if re.search(NAMES.get(role, "^$"), name, re.IGNORECASE)]
        if role not in given and (found := named or ([] if by_name or len(free) > 1 else free)):
            guessed[role] = found[0]
            taken.add(found[0])

    scored = bool(options.score or options.scores or options.confidence)
    with suppress(InputError):
        model = model_columns(evidence)
        scored = scored or bool(model.scores or model.prediction)
        taken |= {*model.scores.values(), *filter(None, [model.prediction])}
    if not scored:
        choose("score", [name for name in flat if levels[name] > 2 and _holds_fractions(evidence, name)], by_name=False)
    score = guessed.get("score", options.score)
    pairs = [name for name in flat if levels[name] == 2]
    values = evidence.shares(score) if score and score in header else None
    if values is not None:
        choose("prediction", [name for name in pairs if _is_cut(values, evidence.keys(name))], by_name=False)
    elif not scored:
        choose("prediction", flat)
    if label := label_column(header, options):
        guessed["label"] = label
    elif values is not None:
        # Of several columns with two values, the label is the one whose rate the score gives.
        skills = {name: _brier_skill(values, evidence.keys(name)) for name in pairs if name not in taken}
        foretold = sorted((name for name in skills if skills[name] > 0), key=lambda name: -skills[name])
        named = [name for name in foretold if re.search(NAMES["label"], name, re.IGNORECASE)]
        choose("label", (named or foretold)[:1] or pairs, by_name=False)
    else:
        choose("label", flat)
    choose("time", [name for name in flat if _times.holds_times(table[name])][:1], by_name=False)
    choose("id", [name for name in flat if levels[name] > 0.9 * len(table)])
    choose(
        "unit",
        [name for name in flat if len(table) / 100 < levels[name] <= 0.9 * len(table) and _is_key(evidence, name)],
    )
    groups = [name for name in flat if name not in taken and 1 < levels[name] <= MOST_GROUPS and name != label]
    return Proposal(tuple(header), guessed, tuple(name for name in groups if evidence.numbers(name) is None))


def _holds_fractions(evidence: Evidence, column: str) -> bool:
    values = evidence.shares(column)
    return values is not None and bool(((values > 0) & (values < 1)).any())


def _brier_skill(scores: np.ndarray, keys: np.ndarray) -> float:
    """How much better than its base rate the score foretells one of a column's two values. At most 0 if no better."""
    known = (keys != "") & ~np.isnan(scores)
    if not known.any() or (first := keys[known] == keys[known][0]).all():
        return 0.0
    error = min(np.mean((scores[known] - event) ** 2) for event in (first, ~first))
    return float(1 - error / first.var())


def _is_cut(scores: np.ndarray, keys: np.ndarray) -> bool:
    """Whether a threshold on the score gives this column."""
    first = keys == keys[0]
    one = scores[first]
    other = scores[~first]
    return bool(len(other) and (one.max() <= other.min() or other.max() <= one.min()))


def _is_key(evidence: Evidence, column: str) -> bool:
    """A column such as customer_age names a unit too, but is none."""
    return evidence.numbers(column) is None or bool(re.search(r"(?i)(id|#|no|number|key|user|customer)$", column))
