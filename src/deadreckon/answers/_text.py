"""Words, sentences and final answers, normalised so that two spellings of one answer compare equal."""

import re
import unicodedata
from datetime import date
from fractions import Fraction
from functools import lru_cache

WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\d+(?:\.\d+)?|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+")
"""Chinese and Japanese are written without spaces, so each of their characters counts as a word."""
ARTICLES = frozenset(("a", "an", "the"))
SMALL_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
DIGITS = {word: str(number) for number, word in enumerate(SMALL_NUMBERS)}
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
MONTH = r"(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?(?:ember)?|oct(?:ober)?|"
MONTH += r"nov(?:ember)?|dec(?:ember)?)\.?"
DAY = r"(\d{1,2})(?:st|nd|rd|th)?"
DAY_FIRST = re.compile(rf"\b{DAY} (?:of )?{MONTH},? (\d{{4}})\b")
MONTH_FIRST = re.compile(rf"\b{MONTH} {DAY},? (\d{{4}})\b")
ISO_DATE = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)\b")
THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
ACCENTS = re.compile("[\u0300-\u036f]")
NUMBER = re.compile(r"(?<![\w.])(-?)[$€£]?(\d{1,30}/[1-9]\d{0,30}|\d{0,30}\.\d{1,30}|\d{1,30})(?!\d)")
OPTION = re.compile(r"(?:(?i:option) )?(?:\(([A-Ja-j])\)(?:[\s.:].*)?|([A-J])[):].*|([A-Ja-j])\.?)", re.DOTALL)
FINAL = re.compile(r"(?:####|^A:|\bans\s*=|\b(?:final )?answer(?: is\b:?|:))[ \t*]*(\S.*)", re.IGNORECASE)
BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}")
LATEX_FRACTION = re.compile(r"\\d?frac\{(\d+)\}\{(\d+)\}")
SENTENCE_END = re.compile(
    r"(?<=[^\d\s][.!?])\s+(?![a-z\s])|(?<=\d\d[.!?])\s+(?![a-z\s])|(?<=[。\uff01\uff1f])|\s*\n\s*"
)
"""A full stop after a lone digit numbers a list, and ends no sentence."""


def folded(text: str) -> str:
    """Without letter case, accents and thousands separators."""
    if not text.isascii():
        text = ACCENTS.sub("", unicodedata.normalize("NFKD", text)).replace("\u2212", "-")
    return THOUSANDS.sub("", text.casefold())


@lru_cache(maxsize=64)
def words(text: str) -> tuple[str, ...]:
    """The words, without articles unless there is nothing else, with small numbers as digits and dates as one word."""
    found = [DIGITS.get(word, word) for word in WORD.findall(_with_plain_dates(folded(text)))]
    return tuple(word for word in found if word not in ARTICLES) or tuple(found)


def _with_plain_dates(text: str) -> str:
    def written(year: str, month: str, day: str, whole: str) -> str:
        try:
            found = date(int(year), int(month) if month.isdecimal() else MONTHS.index(month[:3]) + 1, int(day))
        except ValueError:
            return whole
        return f"{found.year} {found.month}.{found.day:02}"

    if not re.search(r"\d{4}", text):
        return text
    text = ISO_DATE.sub(lambda m: written(m[1], m[2], m[3], m[0]), text)
    text = DAY_FIRST.sub(lambda m: written(m[3], m[2], m[1], m[0]), text)
    return MONTH_FIRST.sub(lambda m: written(m[3], m[1], m[2], m[0]), text)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Where each sentence or line starts and ends."""
    breaks = [found.span() for found in SENTENCE_END.finditer(text)]
    spans = zip([0, *(end for _, end in breaks)], [*(start for start, _ in breaks), len(text)], strict=True)
    return [(start, end) for start, end in spans if text[start:end].strip()]


def sentences(text: str) -> list[str]:
    """The sentences and lines of a text: the claims that are scored for support.

    >>> dr.answers.sentences("It opened in 1889. It is 330.5 m tall.")
    ['It opened in 1889.', 'It is 330.5 m tall.']
    """
    return [text[start:end].strip() for start, end in sentence_spans(text)]


def final_answer(text: str) -> str:
    r"""What a worked solution ends in: a ``\boxed{}``, or what follows a marker on its last line. Else the whole text.

    >>> dr.answers.final_answer("3 + 4 = 7 apples.\n#### 7")
    '7'
    """
    text = text.rpartition("</think>")[2].strip()
    if boxed := BOXED.findall(text):
        return LATEX_FRACTION.sub(r"\1/\2", boxed[-1]).strip()
    marked = FINAL.search(text.rpartition("\n")[2].strip())
    return marked[1].strip(" *") if marked else text


def numbers(text: str) -> list[Fraction]:
    text = folded(text).strip()
    return [Fraction(sign + digits) for sign, digits in NUMBER.findall(DIGITS.get(text.rstrip("."), text))]


def as_number(text: str) -> Fraction | None:
    """The value of a text that is one number, with at most a currency sign or a per cent sign."""
    plain = folded(text).strip(" .%*$€£")
    whole = NUMBER.fullmatch(DIGITS.get(plain, folded(text).strip(" %*").rstrip(".$€£ ")))
    return Fraction(whole[1] + whole[2]) if whole else None


def as_option(text: str) -> str | None:
    """The letter of an answer such as ``B``, ``(b)`` or ``B) Paris``."""
    found = OPTION.fullmatch(text.strip(" *\n"))
    return (found[1] or found[2] or found[3]).upper() if found else None
