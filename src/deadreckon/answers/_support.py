"""How much of an answer its context bears out, by shared words. It misses negation, and fails across languages."""

from collections.abc import Sequence
from itertools import pairwise

from deadreckon.answers._text import sentences, words


def support_signals(answer: str, context: str) -> dict[str, float]:
    """The share of the answer's words and word pairs that the context has, and the share in its worst sentence.

    Also how many distinct words and numbers the context lacks, since one invented fact makes an answer wrong.

    >>> dr.answers.support_signals("x y z", "x y w")["support_bigrams"]
    0.5
    """
    answer_words = words(answer)
    known = words(context)
    if not answer_words:
        return {}
    share = _share(answer_words, set(known))
    missing = set(answer_words) - set(known)
    return {
        "support_words": share,
        "support_bigrams": _share(list(pairwise(answer_words)), set(pairwise(known)))
        if len(answer_words) > 1
        else share,
        "support_worst_sentence": min(sentence_support(answer, context)),
        "unsupported_words": len(missing),
        "unsupported_numbers": sum(word[0].isdigit() for word in missing),
    }


def sentence_support(answer: str, context: str) -> list[float]:
    """For each of the answer's ``sentences``, the share of its words that the context has."""
    known = set(words(context))
    return [_share(words(sentence), known) for sentence in sentences(answer)]


def _share(items: Sequence[object], known: set[str] | set[tuple[str, str]]) -> float:
    return sum(item in known for item in items) / len(items) if items else 1.0
