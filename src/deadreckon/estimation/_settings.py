"""Every tuned number of the default estimate. ``benchmarks/estimation_choices.py`` tests them on data sets left out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    voters: tuple[str, ...] = ("clusters", "neighbours", "nearest", "linear", "cot", "familiarity", "mano")
    """Their trimmed mean is the estimate when the inputs have changed."""
    firmness: float = 0.9
    """How far the model's probabilities are pulled to the reference's class shares."""
    spreading: float = 0.8
    rounds: int = 5
    error_per_term: tuple[float, float] = (0.02, 1.4)
    """The range reaches this far for the shift itself, and for each point of the voters' standard deviation."""
    lean: float = 0.2
    """The range reaches further down than up, since confident errors fool every estimator the same way."""
    widest_ratio: float = 3.0
    """For regression, between the two second models' figures. A line can run off without limit."""
    regression_per_term: tuple[float, float, float, float] = (0.3, 0.3, 0.2, 0.25)
    """The range's reach on the log scale, for each of ``method_error_terms``."""


SETTINGS = Settings()
