"""deadreckon guard"""

from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon._base.errors import OptionError, check_fraction
from deadreckon.cli._objective import objective_options
from deadreckon.cli._options import Json, OutFile, Reference, Scheduler, Seed, Sheet, Target, Train, Workers, source
from deadreckon.cli._output import present
from deadreckon.cli._run import note, showing_progress
from deadreckon.cli._table import table_options

command = typer.Typer(help="Which predictions may I act on?", no_args_is_help=True, rich_markup_mode=None)

Saved = Annotated[Path, typer.Argument(metavar="GUARD", help="A file from `deadreckon guard fit`.")]


@command.command()
@table_options
@objective_options
def fit(
    reference: Reference,
    out: OutFile,
    table: dict[str, Any],
    objective: dict[str, Any],
    target: Annotated[
        Path | None, typer.Option(parser=source, metavar="FILE", help="Outputs on rows like those to guard.")
    ] = None,
    sheet: Sheet = None,
    train: Train = None,
    adapter: Annotated[Path | None, typer.Option(metavar="FILE", help="Ship this .adapter in the guard.")] = None,
    head: Annotated[Path | None, typer.Option(metavar="FILE", help="Ship this .head in the guard.")] = None,
    coverage: Annotated[float, typer.Option(metavar="SHARE", help="How often a set should hold the truth.")] = 0.9,
    max_risk: Annotated[float, typer.Option(metavar="SHARE", help="The most error among accepted rows.")] = 0.05,
    precision: Annotated[float | None, typer.Option(metavar="SHARE", help="Promise it of the accepted alerts.")] = None,
    recall: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Promise to flag or defer this share of positives.")
    ] = None,
    online: Annotated[
        bool, typer.Option("--online", help="For forecasts: learn from outcomes as they arrive.")
    ] = False,
    horizon: Annotated[str, typer.Option(metavar="STEPS", help="With --online: steps ahead, or their column.")] = "1",
    delay: Annotated[int, typer.Option(metavar="STEPS", help="With --online: how late outcomes are known.")] = 0,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """Fit a guard, with the remedy that suits the shift.

    \b
    Example:
      deadreckon guard fit reference.npz --target target.npz --out model.guard
    """
    from deadreckon.assessment import Sample
    from deadreckon.io import read, refuse_overwrite
    from deadreckon.workflows.guard import Guard

    check_fraction("--coverage", coverage)
    check_fraction("--max-risk", max_risk)
    if sheet is not None and target is None:
        raise OptionError("--labels needs the target that the sheet was made for. Give it with --target.")
    refuse_overwrite(out, [reference, target, train, sheet, adapter, head])
    if online:
        if any(given is not None for given in (target, train, adapter, head, precision, recall)):
            raise OptionError(
                "--online takes only the reference, --coverage, --horizon and --delay. Leave out the rest."
            )
        from deadreckon.conformal import Online

        steps = int(horizon) if horizon.isdecimal() else horizon
        Online(coverage=coverage, horizon=steps, delay=delay).fit(read(reference, **table)).save(out)
        show(out, as_json)
        note(f"Wrote {out}.")
        return
    if horizon != "1" or delay:
        raise OptionError("--horizon and --delay are for forecasts. Add --online.")
    with showing_progress():
        before = read(reference, **table)
        after, trained = (None if path is None else read(path, **table) for path in (target, train))
        sample = None if sheet is None or after is None else Sample.read(sheet, before, after, **objective)
        promises: dict[str, Any] = {
            "coverage": coverage,
            "max_risk": max_risk,
            "precision": precision,
            "recall": recall,
        }
        guard = Guard.fit(
            before, after, train=trained, sample=sample, adapter=adapter, head=head, rng=seed, **promises, **objective
        )
        guard._with_columns(table).save(out)
    present(guard.to_dict() if as_json else guard._summary())
    note(f"Wrote {out}.")


@command.command()
@table_options
def apply(
    saved: Saved,
    target: Target,
    out: OutFile,
    table: dict[str, Any],
    as_json: Json = False,
    scheduler: Scheduler = None,
    workers: Workers = None,
) -> None:
    """Decide each row of a file, folder or glob of any size.

    An online guard also learns from the rows' outcomes, and its file is updated.

    \b
    Example:
      deadreckon guard apply model.guard target.npz --out decisions.parquet
    """
    from deadreckon.conformal import Online
    from deadreckon.io import holds, refuse_overwrite
    from deadreckon.report import online
    from deadreckon.report.guard import tally
    from deadreckon.workflows.guard import Guard, apply_to_file, update_file

    refuse_overwrite(out, [saved, target])
    if holds(saved, Online):
        if scheduler or workers:
            raise OptionError("An online guard takes its rows in order of time. Leave out --scheduler and --workers.")
        update = update_file(saved, target, out, **table)
        present(update.to_dict() if as_json else online.tally(update))
        note(f"Wrote {out}, and updated {saved}.")
        return
    with showing_progress():
        result = apply_to_file(Guard.load(saved), target, out, scheduler, workers, **table)
    present(result.to_dict() if as_json else tally(result))
    note(f"Wrote {out}.")


@command.command()
def show(saved: Saved, as_json: Json = False) -> None:
    """State what a guard promises, and under which assumption.

    \b
    Example:
      deadreckon guard show model.guard
    """
    from deadreckon.conformal import Online
    from deadreckon.io import holds
    from deadreckon.report import online
    from deadreckon.workflows.guard import Guard, state_of

    if holds(saved, Online):
        state = state_of(Online.load(saved))
        present(state.to_dict() if as_json else online.summary(state))
        return
    guard = Guard.load(saved)
    present(guard.to_dict() if as_json else guard._summary())
