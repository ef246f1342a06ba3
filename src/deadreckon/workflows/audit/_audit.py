"""Did the data change, how, and how good is the model now?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from deadreckon._base.errors import MissingError, TooFewError
from deadreckon._base.results import Interval, plain
from deadreckon._numerics.arrays import Seed
from deadreckon._numerics.device import Device
from deadreckon.assessment import Assessor, AuditRecord, Objective, OperatingPoint, Sample, design_for, pictures_of
from deadreckon.estimation import Estimate, Rehearsal
from deadreckon.io import Outcomes, PathLike, Source
from deadreckon.metrics import Measurements
from deadreckon.outputs import Outputs, check_outputs
from deadreckon.paired import StressFindings
from deadreckon.report.verdict import Verdict, verdict_of
from deadreckon.results.briefing import Briefing
from deadreckon.shift import Diagnosis
from deadreckon.workflows._result import Judged
from deadreckon.workflows.audit._details import record_of, thresholds, trade_off
from deadreckon.workflows.labelling import LabelPlan, plan

if TYPE_CHECKING:
    import pyarrow as pa
    from rich.console import RenderableType

    from deadreckon.io import Sampled


@dataclass(frozen=True, repr=False, eq=False)
class Report(Judged):
    """What ``audit`` found. Print it, show it in a notebook, or ``save`` it."""

    verdict: Verdict
    reference: Measurements
    shift: Diagnosis | None
    estimate: Estimate | None
    """Made without the target's labels, even if it has some."""
    measured: Measurements | None
    """On the target's labelled rows."""
    sample: Sample | None
    headline: Interval
    """The first metric, by default the accuracy or the MAE: measured, sampled or estimated, in that order."""
    _assessor: Assessor = field(kw_only=True)
    _record: AuditRecord = field(kw_only=True)
    _given: Outputs | None = field(kw_only=True)

    def plan_labels(self, *, budget: int = 50, rng: Seed = 0) -> LabelPlan:
        """Choose at most ``budget`` target rows to label, for the report's metrics.

        If the report has a sample, this is its next round.
        """
        assessment = replace(self._record.assessment, sample=self.sample)
        return plan(self._assessor, assessment, self._require_target(), budget, rng)

    def labels_needed(self, *, margin: float) -> int:
        """About how many labels, in all, give the headline to plus or minus ``margin``: 0.03 for three points."""
        self._require_target()
        return design_for(self._record.assessment).labels_needed(margin)

    def threshold_for(self, metric: str, wanted: float) -> OperatingPoint | None:
        """The threshold that gives a wanted ``precision``, ``recall`` or share ``flagged``, or None if none does.

        The result has ``threshold`` and all three figures. They are estimates unless the target has its labels.
        """
        return trade_off(self._assessor, self._record.assessment).reaching(metric, wanted)

    def to_dict(self) -> dict[str, Any]:
        from deadreckon.report.audit_json import as_json

        return as_json(self._record)

    def to_html(self) -> str:
        from deadreckon.report.audit import page

        return page(self._record, pictures_of(self._record))

    def to_table(self) -> "pa.Table":
        """An Arrow table with one row for each metric. It has ``to_pandas``."""
        import pyarrow as pa

        rows = [
            {
                "metric": row.name,
                "reference": row.reference,
                **vars(row.current),
                "basis": row.basis,
                "level": row.level,
            }
            for row in self._briefing().figures
        ]
        return pa.Table.from_pylist(plain(rows))

    def _briefing(self) -> Briefing:
        from deadreckon.report.briefing import of_audit

        return of_audit(self._record)

    def __repr__(self) -> str:
        return f"<Report: {self.verdict.level}. {self.verdict.headline}>"

    def _summary(self) -> "RenderableType":
        from deadreckon.report.audit_terminal import summary

        return summary(self._record)

    def _wanting(self, wanted: Mapping[str, float]) -> "Report":
        """With thresholds for these goals, in place of those for the reference's figures."""
        found = thresholds(self._assessor, self._record.assessment, wanted)
        return replace(self, _record=replace(self._record, thresholds=found))

    def _of_files(self, files: Mapping[str, "Sampled"]) -> "Report":
        """With the row counts and positions of the files that the reference and the target are samples of."""
        rows = self._record.rows_to_look_at
        if "target" in files:
            rows = tuple(replace(row, row=int(files["target"].positions[row.row])) for row in rows)
        sizes = {name: (len(file.outputs), file.total) for name, file in files.items() if name != "train"}
        own = self._record.of_task
        if "target" in files and hasattr(own, "at_positions"):
            own = own.at_positions(files["target"].positions)
        return replace(self, _record=replace(self._record, rows_to_look_at=rows, file_rows=sizes, of_task=own))

    def _require_target(self) -> Outputs:
        if self._given is None:
            raise MissingError("Planning labels needs a target. Pass one to audit.")
        return self._given


