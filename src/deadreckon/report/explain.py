"""An explanation's page and summary."""

from functools import cache
from pathlib import Path

from rich.console import Group, RenderableType

from deadreckon.report._format import p_value, percent, short, span
from deadreckon.report._terminal import facts, text
from deadreckon.results.explanation import (
    Concept,
    Concepts,
    ExplanationRecord,
    FoundShortcut,
    Predictions,
    Slice,
    Value,
)

TITLES = {
    "failure_directions": "Failure directions",
    "domino": "Domino",
    "spotlight": "Spotlight",
    "low_confidence": "Least confident rows (baseline)",
}
CLASSES_ON_PAGE = 10
CONCEPTS_ON_PAGE = 6
NONE_FOUND = (
    "No hidden attribute passed the test on held-out rows. This does not rule one out: "
    "a shortcut is missed if few rows go against it. More rows, and --train, help."
)
MIRRORS_DECISION = (
    "The rows against it are nearly the same as the model's errors. Either the model decides by this attribute alone, "
    "or the attribute is just its prediction, as in a fine-tuned network's last layer. If the examples show no "
    "difference but that, do not repair it: run explain on the embeddings of an earlier layer or another encoder."
)


def _headline(result: ExplanationRecord) -> str:
    if not result.shortcuts:
        return "No shortcut was found"
    first = result.shortcuts[0]
    if first.mirrors_decision:
        return "Unclear: a hidden attribute explains the errors, but it may be just the model's own decision"
    return (
        f"Possible shortcut: accuracy falls from {percent(first.accuracy_with.value, 0)} to "
        f"{percent(first.accuracy_against.value, 0)} on the {percent(first.share_against, 0)} of rows against it"
    )


def _finding(found: FoundShortcut) -> str:
    return (
        f"A hidden attribute with {len(found.values)} values has its class's usual value in "
        f"{percent(1 - found.share_against, 0)} of rows. Accuracy is {percent(found.accuracy_with.value)} there, "
        f"and {percent(found.accuracy_against.value)} ({span(found.accuracy_against)}) on the rest."
    )


def _test(found: FoundShortcut) -> str:
    return (
        f"Each row was placed by a fit that left it out. Within their classes, rows against the shortcut err more "
        f"(p-value {p_value(found.p_value)}). {percent(found.recognisable, 0)} of them still lean towards their own "
        "class, where wrong labels would give 50%."
    )


def _value(value: Value) -> str:
    classes = ", ".join(map(short, value.usual_for[:8])) + (" and others" if len(value.usual_for) > 8 else "")
    names = f" It goes with {', '.join(short(name, 60) for name in value.names)}." if value.names else ""
    return f"Value {value.value} is usual for {classes}.{names}"


def _command(result: ExplanationRecord, found: FoundShortcut) -> str:
    train = "" if result.train_source is None else " --train TRAIN"
    seed = f" --seed {result.seed}" if result.seed else ""
    return f"deadreckon repair REFERENCE{train} --shortcut {found.number}{seed} --out repaired"


def _slice_row(found: Slice) -> tuple[str, ...]:
    accuracies = percent(found.accuracy.value), span(found.accuracy), percent(found.accuracy_elsewhere)
    return TITLES[found.method], f"{found.rows:,}", *accuracies, ", ".join(found.names)


def _concept_title(concept: Concept) -> str:
    names = ", ".join(short(name, 40) for name in concept.names)
    return f"Concept {concept.number}: {names}" if names else f"Concept {concept.number}"


def _concept(concept: Concept) -> str:
    sentences = [f"It is in {percent(concept.share, 0)} of the reference's rows"]
    if concept.target_share is not None:
        sentences[0] += f" and {percent(concept.target_share, 0)} of the target's"
    if concept.reliance is not None:
        raised = sorted(concept.reliance.items(), key=lambda pair: -pair[1])[:3]
        classes = ", ".join(f"{short(name)} by {value:.2f}" for name, value in raised if value > raised[0][1] / 4)
        sentences.append(f"It raises the logit of {classes or 'no class'}")
        sentences.append(f"Without it, {percent(concept.changed)} of predictions change")
    return ". ".join(sentences) + "."


