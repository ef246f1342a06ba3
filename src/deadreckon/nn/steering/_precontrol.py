"""Pre-Control: writing towards a chosen score, and not merely a high one (Zhang et al. 2025)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import torch
from torch import Tensor, nn

from deadreckon._base import progress
from deadreckon._base.errors import MismatchError, OptionError
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Seed, as_floats
from deadreckon.nn.steering._activations import Model, blocks, tokenised
from deadreckon.nn.tensors import evaluating, seeded

HIDDEN = 64
EPOCHS = 150
RATE = 1e-3
DECAY = 1e-2


class PreControl(Fitted):
    """Learns to predict a finished text's scores from each of its last hidden states, and edits states to suit.

    The predictor can be satisfied while the text is not, so score what comes out.

    Args:
        trace: the lambda of TD(lambda). At 1, every state learns the final score directly.
    """

    def __init__(self, *, trace: float = 0.9, rng: Seed = 0) -> None:
        if not 0 <= trace <= 1:
            raise OptionError("trace must be from 0 to 1.")
        self.trace = trace
        self.rng = rng

    def fit(self, model: Model, texts: Sequence[str], scores: Any) -> Self:
        """``texts`` are like those the model writes, and ``scores`` has one number, or one row of them, for each."""
        final = torch.tensor(as_floats(scores, "scores", ndim=(1, 2))).float().reshape(len(scores), -1)
        if len(final) != len(texts):
            raise MismatchError(f"There are {len(texts)} texts and {len(final)} scores.")
        blocks(model[0])
        with evaluating(model[0]):
            rows = [
                model[0].base_model(**tokenised(model, [text])).last_hidden_state[0].float().cpu() for text in texts
            ]
        lengths = torch.tensor([len(row) for row in rows])
        states = torch.cat(rows)
        real = torch.arange(int(lengths.max())) < lengths[:, None]
        self.centre_ = states.mean(dim=0)
        self.scale_ = states.std(dim=0).clamp(min=1e-6)
        states = (states - self.centre_) / self.scale_
        with seeded(self.rng), torch.enable_grad():
            self.value_ = nn.Sequential(
                nn.Linear(states.shape[1], HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, final.shape[1])
            )
            optimiser = torch.optim.Adam(self.value_.parameters(), RATE, weight_decay=DECAY)
            for _ in progress.track(range(EPOCHS), "Training the value function"):
                values = self.value_(states)
                padded = torch.zeros(*real.shape, final.shape[1])
                padded[real] = values.detach()
                optimiser.zero_grad()
                (values - returns(padded, final, lengths, self.trace)[real]).square().mean().backward()
                optimiser.step()
        self.value_.requires_grad_(False)
        return self

    @contextmanager
    def steering(self, network: Any, target: Any, *, steps: int = 3, size: float = 10.0) -> Iterator[None]:
        """Before each token, take gradient steps of this ``size`` on the standardised state, towards the ``target``."""
        wanted = torch.as_tensor(target).float()

        def edit(_layer: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor]:
            standard = (inputs[0].float().cpu() - self.centre_) / self.scale_
            change = descended(self.value_, standard, wanted, steps, size) - standard
            return (inputs[0] + (change * self.scale_).to(inputs[0]),)

        with network.get_output_embeddings().register_forward_pre_hook(edit):
            yield


def returns(values: Tensor, final: Tensor, lengths: Tensor, trace: float) -> Tensor:
    """TD(lambda)'s (texts, tokens, scores) targets, when the only reward comes at the end."""
    targets = final[:, None].repeat(1, values.shape[1], 1)
    for step in reversed(range(values.shape[1] - 1)):
        ahead = (1 - trace) * values[:, step + 1] + trace * targets[:, step + 1]
        targets[:, step] = torch.where((step + 1 < lengths)[:, None], ahead, final)
    return targets


def descended(value: Callable[[Tensor], Tensor], states: Tensor, target: Tensor, steps: int, size: float) -> Tensor:
    with torch.inference_mode(False), torch.enable_grad():
        states = states.clone()
        for _ in range(steps):
            states.requires_grad_()
            (gradient,) = torch.autograd.grad((value(states) - target).square().sum(), states)
            states = states.detach() - size * gradient
    return states
