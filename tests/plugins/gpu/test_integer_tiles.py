"""The cooperative 8-bit kernels, and the additions that end them, against ref bit for bit."""

import importlib
import json
import os

import numpy as np
import pytest
from conformance_runs import conform
from gpu_runs import on_each_gpu, require_device, spied, strictly_on
from harness import BUILD, tenon
from onnx import TensorProto
from quantized_layers import SCALE, ZERO, Layers
from vulkan_runs import findings, with_matrices

long = pytest.mark.long
# What is small depends on the compute units, which for PoCL are its threads.
MANY_UNITS = {"POCL_MAX_PTHREAD_COUNT": "32"}
PRODUCTS = "@(convolution2d|batch_mat_mul|fully_connected)/q[iu]8*_1"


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
        assert len(np.unique(expected)) > 15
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


@pytest.mark.parametrize("backend", ["vulkan", pytest.param("cl", marks=long)])
@pytest.mark.parametrize(
    ("shape", "more"),
    [
        ((2, 48, 15, 9), {"channels": 44}),
        ((1, 22, 11, 17), {"channels": 20, "taps": 5, "stride": 2, "has_zero_points": True}),
        pytest.param((1, 160, 14, 14), {"channels": 96, "stride": 2}, marks=long),
        pytest.param((1, 24, 3, 2), {"channels": 4, "taps": 5}, marks=long),
    ],
    ids=str,
)
def test_a_small_expansion_and_its_window_are_one_kernel(shape, more, backend, tmp_path):
    g = Layers()
    g.output(g.expansion(g.input(*shape), shape[1], **more))
    options = strictly_on(backend, "family=nvidia")
    assert workloads_if_exact(g, tmp_path, options, os.environ | MANY_UNITS) == [
        "integer_expansion"
    ]


@long
def test_an_expansion_runs_in_the_groups_that_its_kernel_allows(tmp_path):
    g = Layers()
    g.output(g.expansion(g.input(1, 16, 9, 8), 16, 12))
    options, environment = strictly_on("cl", "family=nvidia"), spied(fault="many registers")
    assert workloads_if_exact(g, tmp_path, options, environment | MANY_UNITS) == [
        "integer_expansion"
    ]


def test_an_expansion_that_is_needed_elsewhere_stays_apart(tmp_path):
    g = Layers()
    y = g.expansion(g.input(1, 16, 9, 8), 16, 12)
    for name in (g.nodes[0].output[0], y):
        g.output(name)
    (workload,) = workloads_if_exact(g, tmp_path, strictly_on("vulkan", "family=nvidia"))
    assert workload != "integer_expansion"


@pytest.fixture
def resized(monkeypatch):
    """Gives the workloads of each set of shapes, whose results it checks."""
    require_device("vulkan")
    monkeypatch.syspath_prepend(BUILD / "python")
    library = importlib.import_module("tenon")
    options = {"strict": True, "options": {"vulkan.family": "nvidia"}, "max_specialisations": 1}

    def run(g, path, all_shapes):
        model, reference = library.load(path, "vulkan", **options), library.load(path, "ref")
        found = []
        for shapes in all_shapes:
            feeds = [g.rng.integers(0, 256, shape, np.uint8) for shape in shapes]
            np.testing.assert_array_equal(model.run(*feeds)[0], reference.run(*feeds)[0])
            found.append(" ".join(str(node.workload) for node in model.plan().nodes))
        assert model.statistics().resizes > 0
        return found

    return run


def test_an_expansion_follows_new_sizes_until_it_is_large(resized, tmp_path):
    g = Layers()
    g.output(g.expansion(g.input(1, 16, 9, 9), 16, 12))
    path = g.write(tmp_path, {"x0": (1, 16, "height", "width")})
    found = resized(g, path, [[(1, 16, side, side + 1)] for side in (9, 12, 60, 160)])
    assert ["expansion" in names for names in found] == [True, True, True, False]


def test_a_fused_addition_follows_new_sizes(resized, tmp_path):
    g = Layers()
    weights = g.rng.integers(-127, 128, (32, 20), np.int8)
    operands = g.input(1, 32), SCALE, ZERO, weights, np.float32(2e-3), np.int8(0), SCALE, ZERO
    g.output(g.add(g.QLinearMatMul(*operands), g.input(1, 20)))
    path = g.write(tmp_path, {"x0": ("rows", 32), "x1": ("others", 20)})
    sizes = [(5, 5), (70, 70), (9, 9), (9, 1)]
    found = resized(g, path, [[(rows, 32), (others, 20)] for rows, others in sizes])
    assert ["+1" in names for names in found] == [True, True, True, False]
