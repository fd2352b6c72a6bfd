"""Tuning on real drivers. tests/system/tuning has the tuner's decisions, on a simulated device."""

import json
import re
import signal
import subprocess

import numpy as np
import pytest
from gpu_runs import calls_in, on_each_gpu, spied, strictly_on
from harness import TENON, run_model, tenon

from ...system.tuning.support import convolutions, entries, write

# Each further one costs seconds of compilation. The long tests have them all.
ONE_ALGORITHM = "algorithm=implicit"


def tune(model, path, *options):
    """Returns the number of new rows. No candidate may be wrong."""
    result = tenon("tune", model, "--tuning", path, "--json", *options)
    assert "tenon:" not in result.stderr
    return json.loads(result.stdout)["tuned"]


def assert_matches_reference(model, shape, directory, *options):
    x = np.random.default_rng(2).uniform(-1, 1, shape).astype(np.float32)
    (expected,) = run_model(model, [x], directory, "--backend", "ref")
    (actual,) = run_model(model, [x], directory, *options)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.fixture
def model(tmp_path):
    """With one channel, the reader's transposes are mere reshapes, which need no kernel."""
    return convolutions(tmp_path / "model.onnx", [1, 1], size=4)


@on_each_gpu
def test_a_second_process_measures_nothing_and_is_right(backend, model, tmp_path):
    path, options = tmp_path / "file", strictly_on(backend, ONE_ALGORITHM)
    assert tune(model, path, "--level", "rapid", *options) == len(entries(path)) >= 2
    assert all(row["plugin"] == backend and row["measured"] for row in entries(path))
    assert tune(model, path, "--level", "rapid", *options) == 0
    assert_matches_reference(model, (1, 1, 4, 4), tmp_path, *options, "--tuning", path)


def test_a_second_process_starts_its_kernels_with_the_saved_sizes(model, tmp_path):
    path, log, options = tmp_path / "file", tmp_path / "log", strictly_on("cl", ONE_ALGORITHM)
    tune(model, path, "--level", "rapid", *options)
    tuned = path.read_text()

    def run_with(size):
        write(path, re.sub(r"lws=\S+", f"lws={size}", tuned))
        environment = spied(log) | {"SPY_GROUPS": "1"}
        result = tenon("bench", model, "--runs", 1, "--tuning", path, *options, env=environment)
        return [call for call in calls_in(log) if call.startswith("group")], result.stderr

    # The tuner tries no such size here, so it can only have come from the file.
    groups, notices = run_with("3,1,1")
    assert (groups[-1], notices) == ("group 3,1,1", "")
    groups, notices = run_with("99999,1,1")
    assert "group 99999,1,1" not in groups
    assert "cl ignores the tuning row" in notices and "groups of 99999,1,1" in notices


@pytest.mark.long
@on_each_gpu
@pytest.mark.parametrize("settings", [[], ["family=nvidia"]])
def test_every_candidate_of_the_normal_level_is_right(backend, settings, tmp_path):
    model = convolutions(tmp_path / "model.onnx", [32, 32], size=16, between="Relu")
    path, options = tmp_path / "file", strictly_on(backend, *settings)
    assert tune(model, path, *options) >= 2
    assert_matches_reference(model, (1, 32, 16, 16), tmp_path, *options, "--tuning", path)


@pytest.mark.long
@on_each_gpu
def test_ctrl_c_keeps_a_search_that_is_half_done(backend, tmp_path):
    model, path = convolutions(tmp_path / "model.onnx", [1, 1], size=256), tmp_path / "file"
    options = ["--level", "exhaustive", "--tuning", path, *strictly_on(backend)]
    with subprocess.Popen([TENON, "tune", model, *options], stderr=subprocess.PIPE) as process:
        assert any(b"conv2d" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert b"interrupted" in process.stderr.read()
    assert process.returncode == 1
    (row,) = entries(path)
    assert row["key"].startswith("conv2d/f32/") and "tried" in row["parameters"]
