"""The options that say what "good" means, added to every command that judges a model."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from deadreckon._base.errors import OptionError
from deadreckon.cli._options import with_options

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
    return with_options(command, "objective", OPTIONS, _objective)


def _objective(given: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    objective = {
        "metric": given["metric"] or None,
        "threshold": given["threshold"],
        "costs": _named("--cost", given["cost"] or []) or None,
        "tolerance": _tolerance(given["tolerance"] or []),
        "positive": others.get("table", others).get("positive"),
    }
    return {name: value for name, value in objective.items() if value is not None}


def _named(flag: str, texts: list[str]) -> dict[str, str]:
    for text in texts:
        if "=" not in text:
            raise OptionError(f"{flag} is {text!r}. Write NAME=VALUE.")
    return dict(text.split("=", 1) for text in texts)


def named_numbers(flag: str, texts: list[str]) -> dict[str, float]:
    return {name.strip(): number_of(flag, text) for name, text in _named(flag, texts).items()}


def number_of(flag: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise OptionError(f"{flag} is {text!r}, which is not a number.") from None


def _tolerance(texts: list[str]) -> float | dict[str, float] | None:
    if len(texts) == 1 and "=" not in texts[0]:
        return number_of("--tolerance", texts[0])
    return named_numbers("--tolerance", texts) or None
