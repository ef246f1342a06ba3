"""Arguments and options that several commands share, so that each has one name and one meaning."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer


def source(text: str) -> Any:
    """A path. A URL becomes a stand-in for one, which never shows its password."""
    if "://" not in str(text):
        return Path(text)
    from deadreckon.io import local

    found = local(text)
    return Path(found) if isinstance(found, str) else found


Reference = Annotated[
    Path, typer.Argument(parser=source, help="The model's outputs on labelled data that it was not trained on.")
]
Target = Annotated[Path, typer.Argument(parser=source, help="The model's outputs on the new data.")]
OptionalTarget = Annotated[Path | None, typer.Argument(parser=source, help="The model's outputs on the new data.")]
LateLabels = Annotated[
    Path | None, typer.Option("--outcomes", parser=source, metavar="FILE", help="Ids and labels that arrived later.")
]
Train = Annotated[
    Path | None, typer.Option(parser=source, metavar="FILE", help="The model's outputs on its training data.")
]
Sheet = Annotated[
    Path | None,
    typer.Option("--labels", parser=source, metavar="SHEET", help="A filled sheet from `deadreckon label`."),
]
OutFile = Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write.")]
OutFolder = Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Write report.html and report.json here.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of the summary.")]
ShowRows = Annotated[bool, typer.Option("--show-rows", help="Put texts and pictures of rows on the page.")]
Seed = Annotated[int, typer.Option("--seed", min=0, metavar="N", help="The seed of every random draw.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Run on this many local Dask workers.")]
Url = Annotated[
    str | None, typer.Option("--url", metavar="URL", help="An OpenAI-compatible server, usually ending in /v1.")
]
KeyEnv = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The variable that holds the key. For OpenAI, by default OPENAI_API_KEY."),
]
AtOnce = Annotated[int, typer.Option(min=1, metavar="N", help="The batch size, or the requests in flight.")]
InputColumn = Annotated[
    str | None, typer.Option("--column", metavar="COLUMN", help="The column of texts or image paths.")
]
BatchSize = Annotated[int, typer.Option(min=1, metavar="N", help="Rows at a time.")]
TrustRemoteCode = Annotated[
    bool, typer.Option("--trust-remote-code", help="Let the model run the Python files that come with it.")
]
Device = Annotated[str | None, typer.Option(metavar="NAME", help="Such as cpu or cuda:1. Default: a GPU, if any.")]


def with_options(
    command: Callable[..., None],
    parameter: str,
    options: Mapping[str, Any],
    gather: Callable[[dict[str, Any], dict[str, Any]], Any],
) -> Callable[..., None]:
    """Swap one parameter of a command for some options, but for those that it declares itself.

    ``gather`` makes the parameter's value from those options' values and from the other arguments.
    """
    own = [p for p in inspect.signature(command).parameters.values() if p.name != parameter]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in options.items()
        if name not in {p.name for p in own}
    ]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        given = {p.name: arguments.pop(p.name) for p in added}
        command(**arguments, **{parameter: gather(given, arguments)})

    wrapper.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in (*own, *added)}
    return wrapper
