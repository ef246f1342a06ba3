"""Diagnose, choose a remedy, and apply it."""

from collections.abc import Mapping, Sequence
from typing import Unpack

import numpy as np

from deadreckon import adaptation
from deadreckon._base import progress
from deadreckon._base.errors import MissingError, OptionError, listing, naming
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.adaptation import METHODS, PISCO, Adapter, Unchanged
from deadreckon.assessment import Assessment, Assessor, Objective, ObjectiveOptions, Sample
from deadreckon.outputs import UNKNOWN, Outputs, align, canonical_order, check_outputs, concatenate
from deadreckon.report.verdict import MEANINGS
from deadreckon.shift import Evidence
from deadreckon.workflows.adapt._keeping import keeping
from deadreckon.workflows.adapt._label_free import Choice, choose
from deadreckon.workflows.adapt._labelled import LabelledPool, cross_validated, winner
from deadreckon.workflows.adapt._result import Adaptation
from deadreckon.workflows.adapt._teaching import TeachingLabels

ADAPTERS: dict[str, type[Adapter]] = {method.name: getattr(adaptation, method.entry) for method in METHODS}
FEWEST_LABELS = 10


def adapt(
    reference: Outputs,
    target: Outputs,
    *,
    train: Outputs | None = None,
    sample: Sample | TeachingLabels | Outputs | None = None,
    method: str = "auto",
    styled: Sequence[Outputs] = (),
    rng: Seed = 0,
    **objective: Unpack[ObjectiveOptions],
) -> Adaptation:
    """Win back a classifier's lost accuracy from its saved outputs, or leave it alone when in doubt.

    Without a sample, the diagnosis picks the method and label-free checks may veto it. With one, every method that
    applies is cross-validated, and one takes over only with a clear lead. Labels in ``target`` itself are used only
    to measure the result. No gain is guaranteed.

    Args:
        reference: outputs on labelled rows that the model was not trained on.
        target: outputs on the new rows.
        train: outputs on the training rows, which sharpen the diagnosis.
        sample: a few labels of the target from ``plan_labels`` or ``plan_teaching``, or outputs on other labelled
            rows like the target's.
        method: a name from ``deadreckon methods``, to use that method without any check.
        styled: for PISCO, outputs on the reference's rows in each other style.
        objective: ``metric``, ``threshold`` and ``positive``, as for ``audit``. With a threshold, a rare class or a
            metric of one class, the adapted outputs flag as many rows as the model did.

    >>> reference = dr.Outputs(probs=[0.9, 0.8, 0.3, 0.1] * 100, labels=[1, 1, 0, 0] * 100)
    >>> dr.adapt(reference, reference.replace(labels=None)).method
    'none'
    """
    _check(reference, target, train, sample, method, styled)
    goal = Objective.of(reference, target, **objective)
    if isinstance(sample, Sample | TeachingLabels):
        sample._check(align(target, reference))
    assessor = Assessor(reference, goal, train=train, rng=rng)
    assessment = assessor.assess(target._evolve(labels=None, _outside=None), details=False)
    target = assessor.decide(target)
    baseline = assessor.baseline
    diagnosis = assessment.diagnosis
    assert diagnosis is not None
    evidence = diagnosis._evidence
    labelled = None if sample is None else _labelled_pool(evidence, goal, target, sample)
    fitted: dict[str, Adapter] = {"none": Unchanged().fit(baseline.subsample, evidence.subsample)}
    if styled:
        fitted["pisco"] = PISCO().fit(reference, evidence.subsample, styled=styled)
    if method == "auto":
        choice = choose(assessment)
    else:
        choice = Choice(
            method, fitted.get(method), (f"{method} was asked for, so it was used without any safety check.",)
        )
    chosen = choice.method
    reasons = [MEANINGS[diagnosis.kind], *choice.reasons]
    hits = {}
    if choice.adapter is not None:
        fitted[chosen] = choice.adapter
    gain = None
    if labelled is not None:
        fitted.pop("prototypes", None)  # It is fitted again, with its labelled rows held to their labels.
        names = _candidates(labelled) if method == "auto" else [method]
        hits = {name: labelled.hits(adapter) for name, adapter in fitted.items()}
        hits |= cross_validated(labelled, {name: ADAPTERS[name]() for name in names if name not in fitted})
        if method == "auto":
            chosen, reason = winner(labelled, hits, _favourite(assessment, labelled, hits, chosen))
            reasons = [*(reasons if chosen == choice.method else reasons[:1]), reason]
        if chosen != "none" and chosen in hits and not isinstance(sample, TeachingLabels):
            gain = labelled.gain(hits[chosen], hits["none"], tried=len(hits) - 1)
    progress.step("Adapting")
    adapter = fitted.get(chosen) or ADAPTERS[chosen]().fit(
        baseline.subsample, evidence.subsample if labelled is None else labelled.pool
    )
    adapter = keeping(adapter, goal, baseline.subsample, target)
    trials = {} if labelled is None else {name: float(labelled.weights @ right) for name, right in hits.items()}
    taught = sample.rows if isinstance(sample, Sample | TeachingLabels) else np.empty(0, int)
    return Adaptation._of(adapter, target, chosen, tuple(reasons), diagnosis.kind, trials, taught, gain)


