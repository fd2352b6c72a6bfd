"""Loading and running models."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from tenon import _native, _recipe
from tenon._engine import Engine, logger
from tenon._errors import NeedsInputError
from tenon._plan import Fallback, Plan, Statistics, plan_from
from tenon._recipe import Recipe, StrPath
from tenon._tensors import Array, Binder, Inputs, TensorInfo, dtype_of, tensor_info
from tenon._text import printable


class Context:
    """One stream of runs, with its own recurrent state. Threads that share it take turns."""

    def __init__(self, engine: Engine, inputs: tuple[TensorInfo, ...]) -> None:
        self._engine = engine
        self._inputs = inputs
        self._binder = Binder(inputs)
        self._made: tuple[object, _native.Context] | None = None  # With its epoch.
        self._cancel_pending = False  # Asked for before there was a native context.

    def run(self, /, *values: Inputs, **named: ArrayLike) -> list[Array]:
        """Runs the model, and returns its outputs in order, as arrays that the caller owns.

        Inputs are given in order, by name, or as one mapping. Quantized values are raw.
        """
        return self._run(values, named)

    def plan(self, /, *values: Inputs, **named: ArrayLike) -> Plan:
        """The plan for these inputs; without any, for the last shapes or the declared ones."""
        arrays = self._binder.arrays(values, named) if values or named else []
        try:
            return plan_from(self._open().plan(arrays), self._inputs)
        except NeedsInputError:
            if arrays or not any(None in info.shape for info in self._inputs):
                raise
        logger.warning("symbolic sizes are taken as 1. Give plan() inputs to choose them.")
        shapes = [[1 if size is None else size for size in info.shape] for info in self._inputs]
        return self.plan(*map(np.zeros, shapes, [info.dtype for info in self._inputs]))

    def fallbacks(self) -> tuple[Fallback, ...]:
        """The backends that declined nodes or failed, for the last run or plan.

        Before the first, only those that failed to open are known.
        """
        return tuple(Fallback(*fields) for fields in self._open().fallbacks())

    def reset(self) -> None:
        """Puts the recurrent state back to its initial value, and drops a pending `cancel`."""
        self._open().reset()

    def truncate(self, length: int) -> None:
        """Cuts each carried state that has grown, such as a cache, back to `length` positions."""
        self._open().truncate(length)

    def take_state(self, other: Context | Model) -> None:
        """Replaces the state with that of `other`, by name. `other` is then as after `reset`."""
        if not isinstance(other, Context | Model):
            raise TypeError(f"take_state needs a context or a model, not {type(other).__name__}")
        source = other._own_context() if isinstance(other, Model) else other
        self._open().take_state(source._open())

    def cancel(self) -> None:
        """Makes the run in progress, or else the next one, raise `CancelledError` soon."""
        # It must neither compile nor wait for a thread that does.
        self._cancel_pending = True
        made = self._made
        if made and made[0] is self._engine.epoch:
            self._pass_cancel_on(made[1])

    def _pass_cancel_on(self, native: _native.Context) -> None:
        if self._cancel_pending:
            self._cancel_pending = False
            native.cancel()

    def _run(self, values: tuple[Inputs, ...], named: Mapping[str, ArrayLike]) -> list[Array]:
        arrays = self._binder.arrays(values, named)
        results: list[Array] = []
        for shape, code, block in self._open().run(arrays):
            results.append(np.ndarray(shape, dtype_of(code), block))
        return results

    def _open(self) -> _native.Context:
        made = self._made
        if made and made[0] is self._engine.epoch:
            return made[1]
        with self._engine.lock:
            if not self._made or self._made[0] is not self._engine.epoch:
                self._made = self._engine.epoch, _native.Context(self._engine.open())
                self._pass_cancel_on(self._made[1])
            return self._made[1]

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError("a context and its state cannot be pickled; pickle its model")


class Model:
    """A compiled model, which `load` makes. It can be pickled, and used by several threads.

    The methods that it shares with `Context` use a context that each thread has to itself.
    """

    def __init__(
        self,
        engine: Engine,
        format: str,
        inputs: tuple[TensorInfo, ...],
        outputs: tuple[TensorInfo, ...],
    ) -> None:
        self._engine = engine
        self._threads = threading.local()
        self.format = format
        self.inputs = inputs
        self.outputs = outputs

    def run(self, /, *values: Inputs, **named: ArrayLike) -> list[Array]:
        """Runs the model, and returns its outputs in order, as arrays that the caller owns.

        Inputs are given in order, by name, or as one mapping. Quantized values are raw.
        """
        return self._own_context()._run(values, named)

    def plan(self, /, *values: Inputs, **named: ArrayLike) -> Plan:
        """The plan for these inputs; without any, for the last shapes or the declared ones."""
        return self._own_context().plan(*values, **named)

    def fallbacks(self) -> tuple[Fallback, ...]:
        """The backends that declined nodes or failed, for this thread's last run or plan."""
        return self._own_context().fallbacks()

    def reset(self) -> None:
        """Puts this thread's recurrent state back to its initial value."""
        self._own_context().reset()

    def truncate(self, length: int) -> None:
        """Cuts each of this thread's carried states that has grown back to `length` positions."""
        self._own_context().truncate(length)

    def take_state(self, other: Context | Model) -> None:
        """Replaces this thread's state with that of `other`, which is then as after `reset`."""
        self._own_context().take_state(other)

    def statistics(self) -> Statistics:
        """What the model has compiled in this process, for all its threads and contexts."""
        return Statistics(*self._engine.open().statistics())

    def context(self) -> Context:
        """A new stream of runs, which shares the model's weights and belongs to no thread."""
        return Context(self._engine, self.inputs)

    def _own_context(self) -> Context:
        try:
            context: Context = self._threads.context
        except AttributeError:
            context = self._threads.context = self.context()
        return context

    def __reduce__(self) -> tuple[object, ...]:
        return Model, (self._engine, self.format, self.inputs, self.outputs)

    def __repr__(self) -> str:
        recipe = self._engine.recipe
        source = os.fsdecode(recipe.source) if recipe.is_file else f"{len(recipe.source)} bytes"
        return f"<tenon.Model {printable(source)}>"


