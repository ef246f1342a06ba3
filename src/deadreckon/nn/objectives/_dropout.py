"""Fine-tuning with very large dropout."""

import copy
from functools import partial

from torch import Tensor, nn
from torch.nn import functional as F

from deadreckon._base.errors import check_fraction
from deadreckon.nn.tensors import head_name


def large_dropout(model: nn.Module, *, rate: float = 0.9, head: str | None = None) -> nn.Module:
    """A copy of a pretrained model that drops most of its head's inputs while it trains (Zhang and Bottou 2024).

    The head must then lean on all the features that pretraining found. It needs wide features, and is not for
    training from scratch. The weights keep their names, so the result loads into the original model.
    """
    network = copy.deepcopy(model)
    layer = network.get_submodule(head_name(network, head))
    layer.register_forward_pre_hook(partial(_drop, check_fraction("rate", rate)))
    return network


def _drop(rate: float, layer: nn.Module, args: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return F.dropout(args[0], rate, layer.training), *args[1:]
