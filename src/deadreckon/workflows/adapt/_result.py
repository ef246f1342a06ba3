"""What ``adapt`` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base.results import FORMAT_VERSION, Interval, plain
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import binomial_interval
from deadreckon.adaptation import SAVED_METHODS, Adapter
from deadreckon.outputs import Outputs

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True, repr=False, eq=False)
class Adaptation:
    """The adapted outputs, the adapter that made them, and why it was chosen."""

    outputs: Outputs
    """The target with new ``probs``, in the reference's class order. They are not calibrated."""
    adapter: Adapter
    """Has ``apply`` for later rows, and ``save``."""
    method: str
    """``none`` if the model was left alone."""
    reasons: tuple[str, ...]
    shift: str | None
    """The diagnosed kind."""
    changed: float
    """The share of predictions that changed. Accuracy cannot have moved by more."""
    trials: Mapping[str, float]
    """Each method's cross-validated accuracy on the sample. The best of several runs high."""
    measured: Mapping[str, Interval] | None
    """Accuracy ``before`` and ``after``, on the target's own labelled rows outside the sample."""
    gain: Interval | None = None
    """In accuracy, from the sample's labels, each held out in turn. Rows that were chosen to teach give none."""

    @classmethod
    def _of(
        cls,
        adapter: Adapter,
        target: Outputs,
        method: str,
        reasons: tuple[str, ...],
        shift: str | None,
        trials: Mapping[str, float],
        taught: Array,
        gain: Interval | None = None,
    ) -> "Adaptation":
        target = adapter._decided(target)
        target.take(slice(1))._as_logits()
        outputs = adapter.apply(target)
        judged = np.setdiff1d(np.flatnonzero(target.labelled), taught)
        measured = None
        if len(judged):
            sides = {"before": target, "after": outputs}
            hits = {name: int((side.predictions == side.labels)[judged].sum()) for name, side in sides.items()}
            measured = {name: binomial_interval(count, len(judged)) for name, count in hits.items()}
        changed = float(np.mean(outputs.predictions != target.predictions))
        return cls(outputs, adapter, method, reasons, shift, changed, trials, measured, gain)

    def to_dict(self) -> dict[str, Any]:
        """The result, without its rows, as strict JSON values."""
        names = ("method", "reasons", "changed", "trials", "measured", "gain")
        figures: dict[str, Any] = {
            "rows": len(self.outputs),
            "new_classes": self.adapter.classes_[len(self.adapter.schema_.classes) :],
        }
        figures["shift"] = self.shift and {"kind": self.shift}
        return plain({"format_version": FORMAT_VERSION} | {name: getattr(self, name) for name in names} | figures)

    def __repr__(self) -> str:
        return f"<Adaptation: {self.method}, {self.changed:.1%} of predictions changed>"

    def __str__(self) -> str:
        from deadreckon.report import as_text

        return as_text(self._summary())

    def _summary(self) -> "RenderableType":
        from deadreckon.report.adapt import summary

        return summary(self.to_dict(), next(m for m in SAVED_METHODS if m.name == self.method))


def reused(adapter: Adapter, target: Outputs) -> Adaptation:
    method = next(m.name for m in SAVED_METHODS if m.entry == type(adapter).__name__)
    reason = "The adapter was fitted earlier, and suits these rows only if they are like those."
    return Adaptation._of(adapter, target, method, (reason,), None, {}, np.empty(0, int))
