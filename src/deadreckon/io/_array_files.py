"""Named arrays in .npz and .safetensors files, read a few rows at a time."""

import json
import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import safetensors
import safetensors.numpy

from deadreckon._base.errors import AmbiguousError, FileError, InputError, TooLargeError, UnsupportedError
from deadreckon._base.limits import MAX_HEADER_BYTES
from deadreckon._numerics.arrays import Array
from deadreckon.io._atomic import PathLike, atomic
from deadreckon.io._files import check_unpacked, check_writable, kind_of

_DAMAGE = (zipfile.BadZipFile, zlib.error, safetensors.SafetensorError, EOFError, TokenError, NotImplementedError)
_TENSOR_KINDS = {"F": "f", "I": "i", "U": "u", "BF": "u"}


@dataclass
class Stored:
    """An array that is still in its file."""

    open: Callable[[], IO[bytes]]
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    fortran: bool = False
    bfloat: bool = False
    _files: dict[int, IO[bytes]] = field(default_factory=dict)
    _whole: Array | None = None

    @classmethod
    def holding(cls, array: Array) -> "Stored":
        return cls(IO[bytes], 0, array.dtype, array.shape, _whole=array)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def whole(self) -> Array:
        if self._whole is None:
            check_unpacked(self.nbytes)
            flat = self._read(0, 0, math.prod(self.shape))
            self._whole = np.asarray(flat.reshape(self.shape, order="F" if self.fortran else "C"), order="C")
        return self._whole

    def rows(self, start: int, stop: int, axis: int = 0) -> Array:
        if self.fortran or self._whole is not None or stop - start == self.shape[axis]:
            return self.whole()[(slice(None),) * axis + (slice(start, stop),)]
        rows = self.shape[axis]
        width = math.prod(self.shape[axis + 1 :])
        # Each member of an ensemble has its own handle, since a compressed file is slow to rewind.
        members = range(self.shape[0] if axis else 1)
        parts = [self._read(i, (i * rows + start) * width, (stop - start) * width) for i in members]
        return (np.stack(parts) if axis else parts[0]).reshape(*self.shape[:axis], -1, *self.shape[axis + 1 :])

    def _read(self, handle: int, start: int, count: int) -> Array:
        if handle not in self._files:
            self._files[handle] = self.open()
        file = self._files[handle]
        file.seek(self.offset + start * self.dtype.itemsize)
        buffer = np.empty(count * self.dtype.itemsize, np.uint8)
        for at in range(0, len(buffer), 2**22):
            part = buffer[at : at + 2**22]
            if file.readinto(part.data) != len(part):  # type: ignore[attr-defined]
                raise EOFError("an array ends early")
        values = buffer.view(self.dtype) if self.dtype.itemsize else np.zeros(count, self.dtype)
        if self.bfloat:
            return (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(self.dtype.newbyteorder("="), copy=False)


@contextmanager
def open_arrays(path: Path) -> Iterator[dict[str, Stored]]:
    """The file's arrays by name. Only their headers are read."""
    try:
        with ExitStack() as stack:
            yield {"npz": _npz, "npy": _npy, "safetensors": _safetensors}[kind_of(path)](path, stack)
    except InputError:
        raise
    except (*_DAMAGE, ValueError, SyntaxError, RuntimeError, OSError) as error:
        if isinstance(error, PermissionError):
            raise
        raise FileError(
            f"the file is cut short, damaged or not what its name says ({str(error)[:200]}). Save it again."
        ) from None


def _npz(path: Path, stack: ExitStack) -> dict[str, Stored]:
    archive = stack.enter_context(zipfile.ZipFile(path))
    arrays = {}
    for member in archive.infolist():
        name = member.filename.removesuffix(".npy")

        def open_member(member: zipfile.ZipInfo = member) -> IO[bytes]:
            return stack.enter_context(archive.open(member))

        with archive.open(member) as file:
            old = np.lib.format.read_magic(file) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            shape, fortran, dtype = read_header(file)
            arrays[name] = stored = Stored(open_member, file.tell(), dtype, shape, fortran)
        if dtype.hasobject:
            raise UnsupportedError(
                f"{name!r} holds pickled Python objects, which could run code and are never loaded. "
                "Save it with .astype(str) or .astype(float)."
            )
        if min(shape, default=0) < 0 or stored.offset + stored.nbytes > member.file_size:
            raise EOFError(f"{name!r} is smaller than its shape {shape}")
    return arrays


def _npy(path: Path, _: ExitStack) -> dict[str, Stored]:
    """A lone array has no name but its file's. Rows that sum to 1 need none."""
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.dtype.names:
        return {name: Stored.holding(array[name]) for name in array.dtype.names}
    if found := re.search("logit|prob|embedding|prediction", path.stem.lower()):
        return {f"{found[0]}s": Stored.holding(array)}
    if array.ndim == 2 and array.dtype.kind == "f" and np.allclose(array[:1000].sum(axis=1), 1, atol=0.02):
        return {"probs": Stored.holding(array)}
    raise AmbiguousError(
        "a lone array could be logits, probs, predictions or embeddings. Put that word in the file's name, or save it "
        "with its labels: numpy.savez(file, logits=..., labels=...)."
    )


def is_compressed(path: Path) -> bool:
    if kind_of(path) != "npz":
        return False
    with zipfile.ZipFile(path) as archive:
        return any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist())


