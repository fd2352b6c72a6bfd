"""Running the GPU backends, and watching the OpenCL calls of cl."""

import functools
import json
import os

import pytest
from harness import BUILD, require, tenon

DRIVERS = {"cl": "pocl-opencl-icd", "vulkan": "mesa-vulkan-drivers"}
on_each_gpu = pytest.mark.parametrize("backend", DRIVERS)


@functools.cache
def backends_with_devices():
    listed = json.loads(tenon("backends", "--json").stdout)["backends"]
    return {entry["id"] for entry in listed if entry["devices"]}


def require_device(backend):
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
    spy = BUILD / "tests" / "gpu" / "libopencl-spy.so"
    watched = {"LD_PRELOAD": str(spy), "SPY_LOG": str(log), "SPY_FAULT": fault}
    return os.environ | watched | {"ASAN_OPTIONS": sanitizer}


def calls_in(log):
    """The calls that were logged, after which the log starts again."""
    calls = [line.strip() for line in log.read_text().splitlines()]
    log.unlink()
    return calls
