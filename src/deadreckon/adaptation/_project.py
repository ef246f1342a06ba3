"""Project and Probe."""

from functools import partial

import numpy as np

from deadreckon._base.errors import OptionError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon.adaptation._adapter import Adapter, teaching_rows
from deadreckon.adaptation._linear import held_out_logits, merit, probe
from deadreckon.outputs import Outputs

RANKS = (1, 4, 16, 64)


@saveable("adaptation.project_probe")
class ProjectAndProbe(Adapter):
    """Find ``rank`` orthonormal directions that each predict the reference's labels, and fit the target's on those.

    Each round fits a logistic regression and projects its direction out. Without ``rank``, cross-validation on the
    target's labels picks from 1, 4, 16, 64 and all directions. Chen, Lee, Setlur, Levine, Finn 2023, in the
    sequential form. The paper has two classes; for k of them, this variant takes a round's k - 1 directions together.

    >>> x = np.random.default_rng(0).normal(size=(200, 5))
    >>> rows = dr.Outputs(logits=x[:, 0], embeddings=x, labels=x[:, 0] > 0)
    >>> ProjectAndProbe(rank=2).fit(rows, rows.take(slice(20))).directions_.shape
    (5, 2)
    """

    needs_labels = True

    def __init__(self, *, rank: int | None = None) -> None:
        if rank is not None and rank < 1:
            raise OptionError(f"rank must be at least 1, not {rank}.")
        self.rank = rank

    def _study(self, reference: Outputs) -> None:
        points = self.space_.points(reference).astype(np.float64)
        classes = len(self.classes_)
        wanted = min(self.rank or RANKS[-1], width := points.shape[1])
        rest = np.eye(width)
        found = np.empty((width, 0))
        while found.shape[1] < wanted:
            slopes = probe(points @ rest, reference._require("labels"), classes).slopes
            # A full set of singular vectors also completes the basis when nothing predictive is left.
            rest = rest @ np.linalg.svd(slopes - slopes.mean(axis=1, keepdims=True))[0]
            found = np.hstack([found, rest[:, : classes - 1]])
            rest = rest[:, classes - 1 :]
        self.directions_ = found[:, :wanted]

    def _fit(self, reference: Outputs, target: Outputs) -> None:
        target = teaching_rows(target)
        points = self.space_.points(target)
        labels = target._require("labels")
        fit = partial(probe, classes=len(self.classes_))
        basis = self.directions_
        if self.rank is None:
            bases = [basis[:, :rank] for rank in RANKS if rank < len(basis)] + [np.eye(len(basis))]
            basis = max(bases, key=lambda each: merit(held_out_logits(fit, points @ each, labels), labels))
        self.rank_ = basis.shape[1]
        self.head_ = fit(points @ basis, labels).after(basis)

    def _probs(self, outputs: Outputs) -> Array:
        return self.head_.probs(self.space_.points(outputs))
