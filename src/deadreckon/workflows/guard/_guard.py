"""The guard: fitted once, then applied to any rows."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import MismatchError, MissingError, OptionError, check_fraction
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.adaptation import Adapter
from deadreckon.assessment import Assessor, Objective, ObjectiveOptions, Sample
from deadreckon.io import PathLike, load_object, save_object
from deadreckon.metrics import METRICS
from deadreckon.outputs import Outputs, Schema, align, check_outputs, task_of
from deadreckon.workflows.guard._decisions import Decisions
from deadreckon.workflows.guard._fit_sets import SetRule
from deadreckon.workflows.guard._fitters import FITTERS
from deadreckon.workflows.guard._promises import describe
from deadreckon.workflows.guard._rules import ByClassRule, Record, Stored
from deadreckon.workflows.guard._setting import NOVEL, Setting
from deadreckon.workflows.guard._stages import Stages, adapted_with_sample

if TYPE_CHECKING:
    from rich.console import RenderableType

    from deadreckon.workflows.guard._estimator import Guarded

REASONS = np.array(["", "uncertain", "no_threshold", "novel"])
OTHER_MODEL = (
    "these scores and those that the guard was fitted on are not from the same model, since an adapter changed one of "
    "them. Give the model's own outputs to a guard that was fitted with --adapter."
)
NO_PREDICTIONS = (
    "the guard was fitted on decisions that no single threshold explains, and these rows have scores alone. Give their "
    "predictions too, or fit the guard with --threshold."
)


class Guard:
    """Gives each row calibrated probabilities, a set or an interval, a novelty score, and accept or defer.

    Make one with ``fit`` or ``load``, and print it to see what it promises. It never changes, so threads can share it.

    >>> reference = dr.Outputs(probs=[0.99, 0.01, 0.55, 0.55] * 200, labels=[1, 0, 1, 0] * 200)
    >>> decisions = dr.Guard.fit(reference).apply(dr.Outputs(probs=[0.995, 0.5]))
    >>> decisions.accepted, decisions.sets.sum(axis=1)
    (array([ True, False]), array([1, 2]))
    """

    def __init__(self, _stored: Stored, /) -> None:
        if not isinstance(_stored, Stored):
            raise TypeError("Make a guard with Guard.fit or Guard.load.")
        self._stored = _stored

    @classmethod
    def fit(
        cls,
        reference: Outputs,
        target: Outputs | None = None,
        *,
        train: Outputs | None = None,
        sample: Sample | None = None,
        adapter: Adapter | PathLike | None = None,
        head: PathLike | None = None,
        coverage: float = 0.9,
        max_risk: float = 0.05,
        precision: float | None = None,
        recall: float | None = None,
        rng: Seed = 0,
        **objective: Unpack[ObjectiveOptions],
    ) -> "Guard":
        """Diagnose the shift to the target, if one is given, and fit the remedy that suits it.

        Args:
            reference: outputs on labelled rows that the model was not trained on.
            target: outputs on rows like those to be guarded. Its labels are never read.
            train: outputs on the training rows, which sharpen the novelty score.
            sample: a few labels of the target, from ``plan_labels``.
            adapter: one from ``adapt``, which the guard holds and is calibrated after. Give the model's own outputs.
            head: the file of the head from ``collect``. The guard holds it, and then takes embeddings alone too.
            coverage: the share of rows whose set or interval should hold the truth, or whose kept text is true.
                Without a model, the share of normal rows that is accepted.
            max_risk: the largest error rate among the accepted rows of a classifier or a language model.
            precision: the least share of the accepted alerts that is right.
            recall: the least share of the positive rows that is flagged or deferred.
            objective: ``metric``, ``threshold`` and ``positive``, as for ``audit``. With a threshold, a rare class or a
                metric of one class, no decision is changed and the promises hold for each class.
        """
        check_outputs(reference=reference, target=target, train=train)
        levels = check_fraction("coverage", coverage), check_fraction("max_risk", max_risk)
        if sample is not None and target is None:
            raise MissingError("A labelled sample needs the target that it was drawn from.")
        stages = Stages.of(head, adapter)
        stages.check_head(reference)
        reference, target, sample = _staged(stages, reference, target, sample)
        if stages.adapter is not None and stages.adapter._kept is not None:
            objective.pop("threshold", None)  # The adapter has carried it over to its own scores.
        goal = Objective.of(reference, target, **objective)
        for name, promised in (("precision", precision), ("recall", recall)):
            if promised is not None and goal.positive is None:
                raise OptionError(f"A promise of {name} needs a classifier, and with over two classes --positive.")
            if promised is not None:
                check_fraction(name, promised)
        assessor = Assessor(reference, goal, train=train, rng=rng)
        if target is None:
            evidence = assessor.baseline.observe(assessor.baseline.subsample)
            assessment = None
        else:
            assessment = assessor.assess(target._evolve(labels=None, _outside=None), sample, details=False)
            assert assessment.diagnosis is not None
            evidence = assessment.diagnosis._evidence
        setting = Setting(evidence, goal, assessment, *levels, precision, recall, adapted=stages.adapter is not None)
        if (
            setting.sample is not None
            and not goal.keeps_decisions
            and METRICS[reference.task][0].name not in setting.sample.values
        ):
            raise MismatchError(
                "The sheet holds alerts alone. Give the --metric and --threshold that it was drawn for."
            )
        return cls(replace(stored_for(setting), stages=stages))

    @classmethod
    def wrap(cls, estimator: Any, inputs: Any, labels: Any, *, target: Any = None, **options: Any) -> "Guarded":
        """Guard a fitted scikit-learn estimator, given held-out inputs with their labels.

        ``target`` is inputs like those to be guarded, and the options are those of ``fit``. The result is a
        scikit-learn estimator. Its ``predict`` and ``apply`` take inputs, and its ``guard`` can be saved.
        """
        from deadreckon.workflows.guard._estimator import guarded

        return guarded(estimator, cls.fit, options).fit(inputs, labels, target=target)

    def _with_columns(self, columns: dict[str, Any]) -> "Guard":
        return Guard(replace(self._stored, columns=columns))

    def apply(self, outputs: Outputs) -> Decisions:
        """Decide each row by itself: the other rows of a batch never matter."""
        check_outputs(outputs=outputs)
        stored = self._stored
        outputs = stored.stages.apply(outputs)
        if outputs.adapted_by != stored.adapted_by:
            raise MismatchError(outputs._about(OTHER_MODEL))
        if stored.objective.needs_predictions and outputs._predictions is None:
            raise MissingError(outputs._about(NO_PREDICTIONS))
        outputs = stored.objective.decide(outputs, stored.schema)
        for name in stored.novelty.needs:
            outputs._require(name, "This guard's novelty score")
        novelty = stored.novelty.score(outputs)
        fields, sure = stored.rule.decide(outputs, novelty)
        unsure = 1 if getattr(stored.rule, "can_accept", False) else 2
        codes = np.where(novelty > stored.most_novelty, 3, np.where(sure, 0, unsure))
        fields |= {"novelty": novelty, "accepted": codes == 0, "reasons": REASONS[codes]}
        if stored.novelty.detector is not None and not task_of(outputs).has_model:
            fields["causes"] = stored.novelty.detector._causes(outputs, codes != 0)
        return Decisions(**fields, classes=stored.schema.classes, _ids=outputs.ids, _task=outputs.task)

    def save(self, path: PathLike) -> None:
        """Write one safetensors file, atomically. It holds centres of ten rows or more, and no row itself."""
        save_object(path, self._stored)

    @classmethod
    def load(cls, path: PathLike) -> "Guard":
        """Read a saved guard, which decides exactly as it did. A damaged, foreign or newer file is refused."""
        return cls(load_object(path, Stored))

    def to_dict(self) -> dict[str, Any]:
        """What is promised, on which basis and under which assumption, as strict JSON values."""
        return describe(self._stored).to_dict()

    def __repr__(self) -> str:
        record = self._stored.record
        return f"<Guard: {self._stored.schema.task}, coverage {record.coverage:g}, remedy {record.remedy}>"

    def __str__(self) -> str:
        from deadreckon.report import as_text

        return as_text(self._summary())

    def _summary(self) -> "RenderableType":
        from deadreckon.report.guard import summary

        return summary(describe(self._stored))


def _staged(
    stages: Stages, reference: Outputs, target: Outputs | None, sample: Sample | None
) -> tuple[Outputs, Outputs | None, Sample | None]:
    reference = stages.scored(reference)
    target = None if target is None else stages.scored(target)
    if stages.adapter is None:
        return reference, target, sample
    if target is None or target.adapted_by or reference.adapted_by:
        raise MismatchError(
            "With an adapter, give the model's own outputs: the reference, and the target it adapted to."
        )
    if sample is None:
        return stages.apply(reference), stages.apply(target), None
    sample._check(align(target, reference))
    return stages.apply(reference), *adapted_with_sample(stages.adapter, reference, target, sample)


def stored_for(setting: Setting) -> Stored:
    progress.step("Setting the thresholds")
    evidence = setting.evidence
    sample = setting.sample
    reference = evidence.baseline.whole
    fit = FITTERS[reference.task](setting)
    if isinstance(fit.rule, SetRule):  # Counts are enough, where the sets themselves would be whole images.
        fields = {"sizes": fit.rule.sizes(evidence.subsample)}
        sure = fit.rule.sure(evidence.subsample)
    else:
        fields, sure = fit.rule.decide(evidence.subsample, setting.scores)
    # Under a guarantee, novelty may thin the accepted rows only as far as the margin on the risk allows.
    most_novelty = setting.novelty_cut(NOVEL * float(sure.mean() if fit.remedy == "reference" and sure.any() else 1))
    most_novelty = max(most_novelty, fit.least_novelty_cut) if fit.novelty_cut is None else fit.novelty_cut
    if familiar := getattr(fit.rule, "familiar", None):
        most_novelty = min(most_novelty, -familiar[0] / familiar[1])
    rows = {
        "reference": len(reference),
        "target": 0 if setting.kind is None else evidence.size,
        "sample": 0 if sample is None else len(sample.rows),
        "threshold": fit.rows,
    }
    novel = setting.scores > most_novelty
    seen = float((sure & ~novel).mean()), float(novel.mean()), _size(fields)
    headline = None if setting.assessment is None else setting.assessment.headline.current
    by_class: tuple[float, ...] = ()
    if isinstance(fit.rule, ByClassRule):
        predicted, accepted = (
            np.bincount(fields["predictions"], part, len(reference.classes)) for part in (None, sure & ~novel)
        )
        by_class = tuple(
            np.divide(accepted, predicted, out=np.full(len(accepted), np.nan), where=predicted > 0).tolist()
        )
    promised = setting.precision, setting.recall
    record = Record(
        setting.coverage, setting.max_risk, fit.remedy, setting.kind, rows, headline, *seen, *promised, by_class
    )
    return Stored(
        Schema.of(reference), fit.rule, setting.novelty, most_novelty, record, setting.objective, reference.adapted_by
    )


def _size(fields: dict[str, Array]) -> float:
    if "sizes" in fields:
        return float(fields["sizes"].mean())
    if "sets" in fields:
        return float(fields["sets"].sum(axis=1).mean())
    return float(np.median(fields["high"] - fields["low"])) if "high" in fields else np.nan
