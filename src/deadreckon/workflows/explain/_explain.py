"""The one page of ``explain``."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import InputError, OptionError, TooFewError
from deadreckon._numerics.arrays import Seed
from deadreckon.io import PathLike
from deadreckon.outputs import Outputs, align, check_outputs
from deadreckon.report.explain import page, summary
from deadreckon.results.explanation import ExplanationRecord
from deadreckon.shortcuts import FINDERS, Shortcut, error_slice, find_shortcuts
from deadreckon.workflows._catalogue import cited
from deadreckon.workflows._result import Document
from deadreckon.workflows.explain._concepts import concepts_of
from deadreckon.workflows.explain._evidence import Evidence
from deadreckon.workflows.explain._predictions import predictions_of

FEWEST_ROWS = 100


@dataclass(frozen=True, repr=False)
class Explanation(Document[ExplanationRecord]):
    """What ``explain`` found. Print it for a summary, or ``save`` it for the page."""

    shortcuts: tuple[Shortcut, ...] = ()
    """The best first. Give one to ``repair``."""

    def __repr__(self) -> str:
        return f"<Explanation: {self.record.rows:,} rows, shortcuts found: {len(self.shortcuts)}>"


def explain(
    reference: Outputs,
    *,
    train: Outputs | None = None,
    target: Outputs | None = None,
    model: str | None = None,
    head: PathLike | None = None,
    rows: Sequence[str | int] = (),
    rng: Seed = 0,
) -> Explanation:
    """Find a classifier's shortcuts, the slices where it errs, and the concepts in its embeddings.

    Args:
        reference: labelled outputs, with embeddings or features, on rows that the model was not trained on.
        train: outputs on the training rows. They help to find a hidden attribute, and never test it.
        target: outputs on new data, to see which concepts became commoner or rarer. It needs no labels.
        model, head: the name and any head with which ``collect`` made the reference, to see which pixels or words made
            some predictions. For a module of your own, use ``nn.explanation.attribute_inputs``.
        rows: those predictions, by id, or without ids by position. By default, the most confident errors.
    """
    check_outputs(reference=reference, train=train, target=target)
    reference._require_task("explain", "classification")
    labelled = int((reference._labelled_rows("explain")._require("labels") >= 0).sum())
    if labelled < FEWEST_ROWS:
        raise TooFewError(reference._about(f"explain needs {FEWEST_ROWS} labelled rows, and there are {labelled}."))
    if model is None and (head is not None or len(rows)):
        raise OptionError("A head and rows are for attributions, which need the model too. Give --model.")
    target = None if target is None else align(target, reference)
    progress.step("Looking for shortcuts")
    shortcuts = find_shortcuts(reference, train=train, rng=rng)
    generator = np.random.default_rng(rng)
    skipped = {}
    evidence = Evidence(reference, generator)
    seed = int(generator.integers(2**31))
    predictions = None if model is None else predictions_of(evidence, model, head, rows, np.random.default_rng(seed))
    try:
        finders = progress.track(FINDERS, "Looking for slices")
        slices = tuple(evidence.of_slice(error_slice(reference, method=name, rng=seed)) for name in finders)
    except InputError as error:
        slices = ()
        skipped["slices"] = str(error)
    try:
        progress.step("Learning concepts")
        concepts = concepts_of(evidence, target, generator)
    except InputError as error:
        concepts = None
        skipped["concepts"] = str(error)
    used = {"shortcuts": [found.method for found in slices], "concepts": ["topk", "ensemble"] if concepts else []}
    if predictions is not None:
        used["nn.explanation"] = [predictions.method, "deletion", "randomisation"]
    record = ExplanationRecord(
        source=reference.source,
        train_source=None if train is None else train.source,
        rows=labelled,
        accuracy=evidence.accuracy(np.flatnonzero(reference._require("labels") >= 0)),
        shortcuts=tuple(evidence.of_shortcut(found, number) for number, found in enumerate(shortcuts, 1)),
        slices=slices,
        concepts=concepts,
        predictions=predictions,
        skipped=skipped,
        methods_used=tuple(cited(used)),
        seed=rng if isinstance(rng, int) else None,
    )
    return Explanation(record, page, summary, shortcuts=shortcuts)
