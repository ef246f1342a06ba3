"""An answer against a key, and against another answer."""

import re
from collections import Counter
from collections.abc import Sequence

from deadreckon.answers._text import as_number, as_option, final_answer, numbers, words

LETTERED = re.compile(r"([A-J])\.\s")
ENOUGH_OVERLAP = 0.6
"""Above the F1 of two names that share one word of two."""


def grade(answer: str, gold: str | Sequence[str]) -> bool:
    """Whether the final answer matches any of the keys.

    A key that is an option's letter needs that letter, and one that is a number needs the answer's last number. Other
    keys need their words, in order, inside the answer, or a word F1 of 0.6. Grading by text misses paraphrases, and
    passes an answer that denies the key or lists it among others.

    >>> dr.answers.grade("So she earns $1,250.00.", "1250"), dr.answers.grade("On July 4th, 1776", "1776-07-04")
    (True, True)
    """
    final = final_answer(answer)
    return any(_matches(final, final_answer(key)) for key in ([gold] if isinstance(gold, str) else gold))


def _matches(final: str, key: str) -> bool:
    if len(key) <= 3 and (option := as_option(key)):
        lettered = LETTERED.match(final)
        return option == (lettered[1] if lettered else as_option(final))
    if (number := as_number(key)) is not None:
        found = numbers(final)
        is_year = number.denominator == 1 and 1000 <= number <= 2100 and "\n" not in final
        if is_year or not found:
            return str(number) in words(final) or number in found
        return found[-1] == number
    said, wanted = words(final), words(key)
    if not wanted:
        return bool(key) and final == key
    return f" {' '.join(wanted)} " in f" {' '.join(said)} " or word_f1(said, wanted) >= ENOUGH_OVERLAP


def word_f1(one: Sequence[str], other: Sequence[str]) -> float:
    shared = sum((Counter(one) & Counter(other)).values())
    return 2 * shared / max(len(one) + len(other), 1)


def similarity(one: str, other: str, prompt: str = "") -> float:
    """How far two answers to one prompt agree, from 0 to 1.

    Final answers that are options or numbers agree or do not. Others get the share of the shorter one's words that the
    longer has too, once the prompt's words are dropped, since a full sentence repeats the question.

    >>> dr.answers.similarity("The capital of France is Paris.", "Paris", "What is the capital of France?")
    1.0
    """
    one, other = final_answer(one), final_answer(other)
    if one == other:
        return 1.0
    for read in (as_option, as_number):
        if len(one) + len(other) < 200 and None not in (first := read(one), second := read(other)):
            return float(first == second)
    asked = set(words(prompt))
    mine, theirs = set(words(one)), set(words(other))
    if mine - asked and theirs - asked:
        mine, theirs = mine - asked, theirs - asked
    return len(mine & theirs) / max(min(len(mine), len(theirs)), 1)
