"""How much a linear head relies on each concept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deadreckon._base.errors import TooFewError
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.head import with_constant
from deadreckon.concepts._dictionary import Dictionary
from deadreckon.outputs import Outputs


@dataclass(frozen=True)
class Reliance:
    by_class: Array
    """(concepts, classes): the spread of the concept's term in each logit, negative if it lowers that logit."""
    changed: Array
    """For each concept, the share of predictions that change when its codes are set to their mean."""
    unexplained: float
    """The share of the logits' variance that the concepts leave."""
    linearity: float
    """The share of the logits' variance that a linear head on the embeddings explains, on held-out rows."""


def reliance(dictionary: Dictionary, outputs: Outputs, *, concepts: Sequence[Array] | None = None) -> Reliance:
    """Split the logits into one term a concept, with the head recovered by least squares.

    A concept is one atom, or each set of atoms in ``concepts``. Reliance is not harm: the true feature ranks high too.
    The figures describe the model only if ``linearity`` is near 1.
    """
    outputs._require_task("Reliance on concepts", "classification")
    points = outputs._require("embeddings", "Reliance on concepts").astype(np.float64)
    logits = outputs._as_logits().astype(np.float64)
    logits = logits - logits.mean(axis=1, keepdims=True)
    if not (variance := logits.var(axis=0).sum()) > 0:
        raise TooFewError(outputs._about("the model gives every row the same scores, so it relies on nothing."))
    design = with_constant(points)
    out = np.arange(len(points)) % 5 == 0
    head = np.linalg.lstsq(design[~out], logits[~out], rcond=1e-7)[0]
    codes = dictionary.encode(points)
    effects = dictionary.atoms_ @ head[:-1]
    centred = codes - codes.mean(axis=0)
    predicted = logits.argmax(axis=1)
    by_class = []
    changed = []
    for atoms in np.arange(len(effects))[:, None] if concepts is None else concepts:
        term = centred[:, atoms] @ effects[atoms]
        by_class.append(term.std(axis=0) * np.sign(centred[:, atoms].sum(axis=1) @ term))
        changed.append(np.mean((logits - term).argmax(axis=1) != predicted))
    return Reliance(
        by_class=np.reshape(by_class, (-1, logits.shape[1])),
        changed=np.array(changed),
        unexplained=float((logits - codes @ effects).var(axis=0).sum() / variance),
        linearity=float(1 - np.mean((design @ head - logits)[out] ** 2, axis=0).sum() / variance),
    )
