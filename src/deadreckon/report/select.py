"""A selection's summary."""

from rich.console import Group, RenderableType

from deadreckon.report._format import percent, short
from deadreckon.report._terminal import facts, table, text
from deadreckon.results.selection import SelectionRecord


def summary(result: SelectionRecord) -> RenderableType:
    [method] = result.methods_used
    rows = [("Method", f"{method.name}: {method.summary}" + (f" ({method.citation})" if method.citation else ""))]
    if classes := result.classes:
        shares = [f"{short(name)} {percent(share, 0)}" for name, share in list(classes.items())[:10]]
        rows.append(("Classes", ", ".join(shares) + (f" and {len(classes) - 10:,} more" if len(classes) > 10 else "")))
    rows.append(("Wrote", result.out))
    parts: list[RenderableType] = [
        text(f"Chose {result.chosen_rows:,} of {result.pool.rows:,} rows", "bold"),
        "",
        facts(rows),
    ]
    if result.fidelity:
        names = ("precision", "recall", "density", "coverage")
        figures = [
            (f"{side} rows", *(f"{getattr(own, name):.2f}" for name in names)) for side, own in result.fidelity.items()
        ]
        parts += ["", table(("Against the target", *names), figures)]
        parts.append(text("These measure likeness to the target, not the accuracy that training will reach.", "dim"))
    if method.name == "match":
        parts.append(
            text(
                "The method match picks the rows that train a linear head best. For the rows most like the target: "
                "--method nearest.",
                "dim",
            )
        )
    return Group(*parts)
