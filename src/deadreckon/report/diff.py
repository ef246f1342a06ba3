"""A comparison of two versions, as a page and as a terminal summary."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType

from deadreckon.paired import Difference, GuardCheck, Loser
from deadreckon.report._figures import figure, ranged
from deadreckon.report._format import number, p_value, percent, short
from deadreckon.report._page import render, with_code
from deadreckon.report._paired_words import change_text, example_table, margin_text, signed
from deadreckon.report._terminal import LEVEL_STYLES, facts, text

LEVELS = {"pass": "ok", "undecided": "caution", "fail": "alarm"}
DECISIONS = {
    "regression": "predictions",
    "embedding": "nearest neighbours",
    "answers": "answers",
    "masks": "masks",
    "multilabel": "sets of labels",
    "tokens": "sets of entities",
}
ERROR_UNITS = {"regression": False}
"""Whether a task's error is a share. Most are."""
TITLES = {
    "confidence": "Mean confidence",
    "ece": "Calibration error (ECE)",
    "brier": "Brier score",
    "nll": "Log loss",
    "median_move": "Median change of a prediction",
    "move_at_90": "Nine in ten change by less than",
    "largest_move": "Largest change",
    "neighbours_kept": "Nearest ten neighbours kept",
    "accepted": "Rows accepted",
    "coverage": "Coverage",
    "risk": "Errors among accepted rows",
}
SHARES = ("confidence", "ece", "neighbours_kept")
LABEL = "`deadreckon label OLD NEW --changed --out sheet.csv`"


def headline(found: Difference) -> str:
    changed = f"{percent(found.churn.value)} of {found.rows:,} {DECISIONS.get(found.task, 'decisions')} changed"
    if not found.changes:
        return f"{changed}."
    change = next((change for change in found.changes if change.gate == found.gate), found.changes[0])
    where = " on the labelled rows" if found.basis == "partly_labelled" else ""
    return f"{change.title} moves by {change_text(change)}{where}, and {changed}."


def reasons(found: Difference) -> Iterator[str]:
    deciding = [change for change in found.changes if change.gate == found.gate]
    if found.gate == "pass" and len(deciding) < max(1, len(found.changes)):
        yield f"At most {percent(found.churn.high)} of decisions change, so no labels could show a loss of the margin."
    elif found.basis == "partly_labelled":
        yield (
            f"Only {found.labelled_rows:,} rows have labels, and those need not be typical. The gate decides only "
            "if the other rows could not overturn it."
        )
    elif deciding:
        verbs = {"pass": "is ruled out", "fail": "is clearly exceeded", "undecided": "is neither ruled out nor shown"}
        margins = ", ".join(f"{margin_text(change)} in {change.title}" for change in deciding)
        yield f"The tolerated loss ({margins}) {verbs[found.gate]}."
    elif found.task == "embedding":
        yield "Embeddings have no metric to gate. A search index that was built on the old ones must be built again."
    else:
        yield "Without labels, a changed decision may be a loss or a gain."
    if outcomes := found.outcomes:
        yield (
            f"Of the changed rows with labels, {outcomes.broken:,} got worse and {outcomes.fixed:,} got better"
            + (f"; {outcomes.neither:,} are no better or worse." if outcomes.neither else ".")
        )
    if any(found.unmatched):
        only_old, only_new = found.unmatched
        yield f"{only_old:,} old and {only_new:,} new rows have no partner with the same id, and are left out."
        if only_old:
            yield "The gate passes only if the rows that the new version lacks could not overturn it."


def next_step(found: Difference) -> str:
    if found.gate != "undecided" or found.task == "embedding":
        return ""
    if found.unmatched[0]:
        return f"Run the new version on the {found.unmatched[0]:,} rows that it lacks, or drop them from the old one."
    if found.basis in ("unlabelled", "partly_labelled"):
        return f"Label about 50 rows: {LABEL}, then run diff again with `--labels sheet.csv`."
    if found.labels_needed:
        return f"About {found.labels_needed:,} more labels may settle it. Add `--labels` to `label` for them."
    return "The change is too close to the margin for these rows. Compare on more rows, or set another `--tolerance`."


