"""LLM-Blender: answers ranked by comparing them in pairs, and the best few fused (Jiang, Ren, Lin 2023)."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any, Self

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import TooFewError, import_extra
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.combining._logs import Logs
from deadreckon.combining._samples import MERGE, aggregated
from deadreckon.models import Runner, language_model, pretrained
from deadreckon.outputs import Outputs

BATCH = 16
RATE = 5e-5
Comparison = tuple[str, str, str]
"""A prompt and two answers."""


class PairRanker(Fitted):
    """An encoder that reads a prompt and two answers, fine-tuned to say whether the first is the better.

    This variant has one logit from the encoder's own head, and by default a far smaller encoder than the paper's.

    Args:
        encoder: a hub name or folder.
        steps: of training, each on 16 pairs of a right and a wrong answer.
        tokens: how much is read of the prompt, and of each answer.
    """

    def __init__(
        self,
        encoder: str = "cross-encoder/ms-marco-MiniLM-L6-v2",
        *,
        steps: int = 200,
        tokens: int = 64,
        device: str | None = None,
        rng: Seed = 0,
    ) -> None:
        self.encoder = encoder
        self.steps = steps
        self.tokens = tokens
        self.device = device
        self.rng = rng

    def fit(self, logs: Mapping[str, Outputs]) -> Self:
        """``logs`` holds each model's graded answers to the same questions."""
        torch = import_extra("torch", "torch")
        rng = np.random.default_rng(self.rng)
        matched = Logs.of(logs).graded(2)
        pairs = np.argwhere(matched.right[:, :, None] != matched.right[:, None, :])
        if not len(pairs):
            raise TooFewError("No question has both a right and a wrong answer, so there is nothing to learn.")
        with torch.random.fork_rng():
            torch.manual_seed(int(rng.integers(2**62)))
            self.network_, self.tokeniser_ = pretrained(
                self.encoder, self.device, lambda _: "AutoModelForSequenceClassification", num_labels=1
            )
            optimiser = torch.optim.AdamW(self.network_.train().parameters(), RATE)
            for _ in progress.track(range(self.steps), "Training the ranker"):
                batch = pairs[rng.integers(len(pairs), size=BATCH)]
                logits = self._logits([(matched.prompts[row], *matched.texts[row, [a, b]]) for row, a, b in batch])
                first_wins = logits.new_tensor(matched.right[batch[:, 0], batch[:, 1]])
                optimiser.zero_grad()
                torch.nn.functional.binary_cross_entropy_with_logits(logits, first_wins).backward()
                optimiser.step()
        self.network_.eval()
        return self

    def scores(self, prompt: str, candidates: Sequence[str]) -> Array:
        """Higher is better. It takes n(n - 1) comparisons."""
        torch = import_extra("torch", "torch")
        wins = np.zeros((len(candidates), len(candidates)))
        pairs = list(permutations(range(len(candidates)), 2))
        for start in range(0, len(pairs), 2 * BATCH):
            batch = pairs[start : start + 2 * BATCH]
            with torch.inference_mode():
                logits = self._logits([(prompt, candidates[a], candidates[b]) for a, b in batch])
            wins[tuple(np.transpose(batch))] = logits.tolist()
        return margins(wins)

    def _logits(self, comparisons: Sequence[Comparison]) -> Any:
        tokeniser = self.tokeniser_

        def cut(text: str) -> str:
            return tokeniser.decode(tokeniser.encode(text, add_special_tokens=False, verbose=False)[: self.tokens])

        firsts = [f"{cut(prompt)} {tokeniser.sep_token} {cut(one)}" for prompt, one, _ in comparisons]
        seconds = [cut(other) for _, _, other in comparisons]
        batch = tokeniser(firsts, seconds, padding=True, truncation=True, return_tensors="pt")
        return self.network_(**batch.to(self.network_.device)).logits[:, 0].float()


def margins(wins: Array) -> Array:
    """Each answer's mean lead, from the logits that a row beats a column. A bias to the first cancels."""
    return (wins - wins.T).mean(axis=1)


def blend(
    ranker: PairRanker,
    prompts: Sequence[str],
    candidates: Sequence[Sequence[str]],
    *,
    fuser: Any = None,
    top: int = 3,
    max_tokens: int = 256,
) -> list[str]:
    """Each prompt's best candidate or, with a ``fuser``, a new answer written from the ``top`` few.

    In this variant the fuser is any language model, prompted, where the paper fine-tunes one.
    """
    ranked = [
        [own[at] for at in np.argsort(-ranker.scores(prompt, own), kind="stable")[:top]]
        for prompt, own in progress.track(list(zip(prompts, candidates, strict=True)), "Ranking")
    ]
    if fuser is None:
        return [own[0] for own in ranked]
    return aggregated(Runner(language_model(fuser)), MERGE, prompts, ranked, max_tokens)
