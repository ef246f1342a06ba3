"""Each part's credit for a prediction, through Captum. Rows go one at a time, which bounds the memory."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from deadreckon._base.errors import import_extra
from deadreckon.nn.explanation._estimator import OnCells
from deadreckon.nn.explanation._problem import BATCH, Problem

STEPS = 32
DRAWS = 16
NOISE = 0.15
"""As a share of the row's range."""
PATCHES = 7
"""Along each side of an image, for occlusion."""


def _captum() -> Any:
    return import_extra("captum.attr", "explain")


def _extra(row: Problem) -> dict[str, Any]:
    return {"additional_forward_args": (row.targets, *row.keywords.values())}


def _integrated_gradients(row: Problem) -> Tensor:
    method = _captum().IntegratedGradients(row.margin)
    return row.by_part(
        method.attribute(row.inputs, row.baseline, n_steps=STEPS, internal_batch_size=BATCH, **_extra(row))
    )


def _noisy_gradients(kind: str, row: Problem) -> Tensor:
    method = _captum().NoiseTunnel(_captum().Saliency(row.margin))
    noise = NOISE * (row.inputs.max() - row.inputs.min())
    inputs = row.inputs.clone().requires_grad_()
    return row.by_part(method.attribute(inputs, kind, DRAWS, stdevs=float(noise), abs=False, **_extra(row)))


def _removal(name: str, row: Problem, **options: Any) -> Tensor:
    parts = row.removable
    if row.axis == 1:
        down, across = (torch.arange(side) * PATCHES // side for side in parts.shape[1:])
        groups = (down[:, None] * PATCHES + across)[None].unique(return_inverse=True)[1]
    else:
        groups = (parts.cumsum(1) * parts).unique(return_inverse=True)[1]
    mask = row.spread(groups.to(row.inputs.device)).expand_as(row.inputs)
    method = getattr(_captum(), name)(row.margin)
    values = method.attribute(
        row.inputs, row.baseline, feature_mask=mask, perturbations_per_eval=BATCH, **options, **_extra(row)
    )
    return values if row.axis is None else values.mean(row.axis)


def _grad_cam(row: Problem) -> Tensor:
    layer = [layer for layer in row.model.modules() if isinstance(layer, nn.Conv2d)][-1]
    inputs = row.inputs.clone().requires_grad_()
    maps = _captum().LayerGradCam(row.margin, layer).attribute(inputs, relu_attributions=True, **_extra(row))
    return F.interpolate(maps, row.inputs.shape[2:], mode="bilinear")[:, 0]


METHODS: dict[str, Callable[[Problem], Tensor]] = {
    "integrated_gradients": _integrated_gradients,
    "smoothgrad_squared": partial(_noisy_gradients, "smoothgrad_sq"),
    "vargrad": partial(_noisy_gradients, "vargrad"),
    "occlusion": partial(_removal, "FeatureAblation"),
    "shapley": partial(_removal, "ShapleyValueSampling", n_samples=DRAWS),
    "grad_cam": _grad_cam,
}


def methods_for(problem: Problem) -> list[str]:
    """Those that are tried by default. Shapley values cost too many passes for images and texts."""
    if isinstance(problem.model, OnCells):
        return ["occlusion", "shapley"]
    has_maps = problem.axis == 1 and any(isinstance(layer, nn.Conv2d) for layer in problem.model.modules())
    left_out = {"grad_cam": not has_maps, "shapley": problem.axis is not None}
    return [name for name in METHODS if not left_out.get(name)]


def attributions(problem: Problem, method: str) -> Tensor:
    rows = (problem.take(slice(at, at + 1)) for at in range(len(problem.inputs)))
    with torch.enable_grad():
        values = torch.cat([METHODS[method](row).detach() for row in rows])
    return values * problem.removable if problem.axis == 2 else values
