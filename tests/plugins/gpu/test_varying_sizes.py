"""Models whose sizes change at every run, with the driver's calls counted from outside."""

import ctypes
import importlib

import gpu_runs
import numpy as np
import pytest
import vulkan_runs
from harness import BUILD

from . import varying_sizes
from .varying_sizes import F32, Graph, reals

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
    gpu_runs.run_program(varying_sizes, spied, model, backend, *settings)
    calls = gpu_runs.calls_in(log)
    settled = calls.index(varying_sizes.SETTLED)
    assert BUILDS[backend] in calls[:settled]
    assert BUILDS[backend] not in calls[settled:]


@pytest.fixture
def load(monkeypatch):
    """Loads a model on vulkan, such that every new shape is a resize."""
    gpu_runs.require_device("vulkan")
    monkeypatch.syspath_prepend(BUILD / "python")
    tenon = importlib.import_module("tenon")
    return lambda data, **more: tenon.load(
        data, "vulkan", strict=True, max_specialisations=1, **more
    )


def test_a_tuned_shape_gets_its_row_after_a_resize(load, tmp_path):
    weights = reals(80, 64) / 8
    g = Graph(x=(F32, ["rows", 64]))
    data = g.model(g.Gemm("x", weights, transB=1))
    row = "fully_connected/f32/7x64,c80x64/7x80 measured algorithm=direct tile=1,4,4,1,1,1"
    (tmp_path / "rows").write_text(f"tenon-tuning 1\nvulkan generic {row}\n")
    model = load(data, tuning=tmp_path / "rows", options={"vulkan.family": "generic"})
    # The first recipe packs the weights, and the tuned one reads them as they lie.
    for rows in (5, 6, 7, 9, 7):
        x = reals(rows, 64)
        np.testing.assert_allclose(model.run(x)[0], x @ weights.T, 0, 1e-5)
        assert (model.plan().nodes[0].workload == "direct_gemv") == (rows == 7)
    assert model.statistics().resizes == 4


class HeapUse(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = [("counts", ctypes.c_size_t * 10)]


def allocated_bytes():
    ask = ctypes.CDLL(None).mallinfo2
    ask.restype = HeapUse
    counts = ask().counts
    return counts[4] + counts[7]  # Mapped blocks, and those in the arenas.


def test_tables_and_recordings_go_with_their_sizes(load):
    g = Graph(x=(F32, [1, 4, 2, "width"]))
    model = load(g.model(g.Resize("x", "", np.float32([1, 1, 2, 2]), mode="nearest")))
    used = []
    for width in range(600, 200, -1):
        x = reals(1, 4, 2, width)
        np.testing.assert_array_equal(model.run(x)[0], x.repeat(2, 2).repeat(2, 3))
        used.append(allocated_bytes())
    assert model.statistics().resizes == len(used) - 1
    # Each size's table has more than 6 KiB.
    assert used[-1] - used[20] < 256 * 1024


def test_resizing_on_a_modest_discrete_gpu_is_clean(tmp_path):
    # It takes three groups along an axis, so launches are dispatched in parts.
    gpu_runs.run_program(
        varying_sizes, vulkan_runs.validated(tmp_path, "modest"), "quantized", "vulkan"
    )
    assert vulkan_runs.findings(tmp_path) == []
