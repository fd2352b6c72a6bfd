"""Running the GPU backends, and watching the OpenCL calls of cl."""

import functools
import json
import os
import subprocess
import sys

import pytest
from harness import BUILD, ROOT, require, tenon

DRIVERS = {"cl": "pocl-opencl-icd", "vulkan": "mesa-vulkan-drivers"}
on_each_gpu = pytest.mark.parametrize("backend", DRIVERS)

# Together these reach every kernel: cases, then options.
KERNEL_SAMPLES = {
    """activation/f32_gelu_1 arg_min_max/f32_max_1 batch_mat_mul/qi16_plain_1 cast/f32_to_u8_special
    cumsum/f32_plain_1 depthwise_convolution2d/@(f32|qi8c)_valid_1 elementwise_binary/f32_pow_1
    elementwise_binary/@(qi8|i64)_add_1 fully_connected/@(f32|qi8)_vector_1 gather/f32_plain_1
    normalization/f32_across_channels_1 pad/f32_edge_1 pooling2d/@(f32|qi8)_average_2x2_1
    pooling2d/qi8_max_2x2_1 quantize/qi8_to_qu8_1 reduce/@(f32|i32)_max_1 resize/f32_nearest_1
    resize/@(f16|qi8)_bilinear_1 scatter_nd/f32_add_1 select/f32_plain_1 table/*_plain_1
    range/f32_plain_1 softmax/@(f32|qi8)_any_axis_1 top_k/f32_largest_1
    transpose/f32_@(layout|plain)_1""": [],
    """convolution2d/f32_1x1_deep_1 fully_connected/qi8_batched_1 reduce/f32_sum_all_axes_large
    softmax/f32_@(last_axis_large|vocabulary_0) layer_norm/f32_last_axis_1
    elementwise_binary/f32_add_pairs9 pooling2d/f32_average_global_3
    transpose/f16_layout_pairs0""": ["family=nvidia", "algorithm=shared"],
    """attention/f32_@(decoding_large|filled_1|stale_rows_1) block_gather/f32_ragged_1
    block_matmul/f32_@(4_bits|vector|ragged)_[12] cache_update/f32_plain_1 check/i32_*_1
    rotary/f32_*_1 convolution2d/qi8c_3x3_1""": ["family=nvidia"],
    "attention/f32_filled_1": ["family=nvidia", "algorithm=direct"],
    "attention/f32_filled_2": ["family=cpu-vector"],
    "attention/f32_filled_3": ["family=cpu-lanes"],
    "fully_connected/f16_batched_1": ["family=mali", "algorithm=reshaped"],
    "convolution2d/f32_3x3_1": ["family=mali", "algorithm=winograd"],
    "convolution2d/f32_9x9_1": ["family=mali", "algorithm=fft"],
}


def kernel_files(matrices=False):
    """The kernels that both backends have, or else those that need vulkan's matrices."""
    paths = sorted((ROOT / "plugins" / "common" / "gpu" / "kernels").glob("*.gpu"))
    return [path for path in paths if ("#define WANTS_MATRIX" in path.read_text()) == matrices]


@functools.cache
def backends_with_devices():
    listed = json.loads(tenon("backends", "--json").stdout)["backends"]
    return {entry["id"] for entry in listed if entry["devices"]}


def require_device(backend):
    if os.environ.get("OCL_ICD_VENDORS") == "/nonexistent":
        pytest.skip("the GPU drivers are hidden from the leak checker")
    what = f"the {backend} plugin and a device, such as that of {DRIVERS[backend]}"
    require(backend in backends_with_devices(), what)


def strictly_on(backend, *settings):
    """The options that run all on `backend`, with its own options as "KEY=VALUE"."""
    require_device(backend)
    return ["--backend", backend, "--strict", *own_options(backend, settings)]


def own_options(backend, settings):
    return [word for setting in settings for word in ("--option", f"{backend}.{setting}")]


def spied(log="", fault=""):
    """The environment in which OpenCL's calls are written to `log`, and fail as `fault` says."""
    require_device("cl")
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    spy = BUILD / "tests" / "plugins" / "gpu" / "libopencl-spy.so"
    watched = {"LD_PRELOAD": str(spy), "SPY_LOG": str(log), "SPY_FAULT": fault}
    return os.environ | watched | {"ASAN_OPTIONS": sanitizer}


def run_program(module, spied, *arguments):
    """Runs a test's module, which may use the library and these helpers, under a spy."""
    # A sanitizer's runtime stays in front of the spy.
    spied["LD_PRELOAD"] = f"{os.environ.get('LD_PRELOAD', '')} {spied['LD_PRELOAD']}"
    spied["PYTHONPATH"] = f"{BUILD / 'python'}:{os.path.dirname(__file__)}"
    subprocess.run([sys.executable, module.__file__, *arguments], env=spied, check=True)


def calls_in(log):
    """The calls that were logged, after which the log starts again."""
    calls = [line.strip() for line in log.read_text().splitlines()]
    log.unlink()
    return calls
