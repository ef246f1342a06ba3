"""What a fitted guard does to each row. These classes are the saved format: a change needs a migration."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

import numpy as np
from scipy.special import log_expit

from deadreckon._base.errors import MismatchError
from deadreckon._base.results import Interval
from deadreckon._base.saveable import Attributes, migration, saveable
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.blocks import map_rows
from deadreckon._numerics.softmax import log_odds, softmax_block
from deadreckon.assessment import Objective
from deadreckon.conformal import Band
from deadreckon.ensembles import members_of
from deadreckon.metrics import METRICS
from deadreckon.outputs import Outputs, Schema
from deadreckon.workflows.guard._novelty import Novelty
from deadreckon.workflows.guard._stages import Stages

if TYPE_CHECKING:
    from deadreckon.workflows.guard._fit_anomalies import AnomalyRule
    from deadreckon.workflows.guard._fit_answers import AnswerRule
    from deadreckon.workflows.guard._fit_sets import SetRule

Remedy = Literal[
    "reference",
    "priors",
    "novelty",
    "softened",
    "widened",
    "class_priors",
    "class_estimates",
    "sample",
    "cross_validated",
    "tightened",
    "enlarged",
    "forecasts",
    "normal_rows",
]


Rule = TypeVar("Rule")


@dataclass(frozen=True)
class Fit(Generic[Rule]):
    rule: Rule
    remedy: Remedy
    rows: int
    """The effective number of labelled rows behind the threshold of the sets."""
    least_novelty_cut: float = -math.inf
    """No row is deferred as novel up to this score, since labels have vouched for such rows."""
    novelty_cut: float | None = None
    """For a rule that is about novelty itself: the score above which rows are deferred."""


@saveable("guard.classifier")
@dataclass(frozen=True)
class ClassifierRule:
    floor: float
    factor: float
    biases: Array | None = None
    """Present only under a prior correction, which alone may change a prediction."""
    least: Array | float = 0.0
    """The smallest probability in a set: one for all classes, or one for each."""
    members: int = 0
    """The size of the ensemble whose mean probability ranks rows for deferral; 0 for none."""
    ranking: float = 1.0
    """The factor on the logits that rows are ranked by for deferral."""
    familiar: tuple[float, float] | None = None
    """The intercept and the slope, on the novelty score, of the log-odds that a row's class is one of the model's."""
    uncertainty_limit: float = -math.inf

    @property
    def can_accept(self) -> bool:
        return self.uncertainty_limit > -math.inf

    def probs(self, outputs: Outputs) -> Array:
        return map_rows(lambda z: softmax_block(self._scaled(z, self.factor)), outputs._as_logits(self.floor))

    def predictions(self, outputs: Outputs, probs: Array) -> Array:
        return outputs.predictions if self.biases is None else probs.argmax(axis=1)

    def sets(self, probs: Array, predictions: Array) -> Array:
        sets = probs >= self.least
        sets[np.arange(len(sets)), predictions] = True
        return sets

    def error_odds(self, outputs: Outputs, predictions: Array, novelty: Array | None = None) -> Array:
        """The log-odds that each prediction is wrong."""
        member_logits = members_of(outputs, "This guard") if self.members else [outputs._as_logits(self.floor)]
        if len(member_logits) != max(self.members, 1):
            raise MismatchError(
                outputs._about(f"there are {len(member_logits)} members, but the guard is for {self.members}.")
            )
        each = [
            map_rows(lambda z, at: log_odds(self._scaled(z, self.ranking), at), z, predictions) for z in member_logits
        ]
        if len(each) == 1 and self.familiar is None:
            return -each[0]
        # These are the logarithms of sums over the members, whose number cancels in the odds.
        right, wrong = (np.logaddexp.reduce(log_expit(sign * np.array(each)), axis=0) for sign in (1, -1))
        if self.familiar is not None and novelty is not None:
            known = self.familiar[0] + self.familiar[1] * novelty
            right, wrong = right + log_expit(known), np.logaddexp(wrong, right + log_expit(-known))
        return wrong - right

    def decide(self, outputs: Outputs, novelty: Array) -> tuple[dict[str, Any], Array]:
        """The fields of the decisions, and which rows are sure enough."""
        probs = self.probs(outputs)
        predicted = self.predictions(outputs, probs)
        sure = self.error_odds(outputs, predicted, novelty) <= self.uncertainty_limit
        return {"predictions": predicted, "probs": probs, "sets": self.sets(probs, predicted)}, sure

    def _scaled(self, logits: Array, factor: float) -> Array:
        scaled = np.multiply(logits, factor, dtype=np.float64, order="C")
        return scaled if self.biases is None else scaled + self.biases


@saveable("guard.by_class")
@dataclass(frozen=True, kw_only=True)
class ByClassRule(ClassifierRule):
    """It never changes a decision, and has thresholds of its own for each class."""

    limits: Array
    """(k,) the largest log-odds of an error that is accepted in each predicted class."""
    positive: int | None
    review_from: float = math.inf
    """A row that is not flagged is deferred if its probability of the positive class is at least this."""

    @property
    def can_accept(self) -> bool:
        return bool((self.limits > -math.inf).any())

    def predictions(self, outputs: Outputs, probs: Array) -> Array:
        return outputs.predictions

    def event_scores(self, outputs: Outputs) -> Array:
        """The probability of the positive class, and 1 for a row that is flagged anyway."""
        return np.where(outputs.predictions == self.positive, 1.0, self.probs(outputs)[:, self.positive])

    def decide(self, outputs: Outputs, novelty: Array) -> tuple[dict[str, Any], Array]:
        probs = self.probs(outputs)
        predicted = outputs.predictions
        sure = self.error_odds(outputs, predicted) <= self.limits[predicted]
        if self.review_from < math.inf:
            sure &= (predicted == self.positive) | (probs[:, self.positive] < self.review_from)
        return {"predictions": predicted, "probs": probs, "sets": self.sets(probs, predicted)}, sure


@saveable("guard.regressor")
@dataclass(frozen=True)
class RegressorRule:
    band: Band
    threshold: float

    def decide(self, outputs: Outputs, novelty: Array) -> tuple[dict[str, Any], Array]:
        low, high = self.band.ends(outputs, self.threshold)
        return {"predictions": outputs.predictions, "low": low, "high": high}, np.isfinite(high)


@saveable("guard.record")
@dataclass(frozen=True)
class Record:
    """How a guard was fitted, from which its promises are worded."""

    coverage: float
    max_risk: float
    remedy: Remedy
    shift: str | None
    rows: dict[str, int]
    """Of the reference, the target and the sample, and those behind the threshold of the sets."""
    performance: Interval | None
    """The headline metric on the target, as estimated or sampled."""
    accepted: float
    """This and the rest are on the target if there was one, else on the reference."""
    novel: float
    size: float
    """The mean size of a set, or the median width of an interval. NaN where there is neither."""
    precision: float | None = None
    recall: float | None = None
    """What was promised of the positive class."""
    accepted_by_class: tuple[float, ...] = ()
    """Of the rows that are predicted as each class, for a guard with thresholds by class."""


@saveable("guard")
@dataclass(frozen=True)
class Stored:
    schema: Schema
    rule: "ClassifierRule | RegressorRule | AnswerRule | SetRule | AnomalyRule"
    novelty: Novelty
    most_novelty: float
    record: Record
    objective: Objective
    adapted_by: str
    """The mark of the outputs that it was fitted on."""
    stages: Stages = Stages()  # noqa: RUF009
    columns: Mapping[str, Any] | None = None
    """The options that its files were read with, which name the fields of a request."""


@migration("guard.classifier", to_version=2)
def _with_named_limit(rule: Attributes) -> Attributes:
    return {"uncertainty_limit" if name == "most_doubt" else name: value for name, value in rule.items()}


@migration("guard", to_version=2)
def _with_objective(guard: Attributes) -> Attributes:
    metric = METRICS[guard["schema"].task][0].name
    return guard | {"objective": Objective((metric,)), "adapted_by": ""}
