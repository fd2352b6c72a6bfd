"""Factors and offsets that would overflow or vanish if they were folded into other constants."""

import numpy as np
import pytest
from onnx.helper import make_node

# Small weights are folded at once, and large ones when a backend packs them.
each_size = pytest.mark.parametrize("size", [4, 300])


def operands(size, x_scale, weight_scale):
    random = np.random.default_rng(size)
    x, weights = random.uniform(0.5, 1, (2, size)), random.uniform(0.5, 1, (size, size))
    return np.float32(x * x_scale / size), np.float32(weights * weight_scale)


@each_size
@pytest.mark.parametrize(
    ("x_scale", "weight_scale", "factors"),
    [
        (1e-3, 3, [-3.4e38]),
        (1e-30, 1e38, [10]),
        (1e-30, 1e20, [1e7, 1e7, 1e7]),
        (1e30, 1e-20, [1e-30]),
        (1e20, 1e-20, [1e-30, 1e30]),
        (1, 1, [np.inf]),
    ],
    ids=str,
)
def test_factors_after_a_product(size, x_scale, weight_scale, factors, runner):
    x, weights = operands(size, x_scale, weight_scale)
    weights[0] *= -0.5
    constants = {"weights": weights} | {f"k{i}": np.float32(k) for i, k in enumerate(factors)}
    nodes = [make_node("Gemm", ["x", "weights"], ["y0"], transB=1)]
    nodes += [make_node("Mul", [f"y{i}", f"k{i}"], [f"y{i + 1}"]) for i in range(len(factors))]
    expected = x.astype(float) @ weights.T * np.prod(factors)
    runner.check(nodes, {"x": x}, constants, {f"y{len(factors)}": expected}, atol=0)


@each_size
@pytest.mark.parametrize("runner", ["host", "vulkan"], indirect=True)
@pytest.mark.parametrize(("weight_scale", "variance"), [(1e37, 1e-4), (1, 0)])
def test_a_batch_norm_after_a_convolution(size, weight_scale, variance, runner):
    x, weights = operands(size, 1 / weight_scale, weight_scale)
    weights[:, 0] *= -0.5
    ones = np.ones(size, np.float32)
    variances = np.where(np.arange(size) == 2, np.float32(variance), ones)
    constants = {"weights": weights[..., None, None], "ones": ones, "variances": variances}
    nodes = [
        make_node("Conv", ["x", "weights"], ["sums"]),
        make_node("BatchNormalization", ["sums", *["ones"] * 3, "variances"], ["y"], epsilon=0.0),
    ]
    with np.errstate(divide="ignore"):
        expected = (x.astype(float) @ weights.T - 1) / np.sqrt(variances) + 1
    runner.check(nodes, {"x": x[..., None, None]}, constants, {"y": expected[..., None, None]})


@each_size
@pytest.mark.parametrize(("op", "operand"), [("Add", 2e38), ("Mul", 2)])
def test_a_bias_that_would_overflow(size, op, operand, runner):
    x, weights = operands(size, -2e38, 1)
    bias = np.full(size, 2e38, np.float32)
    nodes = [
        make_node("Gemm", ["x", "weights", "bias"], ["sums"], transB=1),
        make_node(op, ["sums", "operand"], ["y"]),
    ]
    sums = x.astype(float) @ weights.T + bias
    expected = sums + operand if op == "Add" else sums * operand
    constants = {"weights": weights, "bias": bias, "operand": np.float32(operand)}
    runner.check(nodes, {"x": x}, constants, {"y": expected})


def test_a_batch_norm_whose_mean_dwarfs_its_deviation(runner):
    x = np.float32(1234.567 + np.random.default_rng(0).normal(0, 1e-3, (1, 4, 5, 5)))
    constants = {
        "identity": np.eye(4, dtype=np.float32)[..., None, None],
        "ones": np.ones(4, np.float32),
        "means": np.full(4, 1234.567, np.float32),
        "variances": np.full(4, 1e-6, np.float32),
    }
    nodes = [
        make_node("Conv", ["x", "identity"], ["sums"]),
        make_node("BatchNormalization", ["sums", "ones", "ones", "means", "variances"], ["y"]),
    ]
    expected = (x.astype(float) - constants["means"][0]) / np.sqrt(1.1e-5) + 1
    runner.check(nodes, {"x": x}, constants, {"y": expected})


@each_size
def test_ordinary_factors_are_folded_even_with_dead_channels(size, runner):
    x, weights = operands(size, 1, 1)
    factors = np.resize(np.float32([0, 1e-40, 300, -2]), size)
    nodes = [
        make_node("Gemm", ["x", "weights"], ["sums"], transB=1),
        make_node("Mul", ["sums", "factors"], ["y"]),
    ]
    expected = x.astype(float) @ weights.T * factors
    runner.check(nodes, {"x": x}, {"weights": weights, "factors": factors}, {"y": expected})
    assert [node["op"] for node in runner.plan()] == ["fully_connected"]


def test_attention_whose_scales_keep_its_scores_in_range(runner):
    q, k, v = np.random.default_rng(0).standard_normal((3, 1, 8, 8), np.float32)
    nodes = [
        make_node("Mul", ["q", "scale"], ["queries"]),
        make_node("Mul", ["k", "scale"], ["keys"]),
        make_node("MatMul", ["queries", "keys"], ["scores"]),
        make_node("Softmax", ["scores"], ["weights"]),
        make_node("MatMul", ["weights", "v"], ["y"]),
    ]
    weights = np.exp(4 * q.astype(float) @ k)
    expected = weights / weights.sum(-1, keepdims=True) @ v
    inputs = {"q": q * np.float32(1e19), "k": k * np.float32(1e19), "v": v}
    runner.check(nodes, inputs, {"scale": np.float32(2e-19)}, {"y": expected})
