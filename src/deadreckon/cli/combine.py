"""deadreckon combine"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from deadreckon._base.errors import OptionError
from deadreckon.cli._objective import number_of
from deadreckon.cli._options import Json, OutFile, OutFolder, Seed
from deadreckon.cli._output import check_folder, deliver, present
from deadreckon.cli._run import note, showing_progress

if TYPE_CHECKING:
    from deadreckon.outputs import Outputs

command = typer.Typer(no_args_is_help=True, help="Which of my language models should answer, and at what cost?")

GUARD = "cascade.guard"
Logs = Annotated[
    list[str], typer.Argument(metavar="LOGS...", help="An answer log for each model: FILE, or NAME=FILE to name it.")
]


@command.command()
def fit(
    logs: Logs,
    cost: Annotated[
        list[str] | None, typer.Option(metavar="NAME=X", help="Of one answer from a model. Repeat for each.")
    ] = None,
    tolerance: Annotated[float, typer.Option(metavar="X", help="The accuracy that may be lost to the best.")] = 0.02,
    max_risk: Annotated[
        float | None, typer.Option(metavar="X", help="Instead, defer questions to keep the error rate within this.")
    ] = None,
    out: OutFolder = None,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """Find the cheapest cascade that keeps its promise, from graded logs. --out also gets cascade.guard.

    \b
    Example:
      deadreckon combine fit small.jsonl large.jsonl --cost small=1 --cost large=20 --out report/
    """
    from deadreckon.combining import Cascade
    from deadreckon.workflows.combine import combine

    paths = _paths(logs)
    check_folder(out, list(paths.values()), [GUARD])
    costs = {text.rpartition("=")[0]: number_of("--cost", text.rpartition("=")[2]) for text in cost or ()}
    cascade = Cascade(costs=costs or None, tolerance=tolerance, max_risk=max_risk, rng=seed)
    with showing_progress():
        result = combine(cascade, _read(paths))
    if out is not None:
        cascade.save(out / GUARD)
    deliver(result, out=out, as_json=as_json)
    if out is not None:
        note(f"Wrote {out / GUARD}.")


@command.command()
def apply(
    saved: Annotated[Path, typer.Argument(metavar="GUARD", help="A cascade.guard from `combine fit`.")],
    logs: Logs,
    out: OutFile,
    as_json: Json = False,
) -> None:
    """Choose each question's answer, or say which model to ask next.

    \b
    Example:
      deadreckon combine apply report/cascade.guard small=new.jsonl --out choices.csv
    """
    from dataclasses import fields

    from deadreckon._base.results import FORMAT_VERSION
    from deadreckon.combining import Cascade, Choice
    from deadreckon.io import refuse_overwrite, write_table
    from deadreckon.workflows import columns_of

    paths = _paths(logs)
    refuse_overwrite(out, [saved, *paths.values()])
    with showing_progress():
        choices = Cascade.load(saved).apply(_read(paths))
    write_table(columns_of(choices, (field.name for field in fields(Choice))), out)
    accepted = sum(c.accepted for c in choices)
    waiting = sum(c.ask_next is not None for c in choices)
    deferred = len(choices) - accepted - waiting
    if as_json:
        present({"format_version": FORMAT_VERSION, "accepted": accepted, "waiting": waiting, "deferred": deferred})
    else:
        print(f"{accepted:,} answers are accepted, {waiting:,} need another model, and {deferred:,} are deferred.")
    note(f"Wrote {out}.")


def _paths(logs: list[str]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for text in logs:
        name, _, file = ("", "", text) if Path(text).exists() or "=" not in text else text.partition("=")
        name = name or Path(file.removesuffix(".gz")).stem
        if name in paths:
            raise OptionError(f"Two logs are named {name}. Name each as NAME=FILE.")
        paths[name] = Path(file)
    return paths


def _read(paths: dict[str, Path]) -> "dict[str, Outputs]":
    from deadreckon.io import read

    return {name: read(path, task="answers") for name, path in paths.items()}
