"""Norms, means and other sums of flat, offset, huge and tiny data."""

import numpy as np
import pytest
from onnx.helper import make_node

LARGEST = float(np.finfo(np.float32).max)
EPSILON = float(np.float32(1e-5))

KERNELS = ["host", "vulkan"] + [
    pytest.param(device, marks=pytest.mark.long)
    for device in [
        "vulkan family=nvidia",
        "vulkan family=nvidia subgroups=0",
        "cl",
        "cl family=nvidia",
    ]
]
on_each_backend = pytest.mark.parametrize("runner", [*KERNELS, "ref primitives=1"], indirect=True)
# A GPU cuts the longer into chunks.
each_length = pytest.mark.parametrize("length", [384, 20_011])


def rows(length):
    """Flat ones; then noise that is offset, nearly flat, huge, tiny, or has an outlier."""
    flat = np.float32([[1234.567], [-0.1], [7.7e9], [-3.3e30], [LARGEST], [0]]).repeat(length, 1)
    noise = np.random.default_rng(length).uniform(-1, 1, length)
    first = np.arange(length) == 0
    others = [noise, noise + 1e4, noise * 9 - 3e7, 1234.567 + first * 1e-4, noise + first * 1e6]
    others += [noise * 1e25, noise * LARGEST, noise * 1e-25, np.where(noise > 0.9, -LARGEST, 1)]
    return np.concatenate([flat, np.float32(others)])


def normalised(x, epsilon, centres=True):
    x = x.astype(float)
    deviations = x - x.mean(-1, keepdims=True) * centres
    with np.errstate(invalid="ignore"):
        return deviations / np.sqrt((deviations**2).mean(-1, keepdims=True) + epsilon)


@on_each_backend
@each_length
def test_layer_and_rms_norms(runner, length):
    x = rows(length)
    gamma = np.linspace(0.5, 1.5, length, dtype=np.float32)
    nodes = [
        make_node("LayerNormalization", ["x", "gamma", "gamma"], ["layer"]),
        make_node("LayerNormalization", ["x", "gamma"], ["no_epsilon"], epsilon=0.0),
        make_node("SimplifiedLayerNormalization", ["x", "gamma"], ["rms"], epsilon=0.0),
    ]
    expected = {
        "layer": normalised(x, EPSILON) * gamma + gamma,
        "no_epsilon": normalised(x, 0) * gamma,
        "rms": normalised(x, 0, centres=False) * gamma,
    }
    runner.check(nodes, {"x": x}, {"gamma": gamma}, expected)


@on_each_backend
@each_length
def test_instance_and_group_norms(runner, length):
    x = rows(length)[None]
    gamma = np.linspace(0.5, 1.5, x.shape[1], dtype=np.float32)
    nodes = [
        make_node("InstanceNormalization", ["x", "gamma", "gamma"], ["instance"]),
        make_node("GroupNormalization", ["x", "gamma", "gamma"], ["group"], num_groups=len(gamma)),
    ]
    expected = (normalised(x, EPSILON) + 1) * gamma[:, None]
    runner.check(nodes, {"x": x}, {"gamma": gamma}, {"instance": expected, "group": expected})


@pytest.mark.parametrize("runner", KERNELS, indirect=True)
@each_length
@pytest.mark.parametrize(
    ("values", "rtol"),
    [([1234.567, -0.1, 7.7e9, -3.3e30], 0), ([LARGEST, -1e37, np.inf, np.nan], 1e-5)],
    ids=["is exact", "does not overflow"],
)
def test_a_mean_of_flat_data(values, rtol, runner, length):
    x = np.float32(values)[:, None].repeat(length, 1)
    nodes = [
        make_node("ReduceMean", ["x", "last"], ["of_rows"], keepdims=0),
        make_node("ReduceMean", ["turned", "first"], ["of_columns"], keepdims=0),
    ]
    axes = {"first": np.int64([0]), "last": np.int64([1])}
    expected = {"of_rows": x[:, 0], "of_columns": x[:, 0]}
    runner.check(nodes, {"x": x, "turned": x.T.copy()}, axes, expected, atol=0, rtol=rtol)


@on_each_backend
def test_a_mean_variance_norm(runner):
    x = rows(1000)[[0, 1, 2, 3, 5, 6, 7, 8]]
    node = make_node("MeanVarianceNormalization", ["x"], ["y"], axes=[1])
    deviations = x - x.mean(1, float, keepdims=True)
    runner.check([node], {"x": x}, {}, {"y": deviations / (deviations.std(1)[:, None] + 1e-9)})


@pytest.mark.parametrize("runner", ["host", "vulkan"], indirect=True)
def test_long_sums_of_like_terms_do_not_drift(runner):
    x = np.full((1, 1_000_003), -0.3, np.float32)
    x[0, 0] = 0
    nodes = [
        make_node("Softmax", ["x"], ["softmax"]),
        make_node("SimplifiedLayerNormalization", ["x", "one"], ["rms"]),
    ]
    weights = np.exp(x.astype(float))
    expected = {"softmax": weights / weights.sum(), "rms": normalised(x, EPSILON, centres=False)}
    runner.check(nodes, {"x": x}, {"one": np.float32([1])}, expected, atol=0, rtol=2e-5)


@pytest.mark.parametrize("transposed", [0, 1])
def test_a_long_product_of_like_terms_does_not_drift(transposed, runner):
    x, bias = np.full((1, 1_000_003), 0.1, np.float32), np.float32([100, 200])
    matrix = np.float32([[0.1], [-0.3]]).repeat(x.size, 1)
    matrix[:, -1] = 1e4
    given = matrix if transposed else matrix.T.copy()
    nodes = [
        make_node("Gemm", ["x", "fed", "bias"], ["of_input"], transB=transposed),
        make_node("Gemm", ["x", "fixed", "bias"], ["of_constant"], transB=transposed),
    ]
    expected = dict.fromkeys(["of_input", "of_constant"], x.astype(float) @ matrix.T + bias)
    runner.check(nodes, {"x": x, "fed": given}, {"fixed": given, "bias": bias}, expected)


@on_each_backend
def test_the_edge_of_a_resized_mask_does_not_overflow(runner):
    x = np.float32([[[[-LARGEST, 1], [2, 3]]]])
    node = make_node("Resize", ["x", "", "scales"], ["y"], mode="linear")
    shares = np.array([[1, 0], [0.75, 0.25], [0.25, 0.75], [0, 1]])
    runner.check(
        [node], {"x": x}, {"scales": np.float32([1, 1, 2, 2])}, {"y": shares @ x @ shares.T}
    )
