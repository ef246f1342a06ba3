"""What a guard says about each row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.outputs import TASKS, SetTask

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, repr=False, eq=False)
class Decisions:
    """One entry a row.

    ``probs`` and ``sets`` are a classifier's, ``low`` and ``high`` a regressor's, and ``confidence`` and ``supported``
    a language model's. For several labels a row, masks and tokens, ``predictions`` and ``sets`` have the forms that
    their pages in the manual give.
    """

    predictions: Array
    """Positions in ``classes``, values, or the answers' texts."""
    novelty: Array
    """Near 0 for a usual row and larger for an unusual one; NaN if the guard has nothing to judge it by."""
    accepted: Array
    reasons: Array
    """Why a row is deferred: ``novel``, ``uncertain`` or ``no_threshold``. Empty for an accepted row."""
    classes: tuple[str, ...] = ()
    probs: Array | None = None
    sets: Array | None = None
    """(n, k) flags. A set always holds the prediction."""
    low: Array | None = None
    high: Array | None = None
    confidence: Array | None = None
    """The chance that the answer is right."""
    supported: Array | None = None
    """The answer without its doubtful sentences."""
    p_values: Array | None = None
    causes: Array | None = None
    """Without a model: each row's conformal p-value, and for a deferred row the features that account for it."""
    _ids: Array | None = field(default=None, kw_only=True)
    _task: str = field(default="classification", kw_only=True)

    def __len__(self) -> int:
        return len(self.predictions)

    def __repr__(self) -> str:
        return f"<Decisions: {len(self):,} rows, {self.accepted.sum():,} accepted>"

    def to_table(self) -> "pa.Table":
        """An Arrow table as ``guard apply`` writes it, with classes in their own type. It has ``to_pandas``."""
        import pyarrow as pa

        columns: dict[str, Any] = {} if self._ids is None else {"id": self._ids}
        by_class = {}
        if isinstance(task := TASKS[self._task], SetTask) and self.sets is not None:
            columns |= task.set_columns(self.predictions, self.sets, self.classes)
        elif self.causes is not None:
            columns |= {"p_value": self.p_values, "causes": pa.array(map(list, self.causes), pa.list_(pa.string()))}
        elif self.probs is None or self.sets is None:
            own = {name: getattr(self, name) for name in ("low", "high", "confidence", "supported")}
            columns |= {"prediction": self.predictions} | {name: x for name, x in own.items() if x is not None}
        else:
            names = pa.array(typed_classes(self.classes))
            (rows, members) = np.nonzero(self.sets)
            sizes = np.bincount(rows, minlength=len(self))
            several = np.flatnonzero(sizes[rows] > 1)
            order = np.lexsort((-self.probs[rows[several], members[several]], rows[several]))
            members[several] = members[several[order]]
            offsets = np.append(0, sizes.cumsum())
            columns |= {
                "prediction": names.take(self.predictions),
                "confidence": self.probs[np.arange(len(self)), self.predictions],
                "set": pa.ListArray.from_arrays(offsets, names.take(members)),
            }
            by_class = {f"prob_{name}": column for name, column in zip(self.classes, self.probs.T, strict=True)}
        columns |= {"novelty": pa.array(self.novelty, from_pandas=True), "accepted": self.accepted}
        return pa.table(columns | {"reason": self.reasons} | by_class)


def typed_classes(names: Sequence[str]) -> list[Any]:
    """Whole numbers or truth values, if every name is one and would be written back the same."""
    if set(names) in ({"False", "True"}, {"false", "true"}):
        return [name.lower() == "true" for name in names]
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names)
    return [int(name) if whole else name for name in names]
