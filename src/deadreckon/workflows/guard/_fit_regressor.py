"""A regressor's remedy: the reference's own intervals, widened to the estimated error or set by the sample."""

import numpy as np

from deadreckon._numerics.quantile import effective_size, weighted_quantile
from deadreckon.conformal import Band
from deadreckon.sampling import ErrorGrowth
from deadreckon.workflows.guard._fit_classifier import CAUTION
from deadreckon.workflows.guard._rules import Fit, RegressorRule
from deadreckon.workflows.guard._setting import Setting, falls_short
from deadreckon.workflows.guard._thresholds import covering, effective_rows


def fit_regressor(setting: Setting) -> Fit[RegressorRule]:
    reference = setting.evidence.baseline.reference
    subsample = setting.evidence.subsample
    band = Band.best_for(reference, subsample)
    if band.field is None and setting.evidence.baseline.memory:
        band = Band(None, ErrorGrowth.of(reference))
    threshold = covering(band.scores(reference), reference, setting.coverage)
    fit = Fit(RegressorRule(band, threshold), "reference", round(effective_rows(reference)))
    if setting.kind not in (None, "none"):
        fit = Fit(RegressorRule(band, _widened(band, threshold, setting)), "widened", 0)
    if (sample := setting.sample) is not None:
        scores = band.scores(sample.outputs)
        refuted = sample.contradicts or falls_short(scores <= fit.rule.threshold, sample.weights, setting.coverage)
        size = effective_size(sample.weights)
        own = float(weighted_quantile(scores, sample.weights, setting.coverage, 1 / size))
        if refuted or (fit.remedy == "widened" and np.isfinite(own)):
            fit = Fit(RegressorRule(band, own), "sample", round(size))
    if fit.remedy != "sample" and setting.evidence.baseline.memory:
        return Fit(fit.rule, "forecasts", fit.rows)  # Later steps are not exchangeable with earlier ones.
    return fit


def _widened(band: Band, threshold: float, setting: Setting) -> float:
    """The threshold at which the mean width has grown as much as the error may have. It never shrinks."""
    assert setting.performance is not None
    reference = setting.evidence.baseline.reference
    subsample = setting.evidence.subsample
    before = np.abs(reference._require("labels") - reference.predictions).mean()
    if not np.isfinite(threshold) or before == 0:
        return threshold
    usual, now = (np.diff(band.ends(rows, threshold), axis=0).mean() for rows in (reference, subsample))
    value = setting.performance.value
    high = setting.performance.high
    error = value * (high / value) ** CAUTION if 0 < value < high < np.inf else value
    missing = usual * error / before - now
    return threshold + max(0.0, float(missing / 2 / band.scale(subsample).mean()))
