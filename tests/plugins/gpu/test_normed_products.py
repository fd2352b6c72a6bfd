"""An RMS norm in one workload with the block-quantized products that read it, against ref."""

import importlib

import numpy as np
import pytest
from gpu_runs import require_device
from harness import BUILD
from language_models import Graph

long = pytest.mark.long


@pytest.fixture
def library(monkeypatch):
    monkeypatch.syspath_prepend(BUILD / "python")
    return importlib.import_module("tenon")


class Unit(Graph):
    def __init__(self, depth=608, columns=37, bits=4, block=32, dtype=np.float32):
        super().__init__(dtype)
        self.depth, self.columns, self.bits, self.block = depth, columns, bits, block
        self.normed = self.rms_norm("x", depth)

    def product(self, has_zero_points=False, has_bias=False):
        blocks = self.depth // self.block
        shape = self.columns, blocks, self.block * self.bits // 8
        scales = self.rng.uniform(1, 3, self.columns * blocks) / 2**self.bits / self.depth**0.5
        zeros = self.rng.integers(0, 256, self.columns * -(-blocks * self.bits // 8), np.uint8)
        more = [zeros if has_zero_points else "", "", self.rng.normal(size=self.columns)]
        sizes = {"K": self.depth, "N": self.columns, "bits": self.bits, "block_size": self.block}
        operands = self.normed, self.rng.integers(0, 256, shape, np.uint8), scales
        more = more[: 3 if has_bias else int(has_zero_points)]
        return self.MatMulNBits(*operands, *more, domain="com.microsoft", **sizes)

    def swish(self, x):
        return self.Mul(x, self.Sigmoid(x))

    def rows(self, count):
        return self.rng.standard_normal((count, self.depth)).astype(self.dtype)


def workloads(library, g, outputs, inputs, directory, backend="vulkan"):
    """Those of each input, whose results are checked."""
    require_device(backend)
    declared = [g.declare(name, "rows", None) for name in outputs]
    path = g.save(directory / "unit.onnx", [g.declare("x", "rows", g.depth)], declared)
    options = {"strict": True, "options": {f"{backend}.family": "nvidia"}, "max_specialisations": 1}
    model, reference = library.load(path, backend, **options), library.load(path, "ref")
    tolerance = 1e-5 if g.dtype == np.float32 else 4e-3
    found = []
    for x in inputs:
        for actual, expected in zip(model.run(x), reference.run(x), strict=True):
            np.testing.assert_allclose(actual, expected, tolerance, tolerance)
        names = {node.workload for node in model.plan().nodes if node.op == "rms_norm"}
        found.extend(names)
    return found


@pytest.mark.parametrize("backend", ["vulkan", pytest.param("cl", marks=long)])
def test_a_gated_unit_is_one_dispatch_for_a_token_and_three_for_a_prompt(
    backend, library, tmp_path
):
    g = Unit()
    y = g.Mul(g.swish(g.product(True)), g.product(True))
    found = workloads(library, g, [y], map(g.rows, (1, 12, 1)), tmp_path, backend)
    token, prompt = "block_normed_gated+2", "rms_norm+block_gemm_32x32_gated+2"
    assert found == [token, prompt, token]


@pytest.mark.parametrize("backend", ["vulkan", pytest.param("cl", marks=long)])
def test_rows_beyond_the_range_of_their_squares(backend, library, tmp_path):
    g = Unit()
    y = g.Tanh(g.product(has_bias=True))
    inputs = [g.rows(1) * np.float32(size) for size in (1, 1e-25, 0, 1e25, 5e37, np.nan)]
    assert set(workloads(library, g, [y], inputs, tmp_path, backend)) == {"block_normed+1"}


@pytest.mark.parametrize(
    ("sizes", "workload"),
    [
        ({"depth": 8448, "columns": 6}, "rms_norm+block_gemv_gated+2"),
        pytest.param({"depth": 4352, "columns": 6}, "block_normed_gated+2", marks=long),
        pytest.param({"block": 16}, "rms_norm+block_gemv_gated+2", marks=long),
        pytest.param({"bits": 8, "block": 16}, "block_normed_gated+2", marks=long),
        pytest.param({"bits": 2, "block": 128, "depth": 256}, "block_normed_gated+2", marks=long),
    ],
    ids=str,
)
def test_other_sizes_with_the_gate_second(sizes, workload, library, tmp_path):
    g = Unit(**sizes)
    y = g.Mul(g.product(), g.swish(g.product()))
    assert workloads(library, g, [y], [g.rows(1)], tmp_path) == [workload]


APART = {
    "the norm is an output": lambda g: [g.product(), g.normed],
    "the chain reads the norm": lambda g: [g.Add(g.product(), g.normed)],
    "the gate is an output": lambda g: [gate := g.swish(g.product()), g.Mul(gate, g.product())],
    "the products are added": lambda g: [g.Add(g.swish(g.product()), g.product())],
    "their weights differ": lambda g: [g.Mul(g.swish(g.product()), g.product(True))],
}


@pytest.mark.parametrize("case", APART)
def test_a_norm_stays_apart_where(case, library, tmp_path):
    g = Unit(depth=64, columns=64)
    (workload,) = workloads(library, g, APART[case](g), [g.rows(1)], tmp_path)
    assert "block" not in workload
