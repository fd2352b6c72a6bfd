"""Chains of elementwise ops become one kernel."""

import json

import numpy as np
import pytest
from gpu_runs import on_each_gpu, strictly_on
from harness import run_model, tenon
from onnx.helper import make_node
from onnx_models import save_model

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


X, OTHER, WEIGHTS, BIAS = floats(5, 21), floats(5, 21), floats(21, 21), floats(21)
HALF = np.float32(0.5)


def swish(x):
    return x / (1 + np.exp(-x))


# The nodes, the names of the outputs, what they should hold, and the number of kernels.
GRAPHS = {
    "alone": (
        [
            ("Mul", "x half", "a"),
            ("Add", "a bias", "b"),
            ("Tanh", "b", "c"),
            ("Sub", "other c", "y"),
        ],
        "y",
        [OTHER - np.tanh(X * HALF + BIAS)],
        1,
    ),
    "behind a product": (
        [
            ("MatMul", "x weights", "a"),
            ("Add", "a other", "b"),
            ("Sigmoid", "b", "c"),
            ("Mul", "b c", "y"),
        ],
        "y",
        [swish(X @ WEIGHTS + OTHER)],
        1,
    ),
    "with a result that is needed elsewhere": (
        [("Abs", "x", "a"), ("Sqrt", "a", "b"), ("Neg", "b", "c"), ("Exp", "c", "y")],
        "b y",
        [np.sqrt(abs(X)), np.exp(-np.sqrt(abs(X)))],
        2,
    ),
    "with a path that leaves and comes back": (
        [("Abs", "x", "a"), ("Sin", "a", "b"), ("Add", "a b", "y")],
        "y",
        [abs(X) + np.sin(abs(X))],
        3,
    ),
    "longer than a kernel holds": (
        [("Add", f"{'x' if i == 0 else f'v{i}'} other", f"v{i + 1}") for i in range(12)],
        "v12",
        [X + 12 * OTHER],
        2,
    ),
}


def kernels_of(model, options):
    plan = json.loads(tenon("plan", model, "--json", *options).stdout)
    return len({node["step"] for node in plan.values()})


@on_each_gpu
@pytest.mark.parametrize("graph", GRAPHS)
def test_a_chain_is_one_kernel(graph, backend, tmp_path):
    rows, outputs, expected, kernels = GRAPHS[graph]
    nodes = [make_node(op, inputs.split(), [output]) for op, inputs, output in rows]
    constants = {"weights": WEIGHTS, "bias": BIAS, "half": HALF}
    model = save_model(tmp_path, nodes, {"x": X, "other": OTHER}, constants, outputs.split())
    assert kernels_of(model, strictly_on(backend)) == kernels
    actual = run_model(model, [X, OTHER], tmp_path, *strictly_on(backend))
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


@on_each_gpu
def test_fusion_can_be_turned_off(backend, tmp_path):
    nodes = [make_node("Abs", ["x"], ["a"]), make_node("Sqrt", ["a"], ["y"])]
    model = save_model(tmp_path, nodes, {"x": X}, {}, ["y"])
    assert kernels_of(model, strictly_on(backend, "fuse=0")) == 2
