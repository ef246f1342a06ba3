"""A named classifier as a module from numbers to logits, so that its inputs can be attributed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from deadreckon._base.errors import FileError, UnsupportedError, import_extra
from deadreckon._numerics.arrays import Array
from deadreckon.io import PathLike, load_object
from deadreckon.models._chunks import loaded
from deadreckon.models._head import Head
from deadreckon.models._images import Unreadable, open_image
from deadreckon.models._network import Network
from deadreckon.models._taps import Taps
from deadreckon.nn.tensors import evaluating, run

MOST_TOKENS = 512


@dataclass(frozen=True)
class Differentiable:
    module: nn.Module
    inputs: Any
    """A batch of prepared images, or a tokeniser's output."""
    tokens: Sequence[Sequence[str]] = ()
    """Of each text. Special ones are empty."""

    def predictions(self) -> Array:
        given = self.inputs
        if self.tokens:
            given = {name: values for name, values in given.items() if name != "special_tokens_mask"}
        with evaluating(self.module):
            logits = run(self.module, given).cpu().numpy()
        return logits.argmax(axis=1) if logits.shape[1] > 1 else (logits[:, 0] > 0).astype(int)


class _OnPixels(nn.Module):
    """It calls the module itself and not the network's closure, so that a copy runs its own weights."""

    def __init__(self, network: Network, head: Head | None) -> None:
        super().__init__()
        self.module = network.module
        self.has_classes = bool(network.classes)
        self.head = head
        self.keyword = getattr(network.module, "main_input_name", None)

    def forward(self, pixels: Tensor) -> Tensor:
        with Taps(self.module, ()).attached() as taps:
            result = self.module(pixels) if self.keyword is None else self.module(**{self.keyword: pixels}).logits
            if self.head is None:
                return result
            embeddings = taps.take(penultimate=True)["embeddings"] if self.has_classes else result
        slopes, offsets = (torch.tensor(own).to(pixels) for own in (self.head.linear.slopes, self.head.linear.offsets))
        return embeddings @ slopes + offsets


def on_images(name: str, paths: Sequence[str], head: PathLike | None) -> Differentiable:
    network = loaded(name, "image", None, False)
    if not network.classes and (head is None or hasattr(network.module, "main_input_name")):
        raise UnsupportedError(
            f"{name} has no classes. Attributions need a classifier, or a timm encoder with its --head."
        )
    pictures = []
    for path in paths:
        try:
            prepared = network.prepare(open_image(path)[0])
        except Unreadable as error:
            raise FileError(f"{path}: {error}.") from None
        pictures.append(prepared.reshape(prepared.shape[-3:]))
    module = _OnPixels(network, None if head is None else load_object(head, Head))
    return Differentiable(module, torch.stack(pictures).to(next(module.parameters()).device))


def on_texts(name: str, texts: Sequence[str], head: PathLike | None) -> Differentiable:
    network = loaded(name, "text", None, False)
    if head is not None or not network.classes:
        raise UnsupportedError("Attributions for texts need a transformers classifier with a head of its own.")
    module: Any = network.module
    tokeniser = import_extra("transformers", "torch").AutoTokenizer.from_pretrained(module.name_or_path)
    if not network.pads or tokeniser.pad_token is None:
        raise UnsupportedError(f"{name} cannot run padded batches, which attributions need.")
    longest = min(tokeniser.model_max_length, MOST_TOKENS)
    inputs = tokeniser(
        list(texts),
        padding=True,
        truncation=True,
        max_length=longest,
        return_special_tokens_mask=True,
        return_tensors="pt",
    )
    special = inputs["special_tokens_mask"].bool()
    tokens = [
        ["" if hidden else tokeniser.decode([token]) for token, hidden in zip(*row, strict=True)]
        for row in zip(inputs["input_ids"].tolist(), special, strict=True)
    ]
    return Differentiable(module, dict(inputs.to(module.device)), tokens)
