"""A fair comparison of training methods on domains that they did not see, as in DomainBed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.stats import sem
from torch import Tensor, nn

from deadreckon._base import progress
from deadreckon._base.errors import InputError, OptionError, TooFewError, listing
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.nn.tensors import evaluating, output_of, seeded

Domain = tuple[Tensor, Tensor]
Predict = Callable[[Tensor], Tensor]
Train = Callable[..., Iterable[Predict]]
Score = Callable[[Tensor, Tensor], float]

SELECTIONS = ("training", "leave_one_out", "oracle")
VALIDATION_SHARE = 0.2
BATCH = 256


class Split(NamedTuple):
    large: Domain
    small: Domain


@dataclass(frozen=True)
class TrainingResult:
    method: str
    scores: Array
    """(repeats, held-out domains), at the chosen setting and checkpoint."""
    mean: float
    gain: float
    """Over the first method."""
    gain_error: float
    """The standard error of the gain over repeats. NaN with one repeat."""


def accuracy(logits: Tensor, labels: Tensor) -> float:
    return float((logits.argmax(1) == labels).float().mean())


def compare_training(
    methods: Mapping[str, tuple[Train, Mapping[str, tuple[float, float, float]]]],
    domains: Mapping[str, Domain],
    *,
    held_out: Sequence[str] | None = None,
    trials: int = 20,
    repeats: int = 3,
    selection: str = "training",
    score: Score = accuracy,
    rng: Seed = 0,
) -> tuple[TrainingResult, ...]:
    """Hold out each domain in turn, and give every method the same splits, seeds and trials. Gulrajani, Lopez-Paz 2021.

    Args:
        methods: by name, plain training first, a function and its settings as ``{name: (default, low, high)}``. The
            function takes a list of ``(inputs, labels)`` and the settings as keywords, and yields the model at
            each checkpoint. A module is judged in evaluation mode, and any other function as it is. The first trial
            has the defaults, and the rest are drawn on a log scale.
        domains: ``(inputs, labels)`` by name.
        held_out: the domains to test on. By default, all.
        selection: what chooses the setting and checkpoint. ``training`` is a fifth of each training domain, and
            ``leave_one_out`` each training domain held out in turn. ``oracle`` peeks at a fifth of the test domain.
        score: of predictions and labels. Higher is better.
    """
    tests = list(domains if held_out is None else held_out)
    _check(methods, domains, tests, selection, min(trials, repeats))
    generator = np.random.default_rng(rng)
    scores = np.empty((len(methods), repeats, len(tests)))
    for repeat in range(repeats):
        splits = {name: _split(domain, generator) for name, domain in domains.items()}
        for column, test in enumerate(progress.track(tests, f"Repeat {repeat + 1}")):
            sources = [splits[name] for name in splits if name != test]
            seeds = generator.integers(2**31, size=trials)
            for row, (train, ranges) in enumerate(methods.values()):
                settings = [_settings(ranges, seed if at else None) for at, seed in enumerate(seeds)]
                runs = [
                    _trial(train, own, seed, sources, splits[test], selection, score)
                    for own, seed in zip(settings, seeds, strict=True)
                ]
                scores[row, repeat, column] = max(runs, key=lambda run: run[0])[1]
    gains = (scores - scores[0]).mean(axis=2)
    return tuple(
        TrainingResult(name, own, float(own.mean()), float(gain.mean()), float(sem(gain)) if repeats > 1 else np.nan)
        for name, own, gain in zip(methods, scores, gains, strict=True)
    )


def _trial(
    train: Train, settings: dict[str, float], seed: int, sources: list[Split], test: Split, selection: str, score: Score
) -> tuple[float, float]:
    """The figure that the selection sees, and the test score, at the checkpoint that it chooses."""

    def run(training: list[Split], judged: list[Domain]) -> Array:
        checkpoints = []
        with seeded(seed):
            for predict in train([split.large for split in training], **settings):
                checkpoints.append([score(_predictions(predict, inputs), labels) for inputs, labels in judged])
        if not checkpoints:
            raise InputError("A training function yielded nothing. Yield the model at each checkpoint.")
        return np.array(checkpoints)

    if selection == "oracle":
        seen, tested = run(sources, [test.small, test.large])[-1:].T
    elif selection == "training":
        figures = run(sources, [*(split.small for split in sources), test.large])
        seen = figures[:, :-1].mean(axis=1)
        tested = figures[:, -1]
    else:
        inner = [run(sources[:at] + sources[at + 1 :], [left.large])[:, 0] for at, left in enumerate(sources)]
        seen = np.mean(inner, axis=0)
        tested = run(sources, [test.large])[:, 0]
    seen = np.nan_to_num(seen, nan=-np.inf)
    return float(seen.max()), float(tested[seen.argmax()])


def _predictions(predict: Predict, inputs: Tensor) -> Tensor:
    """In training mode, batch norm would learn from the test domain, and dropout would blur the scores."""
    with evaluating(predict) if isinstance(predict, nn.Module) else torch.no_grad():
        return torch.cat([output_of(predict(batch)) for batch in inputs.split(BATCH)])


def _split(domain: Domain, rng: np.random.Generator) -> Split:
    inputs, labels = domain
    small, large = np.split(rng.permutation(len(labels)), [round(VALIDATION_SHARE * len(labels))])
    return Split((inputs[large], labels[large]), (inputs[small], labels[small]))


def _settings(ranges: Mapping[str, tuple[float, float, float]], seed: int | None) -> dict[str, float]:
    """A setting's draw depends on its name, so that methods try the same learning rates."""
    if seed is None:
        return {name: default for name, (default, _, _) in ranges.items()}
    shares = {name: np.random.default_rng([seed, *name.encode()]).random() for name in ranges}
    return {name: float(low * (high / low) ** shares[name]) for name, (_, low, high) in ranges.items()}


def _check(
    methods: Mapping[str, Any], domains: Mapping[str, Domain], tests: list[str], selection: str, runs: int
) -> None:
    if selection not in SELECTIONS:
        raise OptionError(f"There is no selection {selection!r}. Choose from {listing(SELECTIONS)}.")
    if len(domains) < (fewest := 3 if selection == "leave_one_out" else 2):
        raise TooFewError(f"This comparison needs {fewest} domains or more, not {len(domains)}.")
    if unknown := [name for name in tests if name not in domains]:
        raise OptionError(f"There is no domain {listing(unknown)} to hold out.")
    if odd := [name for name, (inputs, labels) in domains.items() if not len(inputs) == len(labels) >= 5]:
        raise TooFewError(f"The domains {listing(odd)} need five rows or more, and one label for each.")
    if not methods or not tests or runs < 1:
        raise OptionError("Give at least one method, held-out domain, trial and repeat.")
    if odd := [
        name for _, ranges in methods.values() for name, (_, low, high) in ranges.items() if not 0 < low <= high
    ]:
        raise OptionError(f"The ranges of {listing(odd)} must be (default, low, high), with 0 < low <= high.")
