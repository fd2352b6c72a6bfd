"""Cases of the elementwise ops, the reductions and the normalisations."""

from dataclasses import replace

import numpy as np

from .case import (
    BOOL,
    F32,
    I32,
    I64,
    NONE,
    QUANTIZED,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    RNG,
    Case,
    case,
    collect,
    const,
    fixed,
    given,
    like,
    out,
    rand,
    sweep,
    weights,
)
from .generator import Op, Subgraph, options


def float_unary():
    for name in [
        "ABS",
        "CEIL",
        "COS",
        "ELU",
        "EXP",
        "FLOOR",
        "HARD_SWISH",
        "LOGISTIC",
        "NEG",
        "SIGN",
        "SIN",
        "SQUARE",
        "TANH",
    ]:
        yield case(name, F32, [rand(F32, 3, 17)], out())
    for name in ("LOG", "SQRT", "RSQRT"):
        yield case(name, F32, [rand(F32, 3, 17, low=0.01)], out())
    for name in ("ABS", "NEG", "SIGN"):
        yield case(name, I32, [rand(I32, 20)], out(I32))
    yield case("ROUND", "ties", [given(np.arange(-12, 12) / 4, F32)], out())
    yield case("LOGICAL_NOT", BOOL, [rand(BOOL, 9)], out(BOOL))
    yield case("LEAKY_RELU", F32, [rand(F32, 30)], out(), options("LeakyRelu", alpha=0.2))
    for approximate in (False, True):
        gelu = options("Gelu", approximate=approximate)
        yield case("GELU", f"float32-{approximate}", [rand(F32, 50)], out(), gelu)
        for kind in ("i8", "u8"):
            yield case(
                "GELU", f"{kind}-{approximate}", [sweep(kind, -4, 5)], out(kind, -1, 5.13), gelu
            )
    for name in ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"):
        yield case(name, F32, [rand(F32, 40, high=8)], out())
        for kind in ("u8", "i8") + (("i16",) if name in ("RELU", "RELU6") else ()):
            x = sweep(kind, -3, 8)
            yield case(name, kind, [x], like(x))
            yield case(name, f"{kind}-rescaled", [x], out(kind, -1.3, 6.7))


def quantized_unary():
    for kind in ("u8", "i8"):
        low = 0 if kind == "u8" else -128
        unit = out(kind).but(scale=1 / 256, zero_point=low)
        yield case("LOGISTIC", kind, [sweep(kind, -7, 6)], unit)
        yield case(
            "TANH", kind, [sweep(kind, -3, 4)], unit.but(scale=1 / 128, zero_point=low + 128)
        )
        for limit in (0.7, 4, 11, 90):
            x = sweep(kind, -limit, limit * 1.2)
            yield case("HARD_SWISH", f"{kind}-{limit}", [x], out(kind, -0.375, limit))
    for kind in QUANTIZED:
        for alpha in (0.1, 1.5):
            leaky = options("LeakyRelu", alpha=alpha)
            yield case("LEAKY_RELU", f"{kind}-{alpha}", [sweep(kind, -5, 4)], out(kind), leaky)
    for kind in ("i8", "i16"):
        yield case("ABS", kind, [sweep(kind, -5, 4)], out(kind, 0, 4.4))
    yield case("ELU", "i8", [sweep("i8", -4, 3)], out("i8", -1, 3))
    yield case("EXP", "i8", [sweep("i8", -4, 2)], out("i8", 0, 7))
    yield case("LOG", "i8", [sweep("i8", 0.1, 9)], out("i8", -3, 2.5))
    yield case("SQRT", "i8", [sweep("i8", 0, 9)], out("i8", 0, 3))
    yield case("RSQRT", "i8", [sweep("i8", 0, 9)], out("i8", 0, 4))
    # TFLite interpolates these in tables of 256 or 512 entries.
    q15 = out("i16").but(scale=2**-15)
    yield case("LOGISTIC", "i16", [sweep("i16", -8, 8)], q15, steps=4)
    yield case("TANH", "i16", [sweep("i16", -4, 4)], q15, steps=4)
    for kind in (F32, "u8", "i8"):
        slope = fixed(rand(kind, 1, 1, 5, low=-0.4, high=0.9))
        yield case("PRELU", kind, [rand(kind, 2, 7, 9, 5), slope], out(kind))


