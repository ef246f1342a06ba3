"""Intervals for forecasts, which learn from each outcome as it arrives."""

import copy
import heapq
import math
from collections import defaultdict
from dataclasses import astuple, dataclass, fields
from itertools import groupby
from typing import Any, Literal, Self

import numpy as np

from deadreckon._base.errors import (
    AmbiguousError,
    InputError,
    MismatchError,
    MissingError,
    OptionError,
    TooFewError,
    check_fraction,
    listing,
)
from deadreckon._base.fitted import Fitted
from deadreckon._base.saveable import saveable
from deadreckon._numerics.arrays import Array, row_name
from deadreckon._numerics.quantile import conformal_quantile, rows_needed
from deadreckon.conformal._tracker import Issued, Tracker
from deadreckon.io import PathLike, load_object, save_object
from deadreckon.outputs import Outputs, check_outputs
from deadreckon.sampling import ErrorGrowth, series_columns, series_names, usual_step

METHODS = ("pid", "quantile", "aci")
OWN_STEP = 0.025
SHARED_STEP = 0.05
"""How far a miss moves its series' quantile and that of all series, as shares of the reference's quantile."""
MOST_SHARED_STEP = 0.5
INTEGRAL_GAIN = 0.25
SATURATION = 1.0
ACI_STEP = 0.005
ACI_WINDOW = 300
KEPT_LEARNED = 500
KEPT_WAITING = 5_000
TRACKER_NUMBERS = tuple(field.name for field in fields(Tracker) if field.name != "issued")

Key = tuple[str, int]
"""A series and a horizon."""


@dataclass(frozen=True)
class OnlineIntervals:
    """One entry a row, in the rows' own order. NaN for a row that is older than what has been learned and kept."""

    low: Array
    high: Array


