"""The unit of work: one chunk of inputs through a named model. A finished chunk is a file, which resuming reads."""

import hashlib
import json
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from deadreckon._base import progress
from deadreckon._base.cluster import mapper
from deadreckon._base.errors import TooLargeError, import_extra
from deadreckon._numerics.arrays import Array
from deadreckon._numerics.blocks import thread_count
from deadreckon.io import write_arrays
from deadreckon.models._images import Unreadable, fixed_picture, open_image
from deadreckon.models._rows import Kind

if TYPE_CHECKING:
    from deadreckon.models._network import Network

CHUNK_ROWS = {"image": 256, "text": 1024}
FIXED_TEXT = "The lighthouse keeper counted seven ships before dawn."
"""Saved heads hold a model's response to it, so it must never change."""

Chunk = dict[str, Array]
"""``faults`` has a text for every input, empty if it was read. The others have a row for each input that was read:
``digests`` of the content, and the model's ``logits``, ``predictions``, ``embeddings`` and ``layer:<name>``."""


@dataclass(frozen=True)
class Job:
    """All that a process needs to run chunks. It is small and picklable; each process loads the model once."""

    model: str
    kind: Kind
    layers: tuple[str, ...] = ()
    batch_size: int = 32
    device: str | None = None
    trust_remote_code: bool = False
    folder: Path | None = None
    """Where finished chunks are kept."""
    mark: str = ""
    """Stands for the model's weights, so that chunks of other weights are never reused."""
    scheduler: str | None = None
    workers: int | None = None
    output: str | None = None
    """For a model with one output: logits or predictions."""

    @property
    def network(self) -> "Network":
        return loaded(self.model, self.kind, self.device, self.trust_remote_code)

    def response(self) -> Chunk:
        """The model's output on a fixed input, by which it is known again under any name."""
        return _forward(self, [self.network.prepare(fixed_picture() if self.kind == "image" else FIXED_TEXT)])


@lru_cache(maxsize=1)
def loaded(model: str, kind: Kind, device: str | None, trust_remote_code: bool) -> "Network":
    import_extra("torch", "torch")
    from deadreckon.models._hub import load

    return load(model, kind, device, trust_remote_code)


def split(job: Job, items: Sequence[str]) -> list[Sequence[str]]:
    size = job.batch_size * max(1, CHUNK_ROWS[job.kind] // job.batch_size)
    return [items[start : start + size] for start in range(0, len(items), size)]


def run_chunk(job: Job, items: Sequence[str]) -> Chunk:
    """Read the chunk if it is finished, and otherwise run it and keep it."""
    if job.folder is None:
        return _computed(job, items)
    path = job.folder / f"{_key(job, items)}.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path, allow_pickle=False) as file:
        return dict(file)
    write_arrays(chunk := _computed(job, items), path)
    return chunk


def run_all(job: Job, items: Sequence[str]) -> Chunk:
    """Every chunk, joined in order."""
    if job.scheduler or job.workers:  # A worker may run in another folder.
        model = str(Path(job.model).resolve()) if Path(job.model).exists() else job.model
        job = replace(job, model=model, folder=job.folder and job.folder.resolve())
        items = [str(Path(item).absolute()) if job.kind == "image" else item for item in items]
    chunks = []
    done = 0
    show = partial(progress.step, f"Running {job.model} on {len(items):,} {job.kind}s")
    show(done, len(items))
    with mapper(job.scheduler, job.workers) as run:
        for chunk in run(run_chunk, job, split(job, items)):
            chunks.append(chunk)
            show(done := done + len(chunk["faults"]), len(items))
    return joined(chunks)


def joined(chunks: Sequence[Chunk]) -> Chunk:
    names = dict.fromkeys(name for chunk in chunks for name in chunk)
    return {name: _concatenated([chunk[name] for chunk in chunks if name in chunk]) for name in names}


def _concatenated(parts: list[Array]) -> Array:
    """Scores by word are padded with NaN to the longest text."""
    if parts[0].ndim == 3 and parts[0].dtype.kind == "f":
        words = max(part.shape[1] for part in parts)
        parts = [np.pad(part, ((0, 0), (0, words - part.shape[1]), (0, 0)), constant_values=np.nan) for part in parts]
    return np.concatenate(parts)


def _key(job: Job, items: Sequence[str]) -> str:
    stamps = [_stamp(item) for item in items] if job.kind == "image" else []
    return hashlib.sha256(
        json.dumps([job.model, job.mark, job.output, job.layers, list(items), stamps]).encode()
    ).hexdigest()[:32]


def _stamp(path: str) -> tuple[int, ...]:
    with suppress(OSError):
        status = Path(path).stat()
        return status.st_size, status.st_mtime_ns, status.st_mode
    return ()


def _computed(job: Job, items: Sequence[str]) -> Chunk:
    network = job.network
    faults = [""] * len(items)
    digests = {}
    # Texts of like length share a batch, which saves padding.
    order = sorted(range(len(items)), key=lambda at: len(items[at]) * (job.kind == "text"))

    def prepared(at: int) -> tuple[int, Any]:
        try:
            content, digest = open_image(items[at]) if job.kind == "image" else _text(items[at])
            inputs = network.prepare(content)
        except Unreadable as fault:
            faults[at] = str(fault) or "unreadable"
            return at, None
        digests[at] = int.from_bytes(digest[:8], signed=True)
        return at, inputs

    parts = []
    size = job.batch_size if network.pads and (network.keeps_order or not job.layers) else 1
    with ThreadPoolExecutor(thread_count()) as pool:
        stream = (pool.map if job.kind == "image" and thread_count() > 1 else map)(prepared, order)
        for batch in _batches((pair for pair in stream if pair[1] is not None), size):
            rows, inputs = zip(*batch, strict=True)
            parts.append(
                _forward(job, list(inputs))
                | {"rows": np.array(rows), "digests": np.array([digests[at] for at in rows])}
            )
    chunk = joined(parts)
    back = np.argsort(chunk.pop("rows", ()))
    return {name: values[back] for name, values in chunk.items()} | {"faults": np.array(faults, str)}


def _text(text: str) -> tuple[str, bytes]:
    if not text.strip():
        raise Unreadable("the text is empty")
    return text, hashlib.sha256(" ".join(text.casefold().split()).encode(errors="replace")).digest()


def _batches(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    items = iter(items)
    while batch := list(islice(items, size)):
        yield batch


def _is_single(name: str, values: Any) -> bool:
    return name != "embeddings" and values.shape[1:] == (1,)


def _forward(job: Job, batch: list[Any]) -> Chunk:
    import torch

    from deadreckon.models._taps import Taps, as_arrays

    network = job.network
    try:
        with torch.inference_mode(), Taps(network.module, job.layers).attached() as taps:
            found = dict(network.forward(batch, taps))
            if job.output is not None:
                found = {job.output if _is_single(name, values) else name: values for name, values in found.items()}
            return as_arrays({**found, **taps.take(penultimate="embeddings" not in found)})
    except torch.OutOfMemoryError:
        raise TooLargeError(f"A batch of {len(batch)} does not fit on the device. Lower --batch-size.") from None