def guard_sentence(check: GuardCheck) -> str:
    if check.refusal:
        return f"The old guard cannot read the new outputs: {check.refusal} Fit a new one."
    old, new = (percent(side.value) for side in check.figures["accepted"])
    verdicts = {
        True: "Its promises still hold on these rows.",
        False: "It breaks its promise on the new version. Fit a new one.",
        None: "Too few rows have labels to show that its promises hold. Fit a new one to be safe.",
    }
    return f"The old guard accepts {new} of the new version's rows, against {old}. {verdicts[check.holds]}"


def _loser_tables(found: Difference) -> list[tuple[str, str, Sequence[Loser]]]:
    rise = "Rise in error"
    slices = ("Slices that lose", rise) if found.basis == "measured" else ("Slices that change most", "Changed")
    tables = [("Classes that lose", rise, found.classes), ("Groups that lose", rise, found.groups)]
    return [table for table in (*tables, (*slices, found.slices)) if table[2]]


def _rise(found: Difference, loser: Loser) -> str:
    if found.basis != "measured":
        return percent(loser.rise)
    is_share = ERROR_UNITS.get(found.task, True)
    return signed(loser.rise, is_share) + (" points" if is_share else "")


def _shown(name: str, value: float) -> str:
    return percent(value) if name in SHARES else number(value)


def summary(found: Difference) -> RenderableType:
    rows: list[tuple[str, object]] = [("Why", " ".join(reasons(found)))]
    if len(found.changes) > 1:
        rows += [(change.title, f"{change_text(change)}: {change.gate}") for change in found.changes]
    for title, measure, losers in _loser_tables(found):
        rows.append(
            (title.split()[0], f"{measure}: " + "; ".join(f"{short(x.name, 50)} {_rise(found, x)}" for x in losers[:4]))
        )
    if found.moves:
        rows.append(("Moves", "; ".join(f"{short(m.old)} to {short(m.new)}: {m.rows:,}" for m in found.moves[:4])))
    others = [
        f"{TITLES[name]}: {_shown(name, old)} to {_shown(name, new)}" for name, (old, new) in found.figures.items()
    ]
    others = others[:2] + [f"{TITLES[name]}: {_shown(name, value)}" for name, value in found.distances.items()]
    if others:
        rows.append(("Outputs", ". ".join(others) + "."))
    if found.guard:
        rows.append(("Guard", guard_sentence(found.guard)))
    if step := next_step(found):
        rows.append(("Next", step))
    verdict = text(f"{found.gate.upper()}  ", LEVEL_STYLES[LEVELS[found.gate]]) + text(headline(found), "bold")
    return Group(verdict, text(""), facts(rows))


def page(found: Difference) -> str:
    changes = [
        (c.title, figure(c.old, c.is_share), figure(c.new, c.is_share), change_text(c), margin_text(c), c.gate)
        for c in found.changes
    ]
    losers = [
        (title, measure, [(x.name, f"{x.rows:,}", _rise(found, x), p_value(x.p_value)) for x in rows[:15]])
        for title, measure, rows in _loser_tables(found)
    ]
    outputs = [(TITLES[name], _shown(name, old), _shown(name, new)) for name, (old, new) in found.figures.items()]
    outputs += [(TITLES[name], "", _shown(name, value)) for name, value in found.distances.items()]
    guard = [
        (
            TITLES[name],
            percent(check.promised[name]) if name in check.promised else "",
            *(ranged(s, True) for s in sides),
        )
        for check in ([found.guard] if found.guard else [])
        for name, sides in check.figures.items()
    ]
    return render(
        "diff.html",
        found=found,
        level=LEVELS[found.gate],
        headline=headline(found),
        reasons=" ".join(reasons(found)),
        churn=ranged(found.churn, True),
        step=with_code(next_step(found)),
        changes=changes,
        losers=losers,
        moves=[(move.old, move.new, f"{move.rows:,}") for move in found.moves],
        outputs=outputs,
        guard=guard,
        guard_sentence=guard_sentence(found.guard) if found.guard else "",
        examples=example_table(found.examples, ("Old", "New")),
    )
