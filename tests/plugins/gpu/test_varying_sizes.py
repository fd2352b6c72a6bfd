"""Models whose sizes change at every run, with the driver's calls counted from outside."""

import os
import subprocess
import sys

import gpu_runs
import pytest
import vulkan_runs
from harness import BUILD

from . import varying_sizes

BUILDS = {"cl": "compile", "vulkan": "vkCreateComputePipelines"}


@pytest.mark.parametrize(
    ("model", "backend", "settings"),
    [
        pytest.param("encoder", "cl", [], marks=pytest.mark.long),
        ("encoder", "vulkan", ["family=nvidia"]),
        ("decoder", "vulkan", []),
        ("convolutional", "vulkan", []),
        ("quantized", "cl", []),
    ],
)
def test_new_sizes_after_the_first_ten_build_no_kernel(model, backend, settings, tmp_path):
    log = tmp_path / "calls"
    spied = gpu_runs.spied(log) if backend == "cl" else vulkan_runs.spied(tmp_path)
    # A sanitizer's runtime stays in front of the spy.
    spied["LD_PRELOAD"] = f"{os.environ.get('LD_PRELOAD', '')} {spied['LD_PRELOAD']}"
    spied["PYTHONPATH"] = str(BUILD / "python")
    command = [sys.executable, varying_sizes.__file__, model, backend, *settings]
    subprocess.run(command, env=spied, check=True)
    calls = gpu_runs.calls_in(log)
    settled = calls.index(varying_sizes.SETTLED)
    assert BUILDS[backend] in calls[:settled]
    assert BUILDS[backend] not in calls[settled:]
