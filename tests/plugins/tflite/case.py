"""A test case, and shorthands for its tensors. All random data comes from `RNG`."""

import zlib
from dataclasses import dataclass

import numpy as np

from .generator import Op, Subgraph, Tensor

RNG = np.random.default_rng()
NONE, RELU, RELU_N1_TO_1, RELU6, TANH, SIGN_BIT = range(6)
SAME, VALID = range(2)

# A kind of tensor is a plain type, or one of these quantized ones.
QUANTIZED = {"u8": "uint8", "i8": "int8", "i16": "int16"}
# The bits and values of the types that share a byte.
PACKED = {"int4": (4, range(-8, 8)), "uint4": (4, range(16)), "int2": (2, range(-2, 2))}
F32, I32, I64, BOOL = "float32", "int32", "int64", "bool"


@dataclass
class Case:
    name: str
    subgraphs: list
    steps: float = 0  # How far a quantized output may be from the oracle's.
    oracle: list | None = None  # Equivalent subgraphs, where LiteRT cannot run the case's own.
    default_kernels: bool = False  # The oracle, where a reference kernel is faulty or missing.

    @property
    def inputs(self):
        return [tensor.data for tensor in self.subgraphs[0].inputs]


def collect(*families):
    """Each family's data is seeded by its name, so that it does not depend on the others."""
    cases = []
    for family in families:
        RNG.bit_generator.state = np.random.PCG64(zlib.crc32(family.__name__.encode())).state
        cases += family()
    return cases


def case(name, label, inputs, outputs, options=None, steps=0, intermediates=()):
    """A model of one op."""
    outputs = outputs if isinstance(outputs, list) else [outputs]
    op = Op(name, inputs, outputs, options, list(intermediates))
    return Case(f"{name}-{label}", [Subgraph([op])], steps)


def out(kind=F32, low=-4.0, high=4.0):
    """A tensor without a shape, which the reader must not need. If quantized, it spans a range."""
    if kind not in QUANTIZED:
        return Tensor(kind)
    limits = np.iinfo(QUANTIZED[kind])
    if kind == "i16":
        return Tensor("int16", scale=np.float32(max(-low, high) / limits.max))
    low, high = min(low, 0), max(high, 0)
    scale = np.float32((high - low) / 255)
    return Tensor(QUANTIZED[kind], scale=scale, zero_point=limits.min + round(-low / scale))


def like(tensor):
    """An output with the type and quantization of `tensor`."""
    return Tensor(tensor.dtype, scale=tensor.scale, zero_point=tensor.zero_point)


def holding(tensor, real, role="input"):
    """`tensor` with these real values."""
    values = np.asarray(real)
    if tensor.scale is not None:
        limits = np.iinfo(tensor.dtype)
        values = np.clip(
            np.round(values / tensor.scale) + tensor.zero_point, limits.min, limits.max
        )
    return tensor.but(shape=values.shape, data=np.asarray(values, tensor.dtype), role=role)


def rand(kind, *shape, low=-3.0, high=5.0):
    if kind == BOOL:
        return given(RNG.random(shape) < 0.5, BOOL)
    return holding(out(kind, low, high), RNG.uniform(low, high, shape))


def sweep(kind, low, high):
    """Every 8-bit code, or an even spread of a wider type."""
    return holding(out(kind, low, high), np.linspace(low, high, 1024).reshape(4, 256))


def given(values, dtype=I32):
    return holding(Tensor(dtype), values)


def const(values, dtype=I32):
    return holding(Tensor(dtype), values, "constant")


def fixed(tensor):
    return tensor.but(role="constant")


def variable(tensor, *shape):
    return like(tensor).but(shape=shape, role="variable")


def weights(kind, *shape, axis=None, limit=0.5):
    """Symmetric weights, per channel along `axis` if it is given; u8 ones are asymmetric."""
    if kind in (F32, "u8"):
        return fixed(rand(kind, *shape, low=-limit, high=limit * 0.9))
    dtype = QUANTIZED[kind]
    largest = np.iinfo(dtype).max
    scale = limit / largest * RNG.uniform(0.5, 1, 1 if axis is None else shape[axis])
    codes = const(RNG.integers(-largest, largest + 1, shape), dtype)
    return codes.but(scale=scale.astype(np.float32), axis=axis or 0)


def packed(kind, codes):
    """A constant of a type in `PACKED`, whose first element is in the lowest bits of a byte."""
    codes, bits = np.asarray(codes), PACKED[kind][0]
    fields = np.append(codes, [0] * (-codes.size % (8 // bits))).astype(int) % 2**bits
    stored = (fields.reshape(-1, 8 // bits) << np.arange(0, 8, bits)).sum(1).astype(np.uint8)
    return Tensor(kind, codes.shape, codes, "constant", stored=stored.tobytes())


def blockwise(kind, shape, block, zero_points=None):
    """A constant with f16 scales, and its real values. `block` is a size or a shape."""
    values = PACKED[kind][1] if kind in PACKED else range(-128, 128)
    codes = RNG.integers(values.start, values.stop, shape)
    sizes = (1,) * (len(shape) - 1) + (block,) if isinstance(block, int) else block
    grid = [-(-extent // size) for extent, size in zip(shape, sizes, strict=True)]
    scales = (RNG.uniform(0.1, 0.5, grid) / len(values)).astype(np.float16)
    zeros = RNG.integers(values.start, values.stop, grid) * bool(zero_points)
    details = {
        "scales": const(scales, "float16"),
        "zeroPoints": const(zeros, zero_points) if zero_points else -1,
        "blockSize" if isinstance(block, int) else "blockShape": block,
    }
    owner = np.ix_(*(np.arange(extent) // size for extent, size in zip(shape, sizes, strict=True)))
    tensor = packed(kind, codes) if kind in PACKED else const(codes, kind)
    return tensor.but(blockwise=details), (codes - zeros[owner]) * scales[owner].astype(np.float64)


def bias_for(x, kernel, count):
    if x.scale is None:
        return weights(F32, count)
    scale = np.float32(x.scale) * np.atleast_1d(kernel.scale)
    dtype = I64 if x.dtype == "int16" else I32
    return const(np.round(RNG.uniform(-1, 1, count) / scale), dtype).but(scale=scale)


def dequantized(tensor):
    """The float constant that a quantized one stands for. Anything else stays as it is."""
    if not tensor or tensor.role != "constant" or tensor.scale is None:
        return tensor
    shape = [-1 if axis == tensor.axis else 1 for axis in range(len(tensor.shape))]
    return const(tensor.data.astype(np.float32) * np.reshape(tensor.scale, shape), F32)


def dynamic_range(name, label, inputs, outputs, options=None):
    """Float data with integer weights, which Tenon computes as if the weights were floats."""
    result = case(name, f"dynamic-range-{label}", inputs, outputs, options)
    result.oracle = case(name, label, list(map(dequantized, inputs)), outputs, options).subgraphs
    return result