def arithmetic():
    for name in ("ADD", "SUB", "MUL"):
        for kind in (F32, I32, I64, *QUANTIZED):
            for activation in (NONE, RELU_N1_TO_1, RELU6):
                extra = {} if name == "MUL" else {"potScaleInt16": False}
                settings = options(name.title(), fusedActivationFunction=activation, **extra)
                second = (4, 5, 6) if activation == NONE else (5, 1)
                inputs = [rand(kind, 4, 5, 6), rand(kind, *second, low=-2.2, high=1.7)]
                yield case(name, f"{kind}-{activation}", inputs, out(kind, -7, 9), settings)
    for kind in (F32, I32):
        inputs = [rand(kind, 3, 8, low=-50, high=50), given([-7, -3, -2, -1, 1, 2, 3, 9], kind)]
        yield case("DIV", kind, inputs, out(kind), options("Div"))
        yield case(
            "DIV", f"{kind}-relu", inputs, out(kind), options("Div", fusedActivationFunction=RELU)
        )
        yield case("FLOOR_DIV", kind, inputs, out(kind))
        yield case("FLOOR_MOD", kind, inputs, out(kind))
        yield case("POW", kind, [rand(kind, 3, 4, low=1), rand(kind, 4, low=0)], out(kind))
        yield case("ADD_N", kind, [rand(kind, 2, 3) for _ in range(3)], out(kind))
    inputs = [rand("u8", 40), rand("u8", 40, low=1)]
    yield case("DIV", "u8", inputs, out("u8"), options("Div"), steps=1)
    for kind in (F32, I32, "i8"):
        inputs = [rand(kind, 9, 40), rand(kind, 40, low=-1, high=2)]
        yield case("SQUARED_DIFFERENCE", kind, inputs, out(kind, 0, 30))
    for name in ("MAXIMUM", "MINIMUM"):
        for kind in (F32, I32, I64, *QUANTIZED):
            x = rand(kind, 3, 1, 4)
            yield case(name, kind, [x, rand(kind, 2, 4)], like(x))
    yield case("ATAN2", F32, [rand(F32, 20), rand(F32, 20)], out())
    for name in ("LOGICAL_AND", "LOGICAL_OR"):
        yield case(name, BOOL, [rand(BOOL, 4, 6), rand(BOOL, 6)], out(BOOL))
    for dtype in ("int8", "uint8", "int16", I32):
        x = given(RNG.integers(-(2**31), 2**31, (3, 7)).astype(dtype), dtype)
        yield case("BITWISE_XOR", dtype, [x, given(RNG.integers(0, 99, 7), dtype)], out(dtype))
        yield case("RIGHT_SHIFT", dtype, [x, given(range(7), dtype)], out(dtype))


def powers_of_two():
    for name in ("ADD", "SUB"):
        for exponents in ((-12, -15), (-13, -12)):
            for flag in (False, True):
                inputs = [rand("i16", 200).but(scale=2.0**exponent) for exponent in exponents]
                settings = options(name.title(), potScaleInt16=flag)
                y = out("i16").but(scale=2**-12)
                yield case(name, f"power-of-two{exponents[0]}-{flag}", inputs, y, settings)


