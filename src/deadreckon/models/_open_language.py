"""A language model by its name or its address."""

from pathlib import Path
from typing import Any

from deadreckon._base.errors import UnsupportedError
from deadreckon.models._generating import HubModel
from deadreckon.models._language import LanguageModel


def language_model(
    name: Any, *, url: str | None = None, key_env: str | None = None, at_once: int = 8, device: str | None = None
) -> LanguageModel:
    """A hub model or folder, with ``url`` a served one, or a transformers network and its tokeniser as a pair.

    ``at_once`` is the batch size, or the requests in flight.
    """
    if hasattr(name, "complete"):
        return name
    if isinstance(name, tuple) and len(name) == 2:
        return HubModel.around(name[0], name[1], at_once)
    if not isinstance(name, str | Path):
        raise UnsupportedError(
            f"A language model is a name, a folder or (network, tokeniser), not a {type(name).__name__}."
        )
    name = str(name)
    if url is not None:
        from deadreckon.models._served import ServedModel

        return ServedModel(name, url, key_env, at_once)
    return HubModel(name, at_once, device)
