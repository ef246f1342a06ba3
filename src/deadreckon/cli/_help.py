"""The commands in ``--help``, grouped by the user's job."""

from typing import Any

from typer.core import TyperGroup

from deadreckon.cli._run import without_passwords

JOBS = {
    "Get started": ("demo", "init", "methods"),
    "Get a model's outputs": ("collect", "ask"),
    "Check it before release": ("stress", "diff", "probe", "compare", "condense"),
    "Check it on new data": ("audit", "label", "monitor"),
    "Learn why it fails": ("explain", "attribute"),
    "Fix it": ("adapt", "repair", "select"),
    "Act on it safely": ("guard", "serve", "combine", "embeddings"),
}
NAME_WIDTH = 10


class ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(NAME_WIDTH), self._question(name)) for name in names])

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if isinstance(message := vars(error).get("message"), str):  # A usage error, which quotes the arguments.
                vars(error)["message"] = without_passwords(message)
            raise

    def _question(self, name: str) -> str:
        return (self.commands[name].help or "").partition("\n\n")[0]