def comparisons():
    for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        for kind in (F32, I32, I64):
            a, b = (given(RNG.integers(-2, 3, shape), kind) for shape in ((5, 6), 6))
            yield case(name, kind, [a, b], out(BOOL))
        for kind in ("u8", "i8"):
            inputs = [rand(kind, 60, 1, low=-0.3, high=0.2), rand(kind, 60, low=-0.2, high=0.4)]
            yield case(name, kind, inputs, out(BOOL))
    yield case("EQUAL", BOOL, [rand(BOOL, 9), rand(BOOL, 9)], out(BOOL))
    for kind in (F32, I32, "i8", BOOL):
        a, b = rand(kind, 3, 3, 3), rand(kind, 3, 3, 3)
        yield case("SELECT", kind, [rand(BOOL, 3, 3, 3), a, b], like(a))
        yield case("SELECT", f"{kind}-rows", [given([1, 0, 0], BOOL), a, b], like(a))
        yield case("SELECT_V2", kind, [const([1, 0, 0], BOOL), a, rand(kind, 3, 1)], like(a))
    buckets = options("Bucketize", boundaries=[-1.0, 0.0, 2.0, 2.5])
    for kind in (F32, I32, I64):
        yield case("BUCKETIZE", kind, [given(np.arange(-6, 8) / 2, kind)], out(I32), buckets)


def conversions():
    plain = (F32, I32, I64, "int16", "uint8", "int8", BOOL)
    for source in plain:
        for target in plain:
            low = 0 if "uint8" in (source, target) else -100
            x = given(np.append(RNG.uniform(low, 100, 11), 0), source)
            yield case("CAST", f"{source}-{target}", [x], out(target))
    yield case("CAST", "to-float16", [rand(F32, 30)], out("float16"))
    yield case("CAST", "from-float16", [rand("float16", 30)], out())
    yield case("BITCAST", "float32-int32", [rand(F32, 5)], out(I32))
    yield case("BITCAST", "int8-uint8", [rand("int8", 9)], out("uint8"))
    for kind in QUANTIZED:
        yield case("QUANTIZE", f"float32-{kind}", [rand(F32, 500)], out(kind))
        ties = given(np.arange(-20, 20) / 8, F32)
        yield case("QUANTIZE", f"ties-{kind}", [ties], out(kind).but(scale=0.25))
        yield case("DEQUANTIZE", kind, [sweep(kind, -3, 5)], out())
        for target in QUANTIZED:
            if (kind, target) != ("i16", "u8"):
                yield case(
                    "QUANTIZE", f"{kind}-{target}", [sweep(kind, -3, 5)], out(target, -2, 6.1)
                )
    yield case("DEQUANTIZE", "float16", [fixed(rand("float16", 4, 9))], out())
    yield case("DEQUANTIZE", "per-channel", [weights("i8", 3, 4, 5, axis=1)], out())
    for bits in (4, 8, 16):
        fake = options("FakeQuant", min=-1.1, max=3.3, numBits=bits)
        yield case("FAKE_QUANT", bits, [rand(F32, 200)], out(), fake)


def reductions():
    choices = {"spatial": ([1, 2], True), "last": ([-1], False), "repeated": ([0, 2, -2], False)}
    choices |= {"all": ([0, 1, 2, 3], False), "none": ([], False)}
    for label, (axes, keep) in choices.items():
        keeps = options("Reducer", keepDims=keep)
        for kind in (F32, I32, I64, *QUANTIZED):
            x = rand(kind, 2, 3, 5, 4)
            inputs = [x, const(axes)]
            yield case("MEAN", f"{kind}-{label}", inputs, out(kind, -1.1, 3.3), keeps)
            yield case("SUM", f"{kind}-{label}", inputs, out(kind, -30, 140), keeps)
            yield case("REDUCE_MAX", f"{kind}-{label}", inputs, like(x), keeps)
            yield case("REDUCE_MIN", f"{kind}-{label}", inputs, like(x), keeps)
        for kind in (F32, I32):
            x = rand(kind, 2, 2, 2, 2, low=1, high=3)
            yield case("REDUCE_PROD", f"{kind}-{label}", [x, const(axes)], out(kind), keeps)
        for name in ("REDUCE_ANY", "REDUCE_ALL"):
            yield case(name, label, [rand(BOOL, 3, 2, 1, 2), const(axes)], out(BOOL), keeps)
    for name in ("ARG_MAX", "ARG_MIN"):
        for kind in (F32, I32, "u8", "i8", BOOL):
            for axis, dtype, code in ((1, I32, 2), (-1, I64, 4)):
                typed = options(name.title().replace("_", ""), outputType=code)
                inputs = [rand(kind, 3, 9, 7), const([axis], dtype)]
                yield case(name, f"{kind}-{dtype}", inputs, out(dtype), typed)
    for kind in (F32, I32, I64):
        for exclusive, reverse in ((0, 0), (0, 1), (1, 0), (1, 1)):
            settings = options("Cumsum", exclusive=exclusive, reverse=reverse)
            inputs = [rand(kind, 2, 5, 3), const(-2)]
            yield case("CUMSUM", f"{kind}-{exclusive}{reverse}", inputs, out(kind), settings)
    for kind in (F32, I32, I64, "u8", "i8"):
        x = rand(kind, 3, 20)
        yield case("TOPK_V2", kind, [x, const(6)], [like(x), out(I32)])
    yield case("TOPK_V2", "int16-indices", [rand(F32, 9), const(2)], [out(), out("int16")])


