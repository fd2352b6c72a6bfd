"""Each algorithm for float products and convolutions is the one that runs, and is right."""

import json
import re

import numpy as np
import pytest
from conformance_runs import conform
from gpu_runs import calls_in, on_each_gpu, own_options, require_device, spied, strictly_on
from harness import ROOT, run_model, tenon
from numpy.lib.stride_tricks import sliding_window_view
from onnx.helper import make_node
from onnx_models import save_model

FAST_MATH = ["--fast-math"]


def operands(x_shape, weights_shape, terms):
    """Arrays whose sums are of about unit size, as the tolerances assume."""
    random = np.random.default_rng(0)
    weights = random.uniform(-1, 1, weights_shape) * np.sqrt(3 / terms)
    return random.uniform(-2, 2, x_shape).astype(np.float32), weights.astype(np.float32)


class Layer:
    """A model of one layer, behind which a residual is added, and its result in double."""

    def __init__(self, op, x, weights, sums, **attributes):
        self.terms = weights.size // sums.shape[1]
        residual = np.random.default_rng(1).uniform(-1, 1, sums.shape).astype(np.float32)
        self.nodes = [
            make_node(op, ["x", "weights"], ["sums"], **attributes),
            make_node("Add", ["sums", "residual"], ["y"]),
        ]
        self.x = x
        self.constants = {"weights": weights, "residual": residual}
        self.expected = sums + residual

    def check(self, directory, options, flags=()):
        """Runs it, and returns the name of its workload."""
        model = save_model(directory, self.nodes, {"x": self.x}, self.constants, ["y"])
        (actual,) = run_model(model, [self.x], directory, *options, *flags)
        steps = (8 + 8 * np.sqrt(self.terms)) * (32 if "--fast-math" in flags else 1)
        tolerance = steps * 2.0**-23
        np.testing.assert_allclose(actual, self.expected, rtol=tolerance, atol=tolerance)
        plan = json.loads(tenon("plan", model, "--json", *options, *flags).stdout)
        ops = {"conv2d", "matmul", "fully_connected"}
        (name,) = [node["workload"] for node in plan.values() if node["op"] in ops]
        return name.removesuffix("+1")


