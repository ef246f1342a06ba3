"""One wrapper for every method of test-time adaptation."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from deadreckon._base.errors import InputError, MissingError, OptionError, UnsupportedError, listing
from deadreckon._numerics.arrays import Seed
from deadreckon.nn.adaptation import _learners
from deadreckon.nn.adaptation._augment import augmented
from deadreckon.nn.adaptation._learners import Learner, Settings
from deadreckon.nn.adaptation._rotta import RoTTA
from deadreckon.nn.adaptation._statistics import batch_norms
from deadreckon.nn.adaptation._watch import Watch
from deadreckon.nn.tensors import evaluating, run, torch_seed

LEARNERS: dict[str, Callable[[nn.Module, Settings], Learner]] = {
    "alpha_bn": _learners.alpha_bn,
    "core": _learners.core,
    "tent": _learners.tent,
    "rotta": RoTTA,
    "unmix_tns": _learners.unmix_tns,
    "recap": _learners.recap,
}


class Online:
    """A classifier that adapts to each batch that it is called on, and returns logits from before that update.

    It works on a copy, so the model is never changed and ``reset`` undoes everything. Any method can lose accuracy:
    try it on labelled data in the order in which rows really arrive.

    Args:
        model: returns (batch, classes) logits for a tensor, or for a mapping of keyword arguments.
        method: ``alpha_bn``, ``core``, ``rotta`` or ``unmix_tns`` for batch normalisation; ``tent`` or ``recap`` for
            batch, layer or group normalisation.
        rate: the learning rate, if not the method's own.
        alpha: for ``alpha_bn`` and ``core``, the weight of the stored mean and variance.
        examples: for ``recap``, one batch of a few hundred inputs like the training data.
        augment: for ``rotta``, gives a strongly changed view of a batch. The default suits images.
        watch: also run the original model, and answer with it when adaptation goes wrong. If predictions collapse
            onto few classes or stop being finite, adaptation starts again. Where batch statistics replace the
            stored ones, a batch of one row, or of far fewer classes than the stream, is passed over.

    Attributes:
        rows: how many rows it has answered.
        resets: the values of ``rows`` at which a collapse was found.
        passed: how many rows were passed over.

    >>> model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Linear(8, 3))
    >>> Online(model, method="tent")(torch.ones(16, 4)).shape
    torch.Size([16, 3])
    """

    def __init__(
        self,
        model: nn.Module,
        *,
        method: str,
        rate: float | None = None,
        alpha: float = 0.9,
        examples: Any = None,
        augment: Callable[[Tensor], Tensor] | None = None,
        watch: bool = True,
        rng: Seed = 0,
    ) -> None:
        if method not in LEARNERS:
            raise OptionError(f"There is no method {method!r}. Choose from {listing(LEARNERS)}.")
        if not 0 <= alpha <= 1 or not (rate or 0) >= 0:
            raise OptionError("alpha must lie from 0 to 1, and rate must be 0 or more.")
        variance = None
        if method == "recap":
            if examples is None:
                raise MissingError("recap needs examples=: one batch of a few hundred inputs like the training data.")
            with evaluating(model):
                variance = _learners.feature_variance(model, examples)
        self.model = model
        self.method = method
        self.watch = watch
        self.rows = 0
        self.passed = 0
        self.resets: list[int] = []
        self._seed = torch_seed(rng)
        generator = torch.Generator()
        self._settings = Settings(rate, alpha, variance, augment or partial(augmented, generator=generator), generator)
        self._needs_mixed_batches = method in ("tent", "recap") and bool(batch_norms(model))
        self.reset()

    def reset(self) -> None:
        """Forget all that was learned."""
        self._settings.generator.manual_seed(self._seed)
        with torch.inference_mode(False):
            self._learn = LEARNERS[self.method](frozen_copy(self.model), self._settings)
        self._watch = Watch()

    def __call__(self, inputs: Any) -> Tensor:
        with torch.inference_mode(False), torch.enable_grad():
            inputs = _checked(inputs)
            logits = self._watched(inputs) if self.watch else check_logits(self._learn(inputs))
        self.rows += len(logits)
        return logits.detach()

    def __repr__(self) -> str:
        return f"<Online: {self.method}, {self.rows:,} rows, {len(self.resets)} resets, {self.passed:,} passed over>"

    def _watched(self, inputs: Any) -> Tensor:
        with evaluating(self.model):
            original = check_logits(run(self.model, inputs))
        classes = original.argmax(dim=1).tolist()
        if self._needs_mixed_batches and self._watch.lopsided(classes):
            self.passed += len(classes)
            return original
        logits = self._learn(inputs)
        if logits.isfinite().all() and not self._watch.collapsed(classes, logits.argmax(dim=1).tolist()):
            return logits
        self.resets.append(self.rows)
        self.reset()
        return original


def frozen_copy(model: nn.Module) -> nn.Module:
    return copy.deepcopy(model).eval().requires_grad_(False)


def check_logits(logits: Tensor) -> Tensor:
    if logits.ndim != 2 or logits.shape[1] < 2:
        raise UnsupportedError(
            f"The model must return a logit for each class, (batch, classes), not {tuple(logits.shape)}."
        )
    return logits


def _checked(inputs: Any) -> Any:
    """A copy that gradients may pass, made before a bad value can spoil the statistics."""
    if isinstance(inputs, Mapping):
        return {name: _checked(values) for name, values in inputs.items()}
    if not isinstance(inputs, Tensor) or not inputs.numel():
        raise InputError("Give a batch of inputs, without labels: a tensor with rows, or a mapping of such tensors.")
    if not inputs.isfinite().all():
        raise InputError("The batch holds NaN or an infinity, so nothing was learned from it. Fix or drop those rows.")
    return inputs.detach().clone()
