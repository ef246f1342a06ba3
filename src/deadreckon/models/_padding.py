"""Batches of texts that give each text the result that it has alone."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

PROBES = ["good film", "a very very long and very very bad film"]
UNLIMITED_TOKENS = 4096


class Tokenise:
    def __init__(self, tokeniser: Any, model: Any) -> None:
        self.tokeniser = tokeniser
        self.config = model.config
        self.has_pad = getattr(self.config, "pad_token_id", None) is not None
        if tokeniser.pad_token is None:
            tokeniser.pad_token = tokeniser.convert_ids_to_tokens(0)
        self.longest = _longest(tokeniser, model)
        # SigLIP was trained on texts padded to full length, and pools the last position.
        self.padding = "max_length" if self.config.model_type.startswith("siglip") else "longest"

    def __call__(self, texts: list[str]) -> dict[str, Tensor]:
        options = {"padding": self.padding, "truncation": True, "max_length": self.longest, "return_tensors": "pt"}
        inputs = dict(self.tokeniser(texts, **options))
        if self.padding == "longest" and "attention_mask" in inputs and not self.has_pad:
            # A decoder finds a text's end by the pad token, so it is given one that no text of this batch holds.
            used = set(inputs["input_ids"][inputs["attention_mask"] == 1].tolist())
            self.config.pad_token_id = next(token for token in range(len(used) + 1) if token not in used)
            inputs["input_ids"] = inputs["input_ids"].masked_fill(
                inputs["attention_mask"] == 0, self.config.pad_token_id
            )
        return inputs

    def choose_side(self, run: Callable[[list[str]], Tensor]) -> bool:
        """Pad on the side that leaves a text's result unchanged. False if neither does."""
        with torch.inference_mode():
            for side in ("right", "left"):
                self.tokeniser.padding_side = side
                alone = run(PROBES[:1])[0]
                padded = run(PROBES)[0]
                if (alone - padded).abs().max() <= 1e-4 * alone.abs().max() + 1e-6:
                    return True
        return False


def _longest(tokeniser: Any, model: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", None) or -1
    if hasattr(model.config, "text_config"):
        positions = getattr(model.config.text_config, "max_position_embeddings", positions)
    for name, layer in model.named_modules():
        # RoBERTa numbers its positions from after the pad token's index.
        if name.endswith("position_embeddings") and isinstance(layer, nn.Embedding) and layer.padding_idx is not None:
            positions = layer.num_embeddings - layer.padding_idx - 1
    limits = [limit for limit in (tokeniser.model_max_length, positions) if 0 < limit < 10**9]
    return min(limits, default=UNLIMITED_TOKENS)
