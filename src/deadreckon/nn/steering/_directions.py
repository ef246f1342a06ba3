"""A steering vector, and its transfer to another model."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from deadreckon._base import progress
from deadreckon._base.errors import TooFewError
from deadreckon._numerics.arrays import Seed
from deadreckon.nn.steering._activations import Model, block, edited, states
from deadreckon.nn.tensors import seeded

RIDGE = 1e-2
"""As a share of the activations' mean variance."""
STEPS = 500
BATCH = 256
RATE = 1e-3


@dataclass(frozen=True, eq=False)
class Direction:
    """A vector to add to the output of one block. Wherever a ``model`` is asked for, it is (network, tokeniser)."""

    layer: str
    vector: Tensor

    @classmethod
    def between(
        cls, model: Model, source: Sequence[str], target: Sequence[str], *, layer: int | None = None
    ) -> "Direction":
        """The target texts' mean activation minus the source texts', by default in the middle block."""
        name = block(model[0], layer)
        means = [_after_the_first(states(model, texts, name)).mean(dim=0) for texts in (source, target)]
        return cls(name, means[1] - means[0])

    def steering(self, network: nn.Module, strength: float = 1.0) -> AbstractContextManager[None]:
        return edited(network, {self.layer: lambda z: z + strength * self.vector.to(z)})

    def transfer(
        self,
        model: Model,
        other: Model,
        texts: Sequence[str],
        *,
        layer: int | None = None,
        hidden: int | None = None,
        rng: Seed = 0,
    ) -> "Direction":
        """This direction of ``model``, in a block of the ``other`` (Oozeer et al. 2025).

        A map between the two layers is fitted on tokens of the ``texts`` that end at the same character. It is affine,
        or with ``hidden`` units the paper's autoencoder. Give several tokens for each unit of the layer's width.
        """
        name = block(other[0], layer)
        ours, theirs = _aligned(model, other, texts, self.layer, name)
        if len(ours) <= ours.shape[1]:
            raise TooFewError(f"The texts have {len(ours):,} shared tokens. Give more than {ours.shape[1]:,}.")
        ours = ours - ours.mean(dim=0)
        theirs = theirs - theirs.mean(dim=0)
        if hidden is None:
            return Direction(name, self.vector.to(ours) @ affine_map(ours, theirs))
        with seeded(rng):
            return Direction(name, _through_autoencoder(ours.cpu(), theirs.cpu(), self.vector.cpu(), hidden))


def affine_map(ours: Tensor, theirs: Tensor) -> Tensor:
    """Ridge regression between centred activations."""
    gram = (ours.T @ ours).double()
    ridge = RIDGE * gram.diagonal().mean() * torch.eye(len(gram)).to(gram)
    return torch.linalg.solve(gram + ridge, (ours.T @ theirs).double()).float()


def _through_autoencoder(ours: Tensor, theirs: Tensor, vector: Tensor, hidden: int) -> Tensor:
    x = ours / ours.std()
    y = theirs / theirs.std()
    step = vector / ours.std()
    network = nn.Sequential(nn.Linear(x.shape[1], hidden), nn.ReLU(), nn.Linear(hidden, y.shape[1]))
    optimiser = torch.optim.Adam(network.parameters(), RATE)
    with torch.enable_grad():
        for _ in progress.track(range(STEPS), "Fitting the map"):
            rows = torch.randint(len(x), (BATCH,))
            optimiser.zero_grad()
            (network(x[rows]) - y[rows]).square().mean().backward()
            optimiser.step()
    with torch.no_grad():
        return (network(x + step) - network(x)).mean(dim=0) * theirs.std()


def _after_the_first(rows: Sequence[Tensor]) -> Tensor:
    """A text's first token is where attention rests, and its huge activations would drown the others."""
    return torch.cat([row[1:] if len(row) > 1 else row for row in rows])


def _aligned(model: Model, other: Model, texts: Sequence[str], layer: str, other_layer: str) -> tuple[Tensor, Tensor]:
    ours = []
    theirs = []
    for text, one, two in zip(texts, states(model, texts, layer), states(other, texts, other_layer), strict=True):
        first, second = (_places_by_end(side[1], text) for side in (model, other))
        shared = [end for end in first if end in second]
        ours.append(one[[first[end] for end in shared]])
        theirs.append(two[[second[end] for end in shared]].to(one))
    return torch.cat(ours), torch.cat(theirs)


def _places_by_end(tokeniser: Any, text: str) -> dict[int, int]:
    offsets = tokeniser(text, truncation=True, return_offsets_mapping=True)["offset_mapping"]
    return {end: at for at, (start, end) in enumerate(offsets) if at and end > start}
