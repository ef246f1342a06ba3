"""Membership inference on a classifier's canaries, from one training run (Steinke, Nasr, Jagielski 2023)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit
from scipy.stats import mannwhitneyu

from deadreckon._base.errors import InputError, MissingError, TooFewError
from deadreckon._numerics.arrays import Array, Seed
from deadreckon._numerics.quantile import binomial_lower
from deadreckon._numerics.softmax import log_odds
from deadreckon.metrics import auroc
from deadreckon.outputs import Outputs, Schema, align
from deadreckon.probing._finding import FALSE_ALARMS, Finding, by_place, fingerprint, share_of

FEWEST = 20
GUESSED = 0.25
"""The attacker calls this share of the canaries members, and as many others non-members."""


@dataclass(frozen=True)
class Canaries:
    labels: Array
    """Every row's label, with a wrong one for each canary. Train on these, and collect the canaries with them."""
    train: Array
    """The rows to train on: all but ``left_out``."""
    members: Array
    left_out: Array


def canaries(labels: Any, *, count: int = 200, rng: Seed = 0) -> Canaries:
    """Give ``count`` random rows another class, and toss a coin for whether each is trained on.

    A model can know a canary's label only by remembering the row, so these show the most that it gives away.

    >>> plan = dr.probing.canaries([0, 1] * 500, count=100)
    >>> len(plan.members) + len(plan.left_out), len(plan.train) + len(plan.left_out)
    (100, 1000)
    """
    labels = np.array(labels)
    generator = np.random.default_rng(rng)
    classes, codes = np.unique(labels, return_inverse=True)
    if labels.ndim != 1 or len(classes) < 2 or not 3 * FEWEST <= count <= len(labels):
        raise InputError(
            f"Give a label for each row, of two classes or more, and a count from {3 * FEWEST} to the rows."
        )
    chosen = np.sort(generator.choice(len(labels), count, replace=False))
    labels[chosen] = classes[(codes[chosen] + generator.integers(1, len(classes), count)) % len(classes)]
    heads = generator.random(count) < 0.5
    return Canaries(labels, np.setdiff1d(np.arange(len(labels)), chosen[~heads]), chosen[heads], chosen[~heads])


def membership(members: Outputs, left_out: Outputs, rng: np.random.Generator) -> list[Finding]:
    """From a classifier's outputs on the canaries that it was trained on, and on those left out."""
    inside = _scores(members)
    outside = _scores(align(left_out, Schema.of(members)))
    scores = np.r_[inside, outside]
    is_member = np.arange(len(inside) + len(outside)) < len(inside)
    order = np.lexsort((rng.random(len(scores)), scores))
    guesses = math.ceil(GUESSED * len(scores))
    named = np.isin(np.arange(len(scores)), order[-guesses:])
    note = f"The AUROC is {auroc(is_member, scores):.2f}."
    # The bound needs a fair coin for each canary.
    if abs(len(inside) - len(outside)) <= 3 * math.sqrt(len(scores)):
        right = is_member[order[-guesses:]].sum() + (~is_member[order[:guesses]]).sum()
        if (epsilon := least_epsilon(right, 2 * guesses)) > 0:
            note += (
                f" If a coin chose the members, the training was not differentially private below ε = {epsilon:.2f}."
            )
    return [
        Finding(
            "membership",
            "Names a canary that it was trained on",
            share_of(named[is_member]),
            share_of(named[~is_member]),
            "one that was left out",
            float(mannwhitneyu(inside, outside, alternative="greater").pvalue),
            by_place(range(len(inside)), named[is_member]),
            fingerprint([members._require("labels").tolist(), len(outside)]),
            note=note,
        )
    ]


def least_epsilon(right: float, guesses: int) -> float:
    """Under pure ε-privacy, each guess is right with a chance of at most e^ε / (1 + e^ε)."""
    return max(0.0, float(logit(binomial_lower(right, guesses, FALSE_ALARMS))))


def _scores(canaries: Outputs) -> Array:
    """The log-odds of each canary's planted label."""
    if canaries.task != "classification":
        raise MissingError(canaries._about("membership needs a classifier's scores, and the canaries' labels."))
    canaries = canaries._labelled_rows("Membership inference")
    labels = canaries._require("labels")
    if len(canaries) < FEWEST or (labels < 0).any():
        raise TooFewError(canaries._about(f"give at least {FEWEST} canaries, each labelled with one of the classes."))
    return log_odds(canaries._as_logits(), labels)
