"""One compiled model for each recipe and process: the work behind pickling and forking."""

import dataclasses
import logging
import os
import threading
import weakref

from tenon import _native
from tenon._recipe import Recipe
from tenon._text import printable

logger = logging.getLogger("tenon")


def _log(is_notice: bool, text: str) -> None:
    logger.log(logging.WARNING if is_notice else logging.DEBUG, "%s", printable(text, indent=2))


class Engine:
    """Compiles on first use, so that a worker's failure to do so is an error of its task."""

    def __init__(self, identity: bytes, recipe: Recipe) -> None:
        self.identity = identity
        self.recipe = recipe
        self.forget()
        _process.engines[identity] = self

    def forget(self) -> None:
        self.compiled: _native.Compiled | None = None
        self.lock = threading.RLock()

    def open(self) -> _native.Compiled:
        with self.lock:
            if self.compiled is None:
                self.compiled = _compile(self.recipe)
            return self.compiled

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickled, (self.identity, self.recipe)


class _Process:
    def __init__(self) -> None:
        self.engines: weakref.WeakValueDictionary[bytes, Engine] = weakref.WeakValueDictionary()
        # A pool sends the model with every task, and drops it in between.
        self.last_unpickled: Engine | None = None
        # Backends whose drivers were started here, and those started before a fork.
        self.started_drivers: set[str] = set()
        self.inherited_drivers: set[str] = set()

    def after_fork(self) -> None:
        """The parent's threads are gone, and the locks that they held stay shut."""
        self.inherited_drivers |= self.started_drivers
        for engine in self.engines.values():
            engine.forget()


_process = _Process()
os.register_at_fork(after_in_child=_process.after_fork)


def _unpickled(identity: bytes, recipe: Recipe) -> Engine:
    engine = _process.engines.get(identity) or Engine(identity, recipe)
    _process.last_unpickled = engine
    return engine


def _compile(recipe: Recipe) -> _native.Compiled:
    if recipe.is_file:
        # For Python's own FileNotFoundError and its kin.
        os.stat(os.fsdecode(recipe.source))
    named = {*(recipe.backends or "").split(","), *(backend for _, _, backend in recipe.pins)}
    # A driver would wait for its lost threads. In a new process it starts afresh.
    if named & _process.inherited_drivers:
        recipe = dataclasses.replace(recipe, isolate=True)
    compiled = _native.Compiled(_log, **vars(recipe))
    _process.started_drivers |= named & compiled.device_backends()
    return compiled
