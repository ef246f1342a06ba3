"""CutPaste: features for anomalies, learned from defects that are pasted into normal images."""

import copy
import math
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from deadreckon._base.errors import import_extra
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.nn.anomalies._images import Images, ImageScore, batches, image_folds
from deadreckon.nn.tensors import evaluating, run, seeded
from deadreckon.novelty import Mahalanobis
from deadreckon.outputs import Outputs

HELD_OUT_FOLDS = 3


class CutPaste(ImageScore):
    """The Mahalanobis distance of features that tell untouched images from two kinds of pasted defect.

    This is the three-way task of Li, Sohn, Yoon and Pfister 2021, as a variant that fine-tunes a copy of ``encoder``
    with Adam and its batch statistics frozen. The encoder must return one vector an image. A third of the normal images
    is held out for the p-values. It finds little where real defects look nothing like a moved patch.
    """

    def __init__(
        self, encoder: nn.Module, *, steps: int = 256, batch_size: int = 8, rate: float = 1e-4, rng: Seed = 0
    ) -> None:
        self.encoder = encoder
        self.steps = steps
        self.batch_size = batch_size
        self.rate = rate
        self.rng = rng

    def fit(self, images: Images, *, units: Any = None) -> Self:
        """Learn from normal images. ``units`` names the object in each, where one was photographed several times."""
        self.encoder_ = copy.deepcopy(self.encoder).eval().requires_grad_()
        normal = torch.cat(list(batches(images, self.encoder_)))
        held = torch.as_tensor(image_folds(len(normal), HELD_OUT_FOLDS, units, self.rng) == 0)
        with seeded(self.rng):
            self._train(normal[~held], np.random.default_rng(self.rng))
        self.density_ = Mahalanobis(unit=True).fit(self._embedded(normal[~held]))
        self.normal_ = np.sort(self.score(normal[held]))
        return self

    def score(self, images: Images) -> Array:
        return self.density_.score(self._embedded(images))

    def _train(self, normal: Tensor, rng: np.random.Generator) -> None:
        width = self._embedded(normal[:1])._require("embeddings").shape[1]
        head = nn.Sequential(nn.Linear(width, 128), nn.ReLU(), nn.Linear(128, 3)).to(normal)
        groups: list[dict[str, Any]] = [
            {"params": self.encoder_.parameters()},
            {"params": head.parameters(), "lr": 10 * self.rate},
        ]
        optimiser = torch.optim.Adam(groups, self.rate)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, max(1, self.steps))
        kinds = torch.arange(3, device=normal.device).repeat_interleave(self.batch_size)
        for _ in range(self.steps):
            batch = normal[rng.integers(len(normal), size=self.batch_size)]
            made = [torch.stack([pasted(image, rng, scar=scar) for image in batch]) for scar in (False, True)]
            optimiser.zero_grad()
            nn.functional.cross_entropy(
                head(run(self.encoder_, torch.cat([batch, *made])).flatten(1)), kinds
            ).backward()
            optimiser.step()
            schedule.step()

    def _embedded(self, images: Images) -> Outputs:
        with evaluating(self.encoder_):
            parts = [run(self.encoder_, batch).flatten(1) for batch in batches(images, self.encoder_)]
        return Outputs(embeddings=torch.cat(parts))


def pasted(image: Tensor, rng: np.random.Generator, *, scar: bool) -> Tensor:
    """A copy in which a rectangle of 2% to 15% of the area, or a thin turned strip, is pasted elsewhere."""
    sides = np.array(image.shape[1:])
    if scar:
        size = sides * rng.uniform([10, 2], [25, 16]) / 256
    else:
        aspect = math.exp(rng.uniform(math.log(0.3), math.log(3.3)))
        size = np.sqrt(rng.uniform(0.02, 0.15) * sides.prod() * np.array([aspect, 1 / aspect]))
    height, width = np.clip(size.round().astype(int), 1, sides).tolist()
    top, left = rng.integers(sides - [height, width] + 1)
    patch = image[:, top : top + height, left : left + width] + rng.uniform(-0.1, 0.1) * image.std()
    patch = torch.cat([patch, torch.ones_like(patch[:1])])
    if scar:
        rotate = import_extra("torchvision.transforms.v2.functional", "torch").rotate
        patch = rotate(patch, rng.uniform(-45, 45), expand=True)[:, : sides[0], : sides[1]]
    top, left = rng.integers(sides - patch.shape[1:] + 1)
    result = image.clone()
    place = result[:, top : top + patch.shape[1], left : left + patch.shape[2]]
    place.copy_(torch.where(patch[-1:] > 0.5, patch[:-1], place))
    return result
