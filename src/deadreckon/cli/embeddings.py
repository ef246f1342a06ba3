"""deadreckon embeddings"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from deadreckon._base.errors import OptionError
from deadreckon.cli._options import Json, OutFile, OutFolder, Reference, Seed, ShowRows, source
from deadreckon.cli._output import check_folder, deliver, present
from deadreckon.cli._run import note, showing_progress
from deadreckon.cli._table import table_options

command = typer.Typer(help="Which search results can I trust?", no_args_is_help=True, rich_markup_mode=None)

Gallery = Annotated[Path, typer.Argument(parser=source, help="The embeddings to search in.")]
Head = Annotated[Path | None, typer.Option(metavar="FILE", help="A head from `deadreckon embeddings fit`.")]


class IndexKind(StrEnum):
    exact = "exact"
    faiss = "faiss"


@command.command()
@table_options
def fit(reference: Reference, out: OutFile, table: dict[str, Any], seed: Seed = 0) -> None:
    """Train an uncertainty head on labelled embeddings.

    \b
    Example:
      deadreckon embeddings fit reference.npz --out encoder.head
    """
    from deadreckon.embeddings import UncertaintyHead
    from deadreckon.io import read, refuse_overwrite

    refuse_overwrite(out, [reference])
    with showing_progress():
        UncertaintyHead(rng=seed).fit(read(reference, **table)).save(out)
    note(f"Wrote {out}. Check it on other labelled rows: deadreckon embeddings evaluate GALLERY --head {out}")


@command.command()
@table_options
def evaluate(
    gallery: Gallery,
    table: dict[str, Any],
    queries: Annotated[
        Path | None, typer.Argument(parser=source, help="Labelled queries. Without, each item searches the rest.")
    ] = None,
    head: Head = None,
    out: OutFolder = None,
    show_rows: ShowRows = False,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """Score retrieval, and how well uncertainty foresees its errors.

    \b
    Example:
      deadreckon embeddings evaluate gallery.npz queries.npz --out report/
    """
    from deadreckon.embeddings import UncertaintyHead
    from deadreckon.io import read
    from deadreckon.workflows import embeddings

    check_folder(out, [gallery, queries, head])
    with showing_progress():
        fitted = None if head is None else UncertaintyHead.load(head)
        items = read(gallery, **table)
        asked = None if queries is None else read(queries, **table)
        result = embeddings.evaluate(items, asked, head=fitted, draw=out is not None, show_rows=show_rows, rng=seed)
    deliver(result, out=out, as_json=as_json)


@command.command()
@table_options
def search(
    gallery: Gallery,
    queries: Annotated[Path, typer.Argument(parser=source, help="The embeddings to search for.")],
    table: dict[str, Any],
    head: Head = None,
    calibrate: Annotated[
        Path | None,
        typer.Option(
            parser=source, metavar="FILE", help="Labelled queries, drawn like QUERIES and not in the gallery."
        ),
    ] = None,
    max_risk: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="The share of accepted matches that may be wrong.  [default: 0.05]"),
    ] = None,
    coverage: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="The share of sets that must hold a relevant item.  [default: 0.9]"),
    ] = None,
    k: Annotated[int, typer.Option("--neighbours", "-k", min=1, metavar="N", help="Neighbours for each query.")] = 10,
    drop: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of the gallery to leave out as doubtful.")
    ] = 0.0,
    index: Annotated[
        IndexKind, typer.Option(help="faiss is approximate, for many queries of a large gallery.")
    ] = IndexKind.exact,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every query's matches to this table.")] = None,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """Find each query's neighbours, and decline doubtful queries.

    \b
    Example:
      deadreckon embeddings search gallery.npz queries.npz --calibrate labelled.npz --out matches.csv
    """
    from deadreckon._base.results import document
    from deadreckon.embeddings import SafeSearch, UncertaintyHead
    from deadreckon.io import read, refuse_overwrite, write_table
    from deadreckon.report.embeddings_search import summary
    from deadreckon.workflows.embeddings import match_table, search_figures

    if calibrate is None and (max_risk, coverage) != (None, None):
        raise OptionError("--max-risk and --coverage need labelled queries. Pass them with --calibrate.")
    max_risk = 0.05 if max_risk is None else max_risk
    coverage = 0.9 if coverage is None else coverage
    if out is not None:
        refuse_overwrite(out, [gallery, queries, head, calibrate])
    with showing_progress():
        items = read(gallery, **table)
        asked = read(queries, **table)
        fitted = None if head is None else UncertaintyHead.load(head)
        safe = SafeSearch(head=fitted, drop=drop, index=index.value, rng=seed).fit(items)
        if calibrate is not None:
            safe.calibrate(read(calibrate, **table), max_risk=max_risk, coverage=coverage)
        found = safe.search(asked, k=k)
        figures = search_figures(safe, items, asked, found, coverage)
        matches = match_table(items, asked, found)
        if out is not None:
            write_table(matches, out)
    present(document(figures) | {"matches": matches} if as_json else summary(figures, matches))
    if found.shifted:
        note("Warning: the queries' uncertainties differ from those of the labelled queries, so no bound holds.")
    if out is not None:
        note(f"Wrote {out}.")
    elif not as_json:
        note("Add --out matches.csv for every query and its neighbours.")
