"""Any metric from a stratified sample of labels, with an interval that rests on the draw alone."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.special import ndtri

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.quantile import LEVEL, binomial_upper, effective_size
from deadreckon.metrics import Metric
from deadreckon.outputs import Outputs, drawn_rows, task_of
from deadreckon.sampling import Stratum, hits_interval, mean_interval

REHEARSALS = 500
MOST_REHEARSED_ROWS = 20_000


def sample_interval(
    metric: Metric, rows: Outputs, cells: Sequence[Stratum], target: Outputs, reference: Outputs
) -> Interval | None:
    """``rows`` are the labelled ones, which ``cells`` index. None if they say nothing of the metric."""
    if metric.labels_from == "no rows":
        return None
    return INTERVALS.get(target.task, _linearised)(metric, rows, cells, target, reference)


def _row_weights(rows: Outputs, cells: Sequence[Stratum]) -> Array:
    """The share of the target that each row stands for, times the owner's weight."""
    weights = np.zeros(len(rows))
    for cell in cells:
        weights[cell.members] += cell.weight / max(len(cell.members), 1)
    return weights if rows.weights is None else weights * rows.weights


def _linearised(
    metric: Metric, rows: Outputs, cells: Sequence[Stratum], target: Outputs, reference: Outputs | None
) -> Interval:
    """Student's interval for the metric's linear part, widened to the tail that a reference shows."""
    statistics = metric.statistics(rows)
    weights = _row_weights(rows, cells)
    sums = weights @ statistics
    value = metric.value(sums)
    if math.isnan(value):
        return metric.unknown()
    own = np.ones(len(rows)) if rows.weights is None else rows.weights
    shares, unseen = np.array([(cell.weight, cell.unseen) for cell in cells]).T
    covered = sum(cell.weight for cell in cells if len(cell.members))
    pseudo_values = value + covered * own * (statistics @ metric.gradient(sums))
    figure = mean_interval([pseudo_values[cell.members] for cell in cells], shares / shares.sum(), unseen, LEVEL)
    if figure.low == figure.high:
        return Interval(value, value, value)
    if reference is None:
        return Interval(value, min(figure.low, value), max(figure.high, value))
    low, high = _rehearsed(metric, reference, effective_size(weights))
    share_left = math.sqrt(float(np.average(unseen, weights=shares)))
    high = max(figure.high, value * high**share_left)
    return Interval(value, min(figure.low, value * low**share_left), min(high, metric.unknown().high))


