"""An automatic search for the slices of the data where a model does worst."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from deadreckon._base.errors import OptionError, check_fraction
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.quantile import binomial_interval
from deadreckon._numerics.ranks import fisher_p_value
from deadreckon.metrics import positive_mean_interval
from deadreckon.outputs import Outputs, drawn_rows, task_of
from deadreckon.sampling import one_per_unit

MOST_ROWS = 20_000
MOST_LEVELS = 20
MOST_CONDITIONS = 500
BEAM = 20
FEWEST_ROWS = 20
CUTS = (0.1, 0.25, 0.5, 0.75, 0.9)
OVERLAP = 0.5
"""A slice is passed over if it shares more than this of its rows, or of a better one's, with that one."""


@dataclass(frozen=True)
class Slice:
    conditions: tuple[str, ...]
    """Such as ``("sex = F", "age > 60")``."""
    share: float
    rows: int
    """The held-out rows that the figures are from."""
    error: Interval
    """The error rate, or the MAE."""
    elsewhere: float
    """The same for all the other rows."""
    p_value: float
    """For an error no higher than elsewhere, corrected for the number of slices that were tested."""


def worst_slices(
    outputs: Outputs, *, count: int = 5, depth: int = 2, false_alarms: float = 0.05, rng: Seed = 0
) -> tuple[Slice, ...]:
    """At most ``count`` slices whose error is higher than that of the other rows, worst first.

    A slice joins up to ``depth`` conditions on the groups, the features and the predicted class. A beam search picks
    them on half of at most 20,000 labelled rows, and the other half measures and tests them. So the figures are
    free of the search's bias, and the chance of any false slice is at most ``false_alarms``; for a regressor, roughly.
    """
    check_fraction("false_alarms", false_alarms)
    if min(count, depth) < 1:
        raise OptionError("count and depth must be at least 1.")
    outputs._require_prediction()
    rows = one_per_unit(outputs._labelled_rows("A search for slices"))
    rows = rows.take(drawn_rows(rows, MOST_ROWS, np.random.default_rng(rng), by_labels=True))
    half = len(rows) // 2
    losses = task_of(rows).errors(rows)
    regression = not np.isin(losses, (0, 1)).all()
    if half < 2 * FEWEST_ROWS:
        return ()
    names, masks = _strongest(_conditions(rows, half), losses[:half])
    picked = _search(masks[:, :half], losses[:half], depth, count)
    found = []
    for parts in picked:
        inside = masks[list(parts), half:].all(axis=0)
        own = losses[half:][inside]
        others = losses[half:][~inside]
        if min(len(own), len(others)) > 1 and (p := len(picked) * _p_value(own, others, regression)) <= false_alarms:
            error = positive_mean_interval(own) if regression else binomial_interval(own.sum(), len(own))
            conditions = tuple(names[at] for at in parts)
            found.append(Slice(conditions, float(inside.mean()), len(own), error, float(others.mean()), p))
    return tuple(sorted(found, key=lambda part: -part.error.value))


def _conditions(rows: Outputs, half: int) -> Iterator[tuple[str, Array]]:
    """Levels and cuts come from the first half alone."""

    def commonest(values: Array) -> Array:
        levels, counts = np.unique(values[:half], return_counts=True)
        return levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]

    if rows.groups is not None:
        for name, values in zip(rows.group_names, rows.groups.reshape(len(rows), -1).T, strict=True):
            yield from ((f"{name} = {level}", values == level) for level in commonest(values))
    if task_of(rows).has_classes:
        yield from ((f"prediction = {rows.classes[at]}", rows.predictions == at) for at in commonest(rows.predictions))
    numbers = [] if rows.features is None else list(zip(rows.feature_names, rows.features.T.copy(), strict=True))
    if not rows.classes:
        numbers = [*numbers, ("prediction", rows.predictions)]
    for name, values in numbers:
        yield f"{name} is missing", np.isnan(values)
        if name in rows.categories:
            levels = (at for at in commonest(values) if not np.isnan(at))
            yield from ((f"{name} = {rows.categories[name][int(at)]}", values == at) for at in levels)
        elif len(known := np.sort(values[:half][~np.isnan(values[:half])])):
            for cut in sorted({known[int(share * (len(known) - 1))] for share in CUTS}):
                # A few digits read best, and the slice is defined by the number that is shown.
                shown = f"{cut:.{4 if known[-1] - known[0] > abs(cut) / 10 else 9}g}"
                yield from (
                    (f"{name} <= {shown}", values <= float(shown)),
                    (f"{name} > {shown}", values > float(shown)),
                )


