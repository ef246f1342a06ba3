"""Random views of inputs that are already normalised."""

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample


def augmented(x: Tensor, generator: torch.Generator, strength: float = 1.0) -> Tensor:
    """Images are turned, zoomed, moved and changed in contrast and brightness; any input gets a little noise.

    Nothing is mirrored, since that changes what a digit or a letter means.
    """

    def uniform(reach: float, *shape: int) -> Tensor:
        return strength * reach * (2 * torch.rand(len(x), *shape, generator=generator) - 1).to(x)

    spread = x.std(correction=0)
    if x.ndim == 4:
        angle = uniform(0.26)
        zoom = 1 + uniform(0.1)
        cos = zoom * angle.cos()
        sin = zoom * angle.sin()
        motion = torch.stack([cos, -sin, uniform(0.125), sin, cos, uniform(0.125)], dim=1).view(-1, 2, 3)
        x = grid_sample(x, affine_grid(motion, list(x.shape), False), padding_mode="border", align_corners=False)
        mean = x.mean(dim=(1, 2, 3), keepdim=True)
        x = mean + (x - mean) * (1 + uniform(0.3, 1, 1, 1)) + spread * uniform(0.2, 1, 1, 1)
    return x + spread * uniform(0.05, *x.shape[1:])
