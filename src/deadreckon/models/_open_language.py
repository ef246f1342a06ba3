"""A language model by its name or its address."""

from deadreckon.models._language import LanguageModel


def language_model(
    name: str, *, url: str | None = None, key_env: str | None = None, at_once: int = 8, device: str | None = None
) -> LanguageModel:
    """A hub model or folder, or with ``url`` a served one. ``at_once`` is the batch size, or the requests in flight."""
    if url is not None:
        from deadreckon.models._served import ServedModel

        return ServedModel(name, url, key_env, at_once)
    from deadreckon.models._generating import HubModel

    return HubModel(name, at_once, device)
