"""The kernels that memory bounds on a real GPU, at sizes on both sides of their limits."""

import json
import math
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from gpu_runs import strictly_on
from harness import run_model, tenon

from .varying_sizes import F32, Graph, reals

DEVICES = [
    ("vulkan", "texels=0"),
    pytest.param(("vulkan", "subgroups=0"), marks=pytest.mark.long),
    pytest.param(("cl",), marks=pytest.mark.long),
]


class Checker:
    """Runs a model as on an NVIDIA GPU."""

    def __init__(self, device: tuple[str, ...], directory: Path) -> None:
        self.options = strictly_on(device[0], "family=nvidia", *device[1:])
        self.directory = directory

    def run(self, g: Graph, outputs: list[str], feed: dict[str, np.ndarray]) -> list[np.ndarray]:
        self.model = self.directory / "model.onnx"
        self.model.write_bytes(g.model(*outputs))
        return run_model(self.model, feed.values(), self.directory, *self.options)

    def compare(self, g: Graph, outputs: list[str], feed: dict[str, np.ndarray]) -> None:
        actual = self.run(g, outputs, feed)
        expected = onnxruntime.InferenceSession(self.model).run(None, feed)
        for y, wanted in zip(actual, expected, strict=True):
            np.testing.assert_allclose(y, wanted, 2e-5, 2e-5)

    def workloads(self) -> list[str]:
        plan = json.loads(tenon("plan", self.model, "--json", *self.options).stdout)
        return [node["workload"] for node in plan.values()]


@pytest.fixture(params=DEVICES, ids=" ".join)
def checker(request: pytest.FixtureRequest, tmp_path: Path) -> Checker:
    return Checker(request.param, tmp_path)


def graph_of(*arrays: np.ndarray) -> tuple[Graph, dict[str, np.ndarray]]:
    feed = {f"x{i}": x for i, x in enumerate(arrays)}
    return Graph(**{name: (F32, x.shape) for name, x in feed.items()}), feed


def test_rows_that_fit_are_held_in_registers(checker: Checker) -> None:
    g, feed = graph_of(reals(3, 33), reals(400, 768), reals(2, 6143), reals(2, 6148))
    norms = [
        g.LayerNormalization(name, reals(x.shape[1]), reals(x.shape[1])) for name, x in feed.items()
    ]
    checker.compare(g, [*norms, g.Softmax("x0"), g.LogSoftmax("x2")], feed)
    forms = [workload.rpartition("_")[2] for workload in checker.workloads()]
    assert sorted(forms) == ["held"] * 5 + ["teams"]


def test_held_rows_may_be_flat_offset_huge_or_tiny(checker: Checker) -> None:
    noise = reals(200)
    x = np.float32([np.full(200, 3e38), 1e4 + noise, 1e37 * noise, 1e-25 * noise])
    g, feed = graph_of(x)
    (y,) = checker.run(
        g, [g.LayerNormalization("x0", np.ones(200, np.float32), epsilon=1e-44)], feed
    )
    deviations = np.float64(x) - np.float64(x).mean(1, keepdims=True)
    variances = (deviations**2).mean(1, keepdims=True) + float(np.float32(1e-44))
    for row, exact in zip(y, deviations / np.sqrt(variances), strict=True):
        np.testing.assert_allclose(row, exact, 0, 1e-6 * abs(exact).max())


def test_groups_share_the_columns_of_a_reduction(checker: Checker) -> None:
    g, feed = graph_of(reals(2, 49, 70), reals(1, 9001, 12))
    axis = np.int64([1])
    outputs = [g.ReduceMean("x0", axis), g.ReduceMin("x0", axis), g.ReduceMean("x1", axis)]
    checker.compare(g, outputs, feed)
    assert checker.workloads().count("reduce_columns") >= 2


def test_windows_reach_over_every_edge(checker: Checker) -> None:
    x = reals(2, 8, 9, 7)
    x[0, :, 0, 0] = np.inf  # A load from the padding is taken from the edge, and must not count.
    g, feed = graph_of(x)
    window = {"kernel_shape": [3, 3], "pads": [1, 2, 2, 1]}
    outputs = [
        g.MaxPool("x0", strides=[2, 2], **window),
        g.AveragePool("x0", **window),
        g.Conv("x0", reals(8, 1, 3, 3), reals(8), group=8, **window),
        g.Conv("x0", reals(8, 1, 3, 3), group=8, strides=[2, 2], **window),
    ]
    checker.compare(g, outputs, feed)


def test_a_classifier_is_one_dispatch(checker: Checker) -> None:
    g, feed = graph_of(reals(1, 2052) / 45)
    outputs = [g.Gemm("x0", reals(1001, 2052), reals(1001), transB=1)]
    checker.compare(g, [*outputs, g.MatMul("x0", reals(2052, 1001))], feed)
    assert checker.workloads() == ["direct_gemv"] * 2


def test_broadcasts_go_in_vectors_where_they_can(checker: Checker) -> None:
    g, feed = graph_of(
        reals(3, 5, 12), reals(3, 1, 12), reals(3, 1, 1), reals(3, 5, 6), reals(3, 1, 6)
    )
    checker.compare(g, [g.Mul("x0", "x1"), g.Sub("x2", "x0"), g.Mul("x3", "x4")], feed)
    assert checker.workloads().count("map_float") == 1


def test_halves_are_transposed_bit_for_bit(checker: Checker) -> None:
    x = np.random.default_rng(0).integers(-(2**15), 2**15, (3, 24, 40), np.int16)
    g = Graph(x=(onnx.TensorProto.INT16, x.shape))
    (y,) = checker.run(g, [g.Transpose("x", perm=[0, 2, 1])], {"x": x})
    np.testing.assert_array_equal(y, x.transpose(0, 2, 1))
    assert checker.workloads() == ["transpose_halves"]


def test_gelu_is_exact_to_a_step_of_its_argument(checker: Checker) -> None:
    x = np.float32([*np.linspace(-12, 12, 20001), 1e-30, -1e30, 3e38])
    g, feed = graph_of(x)
    (y,) = checker.run(g, [g.Gelu("x0")], feed)
    exact = np.array([value * math.erfc(-value / math.sqrt(2)) / 2 for value in x.tolist()])
    assert (abs(y - exact) <= 2.0**-22 * np.minimum(abs(x), np.maximum(abs(exact), 1))).all()