def _safetensors(path: Path, stack: ExitStack) -> dict[str, Stored]:
    with path.open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        if MAX_HEADER_BYTES < size < path.stat().st_size:
            raise TooLargeError(f"the header is larger than the limit of {MAX_HEADER_BYTES // 2**20} MiB.")
        with safetensors.safe_open(path, "numpy"):  # The library checks the header against the file.
            header = json.loads(file.read(size))
    metadata = header.pop("__metadata__", None) or {}
    if metadata.get("format") == "deadreckon":
        raise FileError(f"this is a saved {metadata.get('kind', '')[:40]!r}, not a model's outputs.")
    arrays = {name: _texts(metadata[name]) for name in metadata.keys() & {"classes", "feature_names", "group_names"}}
    for name, tensor in header.items():
        kind = tensor["dtype"].rstrip("0123456789")
        if kind != "BOOL" and kind not in _TENSOR_KINDS:
            raise UnsupportedError(f"{name!r} has the type {tensor['dtype']}. Save it as float32.")
        dtype = np.dtype("?" if kind == "BOOL" else f"<{_TENSOR_KINDS[kind]}{int(tensor['dtype'][len(kind) :]) // 8}")
        offset = 8 + size + tensor["data_offsets"][0]
        stored = Stored(
            lambda: stack.enter_context(path.open("rb")), offset, dtype, tuple(tensor["shape"]), bfloat=kind == "BF"
        )
        arrays[name.removesuffix(".json")] = _texts(stored.whole().tobytes()) if name.endswith(".json") else stored
    return arrays


def _texts(text: str | bytes) -> Stored:
    return Stored.holding(np.array(json.loads(text), object))


def write_arrays(arrays: Mapping[str, Array], path: PathLike) -> None:
    """Safetensors has no text or times, so these are kept as the bytes of their JSON, under ``<name>.json``."""
    check_writable(path)
    with atomic(path) as file:
        if kind_of(path) == "npz":
            plain: dict[str, Any] = {name: a.astype(str) if a.dtype == object else a for name, a in arrays.items()}
            np.savez(file, **plain)
            return
        tensors = {}
        for name, array in arrays.items():
            if array.dtype.kind in "UOM":
                texts = array.astype(str) if array.dtype.kind == "M" else array
                name = f"{name}.json"
                array = np.frombuffer(json.dumps(texts.tolist()).encode(), np.uint8)
            tensors[name] = np.ascontiguousarray(array)
        file.write(safetensors.numpy.save(tensors))
