"""Losses that know each row's domain or group. Draw batches with equally many rows of each."""

from itertools import combinations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from deadreckon._base.errors import InputError, TooFewError


def by_domain(values: Tensor, domains: Tensor, fewest: int = 1) -> list[Tensor]:
    """The rows of each domain in the batch."""
    if domains.shape != values.shape[:1] or domains.is_floating_point():
        raise InputError(f"domains must be one whole number for each of {len(values)} rows.")
    parts = [values[domains == domain] for domain in domains.unique()]
    if min(map(len, parts)) < fewest:
        raise TooFewError(f"This needs {fewest} rows of each domain in a batch. Draw the domains equally.")
    return parts


def domain_risks(losses: Tensor, domains: Tensor) -> Tensor:
    if losses.ndim != 1:
        raise InputError('Give one loss a row, as from cross_entropy(..., reduction="none").')
    return torch.stack([part.mean() for part in by_domain(losses, domains)])


class GroupDRO(nn.Module):
    """A mean of the groups' losses that leans more and more on the worst. Sagawa, Koh, Hashimoto, Liang 2020.

    It changes nothing once every training loss is 0, so use weight decay or stop early.

    >>> import torch
    >>> round(GroupDRO(2, step=1)(torch.tensor([1.0, 2.0]), torch.tensor([0, 1])).item(), 4)
    1.7311
    """

    log_weights: Tensor

    def __init__(self, groups: int, *, step: float = 0.01) -> None:
        super().__init__()
        self.step = step
        self.register_buffer("log_weights", torch.zeros(groups))

    def forward(self, losses: Tensor, groups: Tensor) -> Tensor:
        risks = domain_risks(losses, groups)
        present = groups.unique()
        if present[0] < 0 or present[-1] >= len(self.log_weights):
            raise InputError(f"groups must be from 0 to {len(self.log_weights) - 1}.")
        if self.training:
            # A group that is absent has no loss, which is not a loss of 0. So the present ones keep their total.
            before = self.log_weights[present]
            raised = before + self.step * risks.detach()
            self.log_weights[present] = raised.log_softmax(0) + before.logsumexp(0)
        return self.log_weights[present].softmax(0).to(risks) @ risks


def irm_penalty(logits: Tensor, labels: Tensor, domains: Tensor) -> Tensor:
    """How much each domain would gain from rescaling the logits. It can be negative. Arjovsky et al. 2019."""
    slopes = (logits.softmax(1) * logits).sum(1) - logits.gather(1, labels[:, None])[:, 0]
    return torch.stack([part[::2].mean() * part[1::2].mean() for part in by_domain(slopes, domains, 2)]).mean()


def gramian_penalty(features: Tensor, targets: Tensor, domains: Tensor, *, ridge: float = 1e-3) -> Tensor:
    """The squared error that domains lose by sharing one linear head. Khezeli et al. 2021.

    Give classes as one-hot ``targets``. Each domain needs many more rows than the features are wide.
    """
    targets = targets.reshape(len(targets), -1).to(features)
    eye = torch.eye(features.shape[1]).to(features)
    pairs = list(zip(by_domain(features, domains), by_domain(targets, domains), strict=True))
    grams = torch.stack([own.T @ own / len(own) + ridge * eye for own, _ in pairs])
    moments = torch.stack([own.T @ wanted / len(own) for own, wanted in pairs])
    gaps = torch.linalg.solve(grams.sum(0), moments.sum(0)) - torch.linalg.solve(grams, moments)
    return (gaps * (grams @ gaps)).sum()


def vrex_penalty(losses: Tensor, domains: Tensor) -> Tensor:
    """The variance of the domains' mean losses. Krueger et al. 2021."""
    return domain_risks(losses, domains).var(correction=0)


def coral_penalty(features: Tensor, domains: Tensor) -> Tensor:
    """The gaps between the domains' means and covariances. It harms if class shares differ. Sun, Saenko 2016."""
    moments = [(part.mean(0), part.T.cov()) for part in by_domain(features, domains, 2)]
    gaps = [F.mse_loss(a[0], b[0]) + F.mse_loss(a[1], b[1]) for a, b in combinations(moments, 2)]
    return torch.stack(gaps).mean() if gaps else 0 * features.sum()


def cad_penalty(
    features: Tensor, domains: Tensor, *, labels: Tensor | None = None, temperature: float = 0.05
) -> Tensor:
    """Low when a row's near neighbours are of other domains; with ``labels``, within its class. Ruan et al. 2022."""
    allowed = ~torch.eye(len(features), dtype=torch.bool, device=features.device)
    if labels is not None:
        allowed &= labels[:, None] == labels
    foreign = allowed & (domains[:, None] != domains)
    rows = foreign.any(1)
    similarity = features[rows] @ features.T / temperature
    everyone, others = (similarity.masked_fill(~mask[rows], -torch.inf).logsumexp(1) for mask in (allowed, foreign))
    return (everyone - others).sum() / rows.sum().clamp(min=1)


class DomainMasks(nn.Module):
    """Dropout whose chances are learned for each domain. Add ``0.1 * overlap()`` to the loss.

    Without ``domains``, as for new data, features are scaled by the mean mask. Chattopadhyay, Balaji, Hoffman 2020.
    """

    def __init__(self, domains: int, width: int) -> None:
        super().__init__()
        if domains < 2:
            raise TooFewError(f"Domain-specific masks need two domains or more, not {domains}.")
        self.logits = nn.Parameter(torch.rand(domains, width))

    def forward(self, features: Tensor, domains: Tensor | None = None) -> Tensor:
        chances = self.logits.sigmoid()
        if domains is None:
            return features * chances.mean(0)
        own = chances[domains]
        return features * (own.detach().bernoulli() + (own - own.detach()) if self.training else own)

    def overlap(self) -> Tensor:
        """The mean soft IoU of pairs of masks."""
        pairs = combinations(self.logits.sigmoid(), 2)
        return torch.stack([(a * b).sum() / (a + b - a * b).sum() for a, b in pairs]).mean()
