"""What the Python tests share: where things are, and how to run the command."""

import os
import platform
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TENON_BUILD", ROOT / "build"))
SHARED = Path(os.environ.get("TENON_SHARED", ROOT.parent / "shared"))
TENON = BUILD / "bin" / "tenon"
HOST_BACKEND = {"x86_64": "avx", "aarch64": "neon"}.get(platform.machine(), "ref")


def require(available, what):
    """Skips the test without `what`, except in CI, where it must run."""
    if available:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


def corpus():
    require((SHARED / "corpus").is_dir(), f"the model corpus in {SHARED}")
    return SHARED / "corpus"


def emulated_tenon():
    """The command that runs the AArch64 build under qemu."""
    if platform.machine() == "aarch64":
        pytest.skip("neon runs natively here")
    for program in ("aarch64-linux-gnu-gcc", "qemu-aarch64"):
        require(shutil.which(program), f"{program}, which scripts/aarch64 installs")
    return (ROOT / "scripts" / "aarch64",)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def tenon(*arguments, status=0, command=(TENON,), **options):
    """Runs the command and checks its exit status, unless `status` is None."""
    result = subprocess.run(
        [*map(str, command), *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert status is None or result.returncode == status, result.stderr or result.stdout
    return result


def run_model(model, inputs, directory, *options, command=(TENON,)):
    """Runs `model` on arrays or files, in the model's order, and returns its outputs."""
    arguments = []
    for index, value in enumerate(inputs):
        path = value if isinstance(value, Path) else directory / f"input_{index}.npy"
        if path is not value:
            np.save(path, value)
        arguments += ["-i", path]
    for stale in directory.glob("output_*.npy"):
        stale.unlink()
    tenon("run", model, *arguments, "-o", directory, *options, command=command)
    count = len(list(directory.glob("output_*.npy")))
    return [np.load(directory / f"output_{index}.npy") for index in range(count)]
