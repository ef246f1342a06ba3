"""Whether a language model knows the entity that it is asked about (Ferrando et al. 2025)."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import torch
from torch import Tensor

from deadreckon._base.errors import InputError, OptionError, TooFewError
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array
from deadreckon.nn.steering._activations import Model, block, states
from deadreckon.nn.steering._directions import Direction

COMMON = 0.02
"""A latent that fires on this share of ordinary tokens is about something else."""
Texts = Mapping[str, Sequence[str]]


class EntityRecognition(Fitted):
    """Finds the direction that tells known entities from unknown ones, at the last token of their names.

    With a sparse autoencoder of the layer, it is the paper's latent: the one that separates the two best in its worst
    type of entity. Without one, it is a variant: the difference of the two groups' means.

    Args:
        layer: the block, by default the middle one.
        encode, decoder: the autoencoder's function from activations to latents, and its (latents, width) matrix.
    """

    def __init__(
        self,
        *,
        layer: int | None = None,
        encode: Callable[[Tensor], Tensor] | None = None,
        decoder: Tensor | None = None,
    ) -> None:
        if (encode is None) != (decoder is None):
            raise OptionError("Give the autoencoder's encode and decoder together.")
        self.layer = layer
        self.encode = encode
        self.decoder = decoder

    def fit(self, model: Model, known: Texts, unknown: Texts, *, ordinary: Sequence[str] = ()) -> Self:
        """``known`` and ``unknown`` hold texts that end with a name, by type. ``ordinary`` is any other text."""
        if not known or known.keys() != unknown.keys():
            raise InputError("Give known and unknown entities of the same types.")
        name = block(model[0], self.layer)
        groups = [[_last(model, side[kind], name) for kind in known] for side in (known, unknown)]
        if self.encode is None or self.decoder is None:
            means = [torch.stack([rows.mean(dim=0) for rows in side]).mean(dim=0) for side in groups]
            self.direction_ = Direction(name, means[0] - means[1])
            return self
        rates = [torch.stack([(self.encode(rows) > 0).float().mean(dim=0) for rows in side]) for side in groups]
        scores = separation(*rates)
        if ordinary:
            scores[(self.encode(torch.cat(states(model, ordinary, name))) > 0).float().mean(dim=0) >= COMMON] = -1
        if scores.max() <= 0:
            raise TooFewError("No latent fires more on known entities of every type. Try another layer.")
        self.direction_ = Direction(name, self.decoder[scores.argmax()].detach())
        return self

    def scores(self, model: Model, texts: Sequence[str]) -> Array:
        """Higher means better known. Log it under ``signals``, and an audit or a guard weighs it with the rest."""
        rows = _last(model, texts, self.direction_.layer)
        return (rows @ torch.nn.functional.normalize(self.direction_.vector.to(rows), dim=0)).cpu().numpy()


def separation(known: Tensor, unknown: Tensor) -> Tensor:
    """Each latent's score, from its (types, latents) rates of firing."""
    return (known - unknown).min(dim=0).values


def _last(model: Model, texts: Sequence[str], layer: str) -> Tensor:
    return torch.stack([row[-1] for row in states(model, texts, layer)])
