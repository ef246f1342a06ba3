"""Move an unusual image's style to that of the nearest known domain."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from deadreckon._base.errors import OptionError
from deadreckon.nn.tensors import as_batches, evaluating, run


class StyleShift(nn.Module):
    """A copy of the model that renormalises an early layer for images whose style is far from every known domain.

    A style is the layer's channel means and deviations. An image is shifted when its mean distance to the domains'
    styles exceeds ``threshold`` times their mean distance from their centre (Park et al. 2023). With one domain, which
    the paper does not treat, the mean distance of its own images takes that place. The paper also trains with style
    augmentation; without that, a shift can cost accuracy, so check it with ``stress``.

    Args:
        layer: the name of a layer that gives (n, channels, height, width).
        domains: for each training domain, some batches of its images.
    """

    styles: Tensor

    def __init__(
        self, model: nn.Module, layer: str, domains: Sequence[Iterable[Any]], *, threshold: float = 1.5
    ) -> None:
        super().__init__()
        self.model = copy.deepcopy(model)
        if layer not in dict(self.model.named_modules()):
            raise OptionError(f"The model has no layer {layer!r}. Name an early one, such as 'layer1'.")
        own = [self._styles_of(layer, as_batches(domain)) for domain in domains]
        self.register_buffer("styles", torch.stack([styles.mean(0) for styles in own]))
        spread = self.styles if len(own) > 1 else own[0]
        self.limit = threshold * float((spread - spread.mean(0)).norm(dim=1).mean())
        self.model.get_submodule(layer).register_forward_hook(self._shift)

    def forward(self, images: Tensor) -> Tensor:
        return run(self.model, images)

    def _styles_of(self, layer: str, batches: list[Any]) -> Tensor:
        found: list[Tensor] = []
        hook = self.model.get_submodule(layer).register_forward_hook(lambda _, __, maps: found.append(_style(maps)))
        with hook, evaluating(self.model):
            for batch in batches:
                run(self.model, batch)
        return torch.cat(found)

    def _shift(self, _: nn.Module, __: Any, maps: Tensor) -> Tensor:
        own = _style(maps)
        distances = torch.cdist(own, self.styles)
        mean, deviation = own[..., None, None].chunk(2, dim=1)
        new_mean, new_deviation = self.styles[distances.argmin(1)][..., None, None].chunk(2, dim=1)
        shifted = (maps - mean) / deviation * new_deviation + new_mean
        return torch.where((distances.mean(1) > self.limit)[:, None, None, None], shifted, maps)


def _style(maps: Tensor) -> Tensor:
    if maps.ndim != 4:
        raise OptionError(f"The layer gives {maps.ndim} axes. Name one that gives (n, channels, height, width).")
    return torch.cat([maps.mean((2, 3)), (maps.var((2, 3), correction=0) + 1e-10).sqrt()], dim=1)
