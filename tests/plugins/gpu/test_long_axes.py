"""Axes and windows that are too long for one work-item: lavapipe ends a loop after 65,535 steps."""

import numpy as np
import pytest
from gpu_runs import on_each_gpu, strictly_on
from harness import run_model
from numpy.lib.stride_tricks import sliding_window_view
from onnx.helper import make_node
from onnx_models import save_model

# The backend and its settings. Only real GPUs have a group work on each row.
DEVICES = [
    ("vulkan",),
    pytest.param(("vulkan", "family=nvidia"), marks=pytest.mark.long),
    pytest.param(("vulkan", "family=nvidia", "subgroups=0", "int64=0"), marks=pytest.mark.long),
    pytest.param(("cl",), marks=pytest.mark.long),
    pytest.param(("cl", "family=nvidia"), marks=pytest.mark.long),
]


@pytest.fixture(params=DEVICES, ids=" ".join)
def run(request, tmp_path):
    """Runs one node on the device. Its inputs are fed, and `constants` follow them."""

    def run_node(op, inputs, constants=(), outputs=1, **attributes):
        fed = {f"x{i}": x for i, x in enumerate(inputs)}
        fixed = {f"c{i}": np.asarray(x) for i, x in enumerate(constants)}
        names = [f"y{i}" for i in range(outputs)]
        node = make_node(op, [*fed, *fixed], names, **attributes)
        model = save_model(tmp_path, [node], fed, fixed, names)
        results = run_model(model, inputs, tmp_path, *strictly_on(*request.param))
        return results if outputs > 1 else results[0]

    return run_node


def integers(end, *shape, dtype=np.float32):
    """Their sums are exact in f32, so one that is missed shows."""
    return np.random.default_rng(end).integers(0, end, shape).astype(dtype)


