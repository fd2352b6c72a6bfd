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


def tensor_info(described: _native._Tensor) -> TensorInfo:
    name, code, sizes, axis, channels, symbols = described
    quantization = None
    if channels:
        scales, zero_points = zip(*channels, strict=True)
        per_channel = axis >= 0
        quantization = (
            Quantization(scales, zero_points, axis) if per_channel else Quantization(*channels[0])
        )
    shape = tuple(size if size >= 0 else None for size in sizes)
    return TensorInfo(name, shape, dtype_of(code) if code else None, quantization, tuple(symbols))


def input_arrays(
    inputs: Sequence[TensorInfo], values: Sequence[Any], named: Mapping[str, ArrayLike]
) -> list[Array]:
    """A call's arguments as dense arrays of the model's types, in its order; copied if need be."""
    if len(values) == 1 and type(values[0]) is not np.ndarray and isinstance(values[0], Mapping):
        named = {**values[0], **named}
        values = ()
    if named or len(values) != len(inputs):
        values = _in_order(inputs, values, named)
    arrays = []
    for index, info in enumerate(inputs):
        array = np.asarray(values[index], order="C")
        if array.dtype != info.dtype:
            array = _converted(array, info)
        arrays.append(array if array.flags.aligned else array.copy())
    return arrays


def _in_order(
    inputs: Sequence[TensorInfo], values: Sequence[Any], named: Mapping[str, ArrayLike]
) -> list[Any]:
    rest = [info.name for info in inputs[len(values) :]]
    if len(values) <= len(inputs) and named.keys() == set(rest):
        return [*values, *[named[name] for name in rest]]
    names = [info.name for info in inputs]
    if len(values) > len(inputs):
        fault = f"{len(values)} inputs were given"
    elif extra := [name for name in named if name not in rest]:
        twice = extra[0] in names
        fault = (
            f'input "{extra[0]}" was given twice' if twice else f'there is no input "{extra[0]}"'
        )
    else:
        fault = f'input "{next(name for name in rest if name not in named)}" is missing'
    listed = ", ".join(f'"{name}"' for name in names)
    raise InvalidError(f"{fault}; the model takes {listed or 'none'}")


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
