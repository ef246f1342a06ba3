"""What did the new version break?"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Unpack

from deadreckon._base.errors import OptionError
from deadreckon._base.results import FORMAT_VERSION, Interval, plain
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.assessment import ObjectiveOptions
from deadreckon.io import PathLike
from deadreckon.outputs import Outputs, check_outputs
from deadreckon.paired import Difference
from deadreckon.workflows._result import Result
from deadreckon.workflows.diff._findings import findings_of
from deadreckon.workflows.diff._labels import DiffPlan, Labels, plan, read_labels
from deadreckon.workflows.diff._versions import Versions
from deadreckon.workflows.guard import Guard

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True, repr=False, eq=False)
class Diff(Result, Difference):
    """What ``diff`` found. Print it, show it in a notebook, or ``save`` it."""

    _versions: Versions = field(kw_only=True)
    _labels: Labels | None = field(kw_only=True)

    @property
    def flipped(self) -> float:
        """The share of decisions that differ."""
        return self.churn.value

    @property
    def change(self) -> Interval | None:
        """The headline metric, new minus old. None without labels."""
        return self.changes[0].change if self.changes else None

    @property
    def changed_rows(self) -> Array:
        """Positions in the new version's outputs."""
        return self._versions.pair.positions[self._versions.changed]

    def plan_labels(self, *, budget: int = 50, rng: Seed = 0) -> DiffPlan:
        """Draw at most ``budget`` further rows to label, among those that bear on the change."""
        return plan(self._versions, self._labels, budget, rng, self._with)

    def to_dict(self) -> dict[str, Any]:
        changes = [plain(change) | {"gate": change.gate} for change in self.changes]
        return {"format_version": FORMAT_VERSION, **plain(self), "flipped": self.flipped, "changes": changes}

    def to_html(self) -> str:
        from deadreckon.report.diff import page

        return page(self)

    def __repr__(self) -> str:
        return f"<Diff: {self.gate}, {self.flipped:.1%} of decisions changed>"

    def _summary(self) -> "RenderableType":
        from deadreckon.report.diff import summary

        return summary(self)

    def _with(self, labels: Labels) -> "Diff":
        return _diff(self._versions, labels)


def diff(
    old: Outputs,
    new: Outputs,
    *,
    sheet: PathLike | None = None,
    guard: Guard | None = None,
    show_rows: bool = False,
    rng: Seed = 0,
    **objective: Unpack[ObjectiveOptions],
) -> Diff:
    """Compare two versions of a model on the same rows, with or without labels, and gate the release.

    Rows are matched by id, or else by position. The gate passes only if a loss of the margin is ruled out.

    Args:
        sheet: a filled sheet from ``plan_labels``.
        guard: the old version's guard, to see whether it still holds.
        show_rows: put the examples' texts or pictures on the page.
        objective: as for ``audit``. ``tolerance`` is the gate's margin: by default one point of accuracy.

    >>> old = dr.Outputs(predictions=[0, 0, 1, 0, 0], labels=[0, 0, 1, 1, 2], classes=[0, 1, 2])
    >>> change = dr.diff(old, old.replace(predictions=[0, 1, 1, 1, 1], probs=None))
    >>> change.flipped, change.outcomes, change.gate
    (0.6, Outcomes(broken=1, fixed=1, neither=1), 'undecided')
    """
    check_outputs(old=old)
    check_outputs(new=new)
    if guard is not None and not isinstance(guard, Guard):
        raise OptionError(f"guard must be a Guard, not {type(guard).__name__}. Use dr.Guard.load.")
    versions = Versions.of(old, new, objective, guard=guard, show_rows=show_rows, rng=rng)
    return _diff(versions, None if sheet is None else read_labels(sheet, versions))


def _diff(versions: Versions, labels: Labels | None) -> Diff:
    return Diff(**vars(findings_of(versions, labels)), _versions=versions, _labels=labels)
