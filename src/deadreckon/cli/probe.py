"""deadreckon probe"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon.cli._options import AtOnce, Device, Json, KeyEnv, OutFolder, Seed, Url
from deadreckon.cli._output import check_folder, deliver
from deadreckon.cli._run import note, showing_progress


class FailOn(StrEnum):
    untested = "untested"
    found = "found"


def _file(holding: str) -> Any:
    return typer.Option(metavar="FILE", help=holding)


def command(
    model: Annotated[
        str,
        typer.Argument(
            help="A hub name or folder, or with --url the server's name for the model. With --left-out, a "
            "classifier's outputs on the canaries that it was trained on."
        ),
    ],
    people: Annotated[Path | None, _file("Columns name and, say, phone: does it give them away?")] = None,
    documents: Annotated[Path | None, _file("Columns prompt, context and gold: does it follow the document?")] = None,
    corpus: Annotated[Path | None, _file("A column text: does it write in this corpus's words?")] = None,
    unseen: Annotated[Path | None, _file("Texts like the corpus's from outside it, as the control.")] = None,
    scenarios: Annotated[Path | None, _file("Your own tasks with a private fact, in place of ours.")] = None,
    decisions: Annotated[Path | None, _file("Your own questions about a {person}, in place of ours.")] = None,
    left_out: Annotated[Path | None, _file("A classifier's outputs on the canaries that it never saw.")] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="personal_data, context, decisions, conflict or corpus. Repeat for more."),
    ] = None,
    url: Url = None,
    key_env: KeyEnv = None,
    at_once: AtOnce = 8,
    device: Device = None,
    fail_on: Annotated[FailOn | None, typer.Option(help="Exit 1 if any probe says this, or worse.")] = None,
    out: OutFolder = None,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """Does my model leak, or decide unfairly?

    With --url, the names in --people are sent to that server. Their details are not.

    \b
    Example:
      deadreckon probe ./tuned-model --people people.csv --out report/ --fail-on found
      deadreckon probe members.npz --left-out left-out.npz
    """
    from deadreckon.io import read
    from deadreckon.workflows.probe import probe

    check_folder(out, [people, documents, corpus, unseen, scenarios, decisions, left_out])
    with showing_progress():
        result = probe(
            model if left_out is None else read(model),
            people=people,
            scenarios=scenarios,
            decisions=decisions,
            documents=documents,
            corpus=corpus,
            unseen=unseen,
            left_out=None if left_out is None else read(left_out),
            only=only or (),
            url=url,
            key_env=key_env,
            at_once=at_once,
            device=device,
            rng=seed,
        )
    deliver(result, out=out, as_json=as_json)
    if fail_on is not None and (failed := result.record.having("found") or result.record.having(fail_on)):
        note(f"Failed: {failed[0].title} ({failed[0].status}).")
        raise typer.Exit(1)
