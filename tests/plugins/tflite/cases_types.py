"""Cases of the rarer types: under a byte, unsigned, f64, complex, and mixed widths."""

import numpy as np

from .case import (
    BOOL,
    F32,
    I32,
    I64,
    PACKED,
    RELU,
    RNG,
    SAME,
    Case,
    bias_for,
    case,
    collect,
    const,
    fixed,
    given,
    like,
    out,
    packed,
    rand,
    sweep,
    weights,
)
from .generator import Op, Subgraph, Tensor, options

F64 = "float64"
UNSIGNED = ("uint16", "uint32", "uint64")


def bits(dtype, *shape):
    """Integers from all of a type's range."""
    limits = np.iinfo(dtype)
    return given(RNG.integers(limits.min, limits.max, shape, dtype, endpoint=True), dtype)


def chain(label, x, *steps):
    """Each step is an op's name and its output, and then any further inputs."""
    ops = []
    for name, y, *rest in steps:
        ops.append(Op(name, [x, *rest], [y]))
        x = y
    return Case(f"{steps[0][0]}-{label}", [Subgraph(ops)])


def packed_types():
    x = given(np.append(np.linspace(-20, 20, 40), [-300, 300, 0.4, -0.9, 1.5]).reshape(5, 9), F32)
    for kind, (_, values) in PACKED.items():
        yield chain(kind, x, ("CAST", out(kind)), ("CAST", out()))
        codes = packed(kind, RNG.choice(values, (3, 5)))
        yield case("CAST", f"from-{kind}", [codes], out())
        yield case("DEQUANTIZE", kind, [codes.but(scale=0.5, zero_point=1)], out())
        yield case("DEQUANTIZE", f"{kind}-rows", [codes.but(scale=[0.5, 0.25, 3])], out())
    for kind in ("int4", "uint4"):
        narrow = Tensor(kind, scale=0.7, zero_point=3)
        yield chain(kind, x, ("QUANTIZE", narrow), ("DEQUANTIZE", out()))
        turn = ("TRANSPOSE", like(narrow), const([1, 0]))
        yield chain(f"{kind}-turned", x, ("QUANTIZE", narrow), turn, ("DEQUANTIZE", out()))
    narrow = Tensor("int4", scale=0.7)
    yield case("QUANTIZE", "int4-output", [x], narrow)
    codes = narrow.but(shape=(16,), data=np.arange(-8, 8, dtype=np.int8), role="input")
    yield case("DEQUANTIZE", "int4-input", [codes], out())


def tables():
    ids = given([2, 0, 1, 2])
    stored = {kind: fixed(bits(kind, 3, 8)) for kind in ("uint8", "int8")}
    stored |= {kind: packed(kind, RNG.choice(PACKED[kind][1], (3, 8))) for kind in ("int4", "int2")}
    for kind, table in stored.items():
        for label, scale in (("tensor", 0.5), ("rows", [0.5, 0.25, 3])):
            for real in (F32, "float16"):
                inputs = [ids, table.but(scale=scale)]
                yield case("EMBEDDING_LOOKUP", f"{kind}-{label}-{real}", inputs, out(real))
    for kind in ("int16", I64, "uint32"):
        yield case("EMBEDDING_LOOKUP", f"{kind}-copied", [ids, fixed(bits(kind, 3, 2))], out(kind))


def casts():
    awkward = [0, -0.9, 2.5, -7, 300, 7e4, 5e9, -5e9, 1e30, np.inf, -np.inf, np.nan]
    for target in ("int8", "uint8", "int16", "uint16", I32, "uint32", I64, BOOL, F64):
        yield case("CAST", f"awkward-{target}", [given(awkward, F32)], out(target))
    for target in (I32, I64, "uint32", F32, "float16"):
        x = given([2**24 + 1.5, 0.1, -3.7, 2**31 - 1, 1e300, np.nan], F64)
        yield case("CAST", f"float64-{target}", [x], out(target))
    for source in (I64, "uint16", "uint32"):
        for target in (I32, I64, "uint16", "uint32", F32, F64):
            yield case("CAST", f"wide-{source}-{target}", [bits(source, 9)], out(target))
    pairs = out("complex64")
    yield chain("complex", rand(I32, 7), ("CAST", pairs), ("CAST", like(pairs)), ("CAST", out()))
    for target in (F32, I32):
        yield case(
            "CAST", f"complex-{target}", [const([1.5 - 2j, -3 + 1j], "complex64")], out(target)
        )
    extremes = const([3e30 + 4e30j, -3e-30 + 4e-30j, 0, complex(np.inf, 1)], "complex64")
    yield chain("extremes", extremes, ("COMPLEX_ABS", out()), ("LOG", out()))


