"""A head whose attribution is part of its prediction."""

from torch import Tensor, nn
from torch.nn import functional as F

FLOOR = 1e-8


class CALM(nn.Module):
    """Replaces pooling and the head. It returns log-probabilities, so train with ``nll_loss``. Kim et al. 2021.

    It can be trained on frozen maps. The gradient of the attention's sum is kept, as in the paper's formula. This
    variant has a softplus in place of the attention's relu, which silenced whole maps for good during training.
    """

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.classify = nn.Conv2d(channels, classes, 1)
        self.attend = nn.Conv2d(channels, 1, 1)

    def attribution(self, maps: Tensor) -> Tensor:
        """(batch, classes, height, width) joint probabilities of each class and the position of its cue."""
        return self._log_joint(maps).exp()

    def forward(self, maps: Tensor) -> Tensor:
        return self._log_joint(maps).logsumexp((2, 3))

    def _log_joint(self, maps: Tensor) -> Tensor:
        attention = F.softplus(self.attend(maps)) + FLOOR
        return self.classify(maps).log_softmax(1) + (attention / attention.sum((2, 3), keepdim=True)).log()
