"""`tenon tune`, on the example NPU, which needs no driver."""

import fcntl
import io
import json
import os
import pty
import signal
import subprocess
import time
from subprocess import PIPE

import numpy as np
import pytest
from harness import BUILD, TENON, tenon
from onnx import helper
from onnx_models import save_model

from ...sdk.cli.support import refusal
from .support import convolutions, entries, write

NPU = ["--plugin", BUILD / "lib" / "tenon-examples" / "libtenon-npu.so", "--backend", "npu"]


def tune(model, path, *options):
    return json.loads(tenon("tune", model, *NPU, "--tuning", path, "--json", *options).stdout)


@pytest.fixture
def model(tmp_path):
    return convolutions(tmp_path / "model.onnx", [3, 4, 5])


def test_what_was_tuned_is_not_measured_again(model, tmp_path):
    path = tmp_path / "new.tuning"
    result = tenon("tune", model, *NPU, "--tuning", path, "--level", "rapid")
    assert result.stdout.startswith(f"Saved 2 new rows in {path}")
    assert "[####################] 100%" in result.stderr
    rows = entries(path)
    assert [row["key"] for row in rows] == ["conv_8x8x4_3x3x3_g1", "conv_8x8x5_3x3x4_g1"]
    assert all(row["measured"] and row["device"] == "Simulated NPU" for row in rows)
    again = tune(model, path)
    assert (again["tuned"], again["complete"]) == (0, True)
    assert entries(path) == rows


def test_a_size_that_data_decides_is_tuned_as_the_given_inputs_make_it(tmp_path):
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"], pads=[1] * 4),
        helper.make_node("Compress", ["a", "keep"], ["b"], axis=2),
        helper.make_node("Conv", ["b", "w"], ["y"], pads=[1] * 4),
    ]
    inputs = {"x": np.ones((1, 4, 8, 8), np.float32), "keep": np.arange(8) < 5}
    model = save_model(tmp_path, nodes, inputs, {"w": np.ones((4, 4, 3, 3), np.float32)}, ["y"])
    np.savez(tmp_path / "inputs.npz", **inputs)
    tune(model, tmp_path / "file", "-i", tmp_path / "inputs.npz", "--level", "rapid")
    keys = {row["key"] for row in entries(tmp_path / "file")}
    assert keys == {"conv_8x8x4_3x3x4_g1", "conv_5x8x4_3x3x4_g1"}


def test_symbolic_sizes_are_tuned_at_the_given_shape(tmp_path):
    model = convolutions(tmp_path / "model.onnx", [3, 4], size="side")
    tune(model, tmp_path / "file", "--shape", "t0=1x3x6x6")
    assert [row["key"] for row in entries(tmp_path / "file")] == ["conv_6x6x4_3x3x3_g1"]


@pytest.mark.parametrize(
    "text", ["title\r\ngemm_MP2;4;2;1\r\n", "tenon-tuning 1\ncl GPU gemm measured new=1\n"]
)
def test_rows_of_others_survive(text, model, tmp_path):
    path = write(tmp_path / "file", text)
    before = entries(path)
    assert tune(model, path)["tuned"] == 2
    assert entries(path)[:1] == before


def test_a_value_that_the_device_cannot_run_is_ignored_with_a_notice(model, tmp_path):
    row = 'npu "Simulated NPU" conv_8x8x4_3x3x3_g1 measured burst=99\n'
    path = write(tmp_path / "file", "tenon-tuning 1\n" + row)
    assert "ignores the row for conv_8x8x4" in tenon("plan", model, *NPU, "--tuning", path).stderr
    tune(model, path)
    assert entries(path)[0]["parameters"]["burst"] in ("1", "2", "4", "8")


def test_what_cannot_be_tuned_or_saved_is_refused_before_measuring(model, tmp_path):
    path = tmp_path / "file"
    assert "ref has no tuning" in refusal("tune", model, "--backend", "ref", "--tuning", path)
    assert "cannot write" in refusal("tune", model, *NPU, "--tuning", path / "below")
    assert not path.exists()
    write(path, "tenon-tuning 2\n")
    assert "version 2" in refusal("tune", model, *NPU, "--tuning", path)
    assert path.read_text() == "tenon-tuning 2\n"


def test_a_terminal_gets_one_line_that_is_redrawn(model, tmp_path):
    ours, theirs = pty.openpty()
    command = [TENON, "tune", model, *NPU, "--tuning", tmp_path / "file", "--json"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    os.write(theirs, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"conv_8x8x4_3x3x3_g1\x1b[K\r" in shown and b"100%" in shown and b"%\n" not in shown


class HeldRun:
    """A run that waits to save its first row until `finish`, as this holds the writers' lock.

    The NPU would take a whole chain as one workload, so the chain is broken by Tanh."""

    def __init__(self, directory, *options):
        self.path = directory / "file"
        self.model = convolutions(directory / "m.onnx", [3, 4, 5, 6], batch="n", between="Tanh")
        pipe = directory / "input.npy"
        os.mkfifo(pipe)
        command = [TENON, "tune", self.model, *NPU, "--tuning", self.path, "-i", pipe, "--json"]
        self.process = subprocess.Popen([*command, *options], stdout=PIPE, stderr=PIPE, text=True)
        # It opens its input after it has tried the file, and tunes once it knows the batch.
        with open(pipe, "wb") as stream:
            self.lock = os.open(f"{self.path}.partial", os.O_WRONLY | os.O_CREAT)
            fcntl.flock(self.lock, fcntl.LOCK_EX)
            array = io.BytesIO()
            np.save(array, np.zeros((1, 3, 8, 8), np.float32))
            stream.write(array.getvalue())
        assert any("conv_8x8x4" in line for line in self.process.stderr)

    def finish(self, status):
        os.close(self.lock)
        output, errors = self.process.communicate()
        assert self.process.returncode == status, errors
        return json.loads(output), errors


def test_ctrl_c_keeps_what_was_found_and_the_next_run_goes_on(tmp_path):
    run = HeldRun(tmp_path, "--level", "rapid")
    run.process.send_signal(signal.SIGINT)
    result, errors = run.finish(status=1)
    assert "interrupted" in errors and not result["complete"]
    assert 1 == result["tuned"] == len(entries(run.path))
    assert tune(run.model, run.path)["tuned"] == 2


def test_the_end_of_the_budget_keeps_what_was_found(tmp_path):
    run = HeldRun(tmp_path, "--level", "rapid", "--budget", "1")
    time.sleep(1)
    result, errors = run.finish(status=0)
    assert "budget of 1 s is spent" in errors and not result["complete"]
    assert 1 == result["tuned"] == len(entries(run.path))


def test_rows_that_another_writer_adds_meanwhile_survive(tmp_path):
    run = HeldRun(tmp_path)
    write(run.path, "other_MP2;1;2;3\n")
    run.finish(status=0)
    assert [row["plugin"] for row in entries(run.path)] == ["@cltuner", "npu", "npu", "npu"]
