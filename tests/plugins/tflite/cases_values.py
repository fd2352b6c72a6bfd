"""Cases of awkward values, shapes and options: NaN, infinities, ties, extremes and emptiness."""

import itertools

import numpy as np

from .case import (
    BOOL,
    F32,
    I32,
    I64,
    RNG,
    SAME,
    SIGN_BIT,
    TANH,
    case,
    collect,
    const,
    given,
    out,
    rand,
    sweep,
    variable,
    weights,
)
from .generator import options

LARGEST = np.finfo(np.float32).max
SPECIAL = [np.nan, -np.inf, -LARGEST, -1, 2, LARGEST, np.inf]


def special_floats():
    triples = np.array(list(itertools.product(SPECIAL, repeat=3)))
    for name in ("ARG_MAX", "ARG_MIN"):
        typed = options(name.title().replace("_", ""), outputType=2)
        for axis, rows in enumerate((triples.T.copy(), triples)):
            yield case(name, f"special-{axis}", [given(rows, F32), const(axis)], out(I32), typed)
    for name in ("REDUCE_MAX", "REDUCE_MIN"):
        for label, x in (("special", given(triples, F32)), ("empty", rand(F32, 2, 0))):
            yield case(name, label, [x, const([1])], out(), options("Reducer"))
    for name in ("MAX", "MIN"):
        inputs = [given(triples.T.copy(), F32), const([0, 0, 0]), const(2)]
        yield case(f"UNSORTED_SEGMENT_{name}", "special", inputs, out())
    pairs = [given(each, F32) for each in np.meshgrid(SPECIAL, SPECIAL)]
    for name in ("MAXIMUM", "MINIMUM", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"):
        yield case(name, "special", pairs, out())
    fake = options("FakeQuant", min=-1.1, max=3.3, numBits=8)
    yield case("FAKE_QUANT", "special", [given(SPECIAL, F32)], out(), fake)
    yield case("LOG", "i8-negative", [sweep("i8", -3, 9)], out("i8", -3, 2.5))


def quotients():
    """Products of a divisor and a whole number, whose exact quotients lie on either side of it."""
    divisors = np.float32(RNG.uniform(0.05, 9, 600) * RNG.choice([-1, 1], 600))
    near_whole = np.float32(RNG.integers(-9000, 9000, 600)) * divisors
    tenths = np.meshgrid(np.arange(-8, 9) / 2, [0.1, 0.2, 0.4, -0.1, -0.3])
    special = np.meshgrid([*SPECIAL, 0, 1e-30, -1e-30], [*SPECIAL, 1e30])
    for label, pair in {
        "near": (near_whole, divisors),
        "tenths": tenths,
        "special": special,
    }.items():
        for name in ("FLOOR_DIV", "FLOOR_MOD"):
            yield case(name, label, [given(each, F32) for each in pair], out())
    large = [given([2**31 - 1, 1 - 2**31, 2**24 + 1]), given([[3], [-7], [2**24 + 3]])]
    for name in ("FLOOR_DIV", "FLOOR_MOD"):
        yield case(name, "large", large, out(I32))


def integers():
    for dtype in ("int8", "uint8", "int16", "uint16", I32, "uint32"):
        limits = np.iinfo(dtype)
        counts = [limits.min, max(-1, limits.min), 3, limits.bits - 1, limits.bits, limits.max]
        inputs = [given([[limits.min], [64], [limits.max]], dtype), given(counts, dtype)]
        yield case("RIGHT_SHIFT", f"{dtype}-any-count", inputs, out(dtype))
    for ends in ((2**62, 2**62 + 5, 1), (2**53 + 8, 2**53 + 1, -2), (-(2**62), 2**62 - 1, 2**61)):
        yield case("RANGE", ends[0], [given(end, I64) for end in ends], out(I64))


def shapes():
    for name in ("SELECT", "SELECT_V2"):
        for ranks in ((1, 0, 0, 0), (0, 0, 0, 1), (0, 2, 1, 1), (3, 1, 1, 2)):
            condition, a, b, y = ((1,) * rank for rank in ranks)
            inputs = [rand(BOOL, *condition), rand(F32, *a), rand(F32, *b)]
            yield case(name, "".join(map(str, ranks)), inputs, out().but(shape=y))
    inputs = [rand(F32, 6), const([2, 3], I64)]
    yield case("RESHAPE", "int64-and-option", inputs, out(), options("Reshape", newShape=[3, 2]))
    yield case("RESHAPE", "int64-one-element", [rand(F32, 1), const([1, 1], I64)], out())
    yield case("BUCKETIZE", "none", [rand(F32, 3)], out(I32), options("Bucketize", boundaries=[]))
    yield case("UNSORTED_SEGMENT_SUM", "one-id", [rand(F32, 2, 2), given(1), const(3)], out())


def fused_functions():
    for activation in (TANH, SIGN_BIT):
        fused = dict(fusedActivationFunction=activation)
        window = dict(padding=SAME, strideH=1, strideW=1, **fused)
        label, x = f"fused-{activation}", rand(F32, 1, 4, 4, 2)
        yield case("ADD", label, [x, rand(F32, 2)], out(), options("Add", **fused))
        inputs = [x, weights(F32, 3, 2, 2, 2), weights(F32, 3)]
        yield case("CONV_2D", label, inputs, out(), options("Conv2D", **window))
        pool = options("Pool2D", filterHeight=2, filterWidth=2, **window)
        yield case("MAX_POOL_2D", label, [x], out(), pool)
        inputs = [rand(F32, 2, 5), weights(F32, 8, 5), weights(F32, 8, 3), None]
        inputs.append(variable(out(), 2, 24))
        yield case("SVDF", label, inputs, out(), options("SVDF", rank=1, **fused))


CASES = collect(special_floats, quotients, integers, shapes, fused_functions)
