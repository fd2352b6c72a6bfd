"""The cooperative 8-bit kernels, and the additions that end them, against ref bit for bit."""

import importlib
import json

import numpy as np
import pytest
from conformance_runs import conform
from gpu_runs import on_each_gpu, require_device, strictly_on
from harness import BUILD, tenon
from language_models import Graph
from onnx import TensorProto
from vulkan_runs import findings, with_matrices

long = pytest.mark.long
SCALE, ZERO = np.float32(0.05), np.uint8(121)
PRODUCTS = "@(convolution2d|batch_mat_mul|fully_connected)/q[iu]8*_1"


class Layers(Graph):
    """Of u8 activations, which all have one scale."""

    def __init__(self):
        super().__init__()
        self.feeds, self.outputs = {}, []

    def input(self, *shape):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = self.rng.integers(0, 256, shape, np.uint8)
        return name

    def output(self, name, element=TensorProto.UINT8):
        self.outputs.append(self.declare(name, element=element))
        self.outputs[-1].type.tensor_type.ClearField("shape")

    def convolution(self, x, shape, has_zero_points=False, **attributes):
        scales = self.rng.uniform(0.5, 1, shape[0]) / 90 / np.sqrt(np.prod(shape[1:]))
        if has_zero_points:
            weights = self.rng.integers(0, 256, shape, np.uint8)
            zeros = self.rng.integers(110, 146, shape[0], np.uint8)
        else:
            weights, zeros = self.rng.integers(-127, 128, shape, np.int8), np.zeros(shape[0], "i1")
        bias = self.rng.integers(-9000, 9000, shape[0], np.int32)
        operands = x, SCALE, ZERO, weights, scales, zeros, SCALE, ZERO, bias
        return self.QLinearConv(*operands, pads=[shape[2] // 2] * 4, **attributes)

    def add(self, result, other, order=1):
        """`other` is read with a scale of its own, and comes first if the order is -1."""
        a, b = [(result, SCALE, ZERO), (other, np.float32(0.04), np.uint8(99))][::order]
        return self.QLinearAdd(*a, *b, np.float32(0.09), ZERO, domain="com.microsoft")

    def write(self, directory, shapes=()):
        sizes = {name: x.shape for name, x in self.feeds.items()} | dict(shapes)
        inputs = [self.declare(n, *shape, element=TensorProto.UINT8) for n, shape in sizes.items()]
        np.savez(directory / "inputs.npz", **self.feeds)
        return self.save(directory / "model.onnx", inputs, self.outputs)


def windows(g):
    """Groups with odd columns, zero points for the weights, and a last stage that is not full."""
    g.output(g.convolution(g.input(2, 32, 19, 21), (74, 16, 3, 3), True, group=2, strides=[2, 1]))


def residual(g):
    x = g.input(150, 176)
    weights = g.rng.integers(-127, 128, (176, 176), np.int8)
    y = g.QLinearMatMul(x, SCALE, ZERO, weights, np.float32(1e-3), np.int8(0), SCALE, ZERO)
    g.output(g.add(y, x, order=-1))


def picture(g):
    g.output(g.convolution(g.input(1, 3, 40, 37), (24, 3, 5, 5), strides=[2, 2]))


def activations(g):
    """A batch of products whose depth is not even whole words, with their sums as they are."""
    y = g.MatMulInteger(g.input(3, 45, 70), g.input(3, 70, 39), ZERO, np.uint8(7))
    g.output(y, TensorProto.INT32)


def workloads_if_exact(g, directory, options, env=None):
    model = g.write(directory)
    plan = tenon("plan", model, "--json", *options, env=env).stdout
    # The validation layers print a line of their own first.
    nodes = json.loads(plan[plan.index("{") :]).values()
    results = {}
    for name, more in {"actual": options, "expected": ["--backend", "ref"]}.items():
        arguments = [model, "-i", directory / "inputs.npz", "-o", directory / name, *more]
        tenon("run", *arguments, env=env if name == "actual" else None)
        results[name] = [np.load(path) for path in sorted((directory / name).iterdir())]
    for actual, expected in zip(*results.values(), strict=True):
        assert len(np.unique(expected)) > 50
        np.testing.assert_array_equal(actual, expected)
    return [n["workload"] for n in nodes if n.get("op") in ("conv2d", "matmul")]


def run_tile(layer, backend, algorithm, tile, directory, env=None):
    g, path = Layers(), directory / "tiles"
    layer(g)
    choice = f"unmeasured algorithm={algorithm} tile={tile}"
    rows = [f"{backend} nvidia {op}/u8 {choice}\n" for op in ("conv2d", "matmul")]
    path.write_text("".join(["tenon-tuning 1\n", *rows]))
    options = [*strictly_on(backend, "family=nvidia"), "--tuning", path]
    (workload,) = workloads_if_exact(g, directory, options, env)
    assert workload.endswith("+1") == (layer is residual)
    return workload.removesuffix("+1")


LAYERS = [windows, residual, *(pytest.param(each, marks=long) for each in (picture, activations))]


@pytest.mark.parametrize("backend", ["vulkan", pytest.param("cl", marks=long)])
@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(
    ("algorithm", "tile", "workload"),
    [
        ("direct", "4,4,4,4,8,2", "integer_sliced_32x16x32"),
        ("shared", "2,8,4,4,16,4", "integer_shared_32x32x64"),
        pytest.param("direct", "2,4,4,4,1,32", "integer_sliced_2x16x512", marks=long),
        pytest.param("direct", "3,4,4,8,8,1", "integer_sliced_24x32x16", marks=long),
        pytest.param("shared", "3,4,4,2,16,2", "integer_shared_48x8x32", marks=long),
    ],
)
def test_tiles_of_the_dot_product(algorithm, tile, workload, layer, backend, tmp_path):
    assert run_tile(layer, backend, algorithm, tile, tmp_path) == workload


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("emulated", [False, True], ids=["8x8x8", "16x16x32"])
def test_tiles_of_matrices(emulated, layer, tmp_path):
    environment = with_matrices(tmp_path, emulated)
    tile, size = ("32,32,4,2,2,4", "64x64x64") if emulated else ("16,16,4,2,2,2", "32x32x32")
    workload = run_tile(layer, "vulkan", "matrix", tile, tmp_path, environment)
    assert workload == f"integer_matrix_{size}"
    assert findings(tmp_path) == []


@long
@on_each_gpu
@pytest.mark.parametrize("algorithm", ["shared", "direct"])
def test_each_forced_kernel_conforms(algorithm, backend):
    require_device(backend)
    conform(backend, "--filter", PRODUCTS, "--option", f"{backend}.algorithm={algorithm}")


@long
def test_forced_matrices_conform_under_the_layers(tmp_path):
    options = ["--option", "vulkan.algorithm=matrix", "--timeout", 300]
    conform("vulkan", "--filter", PRODUCTS, *options, env=with_matrices(tmp_path))
    assert findings(tmp_path) == []


@on_each_gpu
def test_only_an_addition_of_one_shape_and_the_only_use_is_fused(backend, tmp_path):
    g = Layers()
    x = g.input(1, 6, 5, 5)
    fused, needed, spread = (g.convolution(x, (6, 6, 1, 1)) for _ in range(3))
    for name in (g.add(fused, x), g.add(needed, x), needed, g.add(spread, g.input(1, 6, 1, 1))):
        g.output(name)
    workloads = workloads_if_exact(g, tmp_path, strictly_on(backend))
    assert sorted(name.endswith("+1") for name in workloads) == [False, False, True]


def test_a_fused_addition_follows_new_sizes(tmp_path, monkeypatch):
    require_device("vulkan")
    monkeypatch.syspath_prepend(BUILD / "python")
    library, g = importlib.import_module("tenon"), Layers()
    weights = g.rng.integers(-127, 128, (32, 20), np.int8)
    operands = g.input(1, 32), SCALE, ZERO, weights, np.float32(2e-3), np.int8(0), SCALE, ZERO
    g.output(g.add(g.QLinearMatMul(*operands), g.input(1, 20)))
    path = g.write(tmp_path, {"x0": ("rows", 32), "x1": ("others", 20)})
    options = {"strict": True, "options": {"vulkan.family": "nvidia"}, "max_specialisations": 1}
    model, reference = library.load(path, "vulkan", **options), library.load(path, "ref")
    for rows, others in [(5, 5), (70, 70), (9, 9), (9, 1)]:
        feeds = [g.rng.integers(0, 256, shape, np.uint8) for shape in ((rows, 32), (others, 20))]
        np.testing.assert_array_equal(model.run(*feeds)[0], reference.run(*feeds)[0])
        assert any("+1" in str(n.workload) for n in model.plan().nodes) == (rows == others)
    assert model.statistics().resizes > 0