def _favourite(assessment: Assessment, labelled: LabelledPool, hits: Mapping[str, Array], label_free: str) -> str:
    """The method that others must clearly beat: pooling, where changed inputs have probably cost accuracy."""
    assert assessment.diagnosis is not None
    moved = assessment.diagnosis.kind in ("covariate", "mixed") and assessment.level != "ok"
    enough = len(labelled.weights) >= FEWEST_LABELS and not assessment.objective.keeps_decisions
    return "pooled" if moved and enough and "pooled" in hits else label_free


def _check(
    reference: Outputs, target: Outputs, train: Outputs | None, sample: object, method: str, styled: Sequence[Outputs]
) -> None:
    check_outputs(reference=reference, train=train)
    check_outputs(target=target)
    if reference.task != "classification":
        raise MissingError(reference._about("adapt needs a classifier's outputs, with logits or probs."))
    if sample is not None and not isinstance(sample, Sample | TeachingLabels | Outputs):
        raise OptionError(f"sample must come from plan.complete, or be labelled Outputs, not {type(sample).__name__}.")
    if method != "auto" and method not in ADAPTERS:
        raise OptionError(f"There is no method {method!r}. Choose from {listing(['auto', *ADAPTERS], 20)}.")
    if method != "auto" and ADAPTERS[method].needs_labels and sample is None:
        raise MissingError(
            f"{method} needs a few labels. Get a sheet with `deadreckon label`, and pass it as --labels."
        )
    if method == "pisco" and not styled:
        raise MissingError("pisco needs outputs on the reference's rows in another style. Pass them as --styled.")
    if styled and method != "pisco" and (sample is None or method != "auto"):
        raise OptionError("Only labels can show whether --styled helps. Add --labels, or insist with --method pisco.")


def _labelled_pool(
    evidence: Evidence, objective: Objective, target: Outputs, sample: Sample | TeachingLabels | Outputs
) -> LabelledPool:
    reference = evidence.baseline.subsample
    others = evidence.rows[: len(evidence.subsample)]
    if isinstance(sample, Sample):
        rows = target.take(sample.rows)._evolve(labels=sample.outputs.labels, _outside=None)
        weights: Array = sample.weights
        others = others[~np.isin(others, sample.rows)]
    elif isinstance(sample, TeachingLabels):
        rows = target.take(sample.rows)._evolve(labels=sample.labels, _outside=None)
        weights = np.full(len(rows), 1 / len(rows))
        others = others[~np.isin(others, sample.rows)]
    else:
        rows = objective.decide(sample, reference)._labelled_rows("The sample")
        weights = np.full(len(rows), 1 / len(rows))
    if objective.positive is None and objective.metrics[0] != "accuracy":
        # A mean over classes counts each class alike.
        classes = np.unique(rows._require("labels"), return_inverse=True)[1]
        weights = weights / np.bincount(classes, weights)[classes] / (classes.max() + 1)
    order = canonical_order(rows, by_labels=True)
    parts = [rows.take(order), target.take(others)._evolve(labels=None, _outside=None)]
    with naming("The labelled rows and the target"):
        pool = concatenate([_bare(part, rows) for part in parts if len(part)])
    return LabelledPool(reference, pool, weights[order], objective)


def _bare(part: Outputs, labelled: Outputs) -> Outputs:
    """Only what adapters read, so that labelled rows from another file can join the target's."""
    unread = dict.fromkeys(
        ("ids", "times", "texts", "paths", "soft_labels", "member_logits", "units", "weights", "amounts")
    )
    groups = part.groups
    if labelled.groups is None or groups is None:
        groups = None if labelled.groups is None else labelled.groups[np.zeros(len(part), int)]
    return part._evolve(**unread, groups=groups)


def _candidates(labelled: LabelledPool) -> list[str]:
    """GSR is left out: it gives up the average accuracy by which these are judged."""
    pool = labelled.pool
    names = ["prior", "prototypes", "pooled", "project_probe", "naive_bayes", "concatenated"]
    if pool.layers:
        names = [*names, "layer"]
    if UNKNOWN in pool._require("labels"):
        names = [*names, "teen"]
    return names
