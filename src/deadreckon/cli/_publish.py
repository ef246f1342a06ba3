"""The options that pass a verdict on: an exit status, a webhook, Markdown and MLflow."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deadreckon._base.errors import OptionError
from deadreckon.cli._options import with_options
from deadreckon.cli._run import note

if TYPE_CHECKING:
    from deadreckon.workflows import Judged

FAILING = {"caution": ("caution", "alarm"), "alarm": ("alarm",)}
OPTIONS: dict[str, Any] = {
    "fail_on": Annotated[str | None, typer.Option(metavar="LEVEL", help="Exit 1 from this verdict: caution or alarm.")],
    "webhook": Annotated[
        str | None,
        typer.Option(
            metavar="URL", envvar="DEADRECKON_WEBHOOK", help="Post each change of verdict, as Slack takes it."
        ),
    ],
    "markdown": Annotated[Path | None, typer.Option(metavar="FILE", help="Write a summary for a pull request.")],
    "mlflow": Annotated[str | None, typer.Option(metavar="URI", help="Log a run to this MLflow tracking store.")],
    "experiment": Annotated[str | None, typer.Option(metavar="NAME", help="Its experiment, by default deadreckon.")],
}


@dataclass(frozen=True)
class Publisher:
    fail_on: str | None
    webhook: str | None
    markdown: Path | None
    mlflow: str | None
    experiment: str | None

    def check(self, memory: Path | None, inputs: Iterable[Path | None]) -> None:
        """Refuse bad options before any work. ``memory`` is where the last verdict that was posted is kept."""
        from deadreckon.io import refuse_overwrite

        if self.fail_on is not None and self.fail_on not in FAILING:
            raise OptionError(f"--fail-on must be caution or alarm, not {self.fail_on!r}.")
        if self.markdown is not None:
            refuse_overwrite(self.markdown, inputs)
        if self.webhook:
            from deadreckon.workflows.notify import check_webhook

            check_webhook(self.webhook)
            if memory is None:
                raise OptionError("--webhook posts changes, so it needs --out or --state to keep the last verdict in.")

    def publish(self, result: "Judged", memory: Path | None) -> None:
        """Call it once the result is saved. A system that is down neither stops the others nor hides the verdict."""
        if not any(vars(self).values()):
            return
        from deadreckon.io import write_text
        from deadreckon.workflows.notify import log_to_mlflow, notify

        briefing = result._briefing()
        steps: list[Callable[[], object]] = []
        if self.webhook and memory is not None:
            steps.append(functools.partial(notify, briefing, self.webhook, memory))
        if self.mlflow:
            steps.append(functools.partial(log_to_mlflow, result, self.mlflow, self.experiment or "deadreckon"))
        if self.markdown is not None:
            steps.append(functools.partial(write_text, self.markdown, result.to_markdown()))
        for step in steps:
            try:
                step()
            except (OSError, ModuleNotFoundError) as error:
                note(f"Warning: {error}")
        if self.fail_on is not None and briefing.level in FAILING[self.fail_on]:
            note(f"Failed: the verdict is {briefing.level}. {briefing.headline}")
            raise typer.Exit(1)


def publish_options(command: Callable[..., None]) -> Callable[..., None]:
    """Swap a command's ``publisher`` parameter for these options."""
    return with_options(command, "publisher", OPTIONS, lambda given, _: Publisher(**given))
