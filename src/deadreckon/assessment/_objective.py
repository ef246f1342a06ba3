"""What "good" means for a model: the metrics to watch, and how its scores become decisions."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypedDict, Unpack

from deadreckon._base.errors import MissingError, OptionError, check_fraction, listing
from deadreckon._base.saveable import saveable
from deadreckon.assessment._threshold import threshold_behind
from deadreckon.estimation import rare_class
from deadreckon.metrics import DECISIONS, METRICS, Costs, Metric, MetricOptions, metric_named
from deadreckon.outputs import Outputs, Schema, SetTask, align, find_names, follows_top_class, task_of, text_of
from deadreckon.sampling import ErrorGrowth, are_forecasts

LEAST_GROWTH = 0.25
"""The power of a forecast's size that errors must follow before they are judged relative to it."""
COST_TERM = re.compile(r"([-+]?)(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)?(\*?amount)?")
ONE_SIDED = (
    "there are scores alone, while the other rows have predictions that follow thresholds of their own. Give "
    "predictions for both, or the thresholds."
)


class ObjectiveOptions(TypedDict, total=False):
    """The arguments by which every workflow is told the objective."""

    metric: str | Sequence[str] | None
    threshold: float | Mapping[str, float] | None
    positive: object
    costs: Mapping[str, float | str] | None
    tolerance: float | Mapping[str, float] | None


@saveable("objective")
@dataclass(frozen=True)
class Objective:
    metrics: tuple[str, ...]
    """The first is the headline."""
    chosen: bool = False
    """Whether the owner named the metrics."""
    threshold: float | None = None
    """A row is flagged when the probability of the positive class is at least this."""
    threshold_given: bool = False
    """A threshold that the owner gave overrules any stated predictions. One that was read off them does not."""
    own_decisions: bool = False
    """Whether the decisions are other than the top class, by a threshold or by a rule that is not known."""
    positive: str | None = None
    costs: Costs = field(default_factory=dict)
    tolerances: Mapping[str, float] = field(default_factory=dict)
    """Those that the owner gave."""
    label_thresholds: tuple[float, ...] = ()
    """One for each label of a multi-label model, in place of ``threshold``."""
    relative: bool = False
    """Whether the headline is an absolute error that may grow with its series, and the second metric its relative form.
    The headline is then judged no worse than that."""

    @classmethod
    def of(cls, reference: Outputs, target: Outputs | None = None, **options: Unpack[ObjectiveOptions]) -> "Objective":
        """The owner's options, checked, with defaults that suit the reference.

        A threshold is read off the reference's stated predictions, or else off the target's.
        """
        if unknown := options.keys() - ObjectiveOptions.__annotations__.keys():
            raise TypeError(f"Unexpected argument {listing(sorted(unknown))}.")
        reference._require_prediction()
        costs = {_decision(name): _cost(name, cost) for name, cost in (options.get("costs") or {}).items()}
        names = _metric_names(options.get("metric"), reference.task, bool(costs))
        threshold, by_label = _thresholds(options.get("threshold"), reference)
        positive = _positive(reference, options.get("positive"))
        own_decisions = threshold is not None or bool(by_label)
        if not own_decisions and isinstance(task_of(reference), SetTask):
            own_decisions = any(_departs_from_scores(side) for side in (reference, target) if side is not None)
        elif not own_decisions and task_of(reference).has_classes:
            stated = reference
            if reference._predictions is None and target is not None and target._predictions is not None:
                stated = align(target, reference)
            own_decisions = not follows_top_class(stated)
        rare = rare_class(reference) if task_of(reference).has_classes else None
        if positive is None and len(reference.classes) == 2 and task_of(reference).has_classes:
            # A metric or a threshold that the owner gives is always of the second class, so that it has one meaning.
            positive = 1 if names or threshold is not None or rare is None else rare
        if threshold is None and own_decisions and positive is not None:
            threshold = threshold_behind(stated, positive)
        default = [METRICS[reference.task][0].name]
        named_class = options.get("positive") is not None and len(reference.classes) > 2
        if positive is not None and (rare is not None or own_decisions or named_class):
            default += ["precision", "recall"]
        relative = not names and options.get("tolerance") is None and _errors_grow_with_size(reference)
        metrics = tuple(names or ([*default, "wape"] if relative else default))
        return cls(
            metrics=metrics,
            chosen=bool(names),
            threshold=threshold,
            threshold_given=options.get("threshold") is not None,
            own_decisions=own_decisions,
            positive=None if positive is None else reference.classes[positive],
            costs=costs,
            tolerances=_tolerances(options.get("tolerance"), metrics, reference.task),
            label_thresholds=by_label,
            relative=relative,
        )

    @property
    def keeps_decisions(self) -> bool:
        """Whether moving a decision to the likeliest class could undo what the owner wants."""
        return self.own_decisions or (self.positive is not None and self.metrics != ("accuracy",))

    @property
    def needs_predictions(self) -> bool:
        """Whether the decisions cannot be worked out from the scores."""
        return self.own_decisions and self.threshold is None and not self.label_thresholds

    def to_dict(self) -> dict[str, object]:
        costs = {name: {"fixed": fixed, "share_of_amount": share} for name, (fixed, share) in self.costs.items()}
        found = {"metrics": self.metrics, "threshold": self.threshold, "positive": self.positive, "costs": costs}
        return found | ({"label_thresholds": self.label_thresholds} if self.label_thresholds else {})

    def position(self, like: Outputs | Schema) -> int | None:
        """Of the positive class."""
        return None if self.positive is None else like.classes.index(self.positive)

    def decide(self, outputs: Outputs, like: Outputs | Schema) -> Outputs:
        """The outputs, aligned, with the owner's decisions."""
        outputs._require_prediction()
        stated = outputs._predictions is not None
        outputs = align(outputs, like)
        if self.label_thresholds:
            return task_of(outputs).with_threshold(outputs, self.label_thresholds, 0)
        if self.needs_predictions and not stated and isinstance(task_of(outputs), SetTask):
            raise MissingError(outputs._about(ONE_SIDED))
        if self.threshold is None or (stated and not self.threshold_given):
            return outputs
        positive = self.position(like)
        if positive is None and task_of(like).has_classes:
            raise OptionError("With more than two classes, a threshold needs its class. Give --positive.")
        return task_of(outputs).with_threshold(outputs, self.threshold, positive or 0)

    def metric(self, name: str, reference: Outputs) -> Metric:
        """Any metric of the task, with this objective's positive class and costs."""
        return metric_named(name, reference.task)(reference, MetricOptions(self.position(reference), self.costs))


