"""Support and sameness of meaning, by a natural language inference model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from deadreckon import answers
from deadreckon._base.errors import UnsupportedError, import_extra, listing
from deadreckon._numerics.arrays import Array
from deadreckon.models._pretrained import pretrained

BATCH = 16
MOST_TOKENS = 512


class Entailment:
    """Scores whether one text follows from another. Any hub classifier with a label named ``entailment`` will do.

    A context is read in overlapping chunks, never cut short. Supported is not the same as true.
    """

    def __init__(self, model: str = "cross-encoder/nli-MiniLM2-L6-H768", *, device: str | None = None) -> None:
        self._model, self._tokeniser = pretrained(model, device, lambda _: "AutoModelForSequenceClassification")
        labels = {name.lower(): at for at, name in self._model.config.id2label.items()}
        if "entailment" not in labels:
            raise UnsupportedError(f"{model} has no label 'entailment'. Its labels are {listing(labels)}.")
        self._label = labels["entailment"]
        self._length = min(self._tokeniser.model_max_length, MOST_TOKENS)

    def sentence_support(self, answer: str, context: str) -> list[float]:
        """For each of the answer's sentences, the chance that the context's best chunk entails it."""
        claims = answers.sentences(answer)
        chunks = self._chunks(context)
        if not claims:
            return []
        chances = self._probabilities([(chunk, claim) for claim in claims for chunk in chunks])[:, self._label]
        return chances.reshape(len(claims), -1).max(axis=1).tolist()

    def same(self, one: str, other: str, prompt: str = "") -> bool:
        """Whether each answer, with the prompt before it, entails the other."""
        room = self._length // 4
        prompt = self._tokeniser.decode(self._ids(prompt)[-room:])
        one = f"{prompt} {one}".strip()
        other = f"{prompt} {other}".strip()
        return bool((self._probabilities([(one, other), (other, one)]).argmax(axis=1) == self._label).all())

    def annotate(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """A row of a log with ``sentence_scores``, and with the signals ``entailment`` and ``entailment_entropy``."""
        record = answers.checked(row)
        found = {}
        if "context" in record and (scores := self.sentence_support(record.get("answer", ""), record["context"])):
            record["sentence_scores"] = scores
            found["entailment"] = min(scores)
        if "samples" in record:
            prompt = record.get("prompt", "")
            found["entailment_entropy"] = answers.semantic_entropy(record["samples"], prompt, same=self.same)
        return record | {"signals": record.get("signals", {}) | found}

    def _ids(self, text: str) -> list[int]:
        return self._tokeniser(text, add_special_tokens=False, verbose=False)["input_ids"]

    def _chunks(self, context: str) -> list[str]:
        ids = self._ids(context)
        size = self._length // 2
        starts = range(0, max(len(ids) - size // 4, 1), size - size // 4)
        return [self._tokeniser.decode(ids[start : start + size]) for start in starts]

    def _probabilities(self, pairs: Sequence[tuple[str, str]]) -> Array:
        torch = import_extra("torch", "torch")
        parts = []
        for start in range(0, len(pairs), BATCH):
            premises, claims = map(list, zip(*pairs[start : start + BATCH], strict=True))
            inputs = self._tokeniser(
                premises, claims, padding=True, truncation=True, max_length=self._length, return_tensors="pt"
            )
            with torch.inference_mode():
                parts.append(self._model(**inputs.to(self._model.device)).logits.float().softmax(-1).cpu().numpy())
        return np.concatenate(parts)
