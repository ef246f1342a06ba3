"""What online conformal prediction knows of one series at one horizon. All errors here are scaled by size."""

import math
from dataclasses import dataclass, field

FAST = 0.1
SLOW = 0.02
"""The weights of a new error in two moving averages, whose mean is the series' spread."""
FORGETTING = 0.995
RIDGE = 5.0
LARGEST_ERROR = 10.0
"""In spreads. One wild outcome moves the centre and the spread no further than this does."""


@dataclass(slots=True)
class Issued:
    """An interval as it was given out, and what is needed to learn from its outcome."""

    prediction: float
    scale: float
    last: float
    bias: float
    centre: float
    spread: float
    quantile: float
    label: float = math.nan
    score: float = math.nan
    """NaN until the outcome has been learned from."""

    def ends(self) -> tuple[float, float]:
        middle = self.prediction + self.centre * self.scale
        half = max(self.quantile, 0) * self.spread * self.scale
        return middle - half, middle + half


@dataclass(slots=True)
class Tracker:
    least_spread: float
    fast: float
    slow: float
    outcomes: float = 0.0
    excess: float = 0.0
    """The misses, less those that the coverage allows."""
    latest: float = -math.inf
    """The time of the latest outcome that was learned from."""
    last: float = 0.0
    bias: float = 0.0
    """The latest error, and the errors' moving average. The next error is regressed on these two."""
    last_last: float = 0.0
    last_bias: float = 0.0
    bias_bias: float = 0.0
    last_error: float = 0.0
    bias_error: float = 0.0
    """That regression's discounted sums of products."""
    issued: dict[int, Issued] = field(default_factory=dict)

    @property
    def spread(self) -> float:
        return max((self.fast + self.slow) / 2, self.least_spread)

    def centre(self) -> float:
        """The forecast of the next error."""
        ridge = RIDGE * self.spread**2
        first = self.last_last + ridge
        second = self.bias_bias + ridge
        on_last = second * self.last_error - self.last_bias * self.bias_error
        on_bias = first * self.bias_error - self.last_bias * self.last_error
        determinant = first * second - self.last_bias**2
        centre = (on_last * self.last + on_bias * self.bias) / determinant if determinant > 0 else 0.0
        # After errors have grown fast, the regression would carry that growth on without limit.
        largest = max(abs(self.last), abs(self.bias))
        return min(max(centre, -largest), largest)

    def learn(self, time: int, issued: Issued, allowed: float) -> float:
        """Take in an outcome, and return 1 for a miss or 0 for a hit, less the ``allowed`` share."""
        surprise = (issued.label - issued.prediction) / issued.scale - issued.centre
        issued.score = abs(surprise) / issued.spread
        excess = (issued.score > issued.quantile) - allowed
        self.outcomes += 1
        self.excess += excess
        size = min(abs(surprise), LARGEST_ERROR * self.spread)
        error = issued.centre + math.copysign(size, surprise)
        self.fast += max(FAST, 1 / (self.outcomes + 1)) * (size - self.fast)
        self.slow += max(SLOW, 1 / (self.outcomes + 1)) * (size - self.slow)
        self.last_last = FORGETTING * self.last_last + issued.last**2
        self.last_bias = FORGETTING * self.last_bias + issued.last * issued.bias
        self.bias_bias = FORGETTING * self.bias_bias + issued.bias**2
        self.last_error = FORGETTING * self.last_error + issued.last * error
        self.bias_error = FORGETTING * self.bias_error + issued.bias * error
        if time > self.latest:
            self.latest = time
            self.last = error
            self.bias += FAST * (error - self.bias)
        return excess

    def recent_scores(self, count: int) -> list[float]:
        scores = []
        for issued in reversed(self.issued.values()):
            if not math.isnan(issued.score):
                scores.append(issued.score)
                if len(scores) == count:
                    break
        return scores

    def forget(self, learned: int, waiting: int) -> None:
        """Keep only so many of the latest intervals that have been learned from, and of those that have not."""
        times = sorted(self.issued)
        done = [time for time in times if not math.isnan(self.issued[time].score)]
        unlabelled = [time for time in times if math.isnan(self.issued[time].label)]
        dropped = {*done[:-learned], *unlabelled[:-waiting]}
        self.issued = {time: self.issued[time] for time in times if time not in dropped}
