"""A model's inputs and outputs, and turning a caller's values into its inputs."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tenon import _native
from tenon._errors import InvalidError

Array = NDArray[Any]
Inputs = ArrayLike | Mapping[str, ArrayLike]

_BF16 = 3
_DTYPE_NAMES = {1: "f4", 2: "f2", 4: "i8", 5: "i4", 6: "i2", 7: "i1", 8: "u1", 9: "?"}
_DTYPE_NAMES |= {10: "f8", 11: "u2", 12: "u4", 13: "u8"}


@functools.cache
def dtype_of(code: int) -> np.dtype[Any]:
    """NumPy's type for a `tn_dtype`."""
    if code != _BF16:
        return np.dtype(_DTYPE_NAMES[code])
    import ml_dtypes  # It is slow to import, and few models need it.

    bf16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bf16


@dataclass(frozen=True)
class Quantization:
    """An element q stands for `scale * (q - zero_point)`.

    Both are numbers; or, if there is an `axis`, tuples with an entry for each index along it.
    """

    scale: float | tuple[float, ...]
    zero_point: int | tuple[int, ...]
    axis: int | None = None


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output, as the model declares it. A symbolic size is None."""

    name: str
    shape: tuple[int | None, ...]
    dtype: np.dtype[Any] | None
    """None only for an output whose type the model leaves open."""
    quantization: Quantization | None
    symbols: tuple[str | None, ...] = field(default=(), compare=False)
    """For each axis, the name of its symbolic size, or None."""
    carried: bool = False
    """True for an input that `carry` feeds, which a run may leave out."""

    def quantize(self, values: ArrayLike) -> Array:
        """The nearest raw values, ties to even and saturated; NaN gives the zero point.

        Without quantization it is a cast, which may round a float but change no other value.
        """
        if self.quantization is None:
            array = np.asarray(values)
            if self.dtype is None or array.dtype == self.dtype:
                return array
            need = f'"{self.name}" is {self.dtype} and not quantized; it was given {array.dtype}'
            return _cast(array, self.dtype, need)
        scale, zero_point = self._factors(self.quantization)
        limits = np.iinfo(str(self.dtype))
        steps = np.rint(np.asarray(values, np.float32) / scale).astype(np.float64)
        raw = np.nan_to_num(steps) + zero_point
        return np.asarray(np.clip(raw, limits.min, limits.max), self.dtype)

    def dequantize(self, raw: ArrayLike) -> Array:
        """The real values of `raw`, as float32. Without quantization, `raw` as it is."""
        if self.quantization is None:
            return np.asarray(raw)
        scale, zero_point = self._factors(self.quantization)
        return np.asarray((np.asarray(raw) - zero_point) * scale, np.float32)

    def _factors(self, quantization: Quantization) -> tuple[Array, Array]:
        axis = quantization.axis
        shape = () if axis is None else (-1,) + (1,) * (len(self.shape) - 1 - axis)
        return (
            np.asarray(quantization.scale, np.float32).reshape(shape),
            np.asarray(quantization.zero_point, np.int64).reshape(shape),
        )


def tensor_info(described: _native._Tensor, carried: bool = False) -> TensorInfo:
    name, code, sizes, axis, channels, symbols = described
    quantization = None
    if channels:
        scales, zero_points = zip(*channels, strict=True)
        per_channel = axis >= 0
        quantization = (
            Quantization(scales, zero_points, axis) if per_channel else Quantization(*channels[0])
        )
    shape = tuple(size if size >= 0 else None for size in sizes)
    dtype = dtype_of(code) if code else None
    return TensorInfo(name, shape, dtype, quantization, tuple(symbols), carried)


class Binder:
    """Matches a call's arguments to a model's inputs."""

    def __init__(self, inputs: tuple[TensorInfo, ...]) -> None:
        self._inputs = inputs
        self._all = range(len(inputs))
        self._required = [index for index in self._all if not inputs[index].carried]
        self._indices = {info.name: index for index, info in enumerate(inputs)}
        self._last_call: tuple[tuple[object, ...], list[int]] = (), []  # Its form, and its order.

    def arrays(self, values: Sequence[Any], named: Mapping[str, ArrayLike]) -> list[Array | None]:
        """Dense arrays of the model's types, in its order; None for a carried input left out."""
        if (
            len(values) == 1
            and type(values[0]) is not np.ndarray
            and isinstance(values[0], Mapping)
        ):
            named = {**values[0], **named}
            values = ()
        order: Sequence[int] = self._required
        if named or len(values) != len(order):
            form, (last_form, order) = (len(values), *named), self._last_call
            if form != last_form:
                order = self._order(len(values), named)
                self._last_call = form, order
            values = [*values, *named.values()]
        arrays: list[Array | None] = [None] * len(self._inputs)
        for position, index in enumerate(order):
            array = np.asarray(values[position], order="C")
            if array.dtype != self._inputs[index].dtype:
                array = _converted(array, self._inputs[index])
            arrays[index] = array if array.flags.aligned else array.copy()
        return arrays

    def _order(self, count: int, named: Mapping[str, ArrayLike]) -> list[int]:
        """The input of each of `count` positional arguments, and then of each named one."""
        if count > len(self._inputs):
            raise self._error(f"{count} inputs were given")
        try:
            by_name = [self._indices[name] for name in named]
        except KeyError as unknown:
            raise self._error(f'there is no input "{unknown.args[0]}"') from None
        given = set(by_name)
        unnamed = [index for index in self._required if index not in given]
        # Positions skip the carried inputs, unless there are too many arguments for that.
        by_position = (self._required if count <= len(unnamed) else self._all)[:count]
        if twice := given.intersection(by_position):
            raise self._error(f'input "{self._inputs[min(twice)].name}" was given twice')
        if missing := set(unnamed).difference(by_position):
            raise self._error(f'input "{self._inputs[min(missing)].name}" is missing')
        return [*by_position, *by_name]

    def _error(self, fault: str) -> InvalidError:
        listed = ", ".join(f'"{self._inputs[index].name}"' for index in self._required)
        carried = len(self._inputs) - len(self._required)
        rest = f", beside the {carried} that it carries" if carried else ""
        return InvalidError(f"{fault}; the model takes {listed or 'none'}{rest}")


