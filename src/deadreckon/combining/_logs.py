"""Several models' answer logs, matched question by question."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from deadreckon import answers
from deadreckon._base.errors import InputError, MismatchError, MissingError, OptionError, TooFewError, listing
from deadreckon._numerics.arrays import Array
from deadreckon.estimation import signal_columns, signals_in
from deadreckon.outputs import Outputs

MOST_MODELS = 20
BORROWED = ("model_agreement", "model_wording")
"""These signals need other models' answers, which a cascade may not have paid for."""


@dataclass(frozen=True)
class Logs:
    names: tuple[str, ...]
    keys: Array
    """Each question's id, or its prompt."""
    prompts: Array
    units: Array
    texts: Array
    """(n, models) answers. None where a model was not asked."""
    right: Array
    """(n, models) grades. NaN where there is none."""
    similarity: Array
    """(n, models, models) agreement between the answers."""
    signals: tuple[dict[str, Array], ...]

    @classmethod
    def of(cls, logs: Mapping[str, Outputs]) -> "Logs":
        """The questions of any log, in the order in which they first appear."""
        if not isinstance(logs, Mapping) or not 1 <= len(logs) <= MOST_MODELS:
            raise OptionError(f"Give up to {MOST_MODELS} answer logs, as a dict by the models' names.")
        records = [list(answers.records_of(log)) for log in logs.values()]
        ids = [{record.get("id") for record in own} for own in records]
        # A server gives every reply a new id, so ids count only if the logs share some.
        key = "id" if all(None not in own and own & ids[0] for own in ids) else "prompt"
        keys = [_keys(name, own, key) for name, own in zip(logs, records, strict=True)]
        place = {value: at for at, value in enumerate(dict.fromkeys(value for own in keys for value in own))}
        shape = len(place), len(logs)
        prompts = np.full(len(place), "", object)
        units = np.full(len(place), "", object)
        texts = np.full(shape, None, object)
        right = np.full(shape, np.nan)
        signals = []
        for model, (name, log) in enumerate(logs.items()):
            rows = np.array([place[value] for value in keys[model]])
            asked = np.array([record.get("prompt", "") for record in records[model]], object)
            if (
                key == "id"
                and (differ := (prompts[rows] != "") & (asked != "") & (prompts[rows] != asked)).mean() > 0.5
            ):
                raise MismatchError(
                    f"{name} has other prompts under {differ.sum():,} of the same ids. Log the same questions."
                )
            prompts[rows] = np.where(prompts[rows] == "", asked, prompts[rows])
            units[rows] = log._require("units")
            texts[rows, model] = [record.get("answer", "") for record in records[model]]
            right[rows, model] = np.nan if log.labels is None else log.labels
            own = [signal for signal in signals_in(log) if signal not in BORROWED]
            columns = np.full((len(place), len(own)), np.nan)
            columns[rows] = signal_columns(log, own)
            signals.append(dict(zip(own, columns.T, strict=True)))
        similarity = _similarity(texts, prompts)
        return cls(tuple(logs), np.array(list(place), object), prompts, units, texts, right, similarity, tuple(signals))

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def asked(self) -> Array:
        return np.not_equal(self.texts, np.array(None))

    def take(self, rows: Array) -> "Logs":
        fields = (self.keys, self.prompts, self.units, self.texts, self.right, self.similarity)
        keys, prompts, units, texts, right, similarity = (values[rows] for values in fields)
        signals = tuple({name: column[rows] for name, column in own.items()} for own in self.signals)
        return Logs(self.names, keys, prompts, units, texts, right, similarity, signals)

    def graded(self, fewest: int) -> "Logs":
        """The questions on which every model has a grade, in an order that does not depend on the files'."""
        rows = np.flatnonzero(~np.isnan(self.right).any(axis=1))
        if len(self.names) < 2 or len(rows) < fewest:
            raise TooFewError(
                f"Combining needs two models or more, all graded on the same {fewest} questions, and there are "
                f"{len(rows):,}. Logs are matched by id, or else by prompt, and graded by correct or gold."
            )
        return self.take(rows[np.argsort(self.keys[rows].astype(str))])

    def places(self, names: Sequence[str]) -> list[int]:
        if missing := [name for name in names if name not in self.names]:
            raise MissingError(f"There is no log of {listing(missing)}. There are {listing(self.names)}.")
        return [self.names.index(name) for name in names]


def costs_of(names: Sequence[str], costs: Mapping[str, float] | None) -> dict[str, float]:
    costs = dict.fromkeys(names, 1.0) if costs is None else costs
    if set(costs) != set(names) or not all(0 < cost < math.inf for cost in costs.values()):
        raise OptionError(f"Give each of {listing(names, MOST_MODELS)} a cost above 0.")
    return {name: float(costs[name]) for name in names}


def _keys(name: str, records: list[answers.Record], key: str) -> list[str]:
    keys = [str(record.get(key, "")) for record in records]
    if "" in keys or len(set(keys)) < len(keys):
        raise InputError(f"{name} has rows without a {key} of their own. Give each question one id in every log.")
    return keys


def _similarity(texts: Array, prompts: Array) -> Array:
    similarity = np.tile(np.eye(texts.shape[1]), (len(texts), 1, 1))
    for one, other in combinations(range(texts.shape[1]), 2):
        rows = zip(texts[:, one], texts[:, other], prompts, strict=True)
        alike = [answers.similarity(a, b, prompt) if a and b else 0.0 for a, b, prompt in rows]
        similarity[:, one, other] = similarity[:, other, one] = alike
    return similarity
