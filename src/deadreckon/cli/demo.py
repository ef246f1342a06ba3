"""deadreckon demo"""

from pathlib import Path
from typing import Annotated

import typer

from deadreckon.cli._options import Seed
from deadreckon.cli._output import deliver
from deadreckon.cli._run import note, showing_progress


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the report and the example files go.")] = Path(
        "deadreckon-demo"
    ),
    seed: Seed = 0,
) -> None:
    """See audits of two small models, with nothing to download.

    One flags fraud, which becomes rarer. The other reads digits, which arrive smudged. Their files are left for the
    other commands.

    \b
    Example:
      deadreckon demo --out demo/
    """
    from deadreckon.io import write
    from deadreckon.metrics import precision
    from deadreckon.workflows import digits, payments
    from deadreckon.workflows.audit import audit

    note("A model flags fraud from a score of 0.15. Now fraud has become rarer, and there are no labels yet.\n")
    with showing_progress():
        tables = payments(seed)
        fraud = audit(tables["fraud-reference"], tables["fraud-target"], metric=["precision", "recall"], rng=seed)
    deliver(fraud, out=None, as_json=False)
    truth = tables["fraud-target-labelled"]
    print(f"\nTrue precision, from the hidden labels: {precision(truth.labels, truth.predictions, positive=1):.1%}\n")
    note("A small network learned handwritten digits. Now they arrive smudged, and without labels.\n")
    with showing_progress():
        files = digits(seed)
        report = audit(files["reference"], files["target"], train=files["train"], rng=seed)
    deliver(report, out=None, as_json=False)
    truth = files["target-labelled"]
    print(
        f"\nEstimated without labels, in a range of {report.headline.low:.0%} to {report.headline.high:.0%}: "
        f"{report.headline.value:.1%}\n"
        f"True accuracy, from the hidden labels: {(truth.predictions == truth.labels).mean():.1%}\n"
        f"The model's own confidence: {truth.probs.max(axis=1).mean():.1%}"
    )
    for name, outputs in files.items():
        write(outputs, out / f"{name}.npz")
    for name, outputs in tables.items():
        write(outputs, out / f"{name}.csv")
    note(f"\nWrote {report.save(out)}, {fraud.save(out / 'fraud')} and the outputs, to try other commands on:")
    note(f"  deadreckon label {out / 'reference.npz'} {out / 'target.npz'} --out sheet.csv")