def bitcasts():
    sized = ("uint8", "int16", "uint32", I64)
    for source in sized:
        for target in sized:
            parts = max(np.dtype(target).itemsize // np.dtype(source).itemsize, 1)
            yield case("BITCAST", f"{source}-{target}", [bits(source, 3, parts)], out(target))
    yield case("BITCAST", "float32-bytes", [rand(F32)], out("int8"))
    yield case("BITCAST", "float64-uint64", [rand(F64, 3)], out("uint64"))
    yield case("BITCAST", "halves-float32", [rand("float16", 3, 2)], out())


def wide_types():
    for kind in ("uint16", "uint32"):
        yield case("BITWISE_XOR", kind, [bits(kind, 3, 5), bits(kind, 5)], out(kind))
    yield case(
        "MUL", "uint32", [bits("uint32", 9), bits("uint32", 9)], out("uint32"), options("Mul")
    )
    for kind in UNSIGNED:
        for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM", "AND"):
            yield case(f"STABLEHLO_{name}", kind, [bits(kind, 9), bits(kind, 9)], out(kind))
        yield case("TRANSPOSE", kind, [bits(kind, 2, 3), const([1, 0])], out(kind))
        inputs = [rand(BOOL, 9), bits(kind, 9), bits(kind, 9)]
        yield case("SELECT_V2", kind, inputs, out(kind))
    for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
        inputs = [given([0, 0, 1, 1], BOOL), given([0, 1, 0, 1], BOOL)]
        yield case(f"STABLEHLO_{name}", BOOL, inputs, out(BOOL))
    yield case("SIGN", F64, [given([-1e-300, 0, 1e300], F64)], out(F64))
    yield case("ATAN2", F64, [rand(F64, 9), rand(F64, 9)], out(F64))
    buckets = options("Bucketize", boundaries=[1.0, 2.0])
    yield case("BUCKETIZE", F64, [given([1 - 1e-12, 1, 2 - 1e-12], F64)], out(I32), buckets)


def plain_narrow_integers():
    pool = options("Pool2D", padding=SAME, strideH=1, strideW=2, filterHeight=2, filterWidth=3)
    for kind in ("uint8", "int8", "int16"):
        x = bits(kind, 1, 4, 5, 2)
        yield case("AVERAGE_POOL_2D", f"plain-{kind}", [x], out(kind), pool)
        inputs = [x, const([7, 9])]
        yield case("RESIZE_BILINEAR", f"plain-{kind}", inputs, out(kind), options("ResizeBilinear"))
    yield case("PAD", "int8-amounts", [rand(F32, 3), const([[2, 1]], "int8")], out())


def mixed_widths():
    for scale, zero_point in ((3e-5, 0), (0.013, -7)):
        wide = Tensor(I32, scale=scale, zero_point=zero_point)
        yield case("QUANTIZE", f"i16-i32-{zero_point}", [sweep("i16", -3, 5)], wide)
        x = given(RNG.integers(-int(6 / scale), int(6 / scale), 200))
        for target in ("i8", "i16"):
            inputs = [x.but(scale=scale, zero_point=zero_point)]
            yield case("QUANTIZE", f"i32-{target}-{zero_point}", inputs, out(target))
    inputs = [bits("int16", 4000).but(scale=2**-15) for _ in range(2)]
    for kind, zero_point, activation in (("uint8", 128, 0), ("int8", 0, 0), ("int8", 0, RELU)):
        y = Tensor(kind, scale=2**-7, zero_point=zero_point)
        settings = options("Mul", fusedActivationFunction=activation)
        yield case("MUL", f"i16-{kind}-{activation}", inputs, y, settings)
    slopes = fixed(rand("i8", 1, 1, 5, low=-0.4, high=0.9))
    yield case("PRELU", "i16-i8", [rand("i16", 1, 9, 9, 5), slopes], out("i16"))
    for axis in (None, 0):
        x, kernel = rand("i16", 9, 20), weights("i16", 6, 20, axis=axis)
        inputs, y = [x, kernel, bias_for(x, kernel, 6)], out("i16", -9, 9)
        yield case("FULLY_CONNECTED", f"i16-weights-{axis}", inputs, y, options("FullyConnected"))
    # LiteRT scales this one with more bits of the multiplier.
    settings = options("FullyConnected", quantizedBiasType=2)
    yield case("FULLY_CONNECTED", "i16-weights-i32", [x, kernel, None], y, settings, steps=1)


CASES = collect(
    packed_types, tables, casts, bitcasts, wide_types, plain_narrow_integers, mixed_widths
)
