"""A timeline on one screen."""

from rich.console import Group, RenderableType
from rich.text import Text

from deadreckon.report import _monitor_words as words
from deadreckon.report._figures import figure
from deadreckon.report._terminal import LEVEL_STYLES, table, text
from deadreckon.results.monitoring import Monitoring

MOST_ROWS = 12


def summary(result: Monitoring) -> RenderableType:
    level, headline = words.overall(result)
    rows = words.rows(result, words.notable(result, MOST_ROWS), detail=False)
    for row in rows:
        row[2] = text(row[2], LEVEL_STYLES.get(str(row[2]), "dim"))
    before = [f"{m.title} {figure(result.reference[m.name], m.is_share)}" for m in words.metrics(result)]
    lines = [f"On the reference: {', '.join(before)}. {words.LEGEND}"]
    if len(result.windows) > len(rows):
        lines[0] += f" These are the {len(rows)} most notable of {len(result.windows):,} windows; --out has the rest."
    return Group(
        Text.assemble((level.upper(), LEVEL_STYLES[level]), "  ", text(headline, "bold")),
        "",
        table(words.headers(result, False), rows, left=words.left_aligned(result, False)),
        "",
        *(text(line, "dim") for line in [*lines, *result.notes]),
    )