def convolution(window, size=(23, 26), channels=32, outputs=16):
    x, weights = operands(
        (1, channels, *size), (outputs, channels, *window), channels * np.prod(window)
    )
    before = [side // 2 for side in window]
    padded = np.pad(x[0].astype(float), [(0, 0), *zip(before, before, strict=True)])
    windows = sliding_window_view(padded, window, (1, 2))
    sums = np.tensordot(weights.astype(float), windows, ([1, 2, 3], [0, 3, 4]))[None]
    return Layer("Conv", x, weights, sums, pads=before * 2)


def product(rows, terms, columns):
    x, weights = operands((rows, terms), (terms, columns), terms)
    return Layer("MatMul", x, weights, x.astype(float) @ weights.astype(float))


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


@on_each_gpu
@pytest.mark.parametrize(
    ("algorithm", "name"),
    [
        ("implicit", "implicit_gemm_"),
        ("reshaped", "reshaped_gemm_"),
        ("shared", "shared_gemm_"),
        ("direct", "direct_gemv"),
    ],
)
def test_a_product_takes_the_forced_algorithm(algorithm, name, backend, tmp_path):
    options = strictly_on(backend, f"algorithm={algorithm}")
    assert product(37, 52, 44).check(tmp_path, options).startswith(name)


@on_each_gpu
@pytest.mark.parametrize(
    ("algorithm", "window", "flags", "name"),
    [
        ("winograd", (3, 3), [], "winograd_4x4_3x3"),
        long("fft", (9, 9), [], "fft_"),
        long("fft", (1, 15), [], "fft_1x"),
        long("fft", (15, 1), [], "fft_"),
        long("implicit", (3, 3), [], "implicit_gemm_"),
        long("reshaped", (3, 3), [], "reshaped_gemm_"),
        long("shared", (3, 3), [], "shared_gemm_"),
        long("winograd", (5, 5), [], "winograd_2x2_5x5"),
        long("winograd", (5, 5), FAST_MATH, "winograd_4x4_5x5"),
        long("winograd", (7, 7), FAST_MATH, "winograd_2x2_7x7"),
        long("winograd", (1, 3), [], "winograd_1x4_1x3"),
        long("winograd", (3, 1), [], "winograd_4x1_3x1"),
        long("winograd", (1, 5), [], "winograd_1x4_1x5"),
        long("winograd", (1, 7), [], "winograd_1x2_1x7"),
        long("winograd", (7, 1), [], "winograd_2x1_7x1"),
    ],
    ids=str,
)
def test_a_convolution_takes_the_forced_algorithm(
    algorithm, window, flags, name, backend, tmp_path
):
    options = strictly_on(backend, f"algorithm={algorithm}")
    assert convolution(window).check(tmp_path, options, flags).startswith(name)


@pytest.mark.long
@on_each_gpu
def test_a_coarse_winograd_tile_is_not_forced_without_fast_math(backend, tmp_path):
    options = strictly_on(backend, "algorithm=winograd")
    assert not convolution((7, 7), channels=4).check(tmp_path, options).startswith("winograd")
    assert convolution((3, 3), channels=4).check(tmp_path, options) == "winograd_2x2_3x3"


@pytest.mark.long
@on_each_gpu
@pytest.mark.parametrize(("width", "length"), [(12, 20), (20, 28), (16, 24)])
def test_an_fft_of_each_radix_is_right(width, length, backend, tmp_path):
    layer = convolution((1, 9), size=(64, width), channels=64, outputs=64)
    assert layer.check(tmp_path, strictly_on(backend, "algorithm=fft")) == f"fft_1x{length}"


@pytest.mark.long
@on_each_gpu
@pytest.mark.parametrize("algorithm", ["winograd", "fft"])
def test_a_picture_of_several_bands_is_right(algorithm, backend, tmp_path):
    layer = convolution((1, 5), size=(301, 258), channels=32, outputs=8)
    assert layer.check(tmp_path, strictly_on(backend, f"algorithm={algorithm}")).startswith(
        algorithm
    )


@pytest.mark.long
@on_each_gpu
@pytest.mark.parametrize("algorithm", ["implicit", "reshaped", "shared", "direct"])
def test_a_sum_of_a_million_terms_is_split(algorithm, backend, tmp_path):
    options = strictly_on(backend, f"algorithm={algorithm}")
    name = product(3, 1_000_003, 2 if algorithm == "direct" else 4).check(tmp_path, options)
    assert name.endswith("_split")


@pytest.mark.long
@on_each_gpu
@pytest.mark.parametrize(
    ("family", "name"),
    [
        ("nvidia", "shared_gemm_128x128"),
        ("amd", "shared_gemm_128x128"),
        ("mali", "reshaped_gemm_4x4"),
    ],
)
def test_a_large_product_gets_the_tile_of_its_family(family, name, backend, tmp_path):
    options = strictly_on(backend, f"family={family}")
    assert product(1020, 260, 1016).check(tmp_path, options) == name


def test_a_cpu_gets_groups_of_equal_height(tmp_path):
    """196 rows are 33 tiles: three groups of 11, and not 16, 16 and 1."""
    layer, options = product(196, 400, 256), strictly_on("cl", "family=cpu-vector")
    layer.check(tmp_path, options)
    environment = spied(tmp_path / "calls") | {"SPY_GROUPS": "1"}
    tenon("bench", tmp_path / "model.onnx", "--runs", 1, *options, env=environment)
    assert calls_in(tmp_path / "calls").count("group 1,11,1") > 0


def tiles_of_the_families():
    """Each tile of a GEMM that the table names for a GPU, as the eight numbers of a tuning file."""
    table = (ROOT / "plugins" / "common" / "gpu" / "dense" / "families.c").read_text()
    lists = set(re.findall(r"\{(\d+, \d+, 4(?:, \d+)+)\}", table))
    tiles = sorted([*map(int, numbers.split(",")), 0, 0, 0, 0][:8] for numbers in lists)
    assert len(tiles) >= 10
    return [(*tile[:5], 1, *tile[6:]) for tile in tiles]


def with_tile(backend, tile, directory):
    """Options that give every product this tile, and the end of the name that it then has."""
    rows, columns, _, span, stage, splits, height, _ = tile
    parameters = f"algorithm={'shared' if stage else 'implicit'} tile={','.join(map(str, tile))}"
    lines = [
        f"{backend} nvidia {op}/f32 unmeasured {parameters}\n"
        for op in ("matmul", "fully_connected", "conv2d")
    ]
    tuning = directory / "tiles.tuning"
    tuning.write_text("tenon-tuning 1\n" + "".join(lines))
    size = f"{rows * (height or span)}x{columns * span}" if stage else f"{rows}x{columns}"
    options = [*own_options(backend, ["family=nvidia"]), "--tuning", tuning]
    return options, f"_gemm_{size}{'_split' * (splits > 1)}"


@on_each_gpu
@pytest.mark.parametrize(
    ("tile", "layer"),
    [
        ((8, 4, 4, 8, 16, 1, 4, 0), lambda: convolution((3, 3), channels=3)),
        ((4, 4, 4, 8, 64, 2, 4, 8), lambda: convolution((3, 3), (9, 7), channels=20)),
        ((5, 8, 4, 3, 16, 1, 4, 2), lambda: product(37, 50, 43)),
    ],
    ids=["transposed stages", "slices and splits", "uneven shares"],
)
def test_a_staging_group_of_any_shape_is_right(tile, layer, backend, tmp_path):
    options, name = with_tile(backend, tile, tmp_path)
    assert layer().check(tmp_path, [*strictly_on(backend), *options]).endswith(name)


@pytest.mark.long
@on_each_gpu
@pytest.mark.parametrize("tile", tiles_of_the_families(), ids=str)
def test_each_tile_of_the_table_conforms_on_small_shapes_too(tile, backend, tmp_path):
    """The table itself gives these shapes its smallest tiles."""
    options, name = with_tile(backend, tile, tmp_path)
    assert product(37, 52, 44).check(tmp_path, [*strictly_on(backend), *options]).endswith(name)
    cases = "@(convolution2d|batch_mat_mul|fully_connected)/f32_*"
    conform(backend, "--filter", cases, "--level", "quick", "--timeout", 300, *options)


def test_sums_are_f16_where_that_is_allowed_and_the_device_can(tmp_path):
    """Of the two software devices, only lavapipe has f16 arithmetic."""
    layer = product(37, 52, 44)
    model = save_model(tmp_path, layer.nodes[:1], {"x": layer.x}, layer.constants, ["sums"])
    for half in (1, 0):
        options = strictly_on("vulkan", "family=mali", f"half={half}")
        (sums,) = run_model(model, [layer.x], tmp_path, *options, "--fp16")
        np.testing.assert_allclose(sums + layer.constants["residual"], layer.expected, atol=0.02)
        assert (sums.astype(np.float16) == sums).all() == bool(half)


@pytest.mark.long
def test_f16_sums_conform():
    cases = "@(*convolution2d|batch_mat_mul|fully_connected)/@(f32|f16)_*"
    require_device("vulkan")
    conform("vulkan", "--filter", cases, "--timeout", 300, "--fp16", "--option=vulkan.family=mali")