def floats(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@on_each_gpu
def test_a_sum_of_ten_million_elements_is_exact(backend, tmp_path):
    x = integers(2, 10_000_003)
    model = save_model(tmp_path, [make_node("ReduceSum", ["x"], ["y"])], {"x": x}, {}, ["y"])
    (total,) = run_model(model, [x], tmp_path, *strictly_on(backend))
    assert total.tolist() == [np.count_nonzero(x)]


@pytest.mark.parametrize("subgroups", [0, 1])
def test_a_group_finds_the_maximum_of_a_row_and_keeps_nan(subgroups, tmp_path):
    x = floats(3, 5000)
    x[1, 4321] = np.nan
    node = make_node("ReduceMax", ["x", "axes"], ["y"], keepdims=0)
    model = save_model(tmp_path, [node], {"x": x}, {"axes": np.int64([1])}, ["y"])
    options = strictly_on("vulkan", "family=nvidia", f"subgroups={subgroups}")
    np.testing.assert_array_equal(run_model(model, [x], tmp_path, *options), [x.max(1)])


def test_a_mean_over_axes_that_lie_apart(run):
    x = integers(4, 70_001, 3, 5)
    expected = x.mean((0, 2), np.float64, keepdims=True)
    np.testing.assert_allclose(run("ReduceMean", [x], [[0, 2]]), expected, rtol=3e-6)


def test_a_minimum_sees_the_last_element_and_keeps_nan(run):
    x = floats(2, 400_001)
    x[:, -1] = -9
    x[1, 300_000] = np.nan
    np.testing.assert_array_equal(run("ReduceMin", [x], [[1]], keepdims=0), [-9, np.nan])


def test_a_sum_of_i64_carries(run):
    x = integers(2**40, 200_003, dtype=np.int64) - 2**39
    assert run("ReduceSum", [x]).tolist() == [x.sum()]


@pytest.mark.parametrize("shape", [(2, 300_001), (1, 70_001, 3), (3, 1000)], ids=str)
def test_softmax(shape, run):
    x = floats(*shape) + 100
    weights = np.exp(x.astype(np.float64))
    expected = weights / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(run("Softmax", [x], axis=1), expected, rtol=2e-5)


def standardised(x, axes):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def test_layer_norm(run):
    x, gamma = floats(2, 300_001) + 5, 1 + integers(3, 300_001)
    expected = standardised(x, 1) * gamma
    np.testing.assert_allclose(run("LayerNormalization", [x], [gamma]), expected, atol=5e-5)


def test_instance_norm(run):
    x, gamma, beta = floats(2, 3, 270, 270) + 5, np.float32([1, 2, 3]), np.float32([4, 5, 6])
    expected = standardised(x, (2, 3)) * gamma[:, None, None] + beta[:, None, None]
    np.testing.assert_allclose(
        run("InstanceNormalization", [x], [gamma, beta]), expected, atol=5e-5
    )


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_cumsum(dtype, run):
    x = integers(4, 2, 1_000_003, dtype=dtype)
    np.testing.assert_array_equal(run("CumSum", [x], [1]), x.cumsum(1))


def test_cumsum_backwards_in_columns(run):
    x = integers(4, 70_001, 3)
    expected = x[::-1].cumsum(0)[::-1] - x
    np.testing.assert_array_equal(run("CumSum", [x], [0], exclusive=1, reverse=1), expected)


@pytest.mark.parametrize("last", [0, 1])
def test_arg_max_breaks_ties_between_chunks(last, run):
    x = floats(300_001, 2)
    x[[70_000, 150_000, 299_999], 0] = 9
    x[-1, 1] = 9
    found = run("ArgMax", [x], axis=0, keepdims=0, select_last_index=last)
    assert found.tolist() == [299_999 if last else 70_000, 300_000]


@pytest.mark.parametrize(("size", "k"), [(100_003, 20), (5003, 5003)])
def test_top_k_is_a_stable_sort(size, k, run):
    x = integers(size // 4, size, 2)
    values, indices = run("TopK", [x], [[k]], outputs=2, axis=0)
    np.testing.assert_array_equal(indices, np.argsort(-x, 0, kind="stable")[:k])
    np.testing.assert_array_equal(values, -np.sort(-x, 0)[:k])


@pytest.mark.parametrize("reduction", ["none", "add"])
def test_a_scatter_applies_every_update_in_order(reduction, run):
    x, updates = floats(7, 3), integers(100, 70_001, 3)
    indices = integers(6, 70_001, 1, dtype=np.int64)
    expected = x.copy()
    for (index,), update in zip(indices, updates, strict=True):
        expected[index] = update + (expected[index] if reduction == "add" else 0)
    actual = run("ScatterND", [x, indices, updates], reduction=reduction)
    np.testing.assert_array_equal(actual, expected)


# The widest that the pooling kernel takes, one that is lowered, and one that is a reduction.
@pytest.mark.parametrize(("size", "window"), [(52, 50), (272, 270), (270, 270)])
def test_average_pooling(size, window, run):
    x = integers(4, 1, 3, size, size)
    expected = sliding_window_view(x, (window, window), (2, 3)).mean((4, 5), np.float64)
    actual = run("AveragePool", [x], kernel_shape=[window, window])
    np.testing.assert_allclose(actual, expected, rtol=3e-6)


def test_a_long_window_of_a_local_response_norm(run):
    x = floats(1, 1100, 1, 2)
    squares = np.pad(x.astype(np.float64) ** 2, [(0, 0), (499, 499), (0, 0), (0, 0)])
    expected = x / (1 + sliding_window_view(squares, 999, 1).mean(-1)) ** 0.75
    np.testing.assert_allclose(run("LRN", [x], size=999, alpha=1.0), expected, rtol=1e-5)


def test_a_concatenation_of_more_inputs_than_a_kernel_has_slots(run):
    parts = [integers(200 + i, 2, 1 + i % 5, dtype=np.uint8) for i in range(70)]
    np.testing.assert_array_equal(run("Concat", parts, axis=1), np.concatenate(parts, 1))
