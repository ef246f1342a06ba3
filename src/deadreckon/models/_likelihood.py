"""How likely a language model finds a given continuation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import import_extra
from deadreckon._numerics.arrays import Array
from deadreckon.models._generating import HubModel

IGNORED = -100


def log_likelihoods(model: HubModel, prompts: Sequence[str], continuations: Sequence[str]) -> Array:
    """The summed log-probability of each continuation after its prompt, as plain text."""
    torch = import_extra("torch", "torch")
    network, tokeniser = model.loaded

    def padded(rows: list[list[int]], filler: int) -> Any:
        tensors = [torch.tensor(row) for row in rows]
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=filler).to(network.device)

    sums: list[float] = []
    for start in progress.track(range(0, len(prompts), model.batch_size), "Scoring"):
        batch = slice(start, start + model.batch_size)
        before = tokeniser(list(prompts[batch]))["input_ids"]
        after = tokeniser(list(continuations[batch]), add_special_tokens=False)["input_ids"]
        if network.config.is_encoder_decoder:
            given = before
            wanted = padded(after, IGNORED)
            options = {"decoder_input_ids": network.prepare_decoder_input_ids_from_labels(wanted)}
        else:
            pairs = list(zip(before, after, strict=True))
            given = [(prompt + rest)[:-1] for prompt, rest in pairs]
            wanted = padded([[IGNORED] * (len(prompt) - 1) + rest for prompt, rest in pairs], IGNORED)
            options = {}
        mask = padded([[1] * len(row) for row in given], 0)
        with torch.inference_mode():
            logits = network(input_ids=padded(given, tokeniser.pad_token_id), attention_mask=mask, **options).logits
            losses = torch.nn.functional.cross_entropy(logits.flatten(0, 1).float(), wanted.flatten(), reduction="none")
        sums += (-losses.view_as(wanted).sum(dim=1)).tolist()
    return np.array(sums)
