"""Heads on other representations than the last: ``Outputs.layers``."""

from functools import partial

import numpy as np

from deadreckon._base.errors import MissingError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array
from deadreckon.adaptation._adapter import Adapter, teaching_rows
from deadreckon.adaptation._linear import group_codes, held_out_logits, merit, probe
from deadreckon.outputs import Outputs


class _OnLayers(Adapter):
    needs_labels = True

    def _layer(self, outputs: Outputs, name: str | None) -> Array:
        if name is None:
            return self.space_.points(outputs)
        if name not in outputs.layers:
            raise MissingError(outputs._about(f"the layer {name!r} is missing. Collect it with --layer."))
        return outputs.layers[name]


@saveable("adaptation.layer")
class IntermediateLayer(_OnLayers):
    """A linear head on the one layer, ``layer_``, that does best on the target's labels; None is the embeddings.

    Heads learn from those labels and are compared by cross-validation. With ``zero_shot`` they learn from the
    reference, and the target's labels only choose. Where there are groups, the worst group's accuracy decides.
    Uselis, Oh 2025; this variant takes layers as given, which ``collect`` pools, and uses a ridge penalty.

    >>> early, late = np.random.default_rng(0).normal(size=(2, 60, 3))
    >>> rows = dr.Outputs(logits=late[:, 0], embeddings=late, layers={"early": early}, labels=early[:, 0] > 0)
    >>> IntermediateLayer().fit(rows, rows).layer_
    'early'
    """

    def __init__(self, *, zero_shot: bool = False) -> None:
        self.zero_shot = zero_shot

    def _fit(self, reference: Outputs, target: Outputs) -> None:
        target = teaching_rows(target)
        fit = partial(probe, classes=len(self.classes_))
        labels = target._require("labels")
        teacher = reference if self.zero_shot else target
        groups = None if target.groups is None else group_codes(target.groups, labels)
        heads = {name: fit(self._layer(teacher, name), teacher._require("labels")) for name in (None, *target.layers)}

        def judged(name: str | None) -> tuple[float, float]:
            points = self._layer(target, name)
            logits = heads[name].logits(points) if self.zero_shot else held_out_logits(fit, points, labels)
            return merit(logits, labels, groups)

        self.layer_ = max(heads, key=judged)
        self.head_ = heads[self.layer_]

    def _probs(self, outputs: Outputs) -> Array:
        return self.head_.probs(self._layer(outputs, self.layer_))


@saveable("adaptation.concatenated")
class Concatenated(_OnLayers):
    """A linear head, fitted to the target's labels, on the embeddings and every layer side by side.

    Each part is scaled to the same spread. Separately trained networks keep different features, and together they
    transfer better than one (Zhang, Bottou 2023): pass their embeddings as ``layers``. Without layers, this is a
    plain linear probe.

    >>> a, b = np.random.default_rng(0).normal(size=(2, 60, 1))
    >>> rows = dr.Outputs(logits=a[:, 0], embeddings=a, layers={"other": b}, labels=(a + b)[:, 0] > 0)
    >>> bool((Concatenated().fit(rows, rows).apply(rows).predictions == rows.labels).mean() > 0.95)
    True
    """

    def _fit(self, reference: Outputs, target: Outputs) -> None:
        target = teaching_rows(target)
        spreads = {name: self._layer(target, name).var(axis=0).sum() for name in (None, *target.layers)}
        self.scales_ = {name: float(np.sqrt(spread)) or 1.0 for name, spread in spreads.items()}
        self.head_ = probe(self._joined(target), target._require("labels"), len(self.classes_))

    def _joined(self, outputs: Outputs) -> Array:
        return np.hstack([self._layer(outputs, name) / scale for name, scale in self.scales_.items()])

    def _probs(self, outputs: Outputs) -> Array:
        return self.head_.probs(self._joined(outputs))
