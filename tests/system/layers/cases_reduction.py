"""Reductions, softmax and the normalisations, against NumPy and ONNX Runtime."""

import itertools

import numpy as np

from .case import (
    FLOATS,
    INTEGERS,
    NUMBERS,
    QUANTIZED,
    REALS,
    case,
    channels_first,
    channels_last,
    constant,
    desc,
    given,
    holding,
    like,
    numbers,
    onnx_op,
    raw,
    sample,
)

REDUCTIONS = {"sum": np.sum, "mean": np.mean, "max": np.max, "min": np.min, "product": np.prod}
EPSILON = 2.0**-7


def reduced(name, label, x, y, axes, keep_dims=False, layer="reduce"):
    mask = sum(1 << axis for axis in axes)
    settings = desc("reduce", kind=f"REDUCE_{name.upper()}", axes=mask, keep_dims=keep_dims)
    return case(layer, f"{name}-{label}", "REDUCE", [x], y, settings, rounding="FLOAT_EVEN")


def reductions():
    for (name, function), kind in itertools.product(REDUCTIONS.items(), NUMBERS):
        x = sample(kind, 2, 5, 3, 4, low=-1.5, high=2)
        if name == "mean" and kind in INTEGERS:
            x = like(x, x.data % 100 - (0 if kind.startswith("u") else 70))
        for axes, keep_dims in (((0, 2), True), ((3,), False), ((), False)):
            values = function(numbers(x), axes, keepdims=keep_dims)
            y = like(x, values) if name in ("max", "min") else holding(kind, values)
            label = f"{kind}-axes{''.join(map(str, axes))}"
            yield reduced(name, label, x, y, axes, keep_dims)
            if name == "mean" and keep_dims:
                yield reduced(name, label, x, y, axes, keep_dims, "mean")
    x = sample("bool", 9, 2)
    yield reduced("max", "bool", x, x.data.any(1), [1])
    yield reduced("min", "bool", x, x.data.all(1), [1])
    identities = {"sum": 0, "mean": np.nan, "max": -np.inf, "min": np.inf, "product": 1}
    x = given("f32", [[1, np.nan, 2], [np.inf, 1, -3]])
    for name, function in REDUCTIONS.items():
        yield reduced(name, "empty", sample("f32", 2, 0), given("f32", [identities[name]] * 2), [1])
        yield reduced(name, "nan", x, function(x.data, 1), [1])
    yield reduced("mean", "empty-i32", sample("i32", 0), given("i32", 0), [0])
    x = sample("qi8", 0)
    yield reduced("mean", "empty-qi8", x, like(x, 0), [0])


def cumulative_sums():
    for kind, exclusive, reverse in itertools.product(NUMBERS, (0, 1), (0, 1)):
        x = sample(kind, 2, 6, 3)
        order = slice(None, None, -1 if reverse else 1)
        values = np.cumsum(numbers(x)[:, order], 1)
        if exclusive:
            values = np.pad(values[:, :-1], ((0, 0), (1, 0), (0, 0)))
        settings = desc("cumsum", axis=1, exclusive=exclusive, reverse=reverse)
        y = holding(kind, values[:, order])
        yield case("cumulative_sum", f"{kind}-{exclusive}{reverse}", "CUMSUM", [x], y, settings)


def orderings():
    inputs = {kind: sample(kind, 2, 20, 3) for kind in NUMBERS}
    inputs["ties"] = given("f32", np.round(inputs["f32"].data / 2))
    inputs["nan"] = given("f32", np.where(inputs["ties"].data == 1, np.nan, inputs["f32"].data))
    for (label, x), largest in itertools.product(inputs.items(), (0, 1)):
        variant = f"{'max' if largest else 'min'}-{label}"
        find = np.argmax if largest else np.argmin
        for last, y in enumerate(
            [find(numbers(x), 1).astype(np.int32), 19 - find(numbers(x)[:, ::-1], 1)]
        ):
            settings = desc("arg", axis=1, largest=largest, last=last)
            yield case("arg_min_max", f"{variant}-last{last}", "ARG_MIN_MAX", [x], y, settings)
        ranks = np.unique(numbers(x), return_inverse=True)[1].reshape(x.data.shape)
        order = np.argsort(-ranks if largest else ranks, 1, kind="stable")[:, :13]
        outputs = [raw(x, np.take_along_axis(x.data, order, 1)), order]
        settings = desc("top_k", axis=1, k=13, largest=largest)
        yield case("top_k", variant, "TOP_K", [x], outputs, settings)


