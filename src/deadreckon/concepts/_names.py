"""Names for a concept or a set of rows, from the user's own words and columns."""

import numpy as np
from scipy import sparse
from scipy.special import ndtri
from sklearn.feature_extraction.text import CountVectorizer

from deadreckon._base.limits import FEWEST_SHARED
from deadreckon._numerics.arrays import Array
from deadreckon.outputs import Outputs

MOST_WORDS = 2_000
FALSE_NAMES = 0.01
"""About how often a score that is unrelated to every word and column gets a name."""


class Vocabulary:
    """The words, categories, groups and ends of numeric columns that enough rows share."""

    def __init__(self, outputs: Outputs) -> None:
        marks = {**_column_marks(outputs), **_group_marks(outputs)}
        words, counts = _word_marks(outputs)
        dense = sparse.csc_array(np.reshape(list(marks.values()), (-1, len(outputs))).T)
        table = sparse.hstack([dense, counts], format="csc", dtype=np.float64)
        rows = np.asarray(table.sum(axis=0)).ravel()
        common = np.flatnonzero((rows >= FEWEST_SHARED) & (rows < len(outputs)))
        self.terms = np.array([*marks, *words], str)[common]
        self.table = sparse.csc_array(table[:, common])

    def names(self, scores: Array, *, within: Array | None = None, most: int = 4) -> tuple[str, ...]:
        """The terms that go with high scores, among rows that share ``within``, such as a class."""
        if not len(self.terms):
            return ()
        strata = np.zeros(len(scores), np.int64) if within is None else np.unique(within, return_inverse=True)[1]
        sizes = np.bincount(strata)
        centred = scores - (np.bincount(strata, scores) / sizes)[strata]
        members = sparse.csr_array((np.ones(len(scores)), (strata, np.arange(len(scores)))))
        counts, squares = ((members * weights @ self.table).toarray() for weights in (1, centred**2))
        shares = counts / sizes[:, None]
        energy = np.bincount(strata, centred**2)[:, None]
        shuffled = np.sum(shares * (1 - shares) * energy, axis=0)
        # The variance under shuffling is too small for a rare word on a few extreme rows. The sandwich form is not.
        sandwich = np.sum((1 - shares) ** 2 * squares + shares**2 * (energy - squares), axis=0)
        evidence = centred @ self.table / np.sqrt(np.maximum(np.maximum(shuffled, sandwich), 1e-12))
        best = np.argsort(-evidence, kind="stable")[:most]
        return tuple(self.terms[best[evidence[best] > -ndtri(FALSE_NAMES / len(self.terms))]].tolist())


def _column_marks(outputs: Outputs) -> dict[str, Array]:
    marks: dict[str, Array] = {}
    for name, column in zip(outputs.feature_names, () if outputs.features is None else outputs.features.T, strict=True):
        levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if name in outputs.categories:
            common = levels[counts >= FEWEST_SHARED]
            marks |= {f"{name} = {outputs.categories[name][int(code)]}": column == code for code in common}
        elif len(levels) <= 10:
            marks |= {f"{name} = {level:g}": column == level for level in levels}
        else:
            low, high = np.nanquantile(column, [0.25, 0.75], method="nearest")
            marks |= {f"{name} ≤ {low:.4g}": column <= low, f"{name} ≥ {high:.4g}": column >= high}
    return marks


def _group_marks(outputs: Outputs) -> dict[str, Array]:
    marks: dict[str, Array] = {}
    columns = () if outputs.groups is None else outputs.groups.reshape(len(outputs), -1).T
    for name, column in zip(outputs.group_names, columns, strict=True):
        levels, counts = np.unique(column, return_counts=True)
        marks |= {f"{name} = {level}": column == level for level in levels[counts >= FEWEST_SHARED]}
    return marks


def _word_marks(outputs: Outputs) -> tuple[list[str], sparse.csc_array]:
    counter = CountVectorizer(binary=True, max_features=MOST_WORDS)
    texts = [] if outputs.texts is None else outputs.texts.tolist()
    if not any(map(counter.build_analyzer(), texts)):
        return [], sparse.csc_array((len(outputs), 0))
    counts = sparse.csc_array(counter.fit_transform(texts))
    return [f"“{word}”" for word in counter.get_feature_names_out()], counts
