"""A language model from the hub or a folder, run here in batches."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from deadreckon._base.errors import import_extra
from deadreckon.models._language import TOP_LOGPROBS, Completion, Refused, Reply, Request
from deadreckon.models._pretrained import pretrained


class HubModel:
    """It is loaded on first use, so that a finished run needs no model."""

    def __init__(self, name: str, batch_size: int, device: str | None) -> None:
        self.name = name
        self.batch_size = batch_size
        self.device = device
        self.chats = True
        """Whether prompts go through the tokeniser's chat template, if it has one."""

    @classmethod
    def around(cls, network: Any, tokeniser: Any, batch_size: int) -> "HubModel":
        """A network that is in memory already."""
        model = cls(network.name_or_path or type(network).__name__, batch_size, None)
        model.loaded = network, _padding(network, copy.deepcopy(tokeniser))
        return model

    def without_chat(self) -> "HubModel":
        """The same network, continuing plain text as it did in pretraining."""
        plain = HubModel(self.name, self.batch_size, self.device)
        plain.loaded = self.loaded
        plain.chats = False
        return plain

    @cached_property
    def loaded(self) -> tuple[Any, Any]:
        """The network and its tokeniser."""
        model, tokeniser = pretrained(self.name, self.device, _kind)
        return model, _padding(model, tokeniser)

    def complete(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        if not requests:
            return
        prompts = [self.encoded(request.messages) for request in requests]
        limit = getattr(self.loaded[0].config, "max_position_embeddings", None)
        fitting = []
        for at, request in enumerate(requests):
            if limit and len(prompts[at]) + request.max_tokens > limit:
                yield at, Refused(f"its {len(prompts[at]):,} tokens and the answer exceed the model's {limit:,}.")
            else:
                fitting.append(at)

        def settings(at: int) -> tuple[Any, ...]:
            return requests[at].max_tokens, requests[at].count, requests[at].temperature, requests[at].logprobs

        for _, alike in groupby(sorted(fitting, key=lambda at: (settings(at), len(prompts[at]))), settings):
            rows = list(alike)
            first = requests[rows[0]]
            size = max(1, self.batch_size // first.count)
            for batch in (rows[start : start + size] for start in range(0, len(rows), size)):
                completions = self._generate(
                    [prompts[at] for at in batch for _ in range(first.count)], requests[batch[0]]
                )
                for place, at in enumerate(batch):
                    yield at, completions[place * first.count : (place + 1) * first.count]

    def encoded(self, messages: Sequence[Mapping[str, str]]) -> list[int]:
        tokeniser = self.loaded[1]
        if not (self.chats and tokeniser.chat_template):
            return tokeniser("\n\n".join(message["content"] for message in messages))["input_ids"]
        text = tokeniser.apply_chat_template(list(messages), add_generation_prompt=True, tokenize=False)
        return tokeniser(text, add_special_tokens=False)["input_ids"]

    def _generate(self, prompts: list[list[int]], request: Request) -> list[Completion]:
        torch = import_extra("torch", "torch")
        model, tokeniser = self.loaded
        inputs = tokeniser.pad({"input_ids": prompts}, return_tensors="pt").to(model.device)
        # A model's own defaults for top-k, top-p and penalties would change what the samples are samples of.
        options = {"do_sample": request.temperature > 0, "num_beams": 1, "repetition_penalty": 1.0}
        if request.temperature > 0:
            options |= {"temperature": request.temperature, "top_k": 0, "top_p": 1.0}
        recorder = _Recorder()
        with torch.inference_mode(), torch.random.fork_rng():
            torch.manual_seed(request.seed)
            sequences = model.generate(
                **inputs,
                **options,
                max_new_tokens=request.max_tokens,
                pad_token_id=tokeniser.pad_token_id,
                logits_processor=[recorder] if request.logprobs else None,
            )
        recorder.note_choice(sequences)
        ends = model.generation_config.eos_token_id
        ends = set(ends) if isinstance(ends, list) else {ends}
        start = 1 if model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        completions = []
        for row, ids in enumerate(sequences[:, start:].tolist()):
            ids = ids[: next((at + 1 for at, token in enumerate(ids) if token in ends), len(ids))]
            text = tokeniser.decode(ids, skip_special_tokens=True).strip()
            details = recorder.of(row, ids, tokeniser) if request.logprobs else ()
            completions.append(Completion(text, "stop" if ids[-1] in ends else "length", *details))
        return completions


class _Recorder:
    """Keeps each step's chosen and top log-probabilities. All the logits of a long batch would take gigabytes."""

    def __init__(self) -> None:
        self.last: Any = None
        self.chosen: list[list[float]] = []
        self.tops: list[tuple[list[list[float]], list[list[int]]]] = []

    def __call__(self, sequences: Any, scores: Any) -> Any:
        self.note_choice(sequences)
        self.last = scores.float().log_softmax(dim=-1)
        values, ids = self.last.topk(TOP_LOGPROBS)
        self.tops.append((values.tolist(), ids.tolist()))
        return scores

    def note_choice(self, sequences: Any) -> None:
        if self.last is not None:
            self.chosen.append(self.last.gather(1, sequences[:, -1:])[:, 0].tolist())

    def of(self, row: int, ids: list[int], tokeniser: Any) -> tuple[list[str], list[float], list[dict[str, float]]]:
        # A token's text is what it adds to the text before it, since some tokenisers drop a lone token's space.
        texts = [tokeniser.decode(ids[:end], skip_special_tokens=True).rstrip("\ufffd") for end in range(len(ids) + 1)]
        tokens = [texts[at + 1][len(texts[at]) :] for at in range(len(ids))]
        alternatives = []
        for values, others in self.tops[: len(ids)]:
            pairs = zip(others[row], values[row], strict=True)
            alternatives.append({tokeniser.decode([other]): value for other, value in reversed(list(pairs))})
        return tokens, [step[row] for step in self.chosen[: len(ids)]], alternatives


def _padding(model: Any, tokeniser: Any) -> Any:
    tokeniser.padding_side = "right" if model.config.is_encoder_decoder else "left"
    tokeniser.pad_token = tokeniser.pad_token or tokeniser.eos_token
    return tokeniser


def _kind(config: Any) -> str:
    return "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
