"""Greedy decoding by several language models at once, across their tokenisers."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from deadreckon._base import progress
from deadreckon._base.errors import OptionError, UnsupportedError, import_extra
from deadreckon._numerics.arrays import Array
from deadreckon.models import HubModel, language_model, said_by_user

END = ""
"""Every model's end of text, in the joint vocabulary."""
ANCHOR = "="
"""Text is encoded and decoded behind this, since some tokenisers add or drop a space at the start."""
SHARPENED_ABOVE = 0.1


def causal_model(model: Any) -> HubModel:
    hub = language_model(model)
    if not isinstance(hub, HubModel) or hub.loaded[0].config.is_encoder_decoder:
        raise UnsupportedError(f"{hub.name} must be a causal model that is run here, since its insides are needed.")
    return hub


class Member:
    """One model, with the text of each of its tokens. Its cache is cut back to wherever a new sequence departs."""

    def __init__(self, model: Any) -> None:
        self.hub = causal_model(model)
        self.network, self.tokeniser = self.hub.loaded
        self.anchor = self.tokeniser.encode(ANCHOR, add_special_tokens=False)
        decoded = self.tokeniser.batch_decode(
            [[*self.anchor, token] for token in range(len(self.tokeniser))], clean_up_tokenization_spaces=False
        )
        # A token that is part of a character has no text that another model could be given.
        self.texts: list[str | None] = [None if "\ufffd" in text else text[len(ANCHOR) :] or None for text in decoded]
        for token in self.tokeniser.all_special_ids:
            self.texts[token] = None
        for token in np.atleast_1d(self.network.generation_config.eos_token_id):
            self.texts[token] = END
        self.tokens = {text: token for token, text in reversed(list(enumerate(self.texts)))}
        self._cached: list[int] = []
        self._cache: Any = None
        # The supported releases of transformers have two names for it.
        has_cache = "cache" in inspect.signature(self.network.forward).parameters
        self._cache_name = "cache" if has_cache else "past_key_values"

    def prompt(self, text: str) -> list[int]:
        return self.hub.encoded(said_by_user(text))

    def encode(self, text: str) -> list[int]:
        if text and text in self.tokens:
            return [self.tokens[text]]
        behind = self.tokeniser.encode(ANCHOR + text, add_special_tokens=False)
        if behind[: len(self.anchor)] == self.anchor:
            return behind[len(self.anchor) :]
        return self.tokeniser.encode(text, add_special_tokens=False)

    def probabilities(self, ids: list[int], last: int = 1) -> Array:
        """(last, vocabulary) for the token after each of the last positions."""
        torch = import_extra("torch", "torch")
        same = [old == new for old, new in zip(self._cached, ids[:-last], strict=False)]
        kept = [*same, False].index(False)
        if kept and kept < len(self._cached):
            self._cache.crop(kept - len(self._cached))
        with torch.inference_mode():
            new = torch.tensor([ids[kept:]], device=self.network.device)
            cache = {self._cache_name: self._cache if kept else None}
            result = self.network(new, use_cache=True, logits_to_keep=last, **cache)
        self._cached = list(ids)
        self._cache = getattr(result, self._cache_name)
        return result.logits[0, -last:, : len(self.texts)].float().softmax(dim=-1).cpu().numpy()


class Union:
    """The joint vocabulary, in which tokens with the same text are one."""

    def __init__(self, vocabularies: Sequence[Sequence[str | None]], weights: Sequence[float] | None) -> None:
        shares = np.ones(len(vocabularies)) if weights is None else np.array(weights, float)
        if not vocabularies or shares.shape != (len(vocabularies),) or not (shares > 0).all():
            raise OptionError("Give at least one model, and a weight above 0 for each.")
        self.weights = shares / shares.sum()
        self.texts = list(dict.fromkeys(text for own in vocabularies for text in own if text is not None))
        self.places: dict[str | None, int] = {text: at for at, text in enumerate(self.texts)}
        self.maps = [np.array([self.places.get(text, len(self.texts)) for text in own]) for own in vocabularies]

    def spread(self, member: int, probs: Array) -> Array:
        joint = np.bincount(self.maps[member], probs, len(self.texts) + 1)[:-1]
        return joint / max(joint.sum(), 1e-300)

    def mixture(self, joint: Sequence[Array]) -> Array:
        return self.weights @ np.array(joint)


