"""Estimators that read the model's confidence. They fail when a shift leaves it confidently wrong."""

from deadreckon._numerics.softmax import entropy
from deadreckon.estimation._estimator import Estimator, Scaled, Threshold


class AverageConfidence(Estimator):
    """The mean probability of the predicted class, after temperature scaling."""

    _name = "confidence"
    _title = "Average confidence"
    _scores_only = True

    def _fit(self, reference: Scaled) -> None:
        self.confidence_ = float(reference.confidence.mean())

    def _estimate(self, target: Scaled) -> float:
        return float(target.confidence.mean())


class DifferenceOfConfidence(AverageConfidence):
    """The reference's accuracy, less the fall in average confidence after temperature scaling.

    This is the form with slope one of Guillory, Shankar, Ebrahimi, Darrell, Schmidt 2021.
    """

    _name = "doc"
    _title = "Difference of confidence"

    def _estimate(self, target: Scaled) -> float:
        return self.accuracy_ - self.confidence_ + super()._estimate(target)


class ATC(Estimator):
    """The share of rows whose negative entropy passes the threshold that gives the reference its accuracy.

    >>> reference = dr.Outputs(probs=[0.9, 0.8, 0.7, 0.6], labels=[1, 1, 1, 0])
    >>> ATC().fit(reference).estimate(dr.Outputs(probs=[0.95, 0.55]))
    0.5

    Garg, Balakrishnan, Lipton, Neyshabur, Sedghi 2022.
    """

    _name = "atc"
    _title = "ATC"
    _scores_only = True

    def _fit(self, reference: Scaled) -> None:
        self.threshold_ = Threshold.passing(self.accuracy_, -entropy(reference.probs))

    def _estimate(self, target: Scaled) -> float:
        return self.threshold_.share(-entropy(target.probs))
