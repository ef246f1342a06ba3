"""PatchCore: anomalies of an image, and where they are."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor, nn

from deadreckon._base.errors import InputError, OptionError, listing
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.nn.anomalies._images import Images, ImageScore, batches, image_folds
from deadreckon.nn.tensors import evaluating, seeded

FOLDS = 10
PROJECTED = 128
CANDIDATES = 1024
MOST_AT_ONCE = 64
BLUR = 4.0


class PatchNeighbours(ImageScore):
    """A variant of PatchCore (Roth et al. 2022): the distance of an image's oddest patches from the kept normal ones.

    Patches are the ``layers`` of a frozen network, averaged over 3 by 3 cells and joined on the first one's grid. A
    share ``keep`` of the normal ones, and at most ``most_patches``, is chosen by farthest-point selection. The score
    is the mean over the oddest 1% of an image's patches, where the paper takes one. The network is left as it was.
    """

    def __init__(
        self,
        network: nn.Module,
        *,
        layers: Sequence[str] = ("layer2", "layer3"),
        keep: float = 0.1,
        most_patches: int = 10_000,
        rng: Seed = 0,
    ) -> None:
        if not layers or (unknown := set(layers) - dict(network.named_modules()).keys()):
            children = listing(dict(network.named_children()), 12)
            raise OptionError(f"The network has no layer {listing(layers and sorted(unknown))}. It has {children}.")
        if not 0 < keep <= 1:
            raise OptionError(f"keep must be above 0 and at most 1, not {keep:g}.")
        self.network = network
        self.layers = layers
        self.keep = keep
        self.most_patches = most_patches
        self.rng = rng

    def fit(self, images: Images, *, units: Any = None) -> Self:
        """Learn from normal images. ``units`` names the object in each, where one was photographed several times."""
        patches = torch.cat([part.flatten(1, 2) for part, _ in self._patches(images)])
        folds = torch.as_tensor(image_folds(len(patches), FOLDS, units, self.rng))
        flat = patches.flatten(0, 1)
        with seeded(self.rng):
            kept = farthest_points(flat, min(self.most_patches, max(FOLDS, round(self.keep * len(flat)))))
        self.bank_ = flat[kept]
        owners = folds[kept // patches.shape[1]]
        # Each image is scored without its own fold's patches. That thins the bank, so p-values err on the safe side.
        scores = [
            _oddest(_distances(own, self.bank_[owners != fold])) for own, fold in zip(patches, folds, strict=True)
        ]
        self.normal_ = np.sort(torch.stack(scores).double().cpu().numpy())
        return self

    def score(self, images: Images) -> Array:
        return np.concatenate([_oddest(grid.flatten(1)).double().cpu().numpy() for grid, _ in self._grids(images)])

    def maps(self, images: Images) -> Array:
        """(n, height, width) each pixel's distance from normal, smoothed for display."""
        parts = [nn.functional.interpolate(grid[:, None], size, mode="bilinear") for grid, size in self._grids(images)]
        return gaussian_filter(torch.cat(parts)[:, 0].cpu().numpy(), (0, BLUR, BLUR))

    def _grids(self, images: Images) -> Iterator[tuple[Tensor, torch.Size]]:
        for patches, size in self._patches(images):
            yield torch.stack([_distances(own.flatten(0, 1), self.bank_).view(own.shape[:2]) for own in patches]), size

    def _patches(self, images: Images) -> Iterator[tuple[Tensor, torch.Size]]:
        """(batch, rows, columns, features), and the images' size."""
        for batch in batches(images, self.network):
            maps = [nn.functional.avg_pool2d(own.float(), 3, 1, 1) for own in self._feature_maps(batch)]
            joined = torch.cat([nn.functional.interpolate(own, maps[0].shape[2:], mode="bilinear") for own in maps], 1)
            yield joined.permute(0, 2, 3, 1), batch.shape[2:]

    def _feature_maps(self, batch: Tensor) -> list[Tensor]:
        found: dict[nn.Module, Tensor] = {}
        layers = [self.network.get_submodule(name) for name in self.layers]
        hooks = [layer.register_forward_hook(lambda own, _, out: found.update({own: out.clone()})) for layer in layers]
        try:
            with evaluating(self.network):
                self.network(batch)
        finally:
            for hook in hooks:
                hook.remove()
        if any(layer not in found or found[layer].ndim != 4 for layer in layers):
            raise InputError(f"The layers {listing(self.layers)} must each give (n, channels, height, width).")
        return [found[layer] for layer in layers]


def farthest_points(points: Tensor, count: int) -> Tensor:
    """The positions of ``count`` points, each the farthest from those before it, in a random projection."""
    if count >= len(points):
        return torch.arange(len(points))
    if points.shape[1] > PROJECTED:
        points = points @ torch.randn(points.shape[1], PROJECTED).to(points)
    points = points - points.mean(dim=0)
    squares = points.square().sum(dim=1)
    latest = [int(squares.argmax())]
    distances = torch.full_like(squares, torch.inf)
    chosen = list(latest)
    while len(chosen) < count:
        added = torch.addmm(squares[latest], points, points[latest].T, alpha=-2).amin(dim=1) + squares
        distances = torch.minimum(distances, added)
        # Distances only fall, so several points can be chosen among the farthest before all the others are updated.
        leading, candidates = distances.topk(min(CANDIDATES, len(points)))
        between = torch.cdist(points[candidates], points[candidates]).square()
        floor = float(leading[-1])
        latest = []
        while len(latest) < min(MOST_AT_ONCE, count - len(chosen)) and (not latest or leading.max() > floor):
            latest.append(int(candidates[best := leading.argmax()]))
            leading = torch.minimum(leading, between[best])
        chosen += latest
    return torch.tensor(chosen)


def _oddest(distances: Tensor) -> Tensor:
    return distances.topk(max(1, distances.shape[-1] // 100)).values.mean(dim=-1)


def _distances(patches: Tensor, bank: Tensor) -> Tensor:
    return torch.cdist(patches, bank).amin(dim=1) if len(bank) else patches.new_full((len(patches),), torch.inf)
