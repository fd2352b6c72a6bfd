"""Products and convolutions by cooperative matrices are chosen where they should be, and right.

Each test runs on lavapipe's own matrices, which are 8x8x8 in subgroups of 8, and on an emulation of
NVIDIA's, which are 16x16x16 in subgroups of 32.
"""

import json
import re

import numpy as np
import pytest
from conformance_runs import conform
from gpu_runs import calls_in, own_options, strictly_on
from harness import ROOT, tenon
from numpy.lib.stride_tricks import sliding_window_view
from onnx.helper import make_node
from onnx_models import save_model
from vulkan_runs import findings, with_matrices

on_both = pytest.mark.parametrize("emulated", [False, True], ids=["8x8x8", "16x16x16"])
AS_A_GPU = ["family=nvidia", "texels=0"]
PRODUCTS = "@(convolution2d|batch_mat_mul|fully_connected)"
SAMPLE = """batch_mat_mul/f16_@(plain_nonfinite|transpose_a_1|broadcast_1)
    convolution2d/f16_@(3x3_nonfinite|first_layer_1|grouped_1) fully_connected/f16_batched_1"""


def integers(*shape):
    """So small that every sum below is exact, in any order, and in f16."""
    return np.random.default_rng(shape).integers(-2, 3, shape).astype(np.float32)


class Layer:
    """One layer with a bias, a residual and a ReLU, and its exact result."""

    def __init__(self, op, x, weights, sums, **attributes):
        bias, residual = integers(sums.shape[1]), integers(*sums.shape)
        self.nodes = [
            make_node(op, ["x", "weights", "bias"], ["sums"], **attributes),
            make_node("Add", ["sums", "residual"], ["added"]),
            make_node("Relu", ["added"], ["y"]),
        ]
        self.x = x
        self.constants = {"weights": weights, "bias": bias, "residual": residual}
        self.expected = np.maximum(sums + bias.reshape(-1, *[1] * (sums.ndim - 2)) + residual, 0)

    def save(self, directory, dtype):
        constants = {name: value.astype(dtype) for name, value in self.constants.items()}
        np.save(directory / "x.npy", self.x.astype(dtype))
        return save_model(directory, self.nodes, {"x": self.x.astype(dtype)}, constants, ["y"])

    def check(self, directory, emulated, *options, dtype=np.float32):
        """Runs it under the validation layers, and returns the name of its workload."""
        arguments = [self.save(directory, dtype), *strictly_on("vulkan", *AS_A_GPU), *options]
        environment = with_matrices(directory, emulated)
        tenon("run", *arguments, "-i", directory / "x.npy", "-o", directory, env=environment)
        assert findings(directory)[:3] == []
        np.testing.assert_array_equal(np.load(directory / "output_0.npy"), self.expected)
        return workload(*arguments, env=with_matrices(emulated=emulated))


def workload(*arguments, env):
    plan = json.loads(tenon("plan", *arguments, "--json", env=env).stdout)
    ops = {"conv2d", "matmul", "fully_connected"}
    (name,) = [node["workload"] for node in plan.values() if node["op"] in ops]
    return name


def product(rows, terms, columns):
    x, weights = integers(rows, terms), integers(terms, columns)
    return Layer("Gemm", x, weights, x @ weights)