def _metric_names(given: str | Sequence[str] | None, task: str, has_costs: bool) -> list[str]:
    names = [given] if isinstance(given, str) else list(given or ())
    if has_costs:
        names.append("cost")
    return list(dict.fromkeys(metric_named(name, task).name for name in names))


def _thresholds(
    given: float | Mapping[str, float] | None, reference: Outputs
) -> tuple[float | None, tuple[float, ...]]:
    """The one threshold, or else those of the labels. A label that has none keeps one half."""
    if not isinstance(given, Mapping):
        return None if given is None else check_fraction("threshold", given), ()
    reference._require_task("A threshold for each label", "multilabel")
    thresholds = [0.5] * len(reference.classes)
    names = list(map(text_of, given))
    for name, at, threshold in zip(names, find_names(names, reference.classes), given.values(), strict=True):
        if at < 0:
            raise OptionError(
                f"There is a threshold for {name!r}, which is not among {listing(reference.classes, 12)}."
            )
        thresholds[at] = check_fraction(f"The threshold of {name}", threshold)
    return None, tuple(thresholds)


def _errors_grow_with_size(reference: Outputs) -> bool:
    return are_forecasts(reference) and ErrorGrowth.of(reference._labelled_rows()).exponent >= LEAST_GROWTH


def _departs_from_scores(outputs: Outputs) -> bool:
    return outputs._predictions is not None and bool(
        (outputs._predictions != task_of(outputs).predictions(outputs)).any()
    )


def _positive(reference: Outputs, given: object) -> int | None:
    if given is None:
        return None
    if not task_of(reference).has_classes:
        raise OptionError(f"positive names a class, and {reference.task} has none to single out. Leave it out.")
    position = int(find_names([text_of(given)], reference.classes)[0])
    if position < 0:
        raise OptionError(f"The positive class {text_of(given)!r} is not among {listing(reference.classes, 12)}.")
    return position


def _decision(name: str) -> str:
    spelled = {"true_positive": "tp", "false_positive": "fp", "false_negative": "fn", "true_negative": "tn"}
    key = re.sub(r"[ -]", "_", name.strip().lower())
    if spelled.get(key, key) not in DECISIONS:
        raise OptionError(f"A cost is for one of {listing(DECISIONS)}, not for {name!r}.")
    return spelled.get(key, key)


def _cost(name: str, given: float | str) -> tuple[float, float]:
    """A number, or a sum such as ``5 + 0.02 * amount``, as its fixed part and its share of the amount."""
    parts = [0.0, 0.0]
    for term in re.split(r"(?<=[^e])(?=[-+])", str(given).lower().replace(" ", "")):
        found = COST_TERM.fullmatch(term)
        if not found or not (found[2] or found[3]):
            raise OptionError(f"The cost of {name} is {given!r}. Write a number, or a sum such as 5+0.02*amount.")
        parts[bool(found[3])] += float(found[1] + (found[2] or "1"))
    return parts[0], parts[1]


def _tolerances(given: float | Mapping[str, float] | None, metrics: Sequence[str], task: str) -> dict[str, float]:
    """A lone number is the headline's."""
    if given is None:
        return {}
    tolerances = {}
    for name, tolerance in (given if isinstance(given, Mapping) else {metrics[0]: given}).items():
        metric = metric_named(name, task)
        if metric.name not in metrics:
            raise OptionError(f"There is a tolerance for {metric.name}, which is not watched. Add it as a metric.")
        if not 0 < tolerance < (1 if metric.is_share else math.inf):
            raise OptionError(f"tolerance must be a share above 0: 0.05 for 5 points of accuracy, not {tolerance:g}.")
        tolerances[metric.name] = float(tolerance)
    return tolerances