def audit(
    reference: Outputs,
    target: Outputs | None = None,
    *,
    train: Outputs | None = None,
    sample: Sample | None = None,
    outcomes: Source | Outcomes | None = None,
    metric: str | Sequence[str] | None = None,
    threshold: float | Mapping[str, float] | None = None,
    positive: object = None,
    costs: Mapping[str, float | str] | None = None,
    tolerance: float | Mapping[str, float] | None = None,
    show_rows: bool = False,
    rehearsal: StressFindings | PathLike | None = None,
    device: Device = None,
    rng: Seed = 0,
) -> Report:
    """Diagnose the shift from the labelled reference to the target, estimate performance there, and judge the harm.

    Args:
        reference: outputs on labelled rows that the model was not trained on.
        target: outputs on the new rows. Without it, the reference is audited alone.
        train: outputs on the training rows, which sharpen the novelty score.
        sample: a few labels of the target, from ``plan_labels``.
        outcomes: a table or frame of ids and labels that arrived later, to join to the target's ids.
        metric: what to judge by, such as ``"precision"`` or ``["recall", "cost"]``. The first is the headline.
        threshold: a row is flagged when its positive score is at least this. By default it is read off the predictions.
            With several labels a row, it may map labels to their thresholds.
        positive: the class that the metrics and the threshold are for. Of two classes, by default the second.
        costs: of each kind of decision, such as ``{"fp": 5, "fn": "amount"}``.
        tolerance: the loss that counts as harm, for the headline or by metric: points of a share, else a relative rise.
        show_rows: whether the page and the JSON may hold the texts and images of a few rows.
        rehearsal: this model's result of ``stress``, or its saved folder, to weight the estimators and size the range.
        device: a PyTorch device, such as ``"cuda"``, for the distances between rows.

    >>> reference = dr.Outputs(probs=[0.9, 0.8, 0.3, 0.1] * 100, labels=[1, 1, 0, 0] * 100)
    >>> dr.audit(reference, reference.replace(labels=None)).verdict.level
    'ok'
    """
    check_outputs(reference=reference, target=target, train=train)
    if sample is not None and target is None:
        raise MissingError("A labelled sample needs the target that it was drawn from.")
    joined = None
    if outcomes is not None:
        if target is None:
            raise MissingError("Outcomes need the target whose rows they label.")
        late = outcomes if isinstance(outcomes, Outcomes) else Outcomes.read(outcomes, reference)
        target, joined = late.joined(target, reference)
    objective = Objective.of(
        reference, target, metric=metric, threshold=threshold, positive=positive, costs=costs, tolerance=tolerance
    )
    assessor = Assessor(reference, objective, train=train, rehearsal=_trials(rehearsal), device=device, rng=rng)
    assessment = assessor.assess_reference() if target is None else assessor.assess(target, sample)
    record = replace(record_of(assessor, assessment, show_rows), outcomes=joined)
    return Report(
        verdict=verdict_of(assessment),
        reference=assessor.measurements,
        shift=assessment.diagnosis,
        estimate=assessment.estimate,
        measured=record.measured,
        sample=assessment.sample,
        headline=assessment.headline.current,
        _assessor=assessor,
        _record=record,
        _given=target,
    )


def _trials(given: StressFindings | PathLike | None) -> Rehearsal | None:
    if not isinstance(given, StressFindings):
        return None if given is None else Rehearsal.read(given)
    if given.rehearsal is None:
        raise TooFewError("That stress test had too few rows to rehearse an audit. Run it on 100 or more.")
    return given.rehearsal