def load(
    path: StrPath | bytes | bytearray | memoryview,
    backends: str | Iterable[str] = (),
    plugins: StrPath | Iterable[StrPath] = (),
    *,
    strict: bool = False,
    measure: bool = False,
    plan: StrPath | Mapping[str, str] | Mapping[tuple[str, int], str] | None = None,
    device: int | str | None = None,
    threads: int | None = None,
    fast_math: bool = False,
    fp16: bool = False,
    bf16: bool = False,
    options: Mapping[str, object] | None = None,
    tuning: StrPath | None = None,
    cache: StrPath | None = None,
    no_cache: bool = False,
    isolate: bool = False,
    isolate_timeout: float | None = None,
    signature: str | None = None,
    memory_budget: int | str | None = None,
    max_specialisations: int | None = None,
    carry: Mapping[str, str] | None = None,
    seed: int = 0,
) -> Model:
    """Loads and compiles a model.

    Args:
        path: A TFLite or ONNX file, or its bytes.
        backends: Ids in order of priority. By default the planner chooses.
        plugins: Plugin files or folders, which are loaded before all others.
        strict: Makes it an error that a backend declines a node or fails.
        measure: Places nodes by timing each backend; a `cache` folder keeps the timings.
        plan: Pins nodes to backends: a plan file, or a mapping from a node's name, or from its
            name and occurrence, to a backend.
        device: The first backend's device, by its index or a part of its name.
        threads: By default, one for each CPU that the process may use, within its quota.
        fast_math: Allows float requantization, the large Winograd tiles, tf32 and loss of NaN.
        fp16: Allows f32 tensors to be stored and computed as f16.
        bf16: Allows f32 tensors to be computed as bf16.
        options: Backends' own options, as {"ID.KEY": value}.
        tuning: A tuning file.
        cache: A folder in which backends keep what they compile. By default that goes to the
            user's cache, from which old entries are evicted.
        no_cache: Neither reads nor writes the user's cache.
        isolate: Runs backends in child processes, so that a crash or a hang is survived.
        isolate_timeout: The seconds after which a call into an isolated plugin is a hang.
        signature: The entry point, in a model that has several.
        memory_budget: The most host memory that the model may take: bytes, or "512M".
        max_specialisations: For how many sets of input shapes the compiled form is kept.
        carry: Outputs that feed inputs of the next run, and leave the results, as
            {"present.*": "past_key_values.*"}. The * matches the same text on both sides.
        seed: For the random ops that the model does not seed.
    """
    recipe = Recipe(
        source=_recipe.absolute(path) if isinstance(path, str | os.PathLike) else _contents(path),
        is_file=isinstance(path, str | os.PathLike),
        signature=signature,
        plugins=_recipe.plugin_paths(plugins),
        isolate=isolate,
        timeout_ms=_recipe.timeout_ms(isolate_timeout),
        memory_budget=_recipe.budget_bytes(memory_budget),
        backends=(backends if isinstance(backends, str) else ",".join(backends or ())) or None,
        device=None if device is None else str(device),
        threads=_recipe.count("threads", threads),
        strict=strict,
        measure=measure,
        fast_math=fast_math,
        fp16=fp16,
        bf16=bf16,
        options=_recipe.backend_options(options or {}),
        cache=_recipe.cache_folder(cache, no_cache),
        user_cache=not no_cache,
        tuning_path=_recipe.absolute(tuning),
        tuning=b"" if tuning is None else Path(tuning).read_bytes(),
        pins=_recipe.pins(plan or {}),
        max_specialisations=_recipe.count("max_specialisations", max_specialisations),
        carry=_recipe.carries(carry or {}),
        seed=_recipe.seed(seed),
    )
    engine = Engine(os.urandom(16), recipe)
    format, inputs, outputs = engine.open().describe()
    targets = engine.open().carried_inputs()
    return Model(
        engine,
        format,
        tuple(tensor_info(input, index in targets) for index, input in enumerate(inputs)),
        tuple(tensor_info(output) for index, output in enumerate(outputs) if targets[index] < 0),
    )


def _contents(buffer: bytes | bytearray | memoryview) -> bytes:
    """The library reads a model for as long as it lives, so what could change is copied."""
    if not isinstance(buffer, bytes | bytearray | memoryview):
        raise TypeError(f"load needs a path or a model's bytes, not {type(buffer).__name__}")
    return bytes(buffer)
