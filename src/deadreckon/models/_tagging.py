"""A token classifier's scores, one row for each word of a text."""

from typing import Any

import torch
from torch import Tensor

from deadreckon._base.errors import UnsupportedError
from deadreckon.models._images import Unreadable


class Words:
    """Words are what spaces part. Each is scored at its first piece that holds a letter or a digit."""

    def __init__(self, tokeniser: Any, longest: int) -> None:
        if not tokeniser.is_fast:
            raise UnsupportedError(
                "its tokeniser cannot say which word a piece is from. Save it with a tokenizer.json."
            )
        self.tokeniser = tokeniser
        self.longest = longest

    def checked(self, text: str) -> str:
        """A text that would be cut short is skipped, since its last entities would count as missed."""
        text = " ".join(text.split())
        if len(self.tokeniser(text, verbose=False)["input_ids"]) > self.longest:
            raise Unreadable(f"it has over {self.longest} tokens, so split it into sentences")
        if (self._pieces(text) < 0).any():
            raise Unreadable("the tokeniser drops one of its words")
        return text

    def logits(self, texts: list[str], logits: Tensor, mask: Tensor | None) -> Tensor:
        """(batch, words, tags), padded with NaN."""
        rows = [
            (own if mask is None else own[mask[at] == 1])[self._pieces(text).to(own.device)]
            for at, (text, own) in enumerate(zip(texts, logits, strict=True))
        ]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=torch.nan)

    def _pieces(self, text: str) -> Tensor:
        """For each word the position of its piece, or -1."""
        offsets = self.tokeniser(text, return_offsets_mapping=True)["offset_mapping"]
        any_piece: dict[int, int] = {}
        lettered: dict[int, int] = {}
        for at, (start, stop) in enumerate(offsets):
            if piece := text[start:stop].strip():
                word = text.count(" ", 0, stop - 1)
                any_piece.setdefault(word, at)
                if any(map(str.isalnum, piece)):
                    lettered.setdefault(word, at)
        return torch.tensor([lettered.get(word, any_piece.get(word, -1)) for word in range(text.count(" ") + 1)])
