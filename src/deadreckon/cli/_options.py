"""Arguments and options that several commands share, so that each has one name and one meaning."""

from pathlib import Path
from typing import Annotated

import typer

Reference = Annotated[Path, typer.Argument(help="The model's outputs on labelled data that it was not trained on.")]
Target = Annotated[Path, typer.Argument(help="The model's outputs on the new data.")]
Train = Annotated[Path | None, typer.Option(metavar="FILE", help="The model's outputs on its training data.")]
Sheet = Annotated[
    Path | None, typer.Option("--labels", metavar="SHEET", help="A filled sheet from `deadreckon label`.")
]
OutFile = Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write.")]
OutFolder = Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Write report.html and report.json here.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of the summary.")]
ShowRows = Annotated[bool, typer.Option("--show-rows", help="Put texts and pictures of rows on the page.")]
Seed = Annotated[int, typer.Option("--seed", min=0, metavar="N", help="The seed of every random draw.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Run on this many local Dask workers.")]
