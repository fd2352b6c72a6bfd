"""neon's f16 arithmetic, on emulated cores with and without it."""

import json
import platform
import re
import shutil

import numpy as np
import pytest
from corpus_cases import load_outputs, numbered_files, relative_error
from harness import ROOT, corpus, require, run_model
from onnx import helper
from onnx_models import save_model

AARCH64 = (ROOT / "scripts" / "aarch64",)
RESNET = "resnet8_fp32.tflite"

# Channels in and out, groups, window, stride, dilation. Together they reach every kernel, with and
# without a last vector that is ragged.
CONVOLUTIONS = [
    (5, 7, 1, 1, 1, 1),
    (3, 16, 1, 3, 2, 1),
    (9, 53, 1, 1, 1, 1),
    (33, 29, 1, 3, 4, 1),
    (6, 18, 2, 3, 3, 1),
    (11, 11, 11, 3, 1, 1),
    (16, 16, 16, 3, 2, 1),
    (9, 9, 9, 5, 1, 1),
    (9, 9, 9, 5, 2, 1),
    (9, 9, 9, 3, 1, 2),
    (9, 9, 9, 4, 3, 1),
]


@pytest.fixture(autouse=True)
def core_with_f16(monkeypatch):
    for program in ("aarch64-linux-gnu-gcc", "qemu-aarch64"):
        require(shutil.which(program), f"{program}, which scripts/aarch64 installs")
    monkeypatch.setenv("QEMU_CPU", "neoverse-n1")


def run_on_neon(model, inputs, directory, *options):
    """The outputs, and the names of the workloads."""
    trace = directory / "trace.json"
    options = ["--backend", "neon", "--strict", "--threads", 2, "--profile", trace, *options]
    outputs = run_model(model, inputs, directory, *options, command=AARCH64)
    events = json.loads(trace.read_text())["traceEvents"]
    return outputs, [event["name"] for event in events if event.get("cat") == "neon"]


def kernels_of(workloads):
    return set(re.findall(r"(f\d\d_(?:gemm|depthwise|winograd)\w*)_[a-z0-9]+", " ".join(workloads)))


def listed_kernels():
    """The names in the plugin's own lists, so that a new kernel cannot go untested."""
    build = ROOT / ("build" if platform.machine() == "aarch64" else "build-aarch64")
    plugin = (build / "lib" / "tenon" / "libtenon-neon.so").read_bytes().decode("latin-1")
    return set(re.findall(r"(f16_(?:gemm|depthwise)_[a-z0-9]+)_fp16", plugin))


def convolutions(directory, dtype):
    """Side by side, on integers so small that every sum is exact in f16."""
    generator = np.random.default_rng(0)
    nodes, inputs, constants = [], {}, {}
    for i, (channels, outputs, group, size, stride, dilation) in enumerate(CONVOLUTIONS):
        inputs[f"x{i}"] = generator.integers(-2, 3, (1, channels, 6, 17)).astype(dtype)
        shape = (outputs, channels // group, size, size)
        constants[f"w{i}"] = generator.integers(-2, 3, shape).astype(dtype)
        constants[f"b{i}"] = generator.integers(-9, 9, outputs).astype(dtype)
        window = {"strides": [stride] * 2, "dilations": [dilation] * 2, "group": group}
        window["pads"] = [size // 2 * dilation] * 4
        nodes.append(helper.make_node("Conv", [f"x{i}", f"w{i}", f"b{i}"], [f"c{i}"], **window))
        nodes.append(helper.make_node("Relu" if i % 2 else "Identity", [f"c{i}"], [f"y{i}"]))
    outputs = [f"y{i}" for i in range(len(CONVOLUTIONS))]
    return save_model(directory, nodes, inputs, constants, outputs), list(inputs.values())


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_every_kernel_matches_ref(dtype, tmp_path):
    model, inputs = convolutions(tmp_path, dtype)
    expected = run_model(model, inputs, tmp_path, "--backend", "ref")
    forced = ["--option", "neon.algorithm=f16"] if dtype == np.float32 else []
    actual, workloads = run_on_neon(model, inputs, tmp_path, "--fp16", *forced)
    assert kernels_of(workloads) == listed_kernels()
    assert not [name for name in workloads if name.startswith("map")], "a cast is left"
    for output, reference in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(output, reference, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_long_sum_does_not_round_its_terms_away(dtype, tmp_path):
    # Adding ones in f16 gets no further than 2048.
    x = np.ones((1, 8192), dtype)
    product = helper.make_node("MatMul", ["x", "w"], ["y"])
    model = save_model(tmp_path, [product], {"x": x}, {"w": np.ones((8192, 3), dtype)}, ["y"])
    (y,), workloads = run_on_neon(model, [x], tmp_path, "--fp16")
    assert kernels_of(workloads) == {"f16_gemm_8x8"}
    assert y.tolist() == [[8192] * 3]


def test_f16_tensors_are_computed_in_f32_without_the_flag(tmp_path):
    _, workloads = run_on_neon(*convolutions(tmp_path, np.float16), tmp_path)
    assert {kernel[:3] for kernel in kernels_of(workloads)} == {"f32"}


# The corpus allows f16 models 50 times the error of f32 ones.
@pytest.mark.parametrize(
    ("core", "arithmetic", "allowed"), [("neoverse-n1", "f16", 50), ("cortex-a53", "f32", 1)]
)
def test_resnet_computes_in_f16_where_the_core_can(
    core, arithmetic, allowed, tmp_path, monkeypatch
):
    monkeypatch.setenv("QEMU_CPU", core)
    directory = corpus() / "expected" / RESNET
    inputs = numbered_files(directory, "input")
    actual, workloads = run_on_neon(corpus() / "models" / RESNET, inputs, tmp_path, "--fp16")
    assert {kernel[:3] for kernel in kernels_of(workloads)} == {arithmetic}
    assert relative_error(RESNET, actual, load_outputs(directory)) <= allowed