def convolution(channels, outputs, taps, stride, size=(13, 15)):
    x, weights = integers(2, channels, *size), integers(outputs, channels, taps, taps)
    padded = np.pad(x, [(0, 0), (0, 0), *[(taps // 2, taps // 2)] * 2])
    windows = sliding_window_view(padded, (taps, taps), (2, 3))[:, :, ::stride, ::stride]
    sums = np.einsum("ncyxij,kcij->nkyx", windows, weights)
    return Layer("Conv", x, weights, sums, pads=[taps // 2] * 4, strides=[stride] * 2)


def forcing(directory, tile):
    keys = [f"{op}/{kind}" for op in ("fully_connected", "conv2d") for kind in ("f32", "f16")]
    rows = [f"vulkan nvidia {key} unmeasured algorithm=matrix tile={tile}\n" for key in keys]
    (directory / "tiles.tuning").write_text("tenon-tuning 1\n" + "".join(rows))
    return ["--fp16", "--tuning", directory / "tiles.tuning"]


def name_of(tile, emulated):
    rows, columns, down, across, *_ = map(int, tile.split(","))
    side = 16 if emulated else 8
    return f"matrix_gemm_{rows * down * side}x{columns * across * side}"


def assert_conforms(cases, directory, emulated, *flags):
    options = ["--filter", cases, "--timeout", 300, *flags]
    options += own_options("vulkan", [*AS_A_GPU, "algorithm=matrix"])
    report = conform("vulkan", *options, env=with_matrices(directory, emulated))
    assert report["passed"] > 0 and report["unsupported"] == 0
    assert findings(directory)[:3] == []
    ran = {call.split()[1] for call in calls_in(directory / "calls") if call.startswith("kernel")}
    assert {"matrix_gemm", "pack_matrices"} <= ran


@on_both
def test_a_sample_of_the_products_conforms(emulated, tmp_path):
    assert_conforms(f"@({'|'.join(SAMPLE.split())})", tmp_path, emulated)


@pytest.mark.long
@on_both
@pytest.mark.parametrize(("types", "flags"), [("f16", []), ("f32", ["--fp16"])])
def test_every_product_conforms(types, flags, emulated, tmp_path):
    assert_conforms(f"{PRODUCTS}/{types}_*", tmp_path, emulated, *flags)


@on_both
def test_the_first_layer_of_a_network_takes_matrices_with_fp16(emulated, tmp_path):
    """3x3 windows of stride 1 would otherwise go to Winograd."""
    assert convolution(3, 20, 3, 1).check(tmp_path, emulated, "--fp16").startswith("matrix_gemm_")


@on_both
@pytest.mark.parametrize("tile", ["2,1,2,3,1,1,1,2", "2,2,1,1,1,2,4,1"])
def test_subgroups_share_a_tile_and_its_sums(tile, emulated, tmp_path):
    """Rows, columns and terms all end inside a matrix, in a later group and a later stage."""
    layer = convolution(24, 52, 3, 2)
    name = layer.check(tmp_path, emulated, *forcing(tmp_path, tile), dtype=np.float16)
    assert name.startswith(name_of(tile, emulated))


def test_a_varying_operand_is_packed_in_groups_of_any_size(tmp_path):
    """The tuner may give that kernel a group that is no whole subgroup."""
    tuning = tmp_path / "groups.tuning"
    tuning.write_text("tenon-tuning 1\nvulkan nvidia pack_matrices unmeasured items=4\n")
    x = integers(16, 16)
    layer = Layer("Gemm", x, x, x @ x)
    layer.nodes[0].input[1] = "x"
    assert layer.check(tmp_path, False, "--fp16", "--tuning", tuning).startswith("matrix_gemm_")


def tiles_of_the_table():
    table = (ROOT / "plugins" / "common" / "gpu" / "dense" / "matrix_tiles.c").read_text()
    tiles = re.findall(r"\{((?:\d+, ){7}\d+)\}", table)
    assert len(tiles) >= 8
    return [tile.replace(" ", "") for tile in tiles]


def within_lavapipes_memory(tile):
    """It has 32 KiB to NVIDIA's 48, so a tile of 16x16x16 may need stages of half the length."""
    rows, columns, down, across, terms, cut, slices, stages = map(int, tile.split(","))
    lines = 16 * (rows * down + (columns * across if down > 1 else 0))
    if stages * lines * (32 * terms * slices + 16) > 32768:
        terms //= 2
    return ",".join(map(str, [rows, columns, down, across, terms, cut, slices, stages]))


@pytest.mark.long
@on_both
@pytest.mark.parametrize("tile", tiles_of_the_table())
def test_each_tile_of_the_table_is_right(tile, emulated, tmp_path):
    tile = within_lavapipes_memory(tile) if emulated else tile
    options = forcing(tmp_path, tile)
    for layer, dtype in [(product(141, 600, 268), np.float16), (product(37, 52, 45), np.float32)]:
        name = layer.check(tmp_path, emulated, *options, dtype=dtype)
        assert name.startswith(name_of(tile, emulated))


@pytest.mark.long
def test_a_long_sum_is_split(tmp_path):
    layer = product(20, 70_001, 20)
    assert re.match(r"matrix_gemm_\w+_split", layer.check(tmp_path, False, "--fp16"))


@pytest.mark.parametrize(
    ("settings", "flags", "expected"),
    [
        (AS_A_GPU, ["--fp16"], True),
        ([*AS_A_GPU, "matrix=0"], ["--fp16"], False),
        ([*AS_A_GPU, "algorithm=matrix"], [], False),
        ([], ["--fp16"], False),
    ],
    ids=["allowed", "turned off", "forced but not allowed", "a CPU"],
)
def test_matrices_are_the_default_only_with_fp16_on_a_gpu(settings, flags, expected, tmp_path):
    model = product(20, 16, 16).save(tmp_path, np.float32)
    name = workload(model, *strictly_on("vulkan", *settings), *flags, env=with_matrices())
    assert name.startswith("matrix_gemm_") == expected


@pytest.mark.parametrize("tile", ["0,1,1,1,1,1,1,1", "8,8,16,16,8,1,16,2", "5,1,1,1,3,1,1,1", "1"])
def test_a_tile_that_cannot_run_is_ignored(tile, tmp_path):
    arguments = [product(20, 16, 16).save(tmp_path, np.float32), *strictly_on("vulkan", *AS_A_GPU)]
    usual = workload(*arguments, "--fp16", env=with_matrices())
    assert workload(*arguments, *forcing(tmp_path, tile), env=with_matrices()) == usual
