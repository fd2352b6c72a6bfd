"""Quantized arithmetic bit for bit, with values at the thresholds of its rounding.

The oracles are ONNX Runtime, LiteRT's reference kernels, and TFLite's scaling on Python's integers.
"""

import itertools
import math

import numpy as np

from .binding import Tensor
from .case import (
    FLOATS,
    QUANTIZED,
    RNG,
    ROUNDINGS,
    case,
    channels_first,
    channels_last,
    constant,
    desc,
    given,
    like,
    onnx_op,
    raw,
    sample,
    spanning,
)
from .cases_spatial import geometry
from .litert import litert_op, options

MULTIPLIERS = [2.0**-8, 0.0012345678, 0.3, 0.5, 0.75, 1.75, 7.1e-6]


def away(values):
    return np.sign(values) * np.floor(np.abs(values.astype(np.float64)) + 0.5)


def saturated(y, centred):
    limits = np.iinfo(y.data.dtype)
    return raw(y, np.clip(centred + y.along_channels(y.zero_point), limits.min, limits.max))


def scaled(value, multiplier, rounding, wide):
    if rounding == "FLOAT_EVEN":
        return round(np.float32(value) * np.float32(multiplier))
    mantissa, exponent = math.frexp(multiplier)
    mantissa = int(mantissa * 2**31 + 0.5)
    if wide:
        return (value * ((mantissa + 2**15) >> 16) + 2 ** (14 - exponent)) >> (15 - exponent)
    high = ((value << max(exponent, 0)) * mantissa + 2**30) >> 31
    divisor = 2 ** max(-exponent, 0)
    return (abs(high) + divisor // 2) // divisor * (1 if high >= 0 else -1)


def at_thresholds(multiplier):
    """Accumulators on both sides of each point where an 8-bit result steps."""
    steps = np.rint((np.arange(-130, 130, 3) + 0.5) / multiplier).astype(np.int64)
    return (steps[:, None] + np.arange(-2, 3)).ravel()


def rescales():
    accumulators = np.stack(list(map(at_thresholds, MULTIPLIERS)), 1)
    for rounding, source, kind in itertools.product(ROUNDINGS, ("i32", "i64"), QUANTIZED):
        rule = np.vectorize(scaled, excluded=(2, 3), otypes=[np.int64])
        centred = rule(accumulators.astype(object), MULTIPLIERS, rounding, source == "i64")
        y = saturated(spanning(kind, -1, 1.2), centred)
        label = f"thresholds-{rounding}-{source}-{kind}"
        settings = dict(rounding=rounding, multipliers=MULTIPLIERS)
        yield case("quantize", label, "RESCALE", [given(source, accumulators)], y, **settings)


def products():
    """The bias steers each channel's accumulator to a threshold."""
    ops = {
        "fully_connected": "FULLY_CONNECTED",
        "convolution2d": "CONV2D",
        "depthwise_convolution2d": "DEPTHWISE_CONV2D",
        "transpose_convolution2d": "TRANSPOSE_CONV2D",
        "convolution3d": "CONV3D",
    }
    targets = np.concatenate(list(map(at_thresholds, MULTIPLIERS)))
    multipliers = np.repeat(MULTIPLIERS, len(targets) // len(MULTIPLIERS)).tolist()
    for rounding, kind in itertools.product(ROUNDINGS, QUANTIZED):
        pairs = zip(targets.tolist(), multipliers, strict=True)
        centred = np.array([scaled(*pair, rounding, kind == "qi16") for pair in pairs])
        for layer, op in ops.items():
            ones = (1,) * {"FULLY_CONNECTED": 1, "CONV3D": 4}.get(op, 3)
            x = sample(kind, *ones, 1)
            shape = (*ones, len(targets)) if "DEPTHWISE" in op else (len(targets), *ones)
            weights = sample("qu8" if kind == "qu8" else "qi8", *shape)
            bias = targets - x.centred.item() * weights.centred.ravel()
            inputs = [x, constant(weights), constant(given("i32", bias))]
            y = saturated(spanning(kind, -1, 1.2), centred.reshape(*ones, -1))
            fields = desc("conv", groups=1, **geometry(3)) if "CONV" in op else None
            settings = dict(rounding=rounding, multipliers=multipliers)
            yield case(layer, f"thresholds-{rounding}-{kind}", op, inputs, y, fields, **settings)


def onnx_convolution():
    for kind in ("qu8", "qi8"):
        x, weights, y = sample(kind, 1, 9, 9, 2), sample(kind, 16, 2, 2, 2), sample(kind)
        # Powers of two, so that one accumulator in 64 is a tie.
        x.scale, weights.scale, y.scale = np.float32([2**-5, 2**-5, 2**-4])
        bias = given("i32", RNG.integers(-999, 999, 16))
        operands = [[t.data, t.scale, t.data.dtype.type(t.zero_point)] for t in (x, weights, y)]
        for operand in operands[:2]:
            operand[0] = channels_first(operand[0])
        codes = onnx_op("QLinearConv", [*operands[0], *operands[1], *operands[2][1:], bias.data])
        inputs, y = [x, weights, bias], raw(y, channels_last(codes))
        fields, label = desc("conv", groups=1, **geometry(2)), f"onnx-{kind}"
        yield case("convolution2d", label, "CONV2D", inputs, y, fields, rounding="FLOAT_EVEN")


def conversions():
    halves = np.arange(-600, 600, dtype=np.float32) / 2
    for kind, rounding in itertools.product([*QUANTIZED, "per_channel"], ROUNDINGS):
        y = spanning(kind, -1, 1.2) if kind in QUANTIZED else spanning("qi8", -1, 1)
        if kind == "per_channel":
            y = Tensor(np.zeros((3, 1), np.int8), np.float32([0.25, 0.1, 3]), np.array([0, -7, 20]))
        scale = y.along_channels(y.scale)
        x = np.float32(halves * scale) * np.ones((3, 1), np.float32)
        x[:, :3] = np.nan, np.inf, -np.inf
        quotient = np.nan_to_num(x / scale, posinf=1e9, neginf=-1e9)
        y = saturated(y, away(quotient) if rounding == "FIXED" else np.rint(quotient))
        yield case("quantize", f"ties-{kind}-{rounding}", "QUANTIZE", [x], y, rounding=rounding)
        for target in FLOATS if rounding == "FIXED" else []:
            real = like(sample(target), y.real)
            yield case("dequantize", f"{kind}-{target}", "DEQUANTIZE", [y], real, steps=0)
    for source in FLOATS:
        x = sample(source, 50)
        yield case("quantize", source, "QUANTIZE", [x], like(spanning("qu8", -2, 3), x.real))
    x = Tensor(sample("i32", 9).data, np.float32(1e-4))
    yield case("dequantize", "i32", "DEQUANTIZE", [x], x.real.astype(np.float32), steps=0)


def every_code(kind, low, high):
    tensor = spanning(kind, low, high)
    limits = np.iinfo(tensor.data.dtype)
    return raw(tensor, np.linspace(limits.min, limits.max, 256).round())


def tflite_arithmetic():
    for kind, name in itertools.product(QUANTIZED, ("ADD", "SUB", "MUL")):
        a, b = every_code(kind, -3, 4), every_code(kind, -1.3, 0.9)
        a = raw(a, a.data[:, None])
        y = litert_op(name, [a, b], [spanning(kind, -4, 4.4)], options(name.title()))
        label, settings = f"{name.lower()}-tflite-{kind}", desc("binary", kind=f"BINARY_{name}")
        # LiteRT derives this one in double, where TensorFlow's TFLite and Tenon's default use f32.
        multipliers = [float(a.scale) * float(b.scale) / float(y[0].scale)] * (name == "MUL")
        layer = "elementwise_binary"
        yield case(layer, label, "BINARY", [a, b], y, settings, multipliers=multipliers)
    for source, target in (("qu8", "qi8"), ("qi8", "qi8"), ("qi8", "qi16"), ("qi16", "qi8")):
        x = every_code(source, -3, 4)
        y = litert_op("QUANTIZE", [x], [spanning(target, -2.3, 5.1)])
        yield case("quantize", f"tflite-{source}-{target}", "RESCALE", [x], y)


def tflite_averages():
    for kind in QUANTIZED:
        x = sample(kind, 1, 6, 7, 300)
        axes = constant(given("i32", [1, 2]))
        y = litert_op("MEAN", [x, axes], [spanning(kind, -0.4, 1.3)], options("Reducer"))
        settings = desc("reduce", kind="REDUCE_MEAN", axes=6)
        yield case("mean", f"tflite-{kind}", "REDUCE", [x], y, settings)
        window = options("Pool2D", strideW=1, strideH=1, filterWidth=2, filterHeight=3)
        y = litert_op("AVERAGE_POOL_2D", [x], [x], window)
        fields = geometry(2, window=(3, 2), pad_before=(1, 0), pad_after=(1, 1))
        settings = desc("pool", kind="POOL_AVERAGE", **fields)
        yield case("pooling2d", f"average-tflite-{kind}", "POOL2D", [x], y, settings)
        x = sample(kind, 1, 5, 7, 40)
        for mode in ("asymmetric", "align_corners", "half_pixel"):
            flags = dict(
                alignCorners=mode == "align_corners", halfPixelCenters=mode == "half_pixel"
            )
            inputs = [x, constant(given("i32", [12, 10]))]
            y = litert_op("RESIZE_BILINEAR", inputs, [x], options("ResizeBilinear", **flags))
            coordinates = f"COORDINATES_{mode.upper()}"
            settings = desc(
                "resize", kind="RESIZE_BILINEAR", coordinates=coordinates, size=(12, 10)
            )
            yield case("resize", f"bilinear-{mode}-tflite-{kind}", "RESIZE", [x], y, settings)


def fake_quantization():
    x = given("f32", np.linspace(-2, 3, 401))
    for bits, (low, high) in itertools.product((2, 8, 16), ((-1, 1), (-0.3, 2.1), (0.5, 2))):
        fields = desc("fake_quantize", min=low, max=high, bits=bits)
        y = litert_op("FAKE_QUANT", [x], [x], options("FakeQuant", min=low, max=high, numBits=bits))
        label = f"real-{bits}-from{low}"
        yield case("fake_quantization", label, "FAKE_QUANTIZE", [x], y, fields, steps=0)
    # With a scale of 1, Arm NN's zero point is 100.75 truncated, and TFLite's is that rounded.
    x = given("f32", [-200, -100.6, -0.5, 0, 0.49, 0.5, 154.4, 200])
    fields = desc("fake_quantize", min=-100.75, max=154.25, bits=8, output_codes=1)
    y = given("f32", [0, 0, 99, 100, 100, 101, 254, 255])
    yield case("fake_quantization", "codes", "FAKE_QUANTIZE", [x], y, fields)
    fields = desc("fake_quantize", min=-100.75, max=153.25, bits=8, narrow_range=1)
    y = given("f32", [-101, -101, 0, 0, 0, 1, 153, 153])
    yield case("fake_quantization", "real-narrow_range", "FAKE_QUANTIZE", [x], y, fields)


def dynamic_quantization():
    values = np.float32(np.arange(-99, 156) + 0.5) / 8
    for label, x in {"both": values, "positive": values[120:], "zeros": 0 * values}.items():
        outputs = [np.asarray(each) for each in onnx_op("DynamicQuantizeLinear", [x], 3)]
        yield case("dynamic_quantize", label, "DYNAMIC_QUANTIZE", [x], outputs)


GENERATORS = [
    rescales,
    products,
    onnx_convolution,
    conversions,
    tflite_arithmetic,
    tflite_averages,
    fake_quantization,
    dynamic_quantization,
]