def gac(
    models: Sequence[Any],
    prompts: Sequence[str],
    *,
    weights: Sequence[float] | None = None,
    threshold: float = 1.0,
    max_tokens: int = 64,
) -> list[str]:
    """Each prompt's answer, with every token chosen by the models' mean probability (Yu et al. 2024).

    Where the first model's top probability exceeds ``threshold``, it decides alone. The models are causal ones, named
    as for ``dr.probe``. A character that no model has a whole token for cannot be written.
    """
    members = [Member(model) for model in models]
    union = Union([member.texts for member in members], weights)
    written = []
    for prompt in progress.track(prompts, "Decoding"):
        contexts = [member.prompt(prompt) for member in members]
        text = ""
        for _ in range(max_tokens):
            chances = union.spread(0, members[0].probabilities(contexts[0])[0])
            if threshold >= 1 or chances.max() <= threshold:
                rest = [union.spread(at, members[at].probabilities(contexts[at])[0]) for at in range(1, len(members))]
                chances = union.mixture([chances, *rest])
            if (piece := union.texts[chances.argmax()]) == END:
                break
            text += piece
            contexts = [context + member.encode(piece) for context, member in zip(contexts, members, strict=True)]
        written.append(text.strip())
    return written


def safe(models: Sequence[Any], prompts: Sequence[str], *, draft: int = 5, max_tokens: int = 64) -> list[str]:
    """The first model drafts, and the others check ``draft`` tokens in one pass (Yun et al. 2025).

    All decide together, as in ``gac``, only where they disagree and the text ends on a token boundary for each.
    """
    members = [Member(model) for model in models]
    union = Union([member.texts for member in members], None)
    if draft < 1:
        raise OptionError("draft must be at least 1.")
    return [_safe(members, union, prompt, draft, max_tokens) for prompt in progress.track(prompts, "Decoding")]


def _safe(members: list[Member], union: Union, prompt: str, draft: int, max_tokens: int) -> str:
    drafter = members[0]
    pieces = list[str]()
    while len(pieces) < max_tokens and END not in pieces:
        ids = drafter.prompt(prompt) + [token for piece in pieces for token in drafter.encode(piece)]
        drafted = list[str]()
        beliefs = []
        while len(drafted) < min(draft, max_tokens - len(pieces)) and END not in drafted:
            beliefs.append(union.spread(0, drafter.probabilities(ids)[0]))
            drafted.append(union.texts[beliefs[-1].argmax()])
            ids += drafter.encode(drafted[-1])
        checks = [_checked(member, prompt, "".join(pieces), drafted) for member in members[1:]]
        for step, piece in enumerate(drafted):
            views = [check[step] for check in checks]
            pieces.append(piece)
            if any(view is None for view in views):
                continue
            joint = [beliefs[step], *(union.spread(at, view) for at, view in enumerate(views, 1) if view is not None)]
            mixture = union.mixture(joint)
            place = union.places[piece]
            if mixture[place] <= 0.5 and any(own.argmax() != place for own in joint):
                pieces[-1] = union.texts[sharpened(mixture, beliefs[step], union.texts).argmax()]
                if pieces[-1] != piece:
                    break
    return "".join(pieces).strip()


def _checked(member: Member, prompt: str, settled: str, drafted: list[str]) -> list[Array | None]:
    """The member's probabilities before each drafted piece. None where that lies inside one of its own tokens."""
    tokens = member.encode(settled + "".join(drafted))
    starts = [member.encode(settled + "".join(drafted[:step])) for step in range(len(drafted))]
    on_boundary = [tokens[: len(start)] == start for start in starts]
    if not any(on_boundary):
        return [None] * len(drafted)
    first = min(len(start) for start, fits in zip(starts, on_boundary, strict=True) if fits)
    probs = member.probabilities(member.prompt(prompt) + tokens, len(tokens) - first + 1)
    return [probs[len(start) - first] if fits else None for start, fits in zip(starts, on_boundary, strict=True)]


def sharpened(mixture: Array, drafter: Array, texts: Sequence[str]) -> Array:
    """An undecided mixture, with longer tokens' mass moved to the drafter's likely tokens that begin them."""
    if mixture.max() >= 0.5:
        return mixture
    result = mixture.copy()
    likely = [at for at in np.flatnonzero(drafter > SHARPENED_ABOVE).tolist() if texts[at].strip()]
    for at in sorted(likely, key=lambda at: -len(texts[at])):
        longer = [place for place, text in enumerate(texts) if text.startswith(texts[at]) and place not in likely]
        result[at] += result[longer].sum()
        result[longer] = 0
    return result
