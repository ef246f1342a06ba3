"""Every tuned number of ``adapt``. ``benchmarks/adapt_choices.py`` tests the checks on data sets left out, and
``benchmarks/adapt_outputs.py`` measures the rest."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # Prototype refinement.
    firmness: float = 0.5
    """Half of a change in the predicted class shares is put down to the model's bias, and half is believed."""
    model_vote: float = 1 / 3
    rounds: int = 6

    # The checks that it must pass without labels.
    least_shift: float = 2.0
    """In standard deviations. A milder shift looks like a target of harder rows, or a new mix of classes."""
    most_cost: float = 0.15
    """The accuracy that it may lose on the unshifted reference."""
    least_kappa: float = 0.6
    """Cohen's kappa between neighbouring rows afterwards. Below it, the classes do not form clusters."""
    least_share: float = 0.25
    """A class left with less of its reference share may be absent, and then the rows assigned to it are errors."""

    # Prior correction.
    most_unexplained: float = 1.0
    """Standard deviations that a new mix of classes may leave unexplained, even where no test can prove them real."""
    least_gain: float = 0.002

    # Pooled opinions.
    pool_weights: tuple[float, float, float] = (0.2, 0.2, 0.3)
    weight_penalty: float = 3.0
    offset_penalty: float = 0.4
    residual_penalty: float = 1.0
    smoothing: float = 0.02

    # The choice between methods, on labels.
    clear_lead: float = 1.5
    """Standard errors by which a method must lead the favourite, since the best of several is partly luck."""
    veto: float = 1.0
    """Standard errors by which the unchanged model must lead to be kept."""


SETTINGS = Settings()
