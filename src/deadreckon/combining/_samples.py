"""Several answers of one model, made into one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deadreckon._base.errors import OptionError
from deadreckon._numerics.arrays import Seed
from deadreckon.combining._selector import vote
from deadreckon.models import Request, Runner, language_model, said_by_user

MERGE = "Some of these answers may be wrong. Weigh them, and write the one best answer to the question."
PICK = "Reply with the answer that most of these agree on."
WINDOW = 6
RESERVED = 3


def aggregated(
    runner: Runner, instruction: str, prompts: Sequence[str], candidates: Sequence[Sequence[str]], max_tokens: int
) -> list[str]:
    texts = []
    for prompt, own in zip(prompts, candidates, strict=True):
        listed = "\n".join(f"Answer {number}: {answer}" for number, answer in enumerate(own, 1))
        texts.append(f"Question: {prompt}\n\n{listed}\n\n{instruction}")
    return runner.texts(texts, max_tokens, "Merging answers")


def self_moa(
    model: Any,
    prompts: Sequence[str],
    *,
    samples: int = 6,
    temperature: float = 0.7,
    by_vote: bool = False,
    max_tokens: int = 256,
    rng: Seed = 0,
) -> list[str]:
    """Sample answers from one model, and have it merge them (Li et al. 2025).

    Over six are merged in sequence, with half of each window kept for the answer so far. A small model merges badly:
    ``by_vote`` takes the commonest sample instead. The model is named as for ``dr.probe``.
    """
    if samples < 2 or not temperature > 0:
        raise OptionError("samples must be at least 2, and temperature above 0.")
    runner = Runner(language_model(model))
    seeds = np.random.default_rng(rng).integers(2**30, size=len(prompts))
    requests = [
        Request(said_by_user(prompt), max_tokens, samples, temperature, seed=int(seed))
        for prompt, seed in zip(prompts, seeds, strict=True)
    ]
    drawn = [[one.text for one in reply] for reply in runner.completions(requests, "Sampling")]
    if by_vote:
        return [vote(own, prompt) for own, prompt in zip(drawn, prompts, strict=True)]
    merged = aggregated(runner, MERGE, prompts, [own[:WINDOW] for own in drawn], max_tokens)
    for start in range(WINDOW, samples, WINDOW - RESERVED):
        fresh = slice(start, start + WINDOW - RESERVED)
        windows = [[so_far] * RESERVED + own[fresh] for so_far, own in zip(merged, drawn, strict=True)]
        merged = aggregated(runner, MERGE, prompts, windows, max_tokens)
    return merged


def pedal(
    model: Any,
    prompts: Sequence[str],
    examples: Sequence[tuple[str, str]],
    *,
    variants: int = 3,
    shots: int = 3,
    by_vote: bool = False,
    max_tokens: int = 256,
    rng: Seed = 0,
) -> list[str]:
    """Answer greedily under several draws of worked ``examples``, and have the model pick (Prabhu 2024).

    Each example is a question and its answer. ``by_vote`` takes the commonest answer instead of asking the model.
    """
    if variants < 2 or not 1 <= shots <= len(examples):
        raise OptionError("variants must be at least 2, and shots from 1 to the number of examples.")
    runner = Runner(language_model(model))
    generator = np.random.default_rng(rng)
    answers = []
    for _ in range(variants):
        drawn = [examples[at] for at in generator.choice(len(examples), shots, replace=False)]
        shown = "".join(f"Question: {question}\nAnswer: {answer}\n\n" for question, answer in drawn)
        answers.append(runner.texts([f"{shown}Question: {prompt}\nAnswer:" for prompt in prompts], max_tokens))
    candidates = list(zip(*answers, strict=True))
    if by_vote:
        return [vote(own, prompt) for own, prompt in zip(candidates, prompts, strict=True)]
    return aggregated(runner, PICK, prompts, candidates, max_tokens)
