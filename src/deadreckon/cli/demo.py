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
    """See an audit of a small model, with nothing to download.

    It trains on digits, smudges the new images, and leaves its files for the other commands.

    \b
    Example:
      deadreckon demo --out demo/
    """
    from deadreckon.io import write
    from deadreckon.workflows import digits
    from deadreckon.workflows.audit import audit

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
    note(f"\nWrote {report.save(out)}, and beside it the outputs, to try other commands on:")
    note(f"  deadreckon label {out / 'reference.npz'} {out / 'target.npz'} --out sheet.csv")
