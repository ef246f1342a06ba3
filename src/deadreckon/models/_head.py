"""A linear head for classes that a model does not have."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from deadreckon._base.errors import MismatchError, TooFewError, listing
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.adaptation import Linear, held_out_logits, merit, probe
from deadreckon.outputs import classes_from_labels, find_names

STRENGTHS = (0.1, 1.0, 10.0, 100.0)
TUNING_ROWS = 2000


@saveable("head")
@dataclass(frozen=True)
class Head:
    model: str
    response: Array
    """The model's embedding of a fixed input."""
    classes: tuple[str, ...]
    linear: Linear
    trained_on: Array
    """Digests of the training rows' content, so that none of them is ever passed off as held out."""

    @classmethod
    def fit(cls, model: str, response: Array, embeddings: Array, labels: Array, digests: Array) -> "Head":
        """Ridge logistic regression, with the penalty that cross-validation finds likeliest."""
        classes = classes_from_labels(labels)
        if len(classes) < 2:
            raise TooFewError(
                f"A head needs training rows of two classes or more, and there are {listing(classes) or 'none'}."
            )
        order = np.argsort(digests, kind="stable")
        points = embeddings[order]
        codes = find_names(labels[order].tolist(), classes)
        few = points[:TUNING_ROWS], codes[:TUNING_ROWS]
        fits = [partial(probe, classes=len(classes), strength=strength) for strength in STRENGTHS]
        best = max(fits, key=lambda fit: merit(held_out_logits(fit, *few), few[1])[1])
        return cls(model, response, classes, best(points, codes), np.unique(digests))

    def check(self, response: Array) -> None:
        alike = response.shape == self.response.shape
        if not alike or np.linalg.norm(response - self.response) > 0.05 * np.linalg.norm(self.response):
            raise MismatchError(f"this head was fitted on other weights, those of {self.model}. Choose another --head.")


def training_half(labels: Array, digests: Array, rng: Seed) -> Array:
    """A mask of about half of each class. Copies of one input fall on the same side."""
    rng = np.random.default_rng(rng)
    chosen = []
    distinct, first = np.unique(digests, return_index=True)
    for name in np.unique(labels[labels != ""]):
        members = rng.permutation(distinct[labels[first] == name])
        chosen += members[: (len(members) + 1) // 2].tolist()
    return np.isin(digests, chosen) & (labels != "")