def _is_float(dtype: np.dtype[Any] | None) -> bool:
    return dtype is not None and (dtype.kind == "f" or dtype.name == "bfloat16")


def _can_convert(given: np.dtype[Any], info: TensorInfo) -> bool:
    """A plain integer input takes any numbers. For a quantized one, the other kind of bytes could
    be pixels or raw values. A float input takes the types that NumPy picks by itself, and a float64
    input any float. Any other type is more likely a mistake."""
    if info.quantization:
        return given.kind in "iu" and given.itemsize > 1
    if not _is_float(info.dtype):
        return given.kind in "biu" or _is_float(given)
    return given in (np.float64, np.int64) or (info.dtype == np.float64 and _is_float(given))


def _converted(array: Array, info: TensorInfo) -> Array:
    wanted = np.dtype(info.dtype)
    if array.dtype.name in ("int4", "uint4", "int2", "uint2"):  # Those of ml_dtypes.
        array = array.astype(np.uint8 if array.dtype.name.startswith("u") else np.int8)
    given = array.dtype.newbyteorder("=")
    need = f'input "{info.name}" needs {wanted}; it was given {given}'
    if _is_float(given) and info.quantization:
        raise InvalidError(f"{need}. It is quantized: its quantize() converts real values.")
    if given != wanted and not _can_convert(given, info):
        raise InvalidError(f"{need}. Convert it with astype().")
    return _cast(array, wanted, need)


def _cast(array: Array, wanted: np.dtype[Any], need: str) -> Array:
    """Keeps every value, but for rounding floats, or raises an error that starts with `need`."""
    given = array.dtype.newbyteorder("=")
    with np.errstate(all="ignore"):
        converted = array.astype(wanted)
        if _is_float(given) and _is_float(wanted):
            is_kept = np.isfinite(converted) == np.isfinite(array)
        else:
            is_kept = (converted.astype(given) == array) & ((converted < 0) == (array < 0))
        if _is_float(given) and wanted.kind in "iu":
            # A cast from outside the range gives any integer, which may well cast back.
            limits, real = np.iinfo(wanted), array.astype(np.float64)
            is_kept &= (real >= float(limits.min)) & (real < float(limits.max + 1))
    if given != wanted and not is_kept.all():
        raise InvalidError(f"{need}, with the value {array[~is_kept][0]}, which does not fit.")
    return converted
