"""Every estimator's accuracy for one target, worked out when it is first asked for."""

from functools import cached_property

from deadreckon._base import progress
from deadreckon._base.errors import InputError
from deadreckon.calibration import Temperature
from deadreckon.estimation._estimator import ESTIMATORS, Estimator, Scaled
from deadreckon.estimation._opinions import FittedOpinions, Opinions
from deadreckon.outputs import Outputs
from deadreckon.shift import Baseline, Diagnosis, shared_fields


class FittedEstimators:
    """The estimators of one reference. Each is fitted when first needed, and then serves every target."""

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline
        self.calibrator = Temperature().fit(baseline.reference)
        self.reference = Scaled(baseline.reference, self.calibrator)
        self._fitted: dict[tuple[object, ...], Estimator] = {}
        self._second_models: dict[tuple[object, ...], FittedOpinions] = {}

    def get(self, kind: type[Estimator], target: Outputs) -> Estimator:
        key = (kind, target.embeddings is None, target.feature_names)
        if key not in self._fitted:
            rows = self.reference
            if not kind._scores_only:
                rows = Scaled(shared_fields(self.baseline.subsample, target), self.calibrator)
            self._fitted[key] = kind()._fitted_on(rows)
        return self._fitted[key]

    def second_models(self, target: Outputs) -> FittedOpinions:
        key = (target.embeddings is None, target.feature_names)
        if key not in self._second_models:
            self._second_models[key] = FittedOpinions(
                Scaled(shared_fields(self.baseline.subsample, target), self.calibrator)
            )
        return self._second_models[key]


class EstimatorResults:
    def __init__(self, fitted: FittedEstimators, diagnosis: Diagnosis) -> None:
        self.fitted = fitted
        self.diagnosis = diagnosis
        self.evidence = diagnosis._evidence
        self.target = Scaled(self.evidence.target, fitted.calibrator)
        self.values: dict[str, float] = {}
        self.skipped: dict[str, str] = {}

    @cached_property
    def opinions(self) -> Opinions:
        """On the ``subsample`` rows."""
        return Opinions(self.fitted.second_models(self.evidence.subsample), self.subsample)

    @cached_property
    def subsample(self) -> Scaled:
        if self.evidence.subsample is self.evidence.target:
            return self.target
        return Scaled(self.evidence.subsample, self.fitted.calibrator)

    def ask(self, *names: str) -> dict[str, float]:
        """The figures of those named estimators that apply."""
        for name in names:
            if name not in self.values and name not in self.skipped:
                progress.step("Estimating accuracy")
                try:
                    self.values[name] = ESTIMATORS[name]._consult(self)
                except InputError as error:
                    self.skipped[name] = str(error)
        return {name: self.values[name] for name in names if name in self.values}