def _rehearsed(metric: Metric, reference: Outputs, size: float) -> tuple[float, float]:
    """The factors by which the reference's own figure lies below and above those of samples of it of this size.

    A small sample usually misses the rare large errors, and then its own spread gives no warning of them.
    """
    rng = np.random.default_rng(0)
    rows = reference.take(drawn_rows(reference, MOST_REHEARSED_ROWS, rng, by_labels=True))
    statistics = metric.statistics(rows)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    draws = rng.integers(len(rows), size=(REHEARSALS, min(round(size), 2_000)))
    picks = csr_array(
        (weights[draws.ravel()], draws.ravel(), np.arange(REHEARSALS + 1) * draws.shape[1]), (REHEARSALS, len(rows))
    )
    sums = picks @ statistics
    figures = np.array([metric.value(row) for row in (sums.toarray() if issparse(sums) else sums)])
    whole = metric.value(weights @ statistics)
    if not whole > 0 or not (figures > 0).any():
        return 1.0, 1.0
    # The reference shows its own tail only so well, and the target's differs from it by as much again.
    totals = metric.totals(rows)
    error = math.sqrt(2 * totals.variance(metric.gradient(totals.sums))) / whole
    wholes = whole * np.exp(error * rng.normal(size=REHEARSALS))
    low, high = np.quantile(wholes[figures > 0] / figures[figures > 0], [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return float(low), float(high)


def _by_decision(
    metric: Metric, rows: Outputs, cells: Sequence[Stratum], target: Outputs, reference: Outputs
) -> Interval | None:
    """A classifier's metric, through the share of right decisions among the flagged rows and among the rest.

    How many rows are flagged is known. Each share gets a score interval, which holds even if no error was drawn, and
    their effects on the metric are joined in quadrature (Zou, Donner 2008) with what they leave unexplained.
    """
    positive = metric.positive
    if metric.name == "accuracy" and not _drawn_by_decision(rows, cells, positive):
        positive = None
    flagged, all_flagged = (side.predictions == (-1 if positive is None else positive) for side in (rows, target))
    labels = rows._require("labels")
    right = labels == rows.predictions if positive is None else (labels == positive) == flagged
    weights = _row_weights(rows, cells)
    observed = metric.statistics(rows)
    residuals = []
    parts = []
    for group, share in ((~flagged, np.mean(~all_flagged)), (flagged, np.mean(all_flagged))):
        ignored = metric.labels_from == "flagged rows" and group is not flagged
        if share == 0 or ignored:
            continue
        if not group.any():
            return None
        seen = []
        possible = []
        for outcome in (True, False):
            imagined = metric.statistics(relabelled(rows.take(group), outcome, positive))
            possible.append(weights[group] @ imagined / _design(weights, rows)[group].sum())
            members = np.flatnonzero(group & (right == outcome))
            if len(members):
                seen.append(weights[members] @ observed[members] / _design(weights, rows)[members].sum())
                residuals.append((members, seen[-1]))
            else:
                seen.append(possible[-1])
        parts.append(_Group(float(share), _share_right(group, right, cells, share), np.array(seen), np.array(possible)))
    return _joined(metric, parts, residuals, rows, cells, observed)


@dataclass(frozen=True)
class _Group:
    """The flagged rows, or the others."""

    share: float
    right: Interval
    seen: Array
    """(2, s) the mean statistics of the sample's right rows and of its wrong ones."""
    possible: Array
    """The same if any row of the group could be right, or wrong. Errors that were not drawn may be like these."""

    def sums(self) -> Array:
        return self.share * np.array([self.right.value, 1 - self.right.value]) @ self.seen

    def changes(self) -> list[Array]:
        """To the sums, with the share of right rows at either end of its interval."""
        fewer, more = (self.share * (end - self.right.value) for end in (self.right.low, self.right.high))
        return [
            *(fewer * (self.seen[0] - wrong) for wrong in (self.seen[1], self.possible[1])),
            *(more * (right - self.seen[1]) for right in (self.seen[0], self.possible[0])),
        ]


def _share_of_answers(
    metric: Metric, rows: Outputs, cells: Sequence[Stratum], target: Outputs, reference: Outputs
) -> Interval:
    """A score interval for the share of labels that are 1, which holds even if all that were drawn agree."""
    if rows.weights is not None:
        return _linearised(metric, rows, cells, target, reference)
    return _share_right(np.ones(len(rows), bool), rows._require("labels") == 1, cells, 1.0)


def _of_sets(metric: Metric, rows: Outputs, cells: Sequence[Stratum], target: Outputs, reference: Outputs) -> Interval:
    """The linearised interval, and never narrower than a few wrong or right rows that were not drawn would make it."""
    statistics = metric.statistics(rows)
    # A mean over classes is biased where a sample lacks some of them, and the reference shows by how much.
    figure = _linearised(metric, rows, cells, target, reference if statistics.shape[1] > 2 else None)
    unseen = float(np.average([cell.unseen for cell in cells], weights=[cell.weight for cell in cells]))
    if math.isnan(figure.value):
        return figure
    counted = (statistics @ np.ones(statistics.shape[1])) > 0
    surprise = unseen * float(binomial_upper(0, counted.sum(), (1 - LEVEL) / 2))
    low = figure.value * (1 - surprise)
    high = figure.value + (1 - figure.value) * surprise
    return Interval(figure.value, max(0.0, min(figure.low, low)), min(1.0, max(figure.high, high)))


def _design(weights: Array, rows: Outputs) -> Array:
    return weights if rows.weights is None else weights / np.maximum(rows.weights, 1e-300)


def _drawn_by_decision(rows: Outputs, cells: Sequence[Stratum], positive: int | None) -> bool:
    """Whether the strata that were drawn from each hold one decision only."""
    flagged = rows.predictions == positive
    drawn = [flagged[cell.members] for cell in cells if cell.unseen > 0 and len(cell.members)]
    return flagged.any() and all(part.all() or not part.any() for part in drawn)


def relabelled(rows: Outputs, right: bool, positive: int | None) -> Outputs:
    """The rows as they would be if every decision were right, or else wrong in the likeliest way."""
    if right:
        return task_of(rows).as_if_right(rows)
    others = np.array(rows.probs)
    others[np.arange(len(rows)), rows.predictions] = -1
    labels = others.argmax(axis=1)
    if positive is not None:
        labels[rows.predictions != positive] = positive
    return rows._evolve(labels=labels)


def _share_right(group: Array, right: Array, cells: Sequence[Stratum], share: float) -> Interval:
    """Within one group of decisions, which makes up ``share`` of the target."""
    total = sum(cell.weight for cell in cells)
    table = []
    for cell in cells:
        inside = cell.members[group[cell.members]]
        if len(inside):
            table.append((right[inside].sum(), len(inside), cell.weight * len(inside) / len(cell.members), cell.unseen))
    covered = sum(weight for _, _, weight, _ in table)
    blank = sum(cell.weight for cell in cells if not len(cell.members))
    if (unreached := min(blank, share * total - covered)) > 1e-9:
        table.append((0, 0, unreached, 1.0))
    hits, labelled, weights, unseen = np.array(table, np.float64).T
    return hits_interval(hits, labelled, weights / weights.sum(), unseen, LEVEL)


def _joined(
    metric: Metric,
    parts: Sequence[_Group],
    residuals: Sequence[tuple[Array, Array]],
    rows: Outputs,
    cells: Sequence[Stratum],
    observed: Array,
) -> Interval:
    sums = np.sum([part.sums() for part in parts], axis=0)
    value = metric.value(sums)
    if math.isnan(value):
        return metric.unknown()
    below = above = 0.0
    for part in parts:
        ends = [metric.value(sums + change) for change in part.changes()]
        below += (value - np.nanmin([value, *ends])) ** 2
        above += (np.nanmax([value, *ends]) - value) ** 2
    gradient = metric.gradient(sums)
    influence = (observed @ gradient) * (1 if rows.weights is None else rows.weights)
    left = np.zeros(len(rows))
    for members, mean in residuals:
        left[members] = influence[members] - mean @ gradient
    variance = sum(
        cell.weight**2 * cell.unseen * np.mean(left[cell.members] ** 2) / max(len(cell.members) - 1, 1)
        for cell in cells
        if len(cell.members)
    )
    unexplained = ndtri((1 + LEVEL) / 2) ** 2 * variance
    widest = metric.unknown()
    low = value - math.sqrt(below + unexplained)
    high = value + math.sqrt(above + unexplained)
    return Interval(value, max(widest.low, float(low)), min(widest.high, float(high)))


INTERVALS: dict[str, Callable[[Metric, Outputs, Sequence[Stratum], Outputs, Outputs], Interval | None]] = {
    "classification": _by_decision,
    "answers": _share_of_answers,
    "anomalies": _share_of_answers,
    **dict.fromkeys(("multilabel", "masks", "tokens"), _of_sets),
}
"""A task without a row gets the linearised interval."""
