"""Placement starts a GPU driver only on a machine that shows a GPU."""

import os
import re
import subprocess

import pytest
from gpu_runs import require_device
from harness import BUILD, tenon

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
