"""cl's kernels under Oclgrind, which finds races and overruns."""

from pathlib import Path

import numpy as np
import pytest
from conformance_runs import conform
from gpu_runs import KERNEL_SAMPLES, calls_in, kernel_files, own_options, spied
from harness import require, tenon
from language_models import gated_token
from onnx import helper
from onnx_models import save_model
from quantized_layers import small_expansion

DRIVER = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")


def under_oclgrind(directory, fault=""):
    require(DRIVER.exists(), "the package oclgrind")
    return spied(directory / "calls", fault) | {
        "OCL_ICD_VENDORS": str(DRIVER),
        "OCLGRIND_DATA_RACES": "1",
        "OCLGRIND_CHECK_API": "1",
        # With one, no work is split to occupy the device.
        "OCLGRIND_COMPUTE_UNITS": "64",
        # Its interpreter lacks instructions that its optimiser emits.
        "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable",
        "OCLGRIND_LOG": str(directory / "findings"),
    }


def check(cases, settings, directory, level="quick"):
    """The kernels that ran."""
    options = ["--filter", cases, "--level", level, "--timeout", 600, *own_options("cl", settings)]
    conform("cl", *options, env=under_oclgrind(directory))
    return clean_kernels(directory)


def check_split_sum(directory):
    """The suite's sums that are long enough to be split would take minutes here."""
    x = np.ones((4, 1500), np.float32)
    product = helper.make_node("MatMul", ["x", "w"], ["y"])
    model = save_model(directory, [product], {"x": x}, {"w": x.T.copy()}, ["y"])
    np.save(directory / "x.npy", x)
    options = ["--backend", "cl", "--strict", *own_options("cl", ["family=mali"])]
    tenon(
        "run",
        model,
        "-i",
        directory / "x.npy",
        "-o",
        directory,
        *options,
        env=under_oclgrind(directory),
    )
    assert np.load(directory / "output_0.npy").tolist() == [[1500] * 4] * 4
    return clean_kernels(directory)


def clean_kernels(directory):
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
    ran = check_split_sum(tmp_path)
    options = ["--backend", "cl", "--strict", *own_options("cl", ["family=nvidia"])]
    for model in (gated_token, small_expansion):
        tenon(*model(tmp_path), *options, env=under_oclgrind(tmp_path))
        ran |= clean_kernels(tmp_path)
    for cases, settings in KERNEL_SAMPLES.items():
        ran |= check(f"@({'|'.join(cases.split())})", settings, tmp_path, "standard")
    assert ran == {path.stem for path in kernel_files()}
