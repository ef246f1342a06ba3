"""Saved objects: arrays in a safetensors file, and everything else as JSON in its header. Nothing is pickled."""

import dataclasses
import hashlib
import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors
import safetensors.numpy

from deadreckon._base.errors import FileError, InputError, MissingError, naming
from deadreckon._base.saveable import CLASSES, MIGRATIONS, TAGS
from deadreckon._numerics.arrays import Array
from deadreckon.io._atomic import PathLike, atomic

T = TypeVar("T")

VERSION = 2
"""Raise it, and add a ``migration``, when a released class's attributes change."""

MOST_TEXTS = 100
"""A longer array of texts or times is kept as a tensor of JSON, since safetensors limits the header's size."""

_DAMAGE = (
    safetensors.SafetensorError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RecursionError,
    OverflowError,
)


def save_object(path: PathLike, value: Any, *, private: bool = False) -> None:
    """Write a ``@saveable`` object whose attributes are JSON values, tuples, arrays or other such objects.

    A ``private`` file can be read by its owner only.
    """
    arrays: dict[str, Array] = {}
    body = json.dumps(_encode(value, arrays), allow_nan=False)
    header = {"format": "deadreckon", "version": str(VERSION), "kind": TAGS[type(value)], "body": body}
    with atomic(path, private=private) as file:
        file.write(safetensors.numpy.save(arrays, header | {"sha256": _checksum(body, arrays)}))


def load_object(path: PathLike, cls: type[T]) -> T:
    """Read back what ``save_object`` wrote, refusing a file that is damaged, foreign, newer or of another kind."""
    with naming(path):
        if not Path(path).is_file():
            raise MissingError("no such file.")
        try:
            with safetensors.safe_open(path, "numpy") as file:
                header = file.metadata() or {}
                _check_header(header, TAGS[cls])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if header["sha256"] != _checksum(header["body"], arrays):
                raise FileError("the checksum does not match, so the file is damaged. Restore it or make it again.")
            value = _decode(json.loads(header["body"]), arrays, int(header["version"]))
        except InputError:
            raise
        except _DAMAGE:
            value = None
        if not isinstance(value, cls):
            raise FileError(f"the file is cut short, damaged or not a saved {TAGS[cls]}. Restore it or make it again.")
        return value


def holds(path: PathLike, cls: type) -> bool:
    """Whether a file's header says that it is a saved object of this class."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return (file.metadata() or {}).get("kind") == TAGS[cls]
    except (safetensors.SafetensorError, OSError):
        return False


def _check_header(header: Mapping[str, str], kind: str) -> None:
    if header.get("format") != "deadreckon":
        raise FileError(f"this is not a saved {kind}: another program wrote it.")
    if int(header["version"]) > VERSION:
        raise FileError(
            f"the file has format {header['version']}, and this release reads up to {VERSION}. Upgrade deadreckon."
        )
    if header["kind"] != kind:
        raise FileError(f"this is a saved {header['kind'][:40]!r}, not a {kind}.")


def _checksum(body: str, arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(body.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray | np.datetime64):
        if value.dtype.kind in "UOM" and value.size > MOST_TEXTS:
            packed = np.frombuffer(json.dumps(value.astype(str).tolist()).encode(), np.uint8)
            return {"packed": _encode(packed, arrays), "dtype": str(value.dtype) if value.dtype.kind == "M" else "str"}
        if value.dtype.kind in "UOM":
            texts = value.astype(str).tolist()
            return {"texts": texts, "dtype": str(value.dtype) if value.dtype.kind == "M" else "str"}
        arrays[name := str(len(arrays))] = np.array(value, order="C")
        return {"array": name}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.random.Generator):
        return None  # Randomness is for fitting; whatever a loaded object needs of it is stored as a seed.
    if isinstance(value, list | tuple):
        items = [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, Mapping):
        return {"dict": [[_encode(key, arrays), _encode(item, arrays)] for key, item in value.items()]}
    if type(value) not in TAGS:
        raise TypeError(f"A {type(value).__name__} cannot be saved.")
    attributes = value._attributes_to_save() if hasattr(value, "_attributes_to_save") else vars(value)
    return {"class": TAGS[type(value)], "attributes": {k: _encode(v, arrays) for k, v in attributes.items()}}


def _decode(node: Any, arrays: Mapping[str, Array], version: int) -> Any:
    match node:
        case list():
            return [_decode(item, arrays, version) for item in node]
        case {"array": name}:
            return arrays[name]
        case {"texts": texts, "dtype": dtype} if re.fullmatch(r"str|datetime64(\[\w+\])?", dtype):
            return np.array(texts, dtype)[()]
        case {"packed": {"array": name}, "dtype": dtype}:
            return _decode({"texts": json.loads(arrays[name].tobytes()), "dtype": dtype}, arrays, version)
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(_decode(item, arrays, version) for item in items)
        case {"dict": pairs}:
            return {_decode(key, arrays, version): _decode(item, arrays, version) for key, item in pairs}
        case {"class": tag, "attributes": attributes}:
            value: Any = object.__new__(CLASSES[tag])
            attributes = {name: _decode(item, arrays, version) for name, item in attributes.items()}
            for to_version, step in MIGRATIONS.get(tag, ()):
                if version < to_version:
                    attributes = step(attributes)
            vars(value).update(attributes)
            if dataclasses.is_dataclass(value) and not all(hasattr(value, f.name) for f in dataclasses.fields(value)):
                raise ValueError(tag)
            return value
        case dict():
            raise ValueError(node)
    return node
