"""A transformers text model and its tokeniser, by hub name or folder. None of its own code is run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from deadreckon._base.errors import FileError, import_extra, naming
from deadreckon._numerics.device import resolve


def pretrained(name: str, device: str | None, kind: Callable[[Any], str], **options: Any) -> tuple[Any, Any]:
    """``kind`` names the ``Auto`` class that suits a model's configuration."""
    torch = import_extra("torch", "torch")
    transformers = import_extra("transformers", "torch")
    from deadreckon.models._hub import _first_line, _folder

    place = torch.device(resolve(device or "auto") or "cpu")
    with naming(name), _quiet(transformers.utils.logging):
        folder = _folder(name, False)
        try:
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            options |= {"dtype": torch.float32 if place.type == "cpu" else "auto", "trust_remote_code": False}
            model = getattr(transformers, kind(config)).from_pretrained(folder, use_safetensors=True, **options)
            tokeniser = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise FileError(f"the model cannot be loaded: {_first_line(error)}") from error
    return model.to(place).eval(), tokeniser


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """The library's bars would fight with ours."""
    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()
