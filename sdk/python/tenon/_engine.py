"""One compiled model for each recipe and process: the work behind pickling and forking."""

import dataclasses
import logging
import os
import threading
import weakref

from _tenon_command import plugin_path

from tenon import _native
from tenon._provenance import Provenance, Sources
from tenon._recipe import Recipe
from tenon._text import printable

logger = logging.getLogger("tenon")


def _log(is_notice: bool, text: str) -> None:
    logger.log(logging.WARNING if is_notice else logging.DEBUG, "%s", printable(text, indent=2))


class Engine:
    """Compiles on first use, so that a worker's failure to do so is an error of its task."""

    def __init__(self, identity: bytes, recipe: Recipe, original: Provenance | None = None) -> None:
        self.identity = identity
        self.recipe = recipe
        self._provenance = original
        self._opened: tuple[_native.Compiled, Sources] | None = None
        self.start_epoch()
        _process.engines[identity] = self

    def start_epoch(self) -> None:
        """After a fork, the locks of the parent's threads stay shut, so contexts are made anew."""
        self.epoch = object()
        self.lock = threading.RLock()

    def open(self) -> _native.Compiled:
        with self.lock:
            if self._opened is None:
                self._opened = _compile(self.recipe, self._provenance)
            return self._opened[0]

    def __reduce__(self) -> tuple[object, ...]:
        if self._provenance is None and self._opened:
            self._provenance = self._opened[1].provenance()
        return _unpickled, (self.identity, self.recipe, self._provenance)


class _Process:
    def __init__(self) -> None:
        # A fork finds its parent's models here, also when they reach it as pickles.
        self.engines: weakref.WeakValueDictionary[bytes, Engine] = weakref.WeakValueDictionary()
        # A pool sends the model with every task, and drops it in between.
        self.last_unpickled: Engine | None = None

    def after_fork(self) -> None:
        for engine in self.engines.values():
            engine.start_epoch()


_process = _Process()
os.register_at_fork(after_in_child=_process.after_fork)


def _unpickled(identity: bytes, recipe: Recipe, original: Provenance) -> Engine:
    engine = _process.engines.get(identity) or Engine(identity, recipe, original)
    _process.last_unpickled = engine
    return engine


def _compile(recipe: Recipe, original: Provenance | None) -> tuple[_native.Compiled, Sources]:
    if recipe.is_file:
        # For Python's own FileNotFoundError and its kin.
        os.stat(os.fsdecode(recipe.source))
    paths = (*recipe.plugins, *map(os.fsencode, plugin_path()))
    arguments = vars(dataclasses.replace(recipe, plugins=paths))
    compiled = _native.Compiled(_log, **arguments, named_plugins=len(recipe.plugins))
    sources = Sources(compiled)
    if original:
        sources.check(original)
    return compiled, sources
