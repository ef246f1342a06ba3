"""deadreckon ask"""

from pathlib import Path
from typing import Annotated

import typer

from deadreckon.cli._options import AtOnce, Device, Json, KeyEnv, OutFile, Seed, Url
from deadreckon.cli._output import present
from deadreckon.cli._run import showing_progress


def command(
    model: Annotated[str, typer.Argument(help="A hub name or folder, or with --url the server's name for the model.")],
    questions: Annotated[Path, typer.Argument(help="A table with prompt or messages, and maybe context and gold.")],
    out: OutFile,
    url: Url = None,
    key_env: KeyEnv = None,
    system: Annotated[str | None, typer.Option(metavar="TEXT", help="An instruction before every question.")] = None,
    samples: Annotated[int, typer.Option(min=0, metavar="N", help="More answers to draw for each question.")] = 0,
    temperature: Annotated[float, typer.Option(metavar="X", help="Of the samples. The answer is greedy.")] = 1.0,
    max_tokens: Annotated[int, typer.Option(min=1, metavar="N", help="The longest answer.")] = 256,
    p_true: Annotated[bool, typer.Option("--p-true", help="Also ask the model whether its answer is true.")] = False,
    at_once: AtOnce = 8,
    device: Device = None,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """What does my language model answer to these questions?

    If it is interrupted, run the same command again: it resumes, and repeats no request.

    \b
    Example:
      deadreckon ask google/flan-t5-small questions.jsonl --samples 3 --out log.jsonl
      deadreckon ask my-model questions.jsonl --url http://127.0.0.1:8080/v1 --out log.jsonl
    """
    from deadreckon._base.results import FORMAT_VERSION
    from deadreckon._base.text import printable
    from deadreckon.estimation import signals_in
    from deadreckon.models import ask

    with showing_progress():
        log = ask(
            model,
            questions,
            out=out,
            url=url,
            key_env=key_env,
            system=system,
            samples=samples,
            temperature=temperature,
            max_tokens=max_tokens,
            p_true=p_true,
            at_once=at_once,
            device=device,
            seed=seed,
        )
    rows = len(log)
    graded = int(log.labelled.sum())
    signals = signals_in(log)
    if as_json:
        present({"format_version": FORMAT_VERSION, "rows": rows, "labelled_rows": graded, "signals": signals})
    else:
        print(printable(f"Wrote {out}: {rows:,} answers, {graded:,} graded, with {len(signals)} signals each."))
