"""Separate content from style, given the same rows in other styles."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from deadreckon._base.errors import MissingError, OptionError, TooFewError
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon.adaptation._adapter import Adapter
from deadreckon.adaptation._linear import probe
from deadreckon.outputs import Outputs, align


@saveable("adaptation.pisco")
class PISCO(Adapter):
    """A head, fitted on the reference, on the directions that keep its variance and ignore changes of style.

    ``content_`` holds the top eigenvectors of the second moment less ``strength`` times that of the paired
    differences: a share ``keep`` of the dimensions, less one a style. ``styles_`` holds a direction for each style.
    It helps only against styles that were shown to it. Ngweta, Maity, Gittens, Sun, Yurochkin 2023.

    >>> x = np.random.default_rng(0).normal(size=(100, 4))
    >>> rows = dr.Outputs(logits=x[:, 0], embeddings=x, labels=x[:, 0] > 0)
    >>> pisco = PISCO(keep=1).fit(rows, rows, styled=[rows.replace(embeddings=x + [0, 0, 0, 3])])
    >>> bool(np.abs(pisco.content_[3]).max() < 0.01)
    True
    """

    def __init__(self, *, strength: float = 10.0, keep: float = 0.95) -> None:
        if not strength >= 0 or not 0 < keep <= 1:
            raise OptionError("strength must be 0 or more, and keep above 0 and at most 1.")
        self.strength = strength
        self.keep = keep

    def fit(self, reference: Outputs, target: Outputs, *, styled: Sequence[Outputs] = ()) -> Self:
        """``styled`` holds, for each style, outputs on the reference's rows in that style, in the same order."""
        if not styled or any(len(style) != len(reference) for style in styled):
            raise MissingError(f"PISCO needs the reference's {len(reference):,} rows again in each style, as `styled`.")
        plain = reference._require("embeddings", "PISCO").astype(np.float64)
        target._require("embeddings", "PISCO")
        changed = [align(style, reference)._require("embeddings", "PISCO") for style in styled]
        if (count := int(self.keep * plain.shape[1]) - len(styled)) < 1:
            raise TooFewError(f"{plain.shape[1]} dimensions are too few for {len(styled)} styles.")
        everything = np.vstack([plain, *changed])
        differences = np.vstack([style - plain for style in changed])
        moments = [rows.T @ rows / len(rows) for rows in (everything, differences)]
        self.content_ = np.linalg.eigh(moments[0] - self.strength * moments[1])[1][:, ::-1][:, :count].copy()
        sides = np.repeat([0, 1], len(plain))
        self.styles_ = unit_rows(np.array([probe(np.vstack([plain, x]), sides, 2).slopes @ [-1, 1] for x in changed]))
        return super().fit(reference, target)

    def _fit(self, reference: Outputs, target: Outputs) -> None:
        content = self.space_.points(reference) @ self.content_
        self.head_ = probe(content, reference._require("labels"), len(self.classes_)).after(self.content_)

    def _probs(self, outputs: Outputs) -> Array:
        return self.head_.probs(self.space_.points(outputs))
