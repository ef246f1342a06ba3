"""A comparison in words and table rows, and its terminal summary."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from deadreckon._base.results import Interval
from deadreckon.report._format import number, percent
from deadreckon.report._terminal import facts, table, text
from deadreckon.results.comparison import ComparisonRecord, Entry

OVERVIEW = ("accuracy", "nll", "ece", "mae", "mse", "shifted_accuracy", "shifted_nll", "shifted_mae", "shifted_mse")
LEADER_HEADERS = ("Task", "Best", "Value", "Best rival", "Lead", "Clear")
GAIN_HEADERS = ("Ensemble", "Task", "Best member", "Mean of all", "Gain", "Clear")


def shown(task: str, value: float | None) -> str:
    if task.endswith("accuracy"):
        return percent(value)
    return number(value) if value is None or not abs(value) < 10 or task.endswith(("mae", "mse")) else f"{value:.4f}"


def gap(task: str, interval: Interval | None) -> str:
    """A difference with its range; between accuracies, in points."""
    if interval is None:
        return ""
    value, low, high = (shown(task, end).removesuffix("%") for end in (interval.value, interval.low, interval.high))
    return f"{value}{' pt' if task.endswith('accuracy') else ''} ({low} to {high})"


def is_clear(interval: Interval | None) -> bool:
    return interval is not None and interval.low > 0


def label(entry: Entry) -> str:
    return entry.model + (f" · {entry.score.replace('_', ' ')}" if entry.score else "")


def main_task(result: ComparisonRecord) -> str:
    return "accuracy" if "accuracy" in result.rankings else "mae"


def values(result: ComparisonRecord, task: str) -> dict[str, Entry]:
    """Each model's best entry."""
    return {entry.model: entry for entry in reversed(result.rankings[task].entries)}


def headline(result: ComparisonRecord) -> str:
    task = main_task(result)
    first, *rest = result.rankings[task].entries
    quality = "the most accurate" if task == "accuracy" else "the closest"
    if not rest:
        return f"{first.model}: {result.rankings[task].title.lower()} {shown(task, first.value.value)}"
    if result.reversals:
        return "The ranking reverses under shift"
    where = " on familiar rows" if result.shifted_rows else ""
    if all(is_clear(entry.behind) for entry in rest):
        return f"{first.model} is {quality}{where}"
    return f"No model is clearly {quality}{where}"


def skipped(result: ComparisonRecord) -> list[str]:
    return [f"{key.replace('_', ' ').capitalize()}: needs {need}." for key, need in result.skipped.items()]


def findings(result: ComparisonRecord) -> Iterator[str]:
    task = main_task(result)
    for pair in result.reversals[:3]:
        yield f"{pair.better_familiar} beats {pair.better_shifted} on familiar rows, and loses under shift."
    for name in (task, f"shifted_{task}") if len(result.models) > 1 else ():
        if ranking := result.rankings.get(name):
            first, *rest = ranking.entries
            close = [entry.model for entry in rest if not is_clear(entry.behind)]
            tail = f"too close to tell from {', '.join(close)}" if close else "clearly ahead"
            yield f"{ranking.title}: {first.model} leads with {shown(name, first.value.value)}, {tail}."
    for model in dict.fromkeys(gain.model for gain in result.gains):
        own = {result.rankings[g.task].title.lower(): g.gain for g in result.gains if g.model == model}
        wins = [k for k, g in own.items() if g.low > 0]
        losses = [k for k, g in own.items() if g.high < 0]
        parts = [
            f"{verb} its best member on {', '.join(on)}" for verb, on in (("beats", wins), ("trails", losses)) if on
        ]
        yield f"The ensemble {model} {', and '.join(parts) or 'shows no clear gain over its best member'}."
    alike = [
        f"{found.model} ({found.correlation.value:.2f})"
        for found in result.entanglements
        if found.split == "information" and found.correlation and found.correlation.low > 0.8
    ]
    if alike:
        yield f"Aleatoric and epistemic scores correlate so closely that the split adds little: {', '.join(alike)}."
    if result.unknown_rows:
        yield f"Rows of classes that the models lack ({result.unknown_rows:,}) count as errors, but not in log loss."


def overview(result: ComparisonRecord) -> tuple[list[str], list[list[str]]]:
    tasks = [task for task in OVERVIEW if task in result.rankings]
    columns = {task: values(result, task) for task in tasks}
    order = [entry.model for entry in result.rankings[tasks[0]].entries]
    rows = [[model, *(shown(task, columns[task][model].value.value) for task in tasks)] for model in order]
    return ["Model", *(result.rankings[task].title for task in tasks)], rows


def leaders(result: ComparisonRecord) -> Iterator[list[str]]:
    """Each task's leader, against the best entry of any other model; with one model, against its next score."""
    for task, ranking in result.rankings.items():
        first, *rest = ranking.entries
        if rivals := [entry for entry in rest if entry.model != first.model] or rest:
            clear = "yes" if all(is_clear(entry.behind) for entry in rivals) else "no"
            value = shown(task, first.value.value)
            yield [ranking.title, label(first), value, label(rivals[0]), gap(task, rivals[0].behind), clear]


def gain_rows(result: ComparisonRecord) -> Iterator[list[str]]:
    for found in result.gains:
        task = found.task
        gain = found.gain
        pair = shown(task, found.member_value), shown(task, found.ensemble_value)
        clear = "better" if gain.low > 0 else "worse" if gain.high < 0 else "no"
        yield [found.model, result.rankings[task].title, *pair, gap(task, gain), clear]


def scope(result: ComparisonRecord) -> str:
    shifted = f" and {result.shifted_rows:,} shifted rows" if result.shifted_rows else ""
    count = len(result.models)
    return f"{count} model{'' if count == 1 else 's'} on {result.labelled_rows:,} labelled rows{shifted}"


def summary(result: ComparisonRecord) -> RenderableType:
    parts: list[RenderableType] = [text(headline(result), "bold"), facts(("-", line) for line in findings(result))]
    parts += ["", table(*overview(result))]
    if rows := list(leaders(result)):
        parts += ["", table([*LEADER_HEADERS[:3], *LEADER_HEADERS[4:]], [r[:3] + r[4:] for r in rows], left=(0, 1))]
    if result.gains:
        parts += ["", table(GAIN_HEADERS[:-1], [row[:-1] for row in gain_rows(result)], left=(0, 1))]
    notes = [("Measured", f"{scope(result)}. Ranges are paired, at 90%; leads are over the best rival.")]
    notes += [("Note", note) for note in result.notes]
    notes += [("Skipped", line) for line in skipped(result)]
    return Group(*parts, "", facts(notes))
