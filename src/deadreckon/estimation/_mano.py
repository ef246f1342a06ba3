"""MaNo, and its map to accuracy."""

import numpy as np

from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.blocks import map_rows
from deadreckon._numerics.softmax import logsumexp, softmax_block
from deadreckon.estimation._estimator import Estimator, Scaled
from deadreckon.outputs import Outputs, align, drawn_rows

GRADES = np.linspace(0, 0.5, 6)
MOST_CELLS = 2**21


class MaNo(Estimator):
    """The 4-norm of the normalised logits (Xie, Odonnat, Feofanov, Deng, Zhang, An 2024), mapped to accuracy.

    The map is a line through graded shifts of the reference, in which each row's logits fade into a random other
    row's. Logits are centred first, so that an added constant changes nothing, and the reference settles which of
    the paper's two normalisations is used. Two classes always get the softmax: the other, a Taylor series, falls
    again as two logits move apart.
    """

    _name = "mano"
    _title = "MaNo"

    def __init__(self, *, rng: Seed = 0) -> None:
        self.rng = rng

    def score(self, outputs: Outputs) -> float:
        """The raw score: larger suggests a higher accuracy."""
        return self._score(align(outputs, self.calibrator_.schema_)._as_logits(self.calibrator_.floor_))

    def _fit(self, reference: Scaled) -> None:
        outputs = reference.outputs
        rng = np.random.default_rng(self.rng)
        some = outputs.take(drawn_rows(outputs, max(1000, MOST_CELLS // len(outputs.classes)), rng, by_labels=True))
        logits = some._as_logits(self.calibrator_.floor_)
        labels = some._require("labels")
        self.softmax_ = logits.shape[1] == 2 or bool((logsumexp(logits) - logits.mean(axis=1)).mean() > 5)
        others = np.roll(logits, 1, axis=0)
        scores = []
        accuracies = []
        for grade in GRADES.tolist():
            faded = (1 - grade) * logits + grade * others
            scores.append(self._score(faded))
            accuracies.append(np.mean(faded.argmax(axis=1) == labels))
        self.slope_ = float(np.polyfit(scores, accuracies, 1)[0]) if np.ptp(scores) > 1e-6 else 0.0
        self.score_ = self.score(outputs)

    def _estimate(self, target: Scaled) -> float:
        return self.accuracy_ + self.slope_ * (self.score(target.outputs) - self.score_)

    def _score(self, logits: Array) -> float:
        def block(z: Array) -> Array:
            if self.softmax_:
                shares = np.maximum(softmax_block(z), 1e-8)
            else:
                z = z - z.mean(axis=1, keepdims=True)
                shares = 1 + z + z * z / 2
                shares /= shares.sum(axis=1, keepdims=True)
            return np.square(np.square(shares)).mean(axis=1, dtype=np.float64)

        return float(map_rows(block, logits).mean() ** 0.25)