def _excess(totals: Array, sizes: Array, rows: int) -> Array:
    """In proportion to the t statistic of a slice against the rest, from its sum of centred losses."""
    usable = (sizes >= FEWEST_ROWS) & (sizes <= rows / 2)
    return np.where(usable, totals / np.sqrt(np.maximum(sizes * (1 - sizes / rows), 1)), -np.inf)


def _strongest(conditions: Iterator[tuple[str, Array]], losses: Array) -> tuple[list[str], Array]:
    """The conditions that matter most by themselves, so that a wide table costs bounded memory."""
    centred = losses - losses.mean()
    kept = list[tuple[float, str, Array]]()
    for name, mask in conditions:
        if FEWEST_ROWS <= (size := np.count_nonzero(mask[: len(losses)])) < len(losses):
            kept.append((-float(centred @ mask[: len(losses)]) / size**0.5, name, mask))
        if len(kept) > 2 * MOST_CONDITIONS:
            kept = sorted(kept, key=lambda item: item[0])[:MOST_CONDITIONS]
    return [name for _, name, _ in kept], np.array([mask for *_, mask in kept], bool).reshape(
        len(kept), -1 if kept else 0
    )


def _search(masks: Array, losses: Array, depth: int, count: int) -> list[tuple[int, ...]]:
    if not len(masks):
        return []
    centred = (losses - losses.mean()).astype(np.float32)
    matrix = masks.T.astype(np.float32)
    scores: dict[tuple[int, ...], float] = {}
    beam: list[tuple[int, ...]] = [()]
    for _ in range(depth):
        inside = np.array([masks[list(parts)].all(axis=0) for parts in beam], np.float32)
        totals = (inside * centred) @ matrix
        sizes = inside @ matrix
        excess = _excess(totals, sizes, len(losses))
        promise = totals / np.sqrt(np.maximum(sizes, 1))
        excess[sizes == inside.sum(axis=1, keepdims=True)] = -np.inf
        ranked = _best(excess), _best(promise)
        grown = [[tuple(sorted({*beam[i], j})) for i, j in places] for places in ranked]
        scores |= {parts: float(excess[at]) for parts, at in zip(grown[0], ranked[0], strict=True)}
        beam = list(dict.fromkeys(grown[0][:BEAM] + grown[1][:BEAM]))
        if not beam:
            break
    picked: dict[tuple[int, ...], Array] = {}
    for parts in sorted(scores, key=lambda parts: (-scores[parts], len(parts))):
        mask = np.logical_and.reduce(masks[list(parts)])
        apart = all((mask & other).sum() <= OVERLAP * min(mask.sum(), other.sum()) for other in picked.values())
        if apart and len(picked) < count:
            picked[parts] = mask
    return list(picked)


def _best(values: Array) -> list[tuple[int, int]]:
    order = np.argsort(-values, axis=None, kind="stable")[: 50 * BEAM]
    return [divmod(int(at), values.shape[1]) for at in order if values.flat[at] > 0]


def _p_value(own: Array, others: Array, regression: bool) -> float:
    """One-sided: Welch's test for errors, and Fisher's exact test for mistakes."""
    if not regression:
        return fisher_p_value(int(own.sum()), len(own), int(others.sum()), len(others))
    spread = np.sqrt(own.var(ddof=1) / len(own) + others.var(ddof=1) / len(others))
    return float(stdtr(min(len(own), len(others)) - 1, (others.mean() - own.mean()) / max(spread, 1e-300)))
