"""APRICOT: a second text model that predicts whether an answer is right from its text alone."""

from typing import Any, Self

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import import_extra
from deadreckon._base.fitted import Fitted
from deadreckon._numerics.arrays import Array, Seed
from deadreckon.answers import records_of
from deadreckon.models._pretrained import pretrained
from deadreckon.outputs import Outputs

BATCH = 16
MOST_TOKENS = 256


class Apricot(Fitted):
    """Fine-tunes a text model towards the accuracy of each question's cluster (Ulmer et al. 2024).

    It needs nothing from the language model but its text, and thousands of graded answers to learn much. Fit it on
    other rows than the reference: its scores on its own training rows are too good, and would be trusted too far.

    Args:
        model: the text encoder to fine-tune.
        embedder: a mean-pooled sentence encoder, by which questions are clustered.
    """

    def __init__(
        self,
        model: str = "microsoft/deberta-v3-base",
        *,
        embedder: str = "sentence-transformers/all-mpnet-base-v2",
        epochs: int = 3,
        learning_rate: float = 3e-5,
        device: str | None = None,
        rng: Seed = 0,
    ) -> None:
        self.model = model
        self.embedder = embedder
        self.device = device
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.rng = rng

    def fit(self, train: Outputs) -> Self:
        torch = import_extra("torch", "torch")
        train = train._labelled_rows("APRICOT")
        rng = np.random.default_rng(self.rng)
        pairs = _pairs(train)
        self.targets_ = cluster_targets(self._embedded([prompt for prompt, _ in pairs]), train._require("labels"))
        with torch.random.fork_rng():
            torch.manual_seed(int(rng.integers(2**31)))
            self.network_, self.tokeniser_ = pretrained(
                self.model,
                self.device,
                lambda _: "AutoModelForSequenceClassification",
                num_labels=1,
                ignore_mismatched_sizes=True,
            )
            optimiser = torch.optim.AdamW(self.network_.float().train().parameters(), lr=self.learning_rate)
            batches = [rows for _ in range(self.epochs) for rows in _batches(rng.permutation(len(pairs)))]
            for rows in progress.track(batches, "Fine-tuning"):
                chances = self._chances([pairs[row] for row in rows])
                optimiser.zero_grad()
                (chances - chances.new_tensor(self.targets_[rows])).square().mean().backward()
                torch.nn.utils.clip_grad_norm_(self.network_.parameters(), 1.0)
                optimiser.step()
        self.network_.eval()
        return self

    def predict(self, outputs: Outputs) -> Array:
        """(n,) the chance that each answer is right. Add it to a log's ``signals`` to combine it with the rest."""
        pairs = _pairs(outputs)
        with import_extra("torch", "torch").inference_mode():
            parts = [self._chances([pairs[row] for row in rows]) for rows in _batches(np.arange(len(pairs)))]
        return np.concatenate([part.cpu().numpy() for part in parts])

    def _chances(self, pairs: list[tuple[str, str]]) -> Any:
        inputs = _encoded(self.tokeniser_, *map(list, zip(*pairs, strict=True))).to(self.network_.device)
        return self.network_(**inputs).logits[:, 0].sigmoid()

    def _embedded(self, texts: list[str]) -> Array:
        torch = import_extra("torch", "torch")
        network, tokeniser = pretrained(self.embedder, self.device, lambda _: "AutoModel")
        parts = []
        for rows in _batches(np.arange(len(texts))):
            inputs = _encoded(tokeniser, [texts[row] for row in rows]).to(network.device)
            with torch.inference_mode():
                summed = (network(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(dim=1)
            parts.append(torch.nn.functional.normalize(summed.float()).cpu().numpy())
        return np.concatenate(parts)


def cluster_targets(embeddings: Array, correct: Array) -> Array:
    """The share of right answers in each question's HDBSCAN cluster. A question in none keeps its own label."""
    from sklearn.cluster import HDBSCAN

    standard = (embeddings - embeddings.mean(axis=0)) / np.maximum(embeddings.std(axis=0), 1e-12)
    # scikit-learn counts a point among its own neighbours, so 2 is the paper's 1.
    clusters = HDBSCAN(min_cluster_size=3, min_samples=2, copy=True).fit_predict(standard) + 1
    means = np.bincount(clusters, correct) / np.maximum(np.bincount(clusters), 1)
    return np.where(clusters > 0, means[clusters], correct)


def _pairs(outputs: Outputs) -> list[tuple[str, str]]:
    return [(record.get("prompt", ""), record.get("answer", "")) for record in records_of(outputs)]


def _batches(rows: Array) -> list[Array]:
    return [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]


def _encoded(tokeniser: Any, *texts: list[str]) -> Any:
    return tokeniser(*texts, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt")
