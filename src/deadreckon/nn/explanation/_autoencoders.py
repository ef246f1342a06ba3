"""Sparse autoencoders that read several embeddings of the same rows. The plain kind is in ``deadreckon.concepts``."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from deadreckon._base.errors import OptionError


class UniversalSAE(nn.Module):
    """One set of concepts for several models, each with its own encoder and atoms. Thasarathan et al. 2025.

    Standardise each model's embeddings of the same rows, and minimise ``loss`` in your own loop.
    """

    def __init__(self, widths: Sequence[int], concepts: int, *, active: int = 32) -> None:
        super().__init__()
        if not 1 <= active <= concepts:
            raise OptionError(f"active must be from 1 to the number of concepts, {concepts}, not {active}.")
        self.active = active
        self.encoders = nn.ModuleList(
            nn.Sequential(nn.Linear(width, concepts), nn.BatchNorm1d(concepts)) for width in widths
        )
        self.decoders = nn.ModuleList(nn.Linear(concepts, width) for width in widths)

    def encode(self, embeddings: Tensor, model: int) -> Tensor:
        scores = self.encoders[model](embeddings)
        top = scores.topk(self.active)
        return torch.zeros_like(scores).scatter(1, top.indices, top.values.relu())

    def loss(self, embeddings: Sequence[Tensor]) -> Tensor:
        """Encodes with one model drawn at random, and decodes into all. Only the drawn model's weights learn."""
        drawn = int(torch.randint(len(self.encoders), ()))
        codes = self.encode(embeddings[drawn], drawn)
        errors = []
        for at, (decoder, wanted) in enumerate(zip(self.decoders, embeddings, strict=True)):
            weights = (own if at == drawn else own.detach() for own in decoder.parameters())
            errors.append(F.l1_loss(F.linear(codes, *weights), wanted))
        return torch.stack(errors).sum()

    @torch.no_grad()
    def cross_r2(self, embeddings: Sequence[Tensor]) -> Tensor:
        """How well each model's codes (rows) rebuild each model's embeddings (columns).

        Call ``eval`` first, and give held-out rows.
        """
        codes = [self.encode(own, at) for at, own in enumerate(embeddings)]
        pairs = list(zip(self.decoders, embeddings, strict=True))
        return torch.tensor(
            [[1 - F.mse_loss(decode(own), x) / x.var(0).mean() for decode, x in pairs] for own in codes]
        )


class ContrastiveSAE(nn.Module):
    """Splits the concepts of two versions of a row into those that they share and those that differ. Poupart 2024.

    Either part can take in everything, so check that ``probe`` tells the versions apart on held-out rows.
    """

    def __init__(
        self, width: int, common: int, differing: int, *, sparsity: float = 0.01, contrast: float = 0.01
    ) -> None:
        super().__init__()
        self.sizes = [common, differing]
        self.sparsity = sparsity
        self.contrast = contrast
        self.encoder = nn.Linear(2 * width, common + differing)
        self.decoder = nn.Linear(common + differing, 2 * width)
        self.probe = nn.Linear(differing, 1)

    def encode(self, root: Tensor, version: Tensor) -> tuple[Tensor, Tensor]:
        """The common codes and the differing ones."""
        common, differing = self.encoder(torch.cat([root, version], 1)).relu().split(self.sizes, 1)
        return common, differing

    def loss(self, root: Tensor, good: Tensor, bad: Tensor) -> Tensor:
        roots = root.repeat(2, 1)
        versions = torch.cat([good, bad])
        common, differing = self.encode(roots, versions)
        codes = torch.cat([common, differing], 1)
        rebuilt = F.linear(codes, F.normalize(self.decoder.weight, dim=0), self.decoder.bias)
        sparse = F.mse_loss(rebuilt, torch.cat([roots, versions], 1)) + self.sparsity * codes.sum(1).mean()
        contrast = torch.sub(*common.chunk(2)).abs().sum(1).mean() + torch.mul(*differing.chunk(2)).sum(1).mean()
        is_good = (torch.arange(len(roots)) < len(root)).to(roots)
        return (
            sparse + self.contrast * contrast + F.binary_cross_entropy_with_logits(self.probe(differing)[:, 0], is_good)
        )