def normalisations():
    for beta in (1.0, 0.4):
        settings = options("Softmax", beta=beta)
        yield case("SOFTMAX", f"float32-{beta}", [rand(F32, 2, 3, 11)], out(), settings)
        for kind, low in (("u8", 0), ("i8", -128)):
            unit = out(kind).but(scale=1 / 256, zero_point=low)
            yield case("SOFTMAX", f"{kind}-{beta}", [rand(kind, 40, 7)], unit, settings, steps=1)
    yield case("LOG_SOFTMAX", F32, [rand(F32, 4, 9)], out())
    yield case("L2_NORMALIZATION", F32, [rand(F32, 2, 3, 9)], out(), options("L2Norm"))
    tiny = given([[0, 0], [3e-7, 4e-7], [3e-5, 4e-5]], F32)
    yield case("L2_NORMALIZATION", "tiny", [tiny], out(), options("L2Norm"))
    for kind, low in (("u8", 0), ("i8", -128)):
        logs = out(kind).but(scale=1 / 16, zero_point=low + 255)
        yield case("LOG_SOFTMAX", kind, [rand(kind, 20, 9)], logs, steps=1)
        unit = out(kind).but(scale=1 / 128, zero_point=low + 128)
        yield case("L2_NORMALIZATION", kind, [rand(kind, 20, 9)], unit, options("L2Norm"), steps=1)
    settings = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.75)
    # The reference kernel's window is one short; the default kernel has TensorFlow's.
    normalised = case("LOCAL_RESPONSE_NORMALIZATION", F32, [rand(F32, 1, 2, 3, 8)], out(), settings)
    yield replace(normalised, default_kernels=True)


def stablehlo():
    for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
        yield case(f"STABLEHLO_{name}", F32, [rand(F32, 3, 4), rand(F32, 3, 4)], out())
    for name in ("AND", "SHIFT_LEFT"):
        inputs = [rand(I32, 20, low=-99, high=99), rand(I32, 20, low=0, high=20)]
        yield case(f"STABLEHLO_{name}", I32, inputs, out(I32))


def spectra():
    for shape, lengths in (((3, 1, 12), (1, 16)), ((2, 5, 9), (4, 8)), ((3, 4), (8, 4))):
        spectrum, flat = out("complex64"), out("complex64")
        ops = [
            Op("RFFT2D", [rand(F32, *shape), const(lengths)], [spectrum]),
            Op("RESHAPE", [spectrum, const([-1, lengths[1] // 2 + 1])], [flat]),
            *(Op(name, [flat], [out()]) for name in ("REAL", "IMAG", "COMPLEX_ABS")),
        ]
        parts = [op.outputs[0] for op in ops[2:]]
        name = f"RFFT2D-{lengths[0]}x{lengths[1]}"
        yield Case(name, [Subgraph(ops, outputs=parts)])


CASES = collect(
    stablehlo,
    spectra,
    float_unary,
    quantized_unary,
    arithmetic,
    powers_of_two,
    comparisons,
    conversions,
    reductions,
    normalisations,
)
