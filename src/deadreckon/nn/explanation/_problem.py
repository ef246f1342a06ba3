"""Images, tables and tokens in one form: numbers, what replaces them, and the margin that they explain."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from deadreckon._base.errors import InputError
from deadreckon.nn.tensors import output_of

BATCH = 16


@dataclass(frozen=True)
class Problem:
    """A part is a pixel, a column or a token. It spans ``axis`` of the inputs: channels, or an embedding's width."""

    model: nn.Module
    inputs: Tensor
    baseline: Tensor
    """Of the same shape. A part that must stay, such as padding, equals its input."""
    axis: int | None
    keywords: Mapping[str, Tensor]
    """A text model's other arguments."""
    targets: Tensor

    @classmethod
    def of(cls, model: nn.Module, given: Any, baseline: Tensor | None) -> Self:
        if isinstance(given, Mapping):
            inputs, blank, keywords = _embedded(model, given, baseline)
            axis: int | None = 2
        else:
            inputs = given
            blank = _blank(given, baseline)
            keywords = {}
            axis = 1 if inputs.ndim == 4 else None
        problem = cls(model, inputs, blank, axis, keywords, torch.zeros(len(inputs)))
        return replace(problem, targets=problem.all_logits(inputs).argmax(1))

    def take(self, rows: Any) -> Self:
        keywords = {name: values[rows] for name, values in self.keywords.items()}
        parts = {"inputs": self.inputs[rows], "baseline": self.baseline[rows], "targets": self.targets[rows]}
        return replace(self, keywords=keywords, **parts)  # type: ignore[arg-type]

    def logits(self, inputs: Tensor, *extra: Tensor) -> Tensor:
        if self.axis == 2:
            logits = output_of(self.model(inputs_embeds=inputs, **dict(zip(self.keywords, extra, strict=True))))
        else:
            logits = output_of(self.model(inputs)).reshape(len(inputs), -1)
        return torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits

    def all_logits(self, inputs: Tensor) -> Tensor:
        batches = zip(*(values.split(BATCH) for values in (inputs, *self.keywords.values())), strict=True)
        return torch.cat([self.logits(*batch) for batch in batches])

    def margin(self, inputs: Tensor, targets: Tensor, *extra: Tensor) -> Tensor:
        """The log-odds of the target class. Its probability would saturate."""
        logits = self.logits(inputs, *extra)
        own = targets[:, None]
        return logits.gather(1, own)[:, 0] - logits.scatter(1, own, -torch.inf).logsumexp(1)

    def by_part(self, values: Tensor) -> Tensor:
        return values if self.axis is None else values.sum(self.axis)

    def spread(self, parts: Tensor) -> Tensor:
        return parts if self.axis is None else parts.unsqueeze(self.axis)

    @property
    def removable(self) -> Tensor:
        return self.by_part((self.inputs != self.baseline).float()) > 0

    def without(self, values: Tensor, share: float) -> Tensor:
        """The inputs with that share of each row's parts replaced, the highest values first. Ties fall at random."""
        removable = self.removable.flatten(1)
        shuffle = torch.randperm(removable.shape[1])
        ranked = values.flatten(1).masked_fill(~removable, -torch.inf)[:, shuffle]
        ranks = shuffle.to(values.device)[ranked.argsort(dim=1, descending=True, stable=True)].argsort(1)
        removed = ranks < (share * removable.sum(1, keepdim=True)).round()
        return torch.where(self.spread(removed.reshape(values.shape)), self.baseline, self.inputs)


def _blank(inputs: Any, baseline: Tensor | None) -> Tensor:
    if not isinstance(inputs, Tensor) or not inputs.is_floating_point() or inputs.ndim not in (2, 4) or not len(inputs):
        raise InputError("Give a floating-point batch of images or table rows, or what a tokeniser returns.")
    if not inputs.isfinite().all():
        raise InputError("The inputs hold NaN or infinite values. Fill them as the model's training did.")
    if baseline is None:
        baseline = inputs.mean((0, 2, 3), keepdim=True) if inputs.ndim == 4 else inputs.mean(0)
    return torch.as_tensor(baseline).to(inputs).expand_as(inputs)


def _embedded(
    model: Any, given: Mapping[str, Tensor], baseline: Tensor | None
) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
    if not {"input_ids", "special_tokens_mask"} <= given.keys() or not hasattr(model, "get_input_embeddings"):
        raise InputError(
            'Give a transformers model, and tokenise with return_tensors="pt" and return_special_tokens_mask=True.'
        )
    inputs = model.get_input_embeddings()(given["input_ids"])
    blank = torch.where(given["special_tokens_mask"].bool()[..., None], inputs, 0.0 if baseline is None else baseline)
    return inputs, blank, {name: given[name] for name in given if name not in ("input_ids", "special_tokens_mask")}
