"""Find a model by name or folder, and load it with the library that wrote it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from deadreckon._base.errors import (
    FileError,
    InputError,
    MissingError,
    RemoteError,
    UnsupportedError,
    import_extra,
    listing,
    naming,
)
from deadreckon._numerics.device import resolve
from deadreckon.models._network import Network
from deadreckon.models._rows import Kind, check_kind

FILES = ["*.json", "*.safetensors", "*.txt", "*.model"]
PICKLED = (".bin", ".pt", ".pth", ".ckpt")
TRUST = "it comes with code of its own, which was not run. If you have read that code, pass --trust-remote-code."


def load(name: str, kind: Kind, device: str | None, trust_remote_code: bool) -> Network:
    if device in (None, "auto"):
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    place = torch.device(resolve(device) or "cpu")
    with naming(name):
        folder = _folder(name, trust_remote_code)
        if not any(folder.rglob("*.safetensors")):
            raise UnsupportedError(
                "there are no .safetensors weights, and pickled ones are never loaded. Save it again."
            )
        try:
            network = _from_library(folder, kind, place, trust_remote_code)
        except InputError:
            raise
        except (
            OSError,
            ValueError,
            KeyError,
            RuntimeError,
            SafetensorError,
        ) as error:
            if "trust_remote_code" in str(error):
                raise UnsupportedError(TRUST) from None
            raise FileError(f"the model cannot be loaded: {_first_line(error)}") from error
    network.module.to(place).eval()
    return network


def _folder(name: str, trust_remote_code: bool) -> Path:
    if (path := Path(name).expanduser()).is_dir():
        return path
    if path.exists() or name.startswith((".", "/", "~")):
        raise MissingError("no such folder. Give a model's folder, or its name on the Hugging Face hub.")
    hub = import_extra("huggingface_hub", "torch")
    wanted = [*FILES, "*.py"] if trust_remote_code else FILES
    try:
        with _without_bars():
            return Path(hub.snapshot_download(name, allow_patterns=wanted, ignore_patterns=["onnx/*", "openvino/*"]))
    except (OSError, ValueError) as error:
        raise RemoteError(
            f"it is not a folder, and the hub did not give it ({_first_line(error)}). Check the name, which looks "
            "like timm/resnet18.a1_in1k."
        ) from None


def _from_library(folder: Path, kind: Kind, device: torch.device, trust_remote_code: bool) -> Network:
    config = _json(folder / "config.json") or {}
    modules = _json(folder / "modules.json")
    for part in {folder, *(folder / module.get("path", "") for module in modules or ())}:
        _check_no_pickle(part)
    classifier = any("Classification" in name for name in config.get("architectures") or ())
    if modules and not classifier:
        from deadreckon.models._sentences import sentence_encoder

        # The library imports whatever these name, and some releases trust any folder on disk.
        if not trust_remote_code and any(not m["type"].startswith("sentence_transformers.") for m in modules):
            raise UnsupportedError(TRUST)
        check_kind(kind, "text")
        return sentence_encoder(folder, device, trust_remote_code)
    if "model_type" in config:
        from deadreckon.models._transformers import transformer

        return transformer(folder, kind, device, trust_remote_code)
    if "architecture" in config:
        from deadreckon.models._timm import timm_model

        check_kind(kind, "image")
        return timm_model(folder, device)
    found = listing(sorted(path.name for path in folder.iterdir()))
    raise MissingError(f"no config.json of timm, transformers or sentence-transformers is among {found}.")


def _check_no_pickle(folder: Path) -> None:
    """The libraries fall back on pickled weights where the safetensors file lacks its usual name."""
    for name in ("model", "adapter_model"):
        usual = any(folder.glob(f"{name}.safetensors*"))
        pickled = [path.name for path in folder.glob("*") if path.suffix in PICKLED and "model" in path.stem]
        pickled = [file for file in pickled if file.startswith("adapter") == name.startswith("adapter")]
        if pickled and not usual:
            raise UnsupportedError(
                f"{listing(pickled)} is pickled, and never loaded. Save the weights as {name}.safetensors."
            )


def _json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8")) if path.is_file() else None


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]


@contextmanager
def _without_bars() -> Iterator[None]:
    """The hub's bars would fight with ours, and they appear even when nothing is left to download."""
    bars = import_extra("huggingface_hub.utils", "torch")
    shown = not bars.are_progress_bars_disabled()
    if shown:
        bars.disable_progress_bars()
    try:
        yield
    finally:
        if shown:
            bars.enable_progress_bars()
