"""An adaptation's terminal summary."""

from rich.console import Group, RenderableType

from deadreckon._base.errors import listing
from deadreckon._base.methods import Method
from deadreckon.report._format import Json, percent, span
from deadreckon.report._terminal import facts, text


def summary(result: Json, method: Method) -> RenderableType:
    alone = result["method"] == "none"
    headline = f"Adapted by {method.name}: {percent(result['changed'])} of {result['rows']:,} predictions changed."
    rows: list[tuple[str, object]] = [("Why", " ".join(result["reasons"]))]
    if not alone:
        rows.insert(0, ("Method", method.summary + (f" ({method.citation})" if method.citation else "")))
    if result["new_classes"]:
        rows.append(("New classes", listing(result["new_classes"])))
    if measured := result["measured"]:
        sides = (f"{percent(figure['value'])} {side} ({span(figure)})" for side, figure in measured.items())
        rows.append(("Accuracy", f"{', '.join(sides)}, measured on the target's own labels."))
    if gain := result["gain"]:
        value, low, high = (f"{100 * gain[end]:+.0f}" for end in ("value", "low", "high"))
        rows.append(("Gain", f"{value} points of accuracy ({low} to {high}), by cross-validation on the labels."))
    if result["trials"]:
        ranked = sorted(result["trials"].items(), key=lambda pair: -pair[1])
        rows.append(("Tried", text(", ".join(f"{name} {percent(value, 0)}" for name, value in ranked))))
        rows.append(("", "These are cross-validated on few labels, so they are rough, and the best one is optimistic."))
    elif not measured and result["shift"] and result["shift"]["kind"] != "none":
        purpose = "may win some accuracy back" if alone else "would check the gain, which has not been measured"
        rows.append(("Next", f"About 30 labels {purpose}: run `deadreckon label`, then adapt with --labels."))
    return Group(text("The model was left alone." if alone else headline, "bold"), text(""), facts(rows))
