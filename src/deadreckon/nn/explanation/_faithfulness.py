"""Attributions with checks that they describe this model, and the choice among them."""

import copy
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy import stats
from torch import Tensor, nn

from deadreckon._base import progress
from deadreckon._base.errors import OptionError, TooFewError, listing
from deadreckon._base.results import Interval
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.quantile import LEVEL
from deadreckon.nn.explanation._attributions import METHODS, attributions, methods_for
from deadreckon.nn.explanation._estimator import OnCells
from deadreckon.nn.explanation._problem import Problem
from deadreckon.nn.tensors import evaluating, seeded

SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)
RANDOM_ORDERS = 3
FEWEST_ROWS = 5
RANDOMISED_ROWS = 3
MOST_CORRELATION = 0.5


@dataclass(frozen=True)
class Faithfulness:
    method: str
    deletion: Interval
    """How much lower the class's probability is when the top parts are replaced than when random ones are."""
    randomisation: float | None
    """The mean rank correlation with the attributions under random weights, if there are weights. Lower is better."""

    @property
    def passed(self) -> bool:
        return self.deletion.low > 0 and (self.randomisation is None or self.randomisation < MOST_CORRELATION)


@dataclass(frozen=True)
class Attributions:
    values: Tensor
    """For each row, one value a pixel, column or token. Higher means more credit for the predicted class."""
    predictions: Tensor
    check: Faithfulness
    """Of the method that gave the values."""
    checks: tuple[Faithfulness, ...]
    """Of every method that was tried."""


def attribute_inputs(
    model: Any, inputs: Any, *, method: str = "auto", baseline: Tensor | None = None, rng: Seed = 0
) -> Attributions:
    """Which pixels, columns or tokens made each of a classifier's predictions, by a method that passes two checks.

    ``auto`` takes, of the methods that pass, the one that does best at deletion. If none passes, it warns. Deletion
    uses the baseline, which favours the methods that use it too.

    Args:
        model: a module, or a scikit-learn classifier. That gets occlusion or Shapley values, and the deletion check
            alone, with each column's median or commonest value as the baseline.
        inputs: five or more rows, on all of which the checks are made: images, a table, or a tokeniser's output with
            ``special_tokens_mask``.
        method: ``integrated_gradients``, ``smoothgrad_squared``, ``vargrad``, ``occlusion``, ``shapley`` or
            ``grad_cam``.
        baseline: what stands for a removed part. By default the rows' mean colour, their mean row, or a zero embedding.
    """
    generator = np.random.default_rng(rng)
    if not isinstance(model, nn.Module):
        if baseline is not None:
            raise OptionError("A baseline is for modules. An estimator's is taken from the rows that you give.")
        model = OnCells(model, inputs)
        inputs, baseline = model.inputs_and_baseline()
    with evaluating(model), seeded(generator):
        problem = Problem.of(model, inputs, baseline)
        if len(problem.inputs) < FEWEST_ROWS:
            raise TooFewError(
                f"The checks need {FEWEST_ROWS} rows or more. Add other rows to the one that you ask about."
            )
        usable = methods_for(problem)
        if method not in (allowed := dict.fromkeys(["auto", *usable, "shapley"])):
            raise OptionError(
                f"{method!r} is no method for this model. Choose from {listing(allowed, len(METHODS) + 1)}."
            )
        randomised = None
        if not isinstance(model, OnCells):
            randomised = replace(problem, model=_randomised(model)).take(slice(RANDOMISED_ROWS))
        orders = (torch.rand_like(problem.by_part(problem.inputs)) for _ in range(RANDOM_ORDERS))
        chance = np.mean([deletion_area(problem, order) for order in orders], axis=0)
        values = {}
        checks = []
        tried = usable if method == "auto" else [method]
        # The ranges hold together, so that trying more methods gives a useless one no more chances to pass.
        level = 1 - (1 - LEVEL) / len(tried)
        for name in progress.track(tried, "Checking attributions"):
            values[name] = attributions(problem, name)
            correlation = None
            if randomised is not None:
                correlation = _correlation(values[name], attributions(randomised, name), problem.removable)
            checks.append(Faithfulness(name, _mean(chance - deletion_area(problem, values[name]), level), correlation))
    best = max(checks, key=lambda check: (check.passed, check.deletion.value))
    if not best.passed:
        warnings.warn("No attribution passed its checks on these rows. Do not rely on the values.", stacklevel=2)
    return Attributions(values[best.method], problem.targets, best, tuple(checks))


def deletion_area(problem: Problem, values: Tensor) -> Array:
    """Each row's mean probability of its class as its top parts are replaced. Petsiuk, Das, Saenko 2018."""
    logits = torch.stack([problem.all_logits(problem.without(values, share)) for share in SHARES])
    return logits.softmax(2).mean(0).gather(1, problem.targets[:, None])[:, 0].double().cpu().numpy()


def roar(
    model: nn.Module,
    train: Tensor,
    test: Tensor,
    retrain: Callable[[Tensor, Tensor], float],
    *,
    methods: Sequence[str],
    shares: Sequence[float] = SHARES,
    rng: Seed = 0,
) -> Mapping[str, tuple[float, ...]]:
    """Remove and retrain: the test score at each share removed, by method and for ``random``. Hooker et al. 2019.

    ``retrain(train, test)`` trains a new model on the changed images or table rows, and returns its test score. A
    faithful method's scores fall faster than ``random``'s. This variant ranks whole pixels, and not each channel.
    """
    if unknown := [name for name in methods if name not in METHODS]:
        raise OptionError(f"There is no method {listing(unknown)}. Choose from {listing(METHODS)}.")
    with seeded(rng):
        with evaluating(model):
            first = Problem.of(model, train, None)
            sides = first, Problem.of(model, test, first.baseline[0])
            ranked = {name: [attributions(side, name) for side in sides] for name in methods}
            ranked["random"] = [torch.rand_like(side.by_part(side.inputs)) for side in sides]
        return {
            name: tuple(
                float(retrain(*(side.without(own, share) for side, own in zip(sides, values, strict=True))))
                for share in shares
            )
            for name, values in ranked.items()
        }


def _randomised(model: nn.Module) -> nn.Module:
    """A copy with each layer's weights drawn afresh at their own spread. Adebayo et al. 2018."""
    other = copy.deepcopy(model)
    for weights in other.parameters():
        if weights.ndim > 1:
            weights.copy_(torch.randn_like(weights) * weights.square().mean().sqrt())
    return other


def _correlation(values: Tensor, others: Tensor, removable: Tensor) -> float:
    """A constant attribution has no ranks, and counts as uncorrelated."""
    pairs = [(a[own].cpu(), b[own].cpu()) for a, b, own in zip(values, others, removable, strict=False)]
    varied = [(a, b) for a, b in pairs if len(a.unique()) > 1 and len(b.unique()) > 1]
    return float(np.nansum([stats.spearmanr(a, b).statistic for a, b in varied]) / len(pairs))


def _mean(gains: Array, level: float) -> Interval:
    mean = float(gains.mean())
    reach = float(stats.t.ppf((1 + level) / 2, len(gains) - 1) * stats.sem(gains))
    return Interval(mean, mean - reach, mean + reach)
