"""deadreckon adapt"""

from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon._base.errors import InputError, OptionError
from deadreckon.cli._objective import objective_options
from deadreckon.cli._options import Json, Seed, Sheet, Target, Train, source
from deadreckon.cli._output import present
from deadreckon.cli._run import note, showing_progress
from deadreckon.cli._table import table_options

SUFFIX = ".adapter"


@table_options
@objective_options
def command(
    reference: Annotated[
        Path, typer.Argument(parser=source, help="The model's outputs on labelled data, or a saved .adapter.")
    ],
    target: Target,
    table: dict[str, Any],
    objective: dict[str, Any],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the adapted outputs here, and the .adapter beside them.")
    ] = None,
    sheet: Sheet = None,
    teaching: Annotated[
        Path | None, typer.Option(metavar="SHEET", help="Or a filled sheet from `deadreckon label --teach`.")
    ] = None,
    examples: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Or outputs on a few labelled rows like the target's.")
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="Use this method, unchecked. See `deadreckon methods`.")
    ] = "auto",
    styled: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="For pisco: the reference's rows in another style. Repeatable."),
    ] = None,
    train: Train = None,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """Can I get the lost accuracy back?

    \b
    Example:
      deadreckon adapt reference.npz target.npz --out adapted.npz
      deadreckon adapt adapted.adapter later.npz --out later-adapted.npz
    """
    from deadreckon.adaptation import Adapter
    from deadreckon.assessment import Sample
    from deadreckon.io import read, refuse_overwrite, write
    from deadreckon.workflows.adapt import TeachingLabels, adapt, reused

    saved = str(reference).endswith(SUFFIX)
    if sum(path is not None for path in (sheet, teaching, examples)) > 1:
        raise OptionError("Give only one of --labels, --teaching and --examples.")
    if saved and (
        sheet or teaching or examples or styled or train or method != "auto" or objective.keys() - {"positive"}
    ):
        raise InputError(f"{reference} is already fitted. To fit again, give the reference in its place.")
    adapter_file = None if saved or out is None else out.with_suffix(SUFFIX)
    for path in filter(None, (out, adapter_file)):
        refuse_overwrite(path, [reference, target, sheet, teaching, examples, train, *(styled or ())])
    with showing_progress():
        if saved:
            result = reused(Adapter.load(reference), read(target, **table))
        else:
            before = read(reference, **table)
            after = read(target, **table)
            trained, given = (None if path is None else read(path, **table) for path in (train, examples))
            sample: Any = given if sheet is None else Sample.read(sheet, before, after, **objective)
            if teaching is not None:
                sample = TeachingLabels.read(teaching, before, after)
            styles = [read(path, **table) for path in styled or ()]
            result = adapt(
                before, after, train=trained, sample=sample, method=method, styled=styles, rng=seed, **objective
            )
        if out is not None and out != adapter_file:
            write(result.outputs, out)
        if adapter_file is not None:
            result.adapter.save(adapter_file)
    present(result.to_dict() if as_json else result._summary())
    if out is not None:
        note(f"Wrote {out}" + ("." if adapter_file in (None, out) else f", and {adapter_file} for later data."))
