"""One function over many pieces: in this process, or on a Dask cluster."""

import itertools
import logging
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

from deadreckon._base.errors import InputError, OptionError, RemoteError, import_extra

AHEAD = 2
"""Tasks for each thread that may wait ahead of the reader. It bounds the results held in memory."""


class Mapper(Protocol):
    def __call__(self, function: Callable[[Any, Any], Any], shared: Any, items: Iterable[Any]) -> Iterator[Any]:
        """``function(shared, item)`` for each item, once each and in order. The function must be safe to repeat."""


@contextmanager
def mapper(scheduler: str | None = None, workers: int | None = None) -> Iterator[Mapper]:
    """``scheduler`` is a Dask scheduler's address, and ``workers`` starts that many processes on this machine."""
    if scheduler is None and workers is None:
        yield lambda function, shared, items: (function(shared, item) for item in items)
        return
    if scheduler is not None and workers is not None:
        raise OptionError("Give a scheduler or a number of workers, not both.")
    if workers is not None and workers < 1:
        raise OptionError(f"The number of workers must be at least 1, not {workers}.")
    distributed = import_extra("distributed", "dask")
    with ExitStack() as stack:
        if scheduler is None:
            local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
            local |= {"scheduler_kwargs": {"dashboard": False}}
            scheduler = stack.enter_context(distributed.LocalCluster(n_workers=workers, threads_per_worker=1, **local))
        try:
            client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
        except (OSError, ValueError) as error:
            raise RemoteError(f"No Dask scheduler answers at {scheduler} ({error}). Check the address.") from None
        _warn_if_idle(client, scheduler)
        yield lambda function, shared, items: _on_cluster(client, function, shared, iter(items))


def _warn_if_idle(client: Any, scheduler: object) -> None:
    """A cluster that scales on demand starts workers only once it has tasks, so their absence is no error."""
    if not client.nthreads():
        warnings.warn(f"The Dask scheduler at {scheduler} has no workers. Waiting for one to join.", stacklevel=2)


def _on_cluster(client: Any, function: Callable[[Any, Any], Any], shared: Any, items: Iterator[Any]) -> Iterator[Any]:
    # Unlike scattered data, the result of a task can be made again when the worker that held it dies.
    held = client.submit(_Opaque, _Opaque(shared), pure=False)
    tasks = (client.submit(_call, function, held, _Opaque(item), pure=False) for item in items)
    waiting = deque(itertools.islice(tasks, AHEAD * max(1, sum(client.nthreads().values()))))
    while waiting:
        result = waiting.popleft().result()
        waiting.extend(itertools.islice(tasks, 1))
        if isinstance(result.value, InputError):
            raise result.value
        yield result.value


class _Opaque:
    """Keeps Dask from searching a value for tasks, and from taking dataclasses apart."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call(function: Callable[[Any, Any], Any], shared: _Opaque, item: _Opaque) -> _Opaque:
    try:
        return _Opaque(function(shared.value.value, item.value))
    except InputError as error:  # Raised here, it would also fill the worker's log with a traceback.
        return _Opaque(error)
