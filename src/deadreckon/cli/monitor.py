"""deadreckon monitor"""

from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon._base.errors import OptionError, check_fraction
from deadreckon.cli._objective import objective_options
from deadreckon.cli._options import Json, LateLabels, OutFolder, Reference, Scheduler, Seed, Train, Workers, source
from deadreckon.cli._output import check_folder, deliver
from deadreckon.cli._publish import Publisher, publish_options
from deadreckon.cli._run import showing_progress
from deadreckon.cli._table import table_options


@table_options
@objective_options
@publish_options
def command(
    reference: Reference,
    stream: Annotated[Path, typer.Argument(parser=source, help="The prediction log: files, or a URL.")],
    table: dict[str, Any],
    objective: dict[str, Any],
    publisher: Publisher,
    every: Annotated[str | None, typer.Option(metavar="UNIT", help="hour, day, week, month, quarter or year.")] = None,
    rows: Annotated[int | None, typer.Option(min=1, metavar="N", help="Or windows of this many rows.")] = None,
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Where days begin, such as Europe/Oslo.")] = "UTC",
    state: Annotated[Path | None, typer.Option(metavar="FILE", help="Resume from this file, and update it.")] = None,
    prometheus: Annotated[Path | None, typer.Option(metavar="FILE", help="Write text-file metrics here.")] = None,
    outcomes: LateLabels = None,
    train: Train = None,
    out: OutFolder = None,
    as_json: Json = False,
    false_alarms: Annotated[float, typer.Option(metavar="SHARE", help="The chance of any in the whole run.")] = 0.05,
    scheduler: Scheduler = None,
    workers: Workers = None,
    seed: Seed = 0,
) -> None:
    """When did it start? Audit a prediction log window by window.

    \b
    Example:
      deadreckon monitor reference.parquet logs/ --time timestamp --every month --out report/
    """
    from deadreckon.io import read_sampled, refuse_overwrite, shards, write_text
    from deadreckon.workflows.monitor import monitor

    check_fraction("--false-alarms", false_alarms)
    if state is not None and prometheus is not None and state.resolve() == prometheus.resolve():
        raise OptionError("--state and --prometheus name the same file. Give each its own.")
    inputs = [reference, stream, train, state, outcomes]
    memory = state.with_name(f".{state.name}.alerts.json") if state else out and out / ".alerts.json"
    check_folder(out, inputs)
    publisher.check(memory, inputs)
    for written in filter(None, (state, prometheus)):
        refuse_overwrite(written, [*shards(reference), *shards(stream), train, outcomes])
    with showing_progress():
        timeline = monitor(
            read_sampled(reference, seed, **table).outputs,
            stream,
            every=every,
            rows=rows,
            timezone=timezone,
            train=None if train is None else read_sampled(train, seed, **table).outputs,
            state=state,
            outcomes=outcomes,
            false_alarms=false_alarms,
            scheduler=scheduler,
            workers=workers,
            rng=seed,
            **(table | objective),
        )
    if prometheus is not None:
        write_text(prometheus, timeline.to_prometheus())
    deliver(timeline, out=out, as_json=as_json)
    publisher.publish(timeline, memory)
