"""An answer against a key, and against another answer."""

import re
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from deadreckon.answers._text import BOXED, FINAL, ISO_DATE, as_number, as_option, final_answer, folded, numbers, words

LEADING_LETTER = re.compile(
    r"[\s*(]*(?:(?i:option) )?(?:([B-HJ])(?![\w+#])|([AI])(?=[ \t]*(?:$|[^\w\s']|\n|because\b)))"
)
"""A and I are also words, so they count as an option only before punctuation."""
NAMED_OPTION = re.compile(r"(?i:\b(?:option|choice) is\b):?[ \t*]*(\S.*)")
LISTED_OPTION = re.compile(r"^\s*\(?([A-J])[.):]\s+(.+)$", re.MULTILINE)
SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
SCALED = re.compile(rf"(?<![\d.])(\d{{1,12}}(?:\.\d{{1,3}})?) ({'|'.join(SCALES)})\b")
LETTER_A = re.compile(r"(?<=\w )A\b(?! \w)")
"""As in "vitamin A", where it is no article."""
SYMBOLS = re.compile(r"[\\^{+#=_]|^[^a-zA-Z\x80-\uffff]*[(:][^a-zA-Z\x80-\uffff]*$|^-|\w-$")
DENIALS = ("not", "non", "never")
ENOUGH_OVERLAP = 0.6
"""Above the F1 of one word against three."""


def grade(answer: str, gold: str | Sequence[str], *, prompt: str = "") -> bool:
    """Whether the final answer matches any of the keys.

    A key that is an option's letter needs that letter, or that option's text as the ``prompt`` lists it. A number needs
    the answer's last number. A key with symbols needs those very characters. Other keys need their words in the answer,
    in order and not after "not", or an answer that is most of the key. Grading by text misses paraphrases, and passes
    an answer that lists the key among others.

    >>> dr.answers.grade("So she earns $1,250.00.", "1250"), dr.answers.grade("On July 4th, 1776", "1776-07-04")
    (True, True)
    """
    return any(_matches(answer, final_answer(key), prompt) for key in ([gold] if isinstance(gold, str) else gold))


def _matches(answer: str, key: str, prompt: str) -> bool:
    if len(key) <= 3 and (option := as_option(key)):
        return option == _chosen_option(_marked(answer), prompt)
    if (number := as_number(_in_digits(key))) is not None:
        return _gives_number(_in_digits(_marked(answer)), number)
    if SYMBOLS.search(key) and not ISO_DATE.search(key):
        return _gives_symbols(final_answer(answer), key)
    return _gives_words(final_answer(answer), key)


def _marked(answer: str) -> str:
    """The final answer, also where an explanation follows the line that states it."""
    text = answer.rpartition("</think>")[2].strip()
    if not BOXED.search(text):
        for line in reversed(text.splitlines()):
            if found := FINAL.search(line.strip()) or NAMED_OPTION.search(line):
                return found[1].strip(" *")
    return final_answer(text)


def _chosen_option(final: str, prompt: str) -> str | None:
    if letter := LEADING_LETTER.match(final):
        return letter[1] or letter[2]
    if option := as_option(final):
        return option
    options = dict(LISTED_OPTION.findall(prompt))
    named = [option for option, text in options.items() if _holds(words(final), words(text))]
    return named[0] if len(named) == 1 else None


def _in_digits(text: str) -> str:
    return SCALED.sub(lambda found: str(Fraction(found[1]) * SCALES[found[2]]), folded(text))


def _gives_number(final: str, number: Fraction) -> bool:
    found = numbers(final)
    is_year = number.denominator == 1 and 1000 <= number <= 2100 and "\n" not in final
    if is_year or not found:
        return str(number) in words(final) or number in found
    return found[-1] == number


def _gives_symbols(final: str, key: str) -> bool:
    """Spaces and LaTeX's dollar signs do not matter. No sign or letter may touch the key."""
    wanted = r"\s*".join(map(re.escape, "".join(folded(key).strip("$").split())))
    return re.search(rf"(?<![\w+\-\\^/]){wanted}(?![\w+\-#\\^/])", folded(final)) is not None


def _gives_words(final: str, key: str) -> bool:
    given, wanted = (words(LETTER_A.sub("lettera", text)) for text in (final, key))
    if not wanted:
        return bool(key) and final == key
    if _holds(given, wanted):
        return True
    if any(word in DENIALS for word in set(given) ^ set(wanted)):
        return False
    one_within_the_other = set(given) <= set(wanted) or set(wanted) <= set(given)
    return one_within_the_other and word_f1(given, wanted) >= ENOUGH_OVERLAP


def _holds(given: tuple[str, ...], wanted: tuple[str, ...]) -> bool:
    """Whether the wanted words stand together somewhere, and are not denied there."""
    starts = [at for at in range(len(given)) if given[at : at + len(wanted)] == wanted]
    return bool(wanted) and any(at == 0 or given[at - 1] not in DENIALS for at in starts)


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
    one = final_answer(one)
    other = final_answer(other)
    if one == other:
        return 1.0
    for read in (as_option, as_number):
        if len(one) + len(other) < 200 and None not in (first := read(one), second := read(other)):
            return float(first == second)
    asked = set(words(prompt))
    mine = set(words(one))
    theirs = set(words(other))
    if mine - asked and theirs - asked:
        mine = mine - asked
        theirs = theirs - asked
    return len(mine & theirs) / max(min(len(mine), len(theirs)), 1)