def softmaxes():
    inputs = {kind: sample(kind, 2, 33, 3, low=-6, high=5) for kind in REALS}
    inputs["long-qi8"] = sample("qi8", 1, 40000, 1, low=-12, high=9)
    inputs["large-f32"] = given("f32", [[1e4, 1e4 + 2, -1e4], [-np.inf, 0, 1]])
    for (label, x), beta in itertools.product(inputs.items(), (1, -0.5)):
        kind = label.split("-")[-1]
        shifted = beta * x.real - np.max(beta * x.real, 1, keepdims=True)
        log = shifted - np.log(np.sum(np.exp(shifted), 1, keepdims=True))
        settings = desc("softmax", axis=1, beta=beta)
        variant = f"{label}-beta{beta}"
        yield case("softmax", variant, "SOFTMAX", [x], holding(kind, np.exp(log)), settings)
        yield case("log_softmax", variant, "LOG_SOFTMAX", [x], holding(kind, log), settings)


def standardised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + EPSILON)


def norms():
    for kind in REALS:
        x = sample(kind, 2, 3, 4, 5)
        gamma, beta = sample(kind, 5, low=-1, high=2), sample(kind, 5)

        def normed(layer, op, label, inputs, values, axis=0, kind=kind, **settings):
            y, fields = holding(kind, values), desc("norm", axis=axis, epsilon=EPSILON)
            return case(layer, f"{label}-{kind}", op, inputs, y, fields, **settings)

        for layer, op, axes in (
            ("instance_normalization", "INSTANCE_NORM", (1, 2)),
            ("layer_normalization", "LAYER_NORM", (2, 3)),
        ):
            y = standardised(x.real, axes)
            yield normed(layer, op, "plain", [x], y, 2)
            yield normed(layer, op, "affine", [x, gamma, beta], y * gamma.real + beta.real, 2)
            yield normed(layer, op, "shifted", [x, None, beta], y + beta.real, 2)
        y = x.real / np.sqrt(np.mean(x.real**2, (2, 3), keepdims=True) + EPSILON)
        yield normed("rms_normalization", "RMS_NORM", "scaled", [x, gamma], y * gamma.real, 2)
        with_zeros = like(x, x.real * np.c_[[0, 0.01, 1, 1]])
        squares = np.sum(with_zeros.real**2, 1, keepdims=True)
        y = with_zeros.real / np.sqrt(np.maximum(squares, EPSILON))
        yield normed("l2_normalization", "L2_NORM", "axis1", [with_zeros], y, 1)

        parameter = kind if kind in FLOATS else "f32"
        mean, variance, gamma, beta = (sample(parameter, 4, low=0.2) for _ in range(4))
        inputs = [x, *map(constant, (mean, variance, gamma, beta))]
        y = (x.real - np.c_[mean.real]) / np.sqrt(np.c_[variance.real] + EPSILON)
        yield normed("batch_normalization", "BATCH_NORM", "plain", inputs[:3], y, 2)
        y = np.clip(y * np.c_[gamma.real] + np.c_[beta.real], 0, 6)
        yield normed("batch_normalization", "BATCH_NORM", "affine", inputs, y, 2, clamp=(0, 6))
    for kind in ["f32", *QUANTIZED]:
        # The mean is far larger than the spread, which a sum of squares about zero would lose.
        x = sample(kind, 2, 300, low=97, high=100)
        exact = x.centred * np.float64(x.scale) if x.quantized else x.real
        y, settings = holding(kind, standardised(exact, 1)), desc("norm", axis=1, epsilon=EPSILON)
        yield case("layer_normalization", f"offset-{kind}", "LAYER_NORM", [x], y, settings)


def local_response_norms():
    fields = dict(bias=1.5, alpha=0.125, beta=0.75)
    for kind in REALS:
        x = sample(kind, 2, 14, 15, 7)
        y = onnx_op("LRN", [channels_first(x.real)], size=5, **(fields | dict(alpha=0.125 * 5)))
        y, settings = holding(kind, channels_last(y)), desc("lrn", before=2, after=2, **fields)
        yield case("normalization", f"across-{kind}", "LOCAL_RESPONSE_NORM", [x], y, settings)
        squares = np.pad(x.real**2, ((0, 0), (1, 2), (1, 2), (0, 0)))
        sums = np.lib.stride_tricks.sliding_window_view(squares, (4, 4), (1, 2)).sum((4, 5))
        y = holding(kind, x.real / (1.5 + 0.125 * sums) ** 0.75)
        settings = desc("lrn", within_channel=1, before=1, after=2, **fields)
        yield case("normalization", f"within-{kind}", "LOCAL_RESPONSE_NORM", [x], y, settings)


GENERATORS = [reductions, cumulative_sums, orderings, softmaxes, norms, local_response_norms]
