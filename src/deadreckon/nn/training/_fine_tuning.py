"""Penalties that keep a fine-tuned encoder near the one that it started from."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from deadreckon.concepts import SparseAutoencoder


class SAEFT(nn.Module):
    """Lets embeddings move along the concepts that a row had, and penalises other moves and new concepts (SAE-FT).

    Fit the autoencoder to the original encoder's embeddings, and give both embeddings of the same augmented rows.
    """

    atoms: Tensor
    centre: Tensor
    encoder: Tensor
    bias: Tensor

    def __init__(self, autoencoder: SparseAutoencoder, *, new_concepts: float = 10.0) -> None:
        super().__init__()
        self.active = autoencoder.active
        self.new_concepts = new_concepts
        for name in ("atoms", "centre", "encoder", "bias"):
            self.register_buffer(name, torch.tensor(getattr(autoencoder, f"{name}_"), dtype=torch.float32))

    def forward(self, embeddings: Tensor, original: Tensor) -> Tensor:
        original = original.detach()
        codes = self._encode(embeddings)
        before = self._encode(original)
        unexplained = embeddings - original - (codes - before) @ self.atoms
        return unexplained.square().mean() + self.new_concepts * (codes * (before == 0)).mean()

    def _encode(self, embeddings: Tensor) -> Tensor:
        scores = F.linear(embeddings - self.centre, self.encoder, self.bias)
        top = scores.topk(self.active)
        return torch.zeros_like(scores).scatter(1, top.indices, top.values.relu())


def carot_loss(
    logits: Tensor, teacher_logits: Tensor, projection: Tensor, *, orthogonality: float = 0.2, distillation: float = 1.5
) -> Tensor:
    """A two-tower model's contrastive loss, with self-distillation and an orthogonal projection. Oh et al. 2024.

    ``logits`` are the (batch, batch) similarities of images and texts, with matches on the diagonal. ``projection`` is
    the weight of the image tower's last linear layer. Keep the teacher as a moving average, as ``MeanTeacher`` does.
    """
    teacher = teacher_logits.detach()
    matches = torch.arange(len(logits), device=logits.device)
    contrastive = (F.cross_entropy(logits, matches) + F.cross_entropy(logits.T, matches)) / 2
    taught = (F.cross_entropy(logits, teacher.softmax(1)) + F.cross_entropy(logits.T, teacher.T.softmax(1))) / 2
    skew = torch.linalg.matrix_norm(projection @ projection.T - torch.eye(len(projection)).to(projection))
    return contrastive + orthogonality * skew + distillation * taught
