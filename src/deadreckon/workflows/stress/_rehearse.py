"""Would an audit have noticed? Changed rows are audited without their labels, against other, unchanged rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deadreckon._numerics.arrays import Array
from deadreckon.assessment import Assessor
from deadreckon.estimation import Rehearsal, Trial
from deadreckon.paired import StressResult
from deadreckon.workflows.stress._runs import Run, Runner

FEWEST_ROWS = 50
"""On each side of a rehearsed audit."""
HARMLESS_TRIALS = 10
"""Every harmful run is audited. A few others show the estimators where they should see no loss."""


class Rehearser:
    def __init__(self, runner: Runner, order: Array) -> None:
        """``order`` holds every labelled row, the changed ones first. The shift tests need the two sides apart."""
        self.audited = min(len(runner.rows), len(order) // 2)
        self.trials: list[Trial] = []
        self.harmless = 0
        self.rng = np.random.default_rng(runner.seed)
        self.assessor = None
        if self.audited >= FEWEST_ROWS:
            reference = runner.model.outputs.take(order[self.audited :])._evolve(ids=None)
            # The stress test's margin is far finer than what an audit can judge.
            self.assessor = Assessor(reference, replace(runner.objective, tolerances={}), rng=runner.seed)

    def results_of(self, ladder: Sequence[Run]) -> list[StressResult]:
        results = []
        for run in ladder:
            spare = run is ladder[-1] and not run.result.worse and self.harmless < HARMLESS_TRIALS
            self.harmless += spare
            results.append(self._audited(run) if run.result.worse or spare else run.result)
        return results

    def rehearsal(self) -> Rehearsal | None:
        if self.assessor is None:
            return None
        return Rehearsal(self.assessor.metrics[0].name, self.assessor.reference.classes, tuple(self.trials))

    def _audited(self, run: Run) -> StressResult:
        kept = run.rows < self.audited
        if run.weights is not None:
            kept &= self.rng.random(len(kept)) < run.weights / run.weights.max()
        if self.assessor is None or kept.sum() < FEWEST_ROWS:
            return run.result
        rows = run.outputs.take(kept)
        assessor = self.assessor
        assessment = assessor.assess(rows._evolve(labels=None, _outside=None, ids=None), details=False)
        assert assessment.estimate is not None and assessment.diagnosis is not None
        truth = assessor.metrics[0].measure(rows).value
        estimate = assessment.estimate
        self.trials.append(Trial(estimate.diagnosis.kind, truth, estimate.headline.value, estimate.methods))
        harmful = any(
            change.loss.value >= judgement.tolerance * (1 if change.is_share else abs(change.old or 0))
            for change, judgement in zip(run.result.changes, assessment.judgements, strict=True)
        )
        missed = run.result.worse and harmful and assessment.level == "ok"
        return replace(run.result, audit=assessment.level, missed=missed)
