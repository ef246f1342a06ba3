"""Rows of an answer log as ``Outputs``: the signals are its features, and the prompts' words its embeddings."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deadreckon._base.errors import AmbiguousError, MissingError, listing, naming
from deadreckon._numerics.arrays import Array, row_name
from deadreckon.answers._records import Record, checked, label_of
from deadreckon.answers._signals import OWN, columns_for, lengths_of, signals_of
from deadreckon.answers._text import words
from deadreckon.outputs import Outputs, text_of

DIMENSIONS = 64
"""Of a prompt's hashed words."""
PREVIEW = 300
"""The characters of a prompt that ``texts`` holds. The record holds all of it."""


@dataclass(frozen=True)
class Columns:
    """What the outputs of one log hold, so that all its blocks are alike."""

    keys: frozenset[str]
    group: tuple[str, ...] = ()
    unit: str | None = None
    weight: str | None = None

    @classmethod
    def of(cls, records: Iterable[Record], group: Sequence[str] = (), **named: str | None) -> "Columns":
        keys: set[str] = set()
        confidences: set[float] = set()
        for record in records:
            keys.update(record, (OWN + name for name in record.get("signals", ())))
            confidences.add(round(record.get("stated_confidence", 0.0), 2))
        # Above 1 a confidence is a percentage, so on this scale 1 would be read as certain and 9 as 9%.
        if 1.0 in confidences and len(others := confidences - {0.0, 1.0}) > 2 and max(others) <= 0.1:
            raise AmbiguousError("stated_confidence runs from 1 to 10. Divide it by 10, or name it judge.")
        if not keys:
            raise MissingError("there are no answers here.")
        if not columns_for(keys - {"prompt", "context"}):
            raise MissingError(
                f"no key holds an answer or a signal: there are {listing(sorted(keys))}. Name one answer."
            )
        if missing := [key for key in (*group, named.get("unit"), named.get("weight")) if key and key not in keys]:
            raise MissingError(f"no row has {listing(missing)}. The keys are {listing(sorted(keys), 20)}.")
        group = tuple(group) or (("group",) if "group" in keys else ())
        return cls(frozenset(keys), group, named.get("unit"), named.get("weight"))


def outputs(rows: Iterable[Mapping[str, Any]], *, group: Sequence[str] = (), unit: str | None = None) -> Outputs:
    """Rows with the keys of an answer log, as ``dr.read(..., task="answers")`` would give them.

    >>> dr.answers.outputs([{"answer": "4", "gold": "four", "judge": 0.9}]).labels
    array([1.])
    """
    records = []
    for position, row in enumerate(rows):
        with naming(row_name(position)):
            records.append(checked(row))
    return as_outputs(records, Columns.of(records, [group] if isinstance(group, str) else group, unit=unit))


def as_outputs(records: Sequence[Record], columns: Columns, source: str = "", start: int = 0) -> Outputs:
    """``start`` is the position of the first record in its file."""

    def column(key: str | None) -> list[Any] | None:
        return [record.get(key) for record in records] if key in columns.keys else None

    names = columns_for(columns.keys)
    features = np.empty((len(records), len(names)))
    embeddings = np.empty((len(records), DIMENSIONS), np.float32) if "prompt" in columns.keys else None
    for at, record in enumerate(records):
        found = signals_of(record) | lengths_of(record)
        features[at] = [found.get(name, np.nan) for name in names]
        if embeddings is not None:
            embeddings[at] = hashed_words(record.get("prompt", ""))
    labelled = columns.keys & {"correct", "gold", "sentence_correct"}
    units = [_unit(record, columns.unit, f"{source} {start + at}") for at, record in enumerate(records)]
    return Outputs(
        task="answers",
        task_fields={"record": np.array([_stored(record) for record in records], object)},
        labels=[label_of(record) for record in records] if labelled else None,
        features=features,
        feature_names=names,
        embeddings=embeddings,
        texts=None if embeddings is None else [record.get("prompt", "")[:PREVIEW] for record in records],
        ids=column("id"),
        times=column("time"),
        weights=column(columns.weight),
        groups={key: [text_of(record.get(key)) for record in records] for key in columns.group} or None,
        units=units,
        source=source,
    )


def records_of(rows: Outputs) -> Iterator[Record]:
    """The rows of the log again, each with its label as ``correct``."""
    if "record" not in rows.task_fields:
        raise MissingError(rows._about('these are not the rows of an answer log. Read it with task="answers".'))
    for at, text in enumerate(rows.task_fields["record"]):
        label = np.nan if rows.labels is None else rows.labels[at]
        yield json.loads(text) | ({} if np.isnan(label) else {"correct": int(label)})


def hashed_words(text: str) -> Array:
    """The text's distinct words, hashed with signs into a vector of length 1. The last entry keeps it off zero."""
    vector = [0.0] * (DIMENSIONS - 1) + [1.0]
    for word in set(words(text)):
        code = zlib.crc32(word.encode())
        vector[(code >> 1) % (DIMENSIONS - 1)] += 1.0 if code & 1 else -1.0
    return np.divide(vector, np.linalg.norm(vector))


def _unit(record: Record, key: str | None, place: str) -> str:
    """The context comes first, since one instruction such as "Summarise this" may serve every row."""
    if key is not None:
        return text_of(record.get(key))
    shared = record.get("context") or record.get("prompt") or text_of(record.get("id")) or place
    return hashlib.blake2b(shared.encode(errors="replace"), digest_size=8).hexdigest()


def _stored(record: Record) -> str:
    return json.dumps({key: value for key, value in record.items() if key != "correct"}, default=str, sort_keys=True)
