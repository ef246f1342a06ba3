"""Losses on distances between Gaussians that need no sampling: PCME++ and multivariate-normal retrieval."""

import torch
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn import functional

from deadreckon.nn.embeddings._pairs import pair_labels, prior_kl, squared_distances


class PCMEPlusPlus(nn.Module):
    """PCME++ (Chun 2024): matching by the expected squared distance between draws, with pseudo-positives.

    A pair that scores at least as well as its row's, or column's, best-labelled pair also counts as a match, with
    weight ``pseudo``. ``match`` is (n, m), by default the identity; soft labels suit mixed inputs. An input's
    uncertainty is the sum of its variances. Give the loss's own scale and shift to the optimiser.
    """

    def __init__(self, *, pseudo: float = 0.1, prior: float = 1e-4) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.tensor(5.0))
        self.shift = nn.Parameter(torch.tensor(5.0))
        self.pseudo = pseudo
        self.prior = prior

    @staticmethod
    def distances(first: Normal, second: Normal) -> Tensor:
        """(n, m) closed-form sampled distances, to retrieve by."""
        return squared_distances(first.loc, second.loc) + first.variance.sum(1)[:, None] + second.variance.sum(1)

    def forward(self, first: Normal, second: Normal, match: Tensor | None = None) -> Tensor:
        labels = pair_labels(first, second, match)
        logits = self.shift - self.scale * self.distances(first, second)
        entropy = functional.binary_cross_entropy_with_logits
        pseudo = entropy(logits, _widened(logits, labels)) + entropy(logits.T, _widened(logits.T, labels.T))
        prior = prior_kl(first).mean() + prior_kl(second).mean()
        return 2 * entropy(logits, labels) + self.pseudo * pseudo + self.prior * prior


def _widened(logits: Tensor, labels: Tensor) -> Tensor:
    best, column = labels.max(1, keepdim=True)
    return torch.where(logits >= logits.gather(1, column), best, labels)


class KLRetrievalLoss(nn.Module):
    """Multivariate-normal retrieval (Zamani, Bendersky 2023): a document's score is -KL(query || document).

    The loss is the listwise cross-entropy of those scores, a variant of the paper's distillation loss. ``relevance``
    is (n, m): matches, or a teacher's probabilities. By default query i matches document i.
    """

    @staticmethod
    def distances(queries: Normal, documents: Normal) -> Tensor:
        """(n, m) KL divergences, to retrieve by."""
        # Centring the means spares the expanded square from cancelling.
        centre = documents.loc.detach().mean(0)
        m = queries.loc - centre
        n = documents.loc - centre
        precision = 1 / documents.variance
        cross = (queries.variance + m * m) @ precision.T - 2 * m @ (n * precision).T
        own = (n * n * precision - precision.log() - 1).sum(1)
        return (cross + own - queries.variance.log().sum(1)[:, None]) / 2

    def forward(self, queries: Normal, documents: Normal, relevance: Tensor | None = None) -> Tensor:
        labels = pair_labels(queries, documents, relevance)
        shares = labels / labels.sum(1, keepdim=True).clamp(min=1e-12)
        return functional.cross_entropy(-self.distances(queries, documents), shares)