def _concepts(concepts: Concepts) -> str:
    words = (
        f"{len(concepts.found)} concepts recur across seeds, and hold {percent(concepts.recurring_atoms, 0)} of the "
        f"atoms. All atoms explain {percent(concepts.variance_explained, 0)} of the variance of held-out embeddings"
    )
    if concepts.found and concepts.found[0].reliance is None:
        return f"{words}. The scores are not linear in these embeddings, so reliance is left out."
    return f"{words}, and leave {percent(concepts.unexplained, 0)} of the logits' variance."


def _shifted(result: ExplanationRecord) -> list[Concept]:
    shifted = [concept for concept in (result.concepts.found if result.concepts else ()) if concept.shifted]
    return sorted(shifted, key=lambda concept: -abs((concept.target_share or 0) - concept.share))[:CONCEPTS_ON_PAGE]


def _attributed(found: Predictions) -> str:
    if not found.passed:
        return f"No attribution method passed both checks on {found.checked_rows} rows, so none is shown."
    return f"Of the methods that passed both checks on {found.checked_rows} rows, {found.method} did best."


def _check_rows(found: Predictions) -> list[tuple[str, ...]]:
    return [
        (c.method, percent(c.deletion.value), span(c.deletion), f"{c.randomisation:.2f}", "yes" if c.passed else "no")
        for c in found.checks
    ]


def summary(result: ExplanationRecord) -> RenderableType:
    rows = [] if result.shortcuts else [("Shortcuts", NONE_FOUND)]
    for found in result.shortcuts:
        rows += [(f"Shortcut {found.number}", _finding(found)), *(("", _value(value)) for value in found.values)]
        if found.mirrors_decision:
            rows.append(("", MIRRORS_DECISION))
    if result.slices:
        each = "; ".join(f"{TITLES[found.method]} {percent(found.accuracy.value, 0)}" for found in result.slices)
        rows.append(("Slices", f"Accuracy on each method's worst tenth of held-out rows: {each}."))
    if result.concepts:
        rows.append(("Concepts", _concepts(result.concepts)))
    for concept in _shifted(result)[:3]:
        shares = f"{percent(concept.share, 0)} to {percent(concept.target_share, 0)}"
        rows.append(("Changed", f"{_concept_title(concept)}, from {shares} of rows."))
    if result.predictions:
        rows.append(("Attributions", _attributed(result.predictions)))
    rows += [("Skipped", f"{part}: {why}") for part, why in result.skipped.items()]
    if result.shortcuts:
        command = _command(result, result.shortcuts[0])
        rows.append(("Next", f"Look at the examples on the page. If the attribute should not matter: {command}"))
    return Group(text(_headline(result), "bold"), "", facts(rows))


def page(result: ExplanationRecord) -> str:
    from deadreckon.report._heatmaps import heatmap
    from deadreckon.report._page import render
    from deadreckon.report._thumbnails import thumbnail

    @cache
    def picture(path: str | None) -> str:
        """A relative path may start from the working folder or from the file that names it."""
        return thumbnail(path) or thumbnail(path and str(Path(result.source).parent / path))

    return render(
        "explain.html",
        result=result,
        headline=_headline(result),
        none_found=NONE_FOUND,
        mirrors_decision=MIRRORS_DECISION,
        finding=_finding,
        tested=_test,
        described=_value,
        command=_command,
        titles=TITLES,
        slices=[_slice_row(found) for found in result.slices],
        about_concepts=_concepts,
        concept_title=_concept_title,
        about_concept=_concept,
        shifted=_shifted(result),
        attributed=_attributed,
        check_rows=_check_rows,
        heatmap=heatmap,
        picture=picture,
        most_classes=CLASSES_ON_PAGE,
        most_concepts=CONCEPTS_ON_PAGE,
    )
