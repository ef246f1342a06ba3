"""Adam (Kingma, Ba 2015) with decoupled weight decay, for the few methods that train without PyTorch."""

import numpy as np

from deadreckon._numerics.arrays import Array


class Adam:
    """Updates the parameters in place. A schedule sets ``rate`` before each step."""

    def __init__(
        self, parameters: list[Array], rate: float, *, betas: tuple[float, float] = (0.9, 0.999), decay: float = 0.0
    ) -> None:
        self.parameters = parameters
        self.rate = rate
        self.betas = betas
        self.decay = decay
        self.steps = 0
        self.moments = [(np.zeros_like(p), np.zeros_like(p)) for p in parameters]

    def step(self, gradients: list[Array]) -> None:
        self.steps += 1
        b1, b2 = self.betas
        for parameter, gradient, (first, second) in zip(self.parameters, gradients, self.moments, strict=True):
            first += (1 - b1) * (gradient - first)
            second += (1 - b2) * (gradient**2 - second)
            spread = np.sqrt(second / (1 - b2**self.steps)) + 1e-8
            parameter *= 1 - self.rate * self.decay
            parameter -= self.rate / (1 - b1**self.steps) * first / spread
