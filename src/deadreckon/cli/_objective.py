"""The options that say what "good" means, added to every command that judges a model."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from deadreckon._base.errors import InputError

OPTIONS: dict[str, Any] = {
    "metric": Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="What to judge by, such as precision. Repeatable; the first is the headline."
        ),
    ],
    "threshold": Annotated[
        float | None, typer.Option(metavar="SCORE", help="Flag a row whose positive score is at least this.")
    ],
    "cost": Annotated[
        list[str] | None,
        typer.Option(metavar="KIND=COST", help="The cost of a tp, fp, fn or tn: fp=5, or fn=amount. Repeatable."),
    ],
    "tolerance": Annotated[
        list[str] | None,
        typer.Option(metavar="SHARE", help="The loss that counts as harm: 0.05, or recall=0.05. Repeatable."),
    ],
}


def objective_options(command: Callable[..., None]) -> Callable[..., None]:
    """Swap a command's ``objective`` parameter for these options. It receives those given, as keyword arguments.

    Put it below ``table_options``, whose ``--positive`` it shares.
    """
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "objective"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in OPTIONS.items()
    ]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        objective = {
            "metric": arguments.pop("metric") or None,
            "threshold": arguments.pop("threshold"),
            "costs": _named("--cost", arguments.pop("cost") or []) or None,
            "tolerance": _tolerance(arguments.pop("tolerance") or []),
            "positive": arguments.get("table", arguments).get("positive"),
        }
        command(**arguments, objective={name: value for name, value in objective.items() if value is not None})

    wrapper.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in (*own, *added)}
    return wrapper


def _named(flag: str, texts: list[str]) -> dict[str, str]:
    for text in texts:
        if "=" not in text:
            raise InputError(f"{flag} is {text!r}. Write NAME=VALUE.")
    return dict(text.split("=", 1) for text in texts)


def named_numbers(flag: str, texts: list[str]) -> dict[str, float]:
    return {name.strip(): number_of(flag, text) for name, text in _named(flag, texts).items()}


def number_of(flag: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{flag} is {text!r}, which is not a number.") from None


def _tolerance(texts: list[str]) -> float | dict[str, float] | None:
    if len(texts) == 1 and "=" not in texts[0]:
        return number_of("--tolerance", texts[0])
    return named_numbers("--tolerance", texts) or None
