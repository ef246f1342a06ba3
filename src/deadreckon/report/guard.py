"""A guard's promises, and the tally of its decisions, for the terminal."""

import math

from rich.console import Group, RenderableType

from deadreckon._base.errors import listing
from deadreckon.metrics import metric_named
from deadreckon.report._format import Json, number, percent, short, span
from deadreckon.report._terminal import facts, text
from deadreckon.results.guarding import DecisionTally, GuardDescription

MOST_CLASSES = 6
MODELS = {
    "classification": "classifier",
    "regression": "regressor",
    "answers": "language model",
    "multilabel": "multi-label model",
    "masks": "segmentation model",
    "tokens": "token classifier",
    "anomalies": "stream of rows without a model",
}
OUTPUTS = {"regression": "Predictions", "answers": "Answers", "anomalies": "No model's output"}
SET_ITEMS = {"set_size": "classes", "labels": "labels", "entities": "entities"}
SHIFTS = {
    None: "Not checked.",
    "none": "None was detected.",
    "label": "A new mix of classes.",
    "covariate": "The inputs changed.",
    "novel": "Some rows are of a new kind.",
    "mixed": "Both the inputs and the mix of classes changed.",
}
REASONS = {
    "uncertain": "too uncertain",
    "novel": "unlike the reference",
    "no_threshold": "no threshold meets the promise",
}


def summary(guard: GuardDescription) -> RenderableType:
    counts = guard.rows
    sides = [f"{counts[side]:,} {side} rows" for side in ("reference", "target", "sample") if counts[side]]
    rows: list[tuple[str, object]] = [
        ("Fitted on", ", ".join(sides)),
        ("Shift", SHIFTS[guard.shift]),
    ]
    objective = guard.objective
    metric = metric_named(objective["metrics"][0], guard.task)
    if figure := guard.performance:
        value = (percent if metric.is_share else number)(figure.value)
        basis = "from the sample" if counts["sample"] else "estimated"
        rows.append(
            (metric.title, f"{value} ({span(figure, metric.is_share)}) on the target without the guard, {basis}.")
        )
    if objective["threshold"] is not None:
        decided = "Predicted" if objective["positive"] is None else f"Class {objective['positive']}"
        rows.append(("Decision", f"{decided} from a score of {objective['threshold']:g}."))
    rows.append(("Remedy", guard.remedy.summary))
    promises: list[tuple[str, object]] = []
    for name, promise in guard.promises.items():
        tag = text(promise.basis.capitalize() + ": ", "bold green" if promise.basis == "guaranteed" else "bold yellow")
        promises.append((name.capitalize(), text("") + tag + text(promise.statement)))
    promises.append(("Assumes", list(guard.promises.values())[:2][-1].assumption.capitalize() + "."))
    expected = guard.expected
    side = "target" if counts["target"] else "reference"
    promises.append(
        ("Expect", f"On the {side}, {percent(expected['accepted'])} of the rows are accepted{_size(expected)}.")
    )
    if shares := {name: x for name, x in list(guard.accepted_by_class.items())[:MOST_CLASSES] if math.isfinite(x)}:
        parts = [f"{percent(share)} of those predicted as {short(name)}" for name, share in shares.items()]
        promises.append(("", f"Accepted: {', '.join(parts)}."))
    promises.append(("Needs", _needs(guard)))
    title = f"Guard for a {MODELS[guard.task]}"
    return Group(
        text(title, "bold"), text(""), facts([*rows, ("", ""), *promises, *(("Note", n) for n in guard.notes)])
    )


def tally(result: DecisionTally) -> RenderableType:
    total = result.rows
    rows: list[tuple[str, object]] = [("Rows", f"{total:,}"), ("Accepted", _part(result.accepted, total))]
    rows += [("Deferred", f"{_part(n, total)}: {REASONS[why]}") for why, n in result.deferred.items() if n]
    if result.set_size is not None:
        rows.append(("Set size", f"{number(result.set_size)} classes on average"))
    if measured := result.measured:
        on = f"measured on {measured['rows']:,} labelled rows"
        for name, label in (("coverage", "Coverage"), ("risk", "Accepted but wrong")):
            if (figure := measured.get(name)) and math.isfinite(figure.value):
                rows.append((label, f"{percent(figure.value)} ({span(figure)}), {on}"))
        for row in measured.get("classes", [])[:MOST_CLASSES]:
            covered, wrong, kept = (percent(row[name].value) for name in ("coverage", "risk", "kept"))
            figures = f"{covered} covered, {kept} found or deferred"
            if math.isfinite(row["risk"].value):
                figures += f"; {wrong} of its accepted predictions are wrong"
            rows.append((f"Class {short(row['class'])}", figures))
    return facts([*rows, *(("Warning", text(warning, "yellow")) for warning in result.notes)])


def _part(count: int, total: int) -> str:
    return f"{count:,} ({percent(count / total)})"


def _size(expected: Json) -> str:
    for key, items in SET_ITEMS.items():
        if key in expected:
            return f", and sets hold {number(expected[key])} {items} on average"
    if "image_share" in expected:
        return f", and sets cover {percent(expected['image_share'])} of an image on average"
    return f", and {_width(expected['width'])}" if "width" in expected else ""


def _width(width: float) -> str:
    return "the intervals are endless" if not math.isfinite(width) else f"the median interval is {number(width)} wide"


def _needs(guard: GuardDescription) -> str:
    parts = [f"Scores for {listing(guard.classes)}" if guard.classes else OUTPUTS[guard.task]]
    for name, detail in guard.needs.items():
        if not detail:
            continue
        named = {"embeddings": f"embeddings of {detail} dimensions", "member_logits": f"{detail} members' logits"}.get(
            name, name
        )
        parts.append(f"the {name} {listing(detail)}" if name in ("features", "signals") else named)
    return "; ".join(parts) + "."
