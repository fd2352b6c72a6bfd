"""Placement starts a GPU driver only on a machine that shows a GPU, and for enough work."""

import os
import re
import subprocess

import language_models
import numpy as np
import pytest
from gpu_runs import require_device, run_program
from harness import BUILD, tenon
from onnx import helper
from onnx_models import save_model

from . import late_start

PRESENCE = BUILD / "tests" / "bin" / "gpu-presence"
DRIVER_LIBRARIES = {"cl": "libpocl", "vulkan": "libvulkan_lvp"}


def shows_gpu(root):
    status = subprocess.run([PRESENCE, root], check=False).returncode
    assert status in (0, 1)
    return status == 0


@pytest.mark.parametrize(
    ("path", "is_gpu"),
    [
        ("dev/null", False),
        ("dev/dri/card0", False),
        ("dev/dri/renderD129", True),
        ("dev/nvidiactl", True),
        ("proc/driver/nvidia/version", True),
        ("dev/mali0", True),
        ("dev/dxg", True),
    ],
)
def test_a_gpu_is_known_by_its_kernel_drivers_file(path, is_gpu, tmp_path):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).touch()
    assert shows_gpu(tmp_path) == is_gpu


def libraries_of(*options):
    """Those that `tenon` and its child processes start."""
    log = tenon("plan", "demo", *options, env=os.environ | {"LD_DEBUG": "libs"}).stderr
    return " ".join(re.findall(r"calling init: (\S+)", log))


@pytest.mark.parametrize("isolation", [[], ["--isolate"]])
@pytest.mark.parametrize(("backend", "library"), DRIVER_LIBRARIES.items())
def test_without_a_gpu_a_driver_is_loaded_only_when_named(backend, library, isolation):
    require_device(backend)
    if shows_gpu(""):
        pytest.skip("needs a machine without a GPU")
    assert library not in libraries_of(*isolation)
    assert library in libraries_of(*isolation, "--backend", backend)


def started_drivers(model, *options):
    """In order, on a machine that seems to have a GPU. Software devices then count as none."""
    for backend in DRIVER_LIBRARIES:
        require_device(backend)
    if shows_gpu(""):
        pytest.skip("needs a machine without a GPU")
    environment = os.environ | {
        "LD_DEBUG": "libs",
        "LD_PRELOAD": str(BUILD / "tests" / "plugins" / "gpu" / "libpretended-gpu.so"),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    log = tenon("plan", model, "--threads", 1, *options, env=environment).stderr
    backends = {library: backend for backend, library in DRIVER_LIBRARIES.items()}
    found = re.findall(f"calling init: \\S+/({'|'.join(backends)})", log)
    return list(dict.fromkeys(backends[library] for library in found))


def product(directory, size):
    x = np.zeros((size, size), np.float32)
    return save_model(directory, [helper.make_node("MatMul", ["x", "x"], ["y"])], {"x": x}, {}, "y")


@pytest.mark.parametrize("isolation", [[], ["--isolate"]])
def test_drivers_start_only_for_enough_work_and_vulkan_first(isolation, tmp_path):
    assert started_drivers(product(tmp_path, 32), *isolation) == []
    assert started_drivers(product(tmp_path, 512), *isolation) == ["vulkan", "cl"]


def test_moving_more_bytes_than_the_bus_repays_starts_no_driver(tmp_path):
    x = np.zeros(1 << 22, np.float32)
    model = save_model(tmp_path, [helper.make_node("Neg", ["x"], ["y"])], {"x": x}, {}, "y")
    assert started_drivers(model) == []


@pytest.mark.parametrize(("found", "drivers"), [(2, []), (512, ["vulkan", "cl"])])
def test_a_later_stage_starts_them_if_the_data_make_it_large(found, drivers, tmp_path):
    nodes = [
        helper.make_node("NonZero", ["x"], ["places"]),
        helper.make_node("Cast", ["places"], ["row"], to=1),
        helper.make_node("Transpose", ["row"], ["column"]),
        helper.make_node("MatMul", ["column", "row"], ["square"]),
        helper.make_node("MatMul", ["square", "square"], ["y"]),
    ]
    x = np.float32(np.arange(512) < found)
    np.save(tmp_path / "x.npy", x)
    model = save_model(tmp_path, nodes, {"x": x}, {}, "y")
    assert started_drivers(model, "-i", tmp_path / "x.npy") == drivers


def test_contexts_keep_their_caches_when_a_gpu_joins_later(user_cache, tmp_path):
    require_device("vulkan")
    if shows_gpu(""):
        pytest.skip("needs a machine without a GPU")
    folder = BUILD / "tests" / "plugins" / "gpu"
    environment = os.environ | {
        "LD_PRELOAD": f"{folder}/libpretended-gpu.so {folder}/libpretended-nvidia.so",
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    model = language_models.save_grouped_decoder(tmp_path / "decoder.onnx")
    run_program(late_start, environment, model)