@saveable("conformal.online")
class Online(Fitted):
    """Intervals whose long-run coverage holds on each series, whatever the outcomes do, if errors stay bounded.

    An error is divided by a power of the forecast's size, and by its series' recent spread. The methods differ in how
    they set the quantile of those scores.

    - ``aci``: adaptive conformal inference (Gibbs, Candès 2021). It can give endless intervals.
    - ``quantile``: quantile tracking (Angelopoulos, Candès, Tibshirani 2023), with a fixed step.
    - ``pid``: a variant of their conformal PID control. It adds their tangent integrator and a step that all series
      share. Its scorecaster predicts the signed error from the latest ones, so an interval may leave out the forecast.

    Args:
        coverage: the share of outcomes that the intervals should hold.
        delay: how many steps late an outcome is known. With 0, it is known before the next step's forecast is made.
        horizon: how many steps ahead the forecasts are, or the name of the column that says so for each row.

    >>> times, noise = np.arange(900).astype("M8[D]"), np.random.default_rng(0).normal(size=900)
    >>> rows = dr.Outputs(predictions=np.zeros(900), labels=noise * np.linspace(1, 4, 900), times=times)
    >>> found = dr.conformal.Online().fit(rows.take(slice(200))).run(later := rows.take(slice(200, None)))
    >>> round(float(np.mean((found.low <= later.labels) & (later.labels <= found.high))), 1)
    0.9
    """

    def __init__(
        self,
        *,
        coverage: float = 0.9,
        method: Literal["pid", "quantile", "aci"] = "pid",
        delay: int = 0,
        horizon: int | str = 1,
    ) -> None:
        if method not in METHODS:
            raise OptionError(f"method must be one of {listing(METHODS)}, not {method!r}.")
        if delay < 0 or delay != int(delay) or (not isinstance(horizon, str) and (horizon < 1 or horizon % 1)):
            raise OptionError("delay must be a whole number of steps from 0 up, and horizon one from 1 up or a column.")
        self.coverage = check_fraction("coverage", coverage)
        self.method = method
        self.delay = delay
        self.horizon = horizon

    def fit(self, reference: Outputs) -> Self:
        """Learn from earlier forecasts with their outcomes. ``times`` are those that the forecasts are for."""
        check_outputs(reference=reference)
        reference._require_task("Online conformal prediction", "regression")
        known = reference._labelled_rows("Online conformal prediction")
        self.columns_ = series_columns(known)
        keys = self._keys(known)
        times = _times(known)
        self.named_ = any(name for name, _ in keys)
        self.step_ = usual_step(times, series_names(known, self.columns_))[0]
        self.growth_ = ErrorGrowth.of(known)
        errors = defaultdict(list)
        scaled = np.abs(known._require("labels") - known.predictions) / self.growth_.scales(known.predictions)
        for key, error in zip(keys, scaled.tolist(), strict=True):
            errors[key].append(error)
        self.spread_ = float(scaled.mean()) or 1e-9 * (1 + float(np.abs(known.predictions).mean()))
        self.trackers_ = {key: _tracker(float(np.mean(own)) or self.spread_) for key, own in errors.items()}
        self.shared_: dict[int, float] = {}
        self.quantile_ = 1.0
        self._advance(reference, learn_quantile=False)
        scores = [score for tracker in self.trackers_.values() for score in tracker.recent_scores(len(known))]
        self.quantile_ = max(conformal_quantile(np.array(scores), self.coverage), 0.1)
        if math.isinf(self.quantile_):
            raise TooFewError(
                reference._about(
                    f"this coverage needs {rows_needed(self.coverage)} outcomes before the last forecasts."
                )
            )
        self._restart()
        return self

    def run(self, stream: Outputs) -> OnlineIntervals:
        """Replay a log. Each interval uses only the outcomes that were known before its time. Nothing is kept."""
        return copy.deepcopy(self).update(stream)

    def update(self, rows: Outputs) -> OnlineIntervals:
        """As ``run``, but keep what was learned.

        Give forecasts when they are made, and again with their outcomes. A row that comes again keeps its interval, and
        its outcome counts once.
        """
        check_outputs(rows=rows)
        rows._require_task("Online conformal prediction", "regression")
        found = self._advance(rows)
        for tracker in self.trackers_.values():
            tracker.forget(KEPT_LEARNED, KEPT_WAITING)
        return found

    def save(self, path: PathLike) -> None:
        """Write the state, atomically. It holds recent outcomes, so only its owner can read it."""
        save_object(path, self, private=True)

    @classmethod
    def load(cls, path: PathLike) -> "Online":
        online = load_object(path, cls)
        names, horizons, numbers, counts, times, issued = vars(online).pop("packed")
        parts = zip(np.split(times, counts.cumsum()), np.split(issued, counts.cumsum()), strict=True)
        online.trackers_ = {
            (name, horizon): Tracker(
                *own, issued=dict(zip(at.tolist(), (Issued(*x) for x in rows.tolist()), strict=True))
            )  # type: ignore[misc]
            for name, horizon, own, (at, rows) in zip(
                names.tolist(), horizons.tolist(), numbers.tolist(), parts, strict=False
            )
        }
        return online

    def _attributes_to_save(self) -> dict[str, Any]:
        """The trackers as a few arrays."""
        trackers = self.trackers_.values()
        packed = (
            *(np.array(part) for part in zip(*self.trackers_, strict=True)),
            np.array([[getattr(tracker, name) for name in TRACKER_NUMBERS] for tracker in trackers], np.float64),
            np.array([len(tracker.issued) for tracker in trackers]),
            np.array([time for tracker in trackers for time in tracker.issued], np.int64),
            np.array([astuple(issued) for tracker in trackers for issued in tracker.issued.values()], np.float64),
        )
        return {name: value for name, value in vars(self).items() if name != "trackers_"} | {"packed": packed}

    def _restart(self) -> None:
        """Misses count from here on, against the quantile that the reference has just set."""
        self.shared_ = {}
        for tracker in self.trackers_.values():
            tracker.excess = 0.0
            for issued in tracker.issued.values():
                issued.quantile = self.quantile_
            tracker.forget(KEPT_LEARNED, KEPT_WAITING)

    def _keys(self, rows: Outputs) -> list[Key]:
        horizons = np.full(len(rows), self.horizon)
        if isinstance(self.horizon, str):
            if self.horizon not in rows.feature_names or self.horizon in rows.categories:
                raise MissingError(
                    rows._about(f"there is no column of numbers called {self.horizon!r} for the horizon.")
                )
            horizons = rows._require("features")[:, rows.feature_names.index(self.horizon)]
            if (bad := ~(horizons >= 1) | (horizons % 1 != 0)).any():
                raise InputError(rows._about(f"the horizon is not a whole number from 1 in {row_name(bad.argmax())}."))
        return list(zip(series_names(rows, self.columns_).tolist(), horizons.astype(int).tolist(), strict=True))

    def _advance(self, rows: Outputs, learn_quantile: bool = True) -> OnlineIntervals:
        keys = self._keys(rows)
        times = _times(rows).astype(np.int64).tolist()
        if self.named_ != any(name for name, _ in keys):
            raise MismatchError(
                rows._about("name the series as the reference does: with --unit in both, or in neither.")
            )
        if len(set(zip(keys, times, strict=True))) < len(rows):
            raise AmbiguousError(
                rows._about("a series has two rows for one time. Name the columns: --unit, --horizon.")
            )
        predictions = rows.predictions.tolist()
        scales = self.growth_.scales(rows.predictions).tolist()
        labels = [math.nan] * len(rows) if rows.labels is None else rows.labels.tolist()
        ends = np.full((len(rows), 2), np.nan)
        waiting = [
            (self._known_from(key, time), time, key)
            for key, tracker in self.trackers_.items()
            for time, issued in tracker.issued.items()
            if not math.isnan(issued.label) and math.isnan(issued.score)
        ]
        heapq.heapify(waiting)
        for time, positions in groupby(sorted(range(len(rows)), key=times.__getitem__), times.__getitem__):
            self._learn(waiting, time)
            for at in positions:
                if (issued := self._issue(keys[at], time, predictions[at], scales[at], learn_quantile)) is None:
                    continue
                ends[at] = issued.ends()
                if not math.isnan(labels[at]) and math.isnan(issued.score):
                    if math.isnan(issued.label):
                        heapq.heappush(waiting, (self._known_from(keys[at], time), time, keys[at]))
                    issued.label = labels[at]
        return OnlineIntervals(*ends.T)

    def _known_from(self, key: Key, time: int) -> float:
        """Forecasts for later times than this may use the outcome. Half a step allows for months' unequal lengths."""
        lag = key[1] + self.delay
        return time if lag == 1 else time + (lag - 0.5) * self.step_

    def _learn(self, waiting: list[tuple[float, int, Key]], now: int) -> None:
        excesses = defaultdict(list)
        while waiting and waiting[0][0] < now:
            _, time, key = heapq.heappop(waiting)
            tracker = self.trackers_[key]
            excesses[key[1], time].append(tracker.learn(time, tracker.issued[time], 1 - self.coverage))
        for (horizon, _), own in excesses.items():
            # A shock often hits all series at once, and many of them show it more surely than one does.
            step = min(SHARED_STEP * math.sqrt(len(own)), MOST_SHARED_STEP)
            self.shared_[horizon] = self.shared_.get(horizon, 0.0) + step * sum(own) / len(own)

    def _issue(self, key: Key, time: int, prediction: float, scale: float, learn_quantile: bool) -> Issued | None:
        if (tracker := self.trackers_.get(key)) is None:
            tracker = self.trackers_[key] = _tracker(self.spread_)
        earlier = tracker.issued.get(time)
        if earlier is not None and math.isclose(earlier.prediction, prediction, rel_tol=1e-6):
            return earlier
        if time <= tracker.latest or (earlier is not None and not math.isnan(earlier.label)):
            return None
        centre = tracker.centre() if self.method == "pid" else 0.0
        quantile = self._quantile(tracker, key[1]) if learn_quantile else self.quantile_
        tracker.issued[time] = Issued(prediction, scale, tracker.last, tracker.bias, centre, tracker.spread, quantile)
        return tracker.issued[time]

    def _quantile(self, tracker: Tracker, horizon: int) -> float:
        # Feedback that comes late overshoots, unless its steps are smaller.
        damping = 1 / math.sqrt(horizon + self.delay)
        if self.method == "aci":
            level = self.coverage + ACI_STEP * tracker.excess
            return conformal_quantile(np.array(tracker.recent_scores(ACI_WINDOW)), level) if level > 0 else -math.inf
        if self.method == "quantile":
            return self.quantile_ * (1 + damping * (OWN_STEP + SHARED_STEP) * tracker.excess)
        steps = OWN_STEP * tracker.excess + self.shared_.get(horizon, 0.0)
        return self.quantile_ * (1 + damping * steps + INTEGRAL_GAIN * _saturating(tracker.excess, tracker.outcomes))


def _saturating(excess: float, outcomes: float) -> float:
    """The tangent integrator. It is infinite once the misses are too far from their allowance."""
    angle = excess * math.log(outcomes + 1) / (SATURATION * (outcomes + 1))
    return math.tan(angle) if abs(angle) < math.pi / 2 else math.copysign(math.inf, angle)


def _tracker(spread: float) -> Tracker:
    return Tracker(least_spread=1e-3 * spread, fast=spread, slow=spread)


def _times(rows: Outputs) -> Array:
    times = rows._require("times", "Online conformal prediction")
    if np.isnat(times).any():
        raise InputError(rows._about(f"the time is empty in {row_name(np.isnat(times).argmax())}. Fill it in."))
    return times
