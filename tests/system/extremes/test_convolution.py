"""Winograd and FFT convolutions of values that their transforms would spread over a tile."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx.helper import make_node

LOWEST = np.finfo(np.float32).min
OUTLIERS = [np.nan, np.inf, -np.inf, LOWEST, -LOWEST, -1e30, -1e9]


def tiled(setting, window, fast_math=False, long=False):
    return pytest.param(
        setting,
        window,
        fast_math,
        id=f"{setting} {window}",
        marks=[pytest.mark.long] if long else [],
    )


on_each_tile = pytest.mark.parametrize(
    ("runner", "window", "fast_math"),
    [
        *(tiled("host algorithm=winograd", window) for window in [(3, 3), (1, 3), (3, 1), (5, 1)]),
        *(tiled("host algorithm=winograd_large", (side, side), True) for side in [3, 5]),
        tiled("vulkan algorithm=winograd", (3, 3)),
        tiled("vulkan algorithm=fft", (1, 9)),
        tiled("vulkan algorithm=winograd family=nvidia", (3, 3), long=True),
        tiled("vulkan algorithm=winograd", (5, 5), long=True),
        tiled("vulkan algorithm=fft family=mali", (7, 7), long=True),
        tiled("cl algorithm=winograd", (3, 3), long=True),
        tiled("cl algorithm=winograd", (7, 1), long=True),
        tiled("cl algorithm=fft", (7, 7), long=True),
    ],
    indirect=["runner"],
)


def operands(window, images):
    random = np.random.default_rng(0)
    weights = random.uniform(-1, 1, (44, 32, *window)) / np.sqrt(32 * np.prod(window))
    return random.standard_normal((images, 32, 13, 18), np.float32), weights.astype(np.float32)


def convolved(x, weights, before):
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), *zip(before, before, strict=True)])
    windows = sliding_window_view(padded, weights.shape[2:], (2, 3))
    with np.errstate(invalid="ignore"):
        return np.einsum("ncyxij,ocij->noyx", windows, weights.astype(float))


def check(runner, fast_math, x, weights, before):
    """The layer has a bias, a residual sum that overwrites its operand, and a clamp."""
    bias = np.linspace(-1, 1, len(weights), dtype=np.float32)
    sums = convolved(x, weights, before) + bias[:, None, None]
    residual = np.random.default_rng(1).standard_normal(sums.shape, np.float32)
    nodes = [
        make_node("Neg", ["residual"], ["negated"]),
        make_node("Conv", ["x", "weights", "bias"], ["sums"], pads=before * 2),
        make_node("Add", ["sums", "negated"], ["total"]),
        make_node("Relu", ["total"], ["y"]),
    ]
    runner.options += ["--fast-math"] * fast_math
    runner.check(
        nodes,
        {"x": x, "residual": residual},
        {"weights": weights, "bias": bias},
        {"y": np.maximum(sums - residual, 0)},
    )
    (workload,) = [node["workload"] for node in runner.plan() if node["op"] == "conv2d"]
    assert workload.startswith(("winograd", "fft"))


@on_each_tile
def test_an_outlier_reaches_only_the_outputs_that_depend_on_it(runner, window, fast_math):
    x, weights = operands(window, len(OUTLIERS))
    # Some taps are zero, as in a masked or pruned layer, and some are tiny.
    weights[::3, :, window[0] // 2, window[1] // 2] = 0
    weights[1::3, :, window[0] // 2, window[1] // 2] *= 1e-6
    for image, outlier in enumerate(OUTLIERS):
        x[image, [3, 17, 31], [0, 5, 12], [0, 9, 17]] = outlier
    check(runner, fast_math, x, weights, [side // 2 for side in window])


@on_each_tile
def test_a_weight_that_is_huge_or_infinite_gives_the_plain_sum(runner, window, fast_math):
    x, weights = operands(window, 2)
    for channel, outlier in enumerate(OUTLIERS):
        tap = np.unravel_index(channel % np.prod(window), window)
        weights[6 * channel, channel, *tap] = outlier
    x[:, 3:7, ::2, ::3] = 0
    check(runner, fast_math, x / 8, weights, [0, 0])
