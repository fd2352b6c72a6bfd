"""Quantized cases whose accumulators lie at rounding thresholds.

A multiplier that is derived in f32 where TFLite has double, or the reverse, is off by one part in
2^24. Random data does not show that; an accumulator of 2^27 within a few units of a tie does.
"""

import numpy as np

from .case import (
    QUANTIZED,
    RNG,
    VALID,
    case,
    collect,
    const,
    given,
    like,
)
from .generator import Tensor, options

STEP = dict(padding=VALID, strideH=1, strideW=1)
CHANNELS = 48


def quantized(kind, codes, scale, role="input"):
    """These distances from a zero point in the middle of the type."""
    zero_point = 128 if kind == "u8" else 0
    tensor = given(np.asarray(codes) + zero_point, QUANTIZED[kind])
    return tensor.but(scale=scale, zero_point=zero_point, role=role)


def telling_scales():
    """Two scales whose product is changed by nearly half a unit when it is rounded to f32."""
    while True:
        a, b = RNG.uniform(0.01, 0.02, 2).astype(np.float32)
        if abs(float(a * b) / (float(a) * float(b)) - 1) > 4e-8:
            return a, b


def ties(multiplier):
    """Accumulators that scale to a whole number and a half, of both signs."""
    halves = (np.arange(CHANNELS) + 70.5) * (-1) ** np.arange(CHANNELS)
    return np.round(halves / multiplier).astype(np.int64)


def accumulating():
    for kind, per_channel in (("u8", False), ("i8", False), ("i8", True)):
        x_scale, scale = telling_scales()
        y = like(quantized(kind, 0, np.float32(x_scale * scale * 1.37e6)))
        scales = np.full(CHANNELS if per_channel else 1, scale)
        biases = ties(float(x_scale) * float(scale) / float(y.scale))
        bias = const(biases).but(scale=x_scale * scales)
        x = quantized(kind, np.arange(-16, 16).reshape(1, 1, 32, 1), x_scale)

        def ones(*shape, axis=0, kind=kind, scales=scales):
            return quantized(kind, np.ones(shape), scales, "constant").but(axis=axis)

        label = f"thresholds-{kind}-{per_channel}"
        kernel = ones(CHANNELS, 1, 1, 1)
        yield case("CONV_2D", label, [x, kernel, bias], y, options("Conv2D", **STEP))
        inputs = [const([1, 1, 32, CHANNELS]), kernel, x, bias]
        yield case("TRANSPOSE_CONV", label, inputs, y, options("TransposeConv", **STEP))
        settings = options("DepthwiseConv2D", depthMultiplier=CHANNELS, **STEP)
        yield case(
            "DEPTHWISE_CONV_2D", label, [x, ones(1, 1, 1, CHANNELS, axis=3), bias], y, settings
        )
        inputs = [x, ones(CHANNELS, 1), bias]
        yield case("FULLY_CONNECTED", label, inputs, y, options("FullyConnected"))


def matrix_product():
    """Without a bias, the accumulator is 127 times a row's sum, plus its last element."""
    depth = 4096
    a_scale, b_scale = telling_scales()
    y = Tensor("int8", scale=np.float32(a_scale * b_scale * 5.3e5))
    targets = ties(float(a_scale) * float(b_scale) / float(y.scale))[:, None] + np.arange(-2, 3)
    sums, last = np.divmod(targets.reshape(-1, 1), 127)
    rows = np.hstack([(sums + np.arange(depth)) // depth, last])
    column = np.append(np.full(depth, 127), 1)[:, None]
    inputs = [quantized("i8", rows, a_scale), quantized("i8", column, b_scale)]
    yield case("BATCH_MATMUL", "thresholds", inputs, y, options("BatchMatMul"))


def all_pairs():
    """Every pair of codes, with multipliers that are within f32 rounding of producing ties."""
    codes = np.arange(-128, 128)
    for kind in ("u8", "i8"):
        for ratio in (2, 6, 100):
            a_scale, b_scale = telling_scales()
            inputs = [quantized(kind, codes[:, None], a_scale), quantized(kind, codes, b_scale)]
            label = f"all-pairs-{kind}-{ratio}"
            y = like(quantized(kind, 0, np.float32(a_scale * b_scale * ratio)))
            yield case("MUL", label, inputs, y, options("Mul"))
            y = y.but(scale=np.float32(a_scale * ratio))
            yield case("ADD", label, inputs, y, options("Add"))
            yield case("SUB", label, inputs, y, options("Sub"))
            yield case("QUANTIZE", label, inputs[:1], y)


def all_sums():
    """Every sum that a window of `count` codes can have."""
    for kind in ("u8", "i8"):
        for count in (2, 6, 49):
            sums = np.arange(-128 * count, 127 * count + 1)
            x = quantized(kind, ((sums + np.arange(count)[:, None]) // count)[None, None], 0.02)
            label = f"all-sums-{kind}-{count}"
            settings = options("Pool2D", filterHeight=1, filterWidth=count, **STEP)
            yield case("AVERAGE_POOL_2D", label, [x], like(x), settings)
            for scale in (0.02, 0.0137):
                y, keep = like(x).but(scale=scale), options("Reducer", keepDims=True)
                yield case("MEAN", f"{label}-{scale}", [x, const([1, 2])], y, keep)


CASES = collect(accumulating, matrix_product, all_pairs, all_sums)
