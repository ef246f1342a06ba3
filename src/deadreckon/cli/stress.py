"""deadreckon stress"""

from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon.cli._objective import objective_options
from deadreckon.cli._options import BatchSize, Device, InputColumn, Json, OutFolder, Seed, ShowRows, TrustRemoteCode
from deadreckon.cli._output import check_folder, deliver
from deadreckon.cli._run import showing_progress


@objective_options
def command(
    model: Annotated[str, typer.Argument(help="A timm or transformers model: hub name or folder.")],
    data: Annotated[Path, typer.Argument(help="Labelled rows: a folder with class subfolders, or a table.")],
    objective: dict[str, Any],
    out: OutFolder = None,
    perturbation: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Apply only this, such as typos. Repeatable.")
    ] = None,
    strength: Annotated[
        list[int] | None, typer.Option(min=0, max=5, metavar="N", help="Apply only this strength. Repeatable.")
    ] = None,
    variants: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Changed copies of DATA, named like fog-1 and fog-2.")
    ] = None,
    rows: Annotated[int, typer.Option(min=20, metavar="N", help="How many random rows to change.")] = 500,
    column: InputColumn = None,
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of true labels.")] = None,
    positive: Annotated[str | None, typer.Option(metavar="CLASS", help="The class that --metric is for.")] = None,
    head: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The head to use, or to fit on half of DATA.")
    ] = None,
    batch_size: BatchSize = 32,
    device: Device = None,
    trust_remote_code: TrustRemoteCode = False,
    show_rows: ShowRows = False,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """How will my model fail?

    It runs the model about 25 times on the texts, or 45 times on the images. --tolerance is the loss that counts
    as worse: by default one point of accuracy.

    \b
    Example:
      deadreckon stress timm/resnet18.a1_in1k labelled/ --head resnet18.head --out stress/
    """
    from deadreckon.perturbations import STRENGTHS
    from deadreckon.workflows.stress import stress

    check_folder(out, [data, head, variants])
    with showing_progress():
        found = stress(
            model,
            data,
            labels=label,
            perturbations=perturbation or None,
            strengths=strength or STRENGTHS,
            variants=variants,
            rows=rows,
            show_rows=show_rows,
            rng=seed,
            column=column,
            head=head,
            batch_size=batch_size,
            device=device,
            trust_remote_code=trust_remote_code,
            **objective,
        )
    deliver(found, out=out, as_json=as_json)
