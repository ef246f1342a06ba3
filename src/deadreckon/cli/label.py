"""deadreckon label"""

from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon._base.errors import OptionError, OverwriteError, listing
from deadreckon.cli._objective import objective_options
from deadreckon.cli._options import Reference, Seed, Target, Train
from deadreckon.cli._run import note, showing_progress
from deadreckon.cli._table import table_options


@table_options
@objective_options
def command(
    reference: Reference,
    target: Target,
    out: Annotated[Path, typer.Option(metavar="SHEET", help="The .csv or .xlsx sheet to write.")],
    table: dict[str, Any],
    objective: dict[str, Any],
    budget: Annotated[int | None, typer.Option(min=1, metavar="N", help="How many rows. Default: 50.")] = None,
    margin: Annotated[
        float | None, typer.Option(metavar="SIZE", help="Or as many as this precision needs: 0.03 for 3 points.")
    ] = None,
    earlier: Annotated[
        Path | None, typer.Option("--labels", metavar="SHEET", help="A filled sheet, to add a round to.")
    ] = None,
    changed: Annotated[
        bool, typer.Option("--changed", help="For `diff`: the files are an old and a new version's outputs.")
    ] = False,
    teach: Annotated[
        bool, typer.Option("--teach", help="For `adapt`: rows that teach most, and measure nothing.")
    ] = False,
    train: Train = None,
    seed: Seed = 0,
) -> None:
    """Which few rows should I label to be sure?

    \b
    Example:
      deadreckon label reference.npz target.npz --budget 50 --out sheet.csv
      deadreckon audit reference.npz target.npz --labels sheet.csv
    """
    from deadreckon.assessment import Sample
    from deadreckon.io import read
    from deadreckon.outputs import NEW_CLASS, task_of
    from deadreckon.workflows.adapt import plan_teaching
    from deadreckon.workflows.audit import audit
    from deadreckon.workflows.diff import diff

    if budget is not None and margin is not None:
        raise OptionError("Give --budget or --margin, not both.")
    if out.exists():
        raise OverwriteError(f"{out} exists, and may hold someone's labels. Choose another --out, or delete it.")
    if teach:
        if changed or margin is not None or earlier is not None:
            raise OptionError("--teach excludes --changed, --margin and --labels.")
        lesson = plan_teaching(read(reference, **table), read(target, **table), budget=budget or 30, rng=seed)
        lesson.save(out)
        note(f"Wrote {out} with {len(lesson.rows):,} rows to label. Then run adapt with: --teaching {out}")
        return
    if changed:
        if margin is not None:
            raise OptionError("--changed takes a --budget. `deadreckon diff` says how many more labels it needs.")
        found = diff(read(reference, **table), read(target, **table), sheet=earlier, rng=seed, **objective)
        drawn = found.plan_labels(budget=budget or 50, rng=seed)
        drawn.save(out)
        note(f"Wrote {out} with {len(drawn.rows):,} rows to label. Fill in the label column from the top down.")
        note(f"Then run diff again with: --labels {out}")
        return
    with showing_progress():
        before = read(reference, **table)
        after = read(target, **table)
        sample = None if earlier is None else Sample.read(earlier, before, after, **objective)
        report = audit(
            before, after, train=None if train is None else read(train, **table), sample=sample, rng=seed, **objective
        )
        if margin is not None:
            budget = report.labels_needed(margin=margin) - (0 if sample is None else len(sample.rows))
            if budget < 1:
                note(f"{earlier} already has about enough labels for that margin, so no sheet was written.")
                return
        plan = report.plan_labels(budget=budget or 50, rng=seed)
        plan.save(out)
    note("The sheet shows rows of your data, so that they can be labelled. Share it as you would the data.")
    kept = "" if sample is None else f", after the {len(sample.rows):,} that are already labelled"
    note(f"Wrote {out} with {len(plan.rows):,} rows to label{kept}.")
    if not task_of(before).has_classes:
        note(task_of(before).how_to_label)
    else:
        note(f"Fill in the label column from the top down: {listing(before.classes, 12)}, or {NEW_CLASS!r}.")
    note(f"Then run the audit again with: --labels {out}")
