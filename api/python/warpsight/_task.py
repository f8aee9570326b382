import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ._native import ffi, lib, options, result_of


class TaskContext:
    """A model's context for one task. It is made when it is first needed, and held by one thread at a time."""

    def __init__(self, model: Any, task: int) -> None:
        self._model, self._task, self._lock = model, task, threading.Lock()
        self._handle: Any = None

    @contextmanager
    def held(self) -> Iterator[Any]:
        with self._lock:
            if self._handle is None:
                settings = options("ws_context_options", task=self._task)
                created = result_of("ws_context*", lib.ws_context_create, self._model, settings)
                self._handle = ffi.gc(created, lib.ws_context_free)
            yield self._handle
