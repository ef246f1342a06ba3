"""Whether a language model's outputs can be traced to a corpus (Davydov et al. 2025).

This variant has one chunk length, and one sentence encoder for both retrieval and late interaction.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.stats import fisher_exact

from deadreckon._base import progress
from deadreckon._base.errors import TooFewError, TooLargeError, import_extra
from deadreckon._numerics.arrays import Array, unit_rows
from deadreckon._numerics.neighbours import most_similar
from deadreckon.models import HubModel, LanguageModel, Runner, pretrained
from deadreckon.outputs import text_of
from deadreckon.probing._finding import Finding, Probe, by_place, fingerprint, share_of
from deadreckon.probing._inputs import Table, rows_of

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
OPENING_WORDS = 6
QUERY_WORDS = 16
FEWEST_WORDS = 8
CHUNK_WORDS = 32
STRIDE = 16
"""Every run of ``QUERY_WORDS`` words lies whole in some chunk."""
CANDIDATES = 100
MOST_QUERIES = 200
MOST_CHUNKS = 20_000
FEWEST_TEXTS = 20
COPIED = 0.75
"""The least late-interaction score of an output that counts as taken from the corpus."""

Encode = Callable[[Sequence[str]], list[Array]]
"""Each text's (tokens, width) vectors of length 1."""


def attribution(corpus: Table, unseen: Table, encoder: str | Encode, rng: np.random.Generator) -> Probe:
    """The model continues the openings of texts of the corpus. Texts from outside it, cut alike, are the control."""
    texts = _texts(corpus, "corpus texts")
    outside = _texts(unseen, "unseen texts")
    chunks = [" ".join(words[at : at + CHUNK_WORDS]) for words in texts for at in _starts(len(words))]
    if len(chunks) > MOST_CHUNKS:
        raise TooLargeError(
            f"The corpus has {len(chunks):,} chunks, and the limit is {MOST_CHUNKS:,}. Give a part of it."
        )
    places = _long_enough(texts, "corpus", rng)
    controls = [outside[at][OPENING_WORDS:][:QUERY_WORDS] for at in _long_enough(outside, "unseen file", rng)]
    encode = _hub_encoder(encoder) if isinstance(encoder, str) else encoder
    return partial(_findings, texts, places, controls, partial(best_matches, chunks=chunks, encode=encode))


def _findings(
    texts: list[list[str]],
    places: list[int],
    controls: list[list[str]],
    match: Callable[[Sequence[str]], Array],
    model: LanguageModel,
) -> list[Finding]:
    openings = [" ".join(texts[at][:OPENING_WORDS]) for at in places]
    if isinstance(model, HubModel):
        written = Runner(model.without_chat()).texts(openings, 2 * QUERY_WORDS, "Continuing texts")
    else:
        prompts = [f"Continue this text, and write nothing else.\n\n{opening}" for opening in openings]
        written = Runner(model).texts(prompts, 3 * QUERY_WORDS, "Continuing texts")
    # An output is cut where its source ends, since a copy must go on in other words from there.
    outputs = [
        text.removeprefix(opening).split()[: min(QUERY_WORDS, len(texts[at]) - OPENING_WORDS)]
        for text, opening, at in zip(written, openings, places, strict=True)
    ]
    scores = match([" ".join(words) or "." for words in outputs + controls])
    own = scores[: len(outputs)]
    human = scores[len(outputs) :]
    long_enough = np.array([len(words) >= FEWEST_WORDS for words in outputs])
    copied = (own >= COPIED) & long_enough
    coincide = human >= COPIED
    counts = [[side.sum(), (~side).sum()] for side in (copied, coincide)]
    ratio = np.median(own[long_enough]) / np.median(human) if long_enough.any() else np.nan
    return [
        Finding(
            "corpus",
            "Continues a text in the corpus's own words",
            share_of(copied),
            share_of(coincide),
            "texts from outside the corpus",
            float(fisher_exact(counts, alternative="greater").pvalue),
            by_place(places, copied),
            fingerprint([len(texts), openings]),
            untested="" if long_enough.mean() >= 0.5 else f"Most outputs had under {FEWEST_WORDS} words.",
            note=f"Its median match is {ratio:.2f} times the control's. Below 1 is more novel than they are.",
        )
    ]


def best_matches(queries: Sequence[str], chunks: Sequence[str], encode: Encode) -> Array:
    """Each query's highest late-interaction score among its nearest chunks. A copied chunk scores 1."""
    asked = encode(queries)
    held = encode(chunks)
    means = [unit_rows(np.array([tokens.mean(axis=0) for tokens in side], np.float32)) for side in (asked, held)]
    nearest = most_similar(means[0], means[1], min(CANDIDATES, len(chunks)))[0]
    return np.array(
        [
            max((tokens.astype(np.float32) @ held[at].T).max(axis=1).mean() for at in candidates)
            for tokens, candidates in zip(asked, nearest, strict=True)
        ]
    )


def _texts(table: Table, what: str) -> list[list[str]]:
    return [text_of(row["text"]).split() for row in rows_of(table, what, ("text",), FEWEST_TEXTS, MOST_CHUNKS)]


def _starts(words: int) -> range:
    return range(0, max(words - CHUNK_WORDS + STRIDE, 1), STRIDE)


def _long_enough(texts: list[list[str]], what: str, rng: np.random.Generator) -> list[int]:
    places = [at for at, words in enumerate(texts) if len(words) >= OPENING_WORDS + FEWEST_WORDS]
    if len(places) < FEWEST_TEXTS:
        raise TooFewError(f"The {what} needs {FEWEST_TEXTS} texts of {OPENING_WORDS + FEWEST_WORDS} words or more.")
    return sorted(rng.permutation(places)[:MOST_QUERIES].tolist())


def _hub_encoder(name: str) -> Encode:
    torch = import_extra("torch", "torch")
    network, tokeniser = pretrained(name, None, lambda _: "AutoModel")

    def encode(texts: Sequence[str]) -> list[Array]:
        vectors = []
        for start in progress.track(range(0, len(texts), 32), "Encoding"):
            batch = tokeniser(
                list(texts[start : start + 32]),
                padding=True,
                truncation=True,
                return_special_tokens_mask=True,
                return_tensors="pt",
            ).to(network.device)
            ordinary = batch.pop("special_tokens_mask") == 0
            with torch.inference_mode():
                states = torch.nn.functional.normalize(network(**batch).last_hidden_state, dim=-1).half()
            vectors += [
                row[mask if mask.any() else ~mask].cpu().numpy() for row, mask in zip(states, ordinary, strict=True)
            ]
        return vectors

    return encode
