"""deadreckon collect"""

from pathlib import Path
from typing import Annotated

import typer

from deadreckon._base.errors import OptionError
from deadreckon.cli._options import (
    BatchSize,
    Device,
    InputColumn,
    Json,
    OutFile,
    Scheduler,
    Seed,
    TrustRemoteCode,
    Workers,
)
from deadreckon.cli._output import present
from deadreckon.cli._run import note, showing_progress


def command(
    model: Annotated[
        str, typer.Argument(help="A timm, transformers or sentence-transformers model: hub name or folder.")
    ],
    data: Annotated[Path, typer.Argument(help="A folder of images, with or without class subfolders, or a table.")],
    out: OutFile,
    column: InputColumn = None,
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of true labels.")] = None,
    no_labels: Annotated[bool, typer.Option("--no-labels", help="Take no labels from subfolders or columns.")] = False,
    group: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Keep it as a group. Repeatable.")] = None,
    time: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of ISO 8601 times.")] = None,
    layer: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Keep this layer too. Repeatable.")] = None,
    head: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The head to use, or to fit. Default: MODEL.head beside --out, if needed."),
    ] = None,
    no_head: Annotated[bool, typer.Option("--no-head", help="Keep the model's own output.")] = False,
    train: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Labelled data to fit the head on. Default: half of DATA.")
    ] = None,
    output: Annotated[
        str | None, typer.Option(metavar="KIND", help="What a model's single output is: logits or predictions.")
    ] = None,
    batch_size: BatchSize = 32,
    device: Device = None,
    trust_remote_code: TrustRemoteCode = False,
    scheduler: Scheduler = None,
    workers: Workers = None,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """What does my model output on this data?

    If it is interrupted, run the same command again and it resumes.

    \b
    Example:
      deadreckon collect timm/resnet18.a1_in1k labelled/ --out reference.npz
      deadreckon collect timm/resnet18.a1_in1k new/ --out target.npz
    """
    from deadreckon._base.results import FORMAT_VERSION
    from deadreckon._base.text import printable
    from deadreckon.models import Columns, gather, skipped_file

    if (no_head and (head or train)) or (no_labels and label):
        raise OptionError("--no-head excludes --head and --train, and --no-labels excludes --label. Keep one of them.")
    options = {"batch_size": batch_size, "device": device, "trust_remote_code": trust_remote_code}
    options |= {"scheduler": scheduler, "workers": workers, "output": output}
    with showing_progress():
        labels = False if no_labels else label
        columns = Columns(column, tuple(group or ()), time)
        result = gather(
            model,
            data,
            labels,
            columns,
            train,
            False if no_head else head,
            out,
            seed,
            layers=tuple(layer or ()),
            **options,
        )
    outputs = result.outputs
    skipped = result.skipped["id"]
    for line in result.notes:
        note(line)
    if skipped:
        note(f"The skipped rows are listed in {skipped_file(out)}.")
    rows = len(outputs)
    labelled = int(outputs.labelled.sum())
    if as_json:
        counts = {"rows": rows, "labelled_rows": labelled, "skipped_rows": len(skipped)}
        present({"format_version": FORMAT_VERSION, **counts, "task": outputs.task, "fields": list(outputs.fields())})
    else:
        classes = f", {len(outputs.classes):,} classes" if outputs.classes else ""
        print(printable(f"Wrote {out}: {rows:,} rows, {labelled:,} labelled{classes}."))
