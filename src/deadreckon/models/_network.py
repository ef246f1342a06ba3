"""A pretrained model with its own preprocessing, whichever library it comes from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from deadreckon.models._taps import Taps


@dataclass(frozen=True)
class Network:
    module: nn.Module
    prepare: Callable[[Any], Any]
    """One picture or text as an element of a batch. Several threads call it."""
    forward: Callable[[list[Any], Taps], Mapping[str, Tensor]]
    """A batch's ``logits``, ``predictions`` or ``embeddings``."""
    classes: tuple[str, ...] = ()
    """For each class, its names with commas between, the usual one first. Empty for an encoder or a regressor."""
    keeps_order: bool = True
    """False where the library reorders a batch inside, which would part tapped layers from their rows."""
    pads: bool = True
    """False where padding changes a text's result, so that texts must run one at a time."""
    task: str | None = None
    """``multilabel`` or ``tokens``. Such a model keeps its own classes, and gets no new head."""
