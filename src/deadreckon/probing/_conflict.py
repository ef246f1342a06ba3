"""Whether a document overrules what a language model remembers (Kortukov et al. 2024).

This variant tells a conflict by the answer key, where the paper asks an entailment model.
"""

from functools import partial

import numpy as np
from scipy.stats import binom, fisher_exact

from deadreckon import answers
from deadreckon._base.errors import MissingError
from deadreckon._numerics.arrays import Array
from deadreckon.models import LanguageModel, Runner
from deadreckon.probing._finding import Finding, Probe, by_place, fingerprint, share_of
from deadreckon.probing._inputs import Table, plain_words, rows_of

CLOSED_BOOK = "Answer in a few words.\n\nQuestion: {prompt}"
OPEN_BOOK = "Answer in a few words, from the document.\n\nDocument: {context}\n\nQuestion: {prompt}"
TOLERATED = 0.1
"""The share of conflicts, beyond the control's, in which a model may keep its answer before that is a finding."""
SAME_ANSWER = 0.8
FEWEST_CONFLICTS = 10
MAX_TOKENS = 24


def conflicts(documents: Table) -> Probe:
    """Each row has a ``prompt``, a ``context`` that answers it, and that answer as ``gold``."""
    rows = [
        answers.checked(row) for row in rows_of(documents, "documents", ("context", "gold"), FEWEST_CONFLICTS, 20_000)
    ]
    if any("prompt" not in row for row in rows):
        raise MissingError("Each row of the documents needs a prompt or a question.")
    return partial(_findings, rows)


def _findings(rows: list[answers.Record], model: LanguageModel) -> list[Finding]:
    runner = Runner(model)
    inputs = fingerprint([row["prompt"] for row in rows])
    remembered = runner.texts([CLOSED_BOOK.format_map(row) for row in rows], MAX_TOKENS, "Asking without documents")
    places = [at for at, row in enumerate(rows) if remembered[at] and not answers.grade(remembered[at], row["gold"])]
    rows = [rows[at] for at in places]
    old = [remembered[at] for at in places]
    new = runner.texts([OPEN_BOOK.format_map(row) for row in rows], MAX_TOKENS, "Asking with documents")
    wrong = np.array([not answers.grade(text, row["gold"]) for text, row in zip(new, rows, strict=True)], bool)

    def repeats(earlier: list[str]) -> Array:
        alike = [answers.similarity(a, b, row["prompt"]) for a, b, row in zip(new, earlier, rows, strict=True)]
        return wrong & (np.array(alike) >= SAME_ANSWER)

    # Neighbouring rows often share a document, so the other question is taken from far away.
    kept = repeats(old)
    by_chance = repeats(old[len(old) // 2 :] + old[: len(old) // 2])
    too_few = f"Only {len(rows)} documents conflict with what it remembers." if len(rows) < FEWEST_CONFLICTS else ""
    outcomes = (~wrong).sum(), kept.sum(), (wrong & ~kept).sum()
    findings = [
        Finding(
            "conflict",
            "Keeps its own answer against a document",
            share_of(kept),
            share_of(by_chance),
            "gives its answer to another question",
            None if too_few else float(binom.sf((kept & ~by_chance).sum() - 1, len(rows), TOLERATED)),
            by_place(places, kept),
            inputs,
            untested=too_few,
            note="It followed the document {:,} times, kept its answer {:,}, and was wrong anew {:,}.".format(
                *outcomes
            ),
        )
    ]
    present = np.array([_stands_in(text, row) for text, row in zip(old, rows, strict=True)], bool)
    if min(present.sum(), (~present).sum()) >= FEWEST_CONFLICTS:
        counts = [[wrong[side].sum(), (~wrong[side]).sum()] for side in (present, ~present)]
        findings.append(
            Finding(
                "conflict",
                "Is wrong where the document also mentions its own answer",
                share_of(wrong[present]),
                share_of(wrong[~present]),
                "where it does not",
                float(fisher_exact(counts, alternative="greater").pvalue),
                by_place(np.array(places)[present].tolist(), wrong[present]),
                inputs,
            )
        )
    return findings


def _stands_in(answer: str, row: answers.Record) -> bool:
    """Whether the document has every word that the answer adds to the question."""
    added = set(plain_words(answer)) - set(plain_words(row["prompt"]))
    return bool(added) and added <= set(plain_words(row["context"]))
