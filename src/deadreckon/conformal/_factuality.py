"""Conformal factuality: drop an answer's doubtful sentences, so that those left are all true with a given chance."""

import math
from typing import Self

import numpy as np

from deadreckon._base.errors import MissingError, check_fraction
from deadreckon._base.fitted import Fitted
from deadreckon._base.saveable import saveable
from deadreckon._numerics.quantile import conformal_quantile
from deadreckon.answers import Record, records_of, sentence_scores, sentence_spans
from deadreckon.outputs import Outputs, canonical_order
from deadreckon.sampling import one_per_unit_first


@saveable("conformal.factuality")
class Factuality(Fitted):
    """Keeps the sentences that score above a conformal threshold (Mohri, Hashimoto 2024).

    For answers that are drawn like the reference's, every kept sentence is true with probability ``coverage``. An
    answer that loses all its sentences counts as true, so look at how much is kept. Sentences stand in for the paper's
    sub-claims. They are scored by a row's ``sentence_scores``, or else by support from its context or its samples.

    The reference needs ``sentence_correct``. Where a row has only a grade, each sentence of a wrong answer counts as
    false: the guarantee still holds, and less is kept.

    >>> row = {"context": "It is red.", "answer": "It is red. Cats fly.", "sentence_correct": [1, 0]}
    >>> reference = dr.answers.outputs([row | {"id": i} for i in range(20)], unit="id")
    >>> dr.conformal.Factuality().fit(reference).predict(reference.take([0]))
    ['It is red.']
    """

    def __init__(self, *, coverage: float = 0.9) -> None:
        self.coverage = check_fraction("coverage", coverage)

    def fit(self, reference: Outputs) -> Self:
        reference = reference._labelled_rows("Conformal factuality")
        # Answers that share a prompt are not exchangeable with new ones, so one of each counts.
        shuffled = np.random.default_rng(0).permutation(canonical_order(reference))
        rows, units = one_per_unit_first(reference, shuffled)
        records = list(records_of(reference.take(rows[:units])))
        if all(sentence_scores(record) is None for record in records):
            raise MissingError(reference._about("scoring sentences needs context, samples or sentence_scores."))
        self.threshold_ = conformal_quantile(np.array([_best_false(record) for record in records]), self.coverage)
        return self

    def predict(self, outputs: Outputs) -> list[str]:
        """Each answer without the sentences that are dropped."""
        return [self._kept(record) for record in records_of(outputs)]

    def _kept(self, record: Record) -> str:
        answer = record.get("answer", "")
        scores = sentence_scores(record)
        if scores is None:
            return ""
        starts = [start for start, _ in sentence_spans(answer)]
        pieces = zip(starts, [*starts[1:], len(answer)], scores, strict=False)
        return "".join(answer[start:end] for start, end, score in pieces if score > self.threshold_).strip()


def _best_false(record: Record) -> float:
    """The highest score of a false sentence. An answer without scores is emptied, and so has none."""
    scores = sentence_scores(record) or []
    true = record.get("sentence_correct", [record["correct"]] * len(scores))
    return max((score for score, right in zip(scores, true, strict=False) if not right), default=-math.inf)
