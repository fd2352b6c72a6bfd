"""cl's kernels under Oclgrind, which finds races and overruns."""

from pathlib import Path

import pytest
from conformance_runs import conform
from gpu_runs import calls_in, own_options, spied
from harness import ROOT, require, tenon

DRIVER = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
FIRST_CASES = "!(contract|graph)/@(f32|qi8|qi8c|qi16|i32|bool)_*_1"
FLOAT_PRODUCTS = "@(*convolution2d|batch_mat_mul|fully_connected)/f32_*_1"

# Together these reach every kernel.
RUNS = [
    (FIRST_CASES, []),
    (FIRST_CASES, ["family=nvidia"]),
    ("@(softmax|layer_norm)/f32_last_axis_?", ["family=nvidia"]),
    *[(FLOAT_PRODUCTS, [f"algorithm={name}"]) for name in ("reshaped", "winograd", "fft")],
]


def under_oclgrind(directory, fault=""):
    require(DRIVER.exists(), "the package oclgrind")
    return spied(directory / "calls", fault) | {
        "OCL_ICD_VENDORS": str(DRIVER),
        "OCLGRIND_DATA_RACES": "1",
        "OCLGRIND_CHECK_API": "1",
        # Its interpreter lacks instructions that its optimiser emits.
        "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable",
        "OCLGRIND_LOG": str(directory / "findings"),
    }


def check(cases, settings, directory):
    """The kernels that ran."""
    options = ["--filter", cases, "--timeout", 600, *own_options("cl", settings)]
    conform("cl", *options, env=under_oclgrind(directory))
    assert (directory / "findings").read_text()[:3000] == ""
    prefix = "dispatch tenon_"
    return {c.removeprefix(prefix) for c in calls_in(directory / "calls") if c.startswith(prefix)}


def test_a_few_kernels_are_clean(tmp_path):
    cases = "@(convolution2d|softmax|pooling2d)/@(f32|qi8c)_@(3x3|max_3x3|last_axis)_1"
    assert len(check(cases, ["family=nvidia"], tmp_path)) >= 3


def test_an_overrun_is_found(tmp_path):
    environment = under_oclgrind(tmp_path, "overrun")
    tenon("conform", "cl", "--filter", "floor/f32_*_1", env=environment, status=1)
    assert "Invalid read" in (tmp_path / "findings").read_text()


@pytest.mark.long
def test_every_kernel_is_clean(tmp_path):
    ran = set().union(*(check(cases, settings, tmp_path) for cases, settings in RUNS))
    assert ran == {path.stem for path in (ROOT / "plugins" / "gpu" / "kernels").glob("*.gpu")}
