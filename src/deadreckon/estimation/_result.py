"""What the default estimate returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array
from deadreckon.shift import Diagnosis


@dataclass(frozen=True)
class Estimate:
    """Figures by name, each with a 90% range that is an estimate and no guarantee: ``estimate["accuracy"].low``."""

    values: Mapping[str, Interval]
    """Accuracy, precision, recall, F1 and AUROC, defined as in ``dr.metrics.measure``; or MAE and RMSE."""
    methods: Mapping[str, float]
    """Each estimator's own accuracy, or MAE."""
    weights: Mapping[str, float]
    """How much of the combined figure came from each estimator that was consulted."""
    reason: str
    """Why those were chosen."""
    skipped: Mapping[str, str]
    classes: Mapping[str, Mapping[str, Interval]]
    """Precision, recall and F1 by class."""
    confusion: Array | None
    """(k + 1, k) shares of all rows, by true and predicted class. The last row is for classes the model lacks."""
    groups: Mapping[str, Mapping[str, Mapping[str, Interval]]]
    """The same figures as ``values``, by group column and group."""
    diagnosis: Diagnosis = field(repr=False)
    _rows: Array = field(repr=False)
    """For each of the evidence's ``near`` rows, the chance that it is right, or its expected absolute error."""
    _headline: str = field(repr=False)
    _sampling_only: Mapping[str, Interval] = field(repr=False, default_factory=dict)
    """Narrower ranges, where ``values`` also allow for a shift too faint to detect."""

    def __getitem__(self, name: str) -> Interval:
        return self.values[name]

    @property
    def headline(self) -> Interval:
        """The first metric of the objective: by default the accuracy, or the MAE."""
        return self.values[self._headline]
