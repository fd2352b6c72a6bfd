"""Dumps of intermediate tensors, and profiles."""

import json

import numpy as np
import pytest
from harness import tenon

from .support import NPU, node, plugin, sandwich, save_graph, save_input


def dump(directory, model, *options):
    """What each named node left, by name."""
    tenon("run", model, "-i", directory / "x.npy", "--dump", directory / "dump", *options)
    return {path.stem.split("_", 2)[2]: np.load(path) for path in (directory / "dump").iterdir()}


@pytest.mark.parametrize("unified", [0, 1])
def test_a_dump_has_what_comes_back_from_a_device(tmp_path, unified):
    x, _ = save_input(tmp_path)
    found = dump(tmp_path, sandwich(tmp_path), *plugin(NPU, unified=unified), "--backend", "npu")
    expected = {"double": 2 * x, "wave": np.sin(2 * x), "square": np.sin(2 * x) ** 2}
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, atol=1e-6)


@pytest.mark.parametrize("backend", [[], ["--backend", "ref"]])
def test_a_dump_has_views_and_the_columns_of_a_concatenation(tmp_path, backend):
    x, _ = save_input(tmp_path, (4, 16))
    weights = np.random.default_rng(1).uniform(-1, 1, (2, 16, 16)).astype(np.float32)
    nodes = [
        node("Gemm", ["x", "v"], "left"),
        node("Gemm", ["x", "w"], "right"),
        node("Concat", ["left", "right"], "both", axis=1),
        node("Reshape", ["both", "shape"], "folded"),
        node("Softmax", ["folded"], "y", axis=0),
    ]
    constants = {"v": weights[0], "w": weights[1], "shape": np.array([16, 8])}
    found = dump(tmp_path, save_graph(tmp_path / "m.onnx", nodes, x.shape, constants), *backend)
    left, right = x @ weights
    both = np.concatenate([left, right], axis=1)
    expected = {"left": left, "right": right, "both": both, "folded": both.reshape(16, 8)}
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, atol=1e-5, err_msg=name)


def test_a_name_cannot_lead_a_dump_out_of_its_folder(tmp_path):
    save_input(tmp_path)
    found = dump(tmp_path, sandwich(tmp_path, ["../../up", "/" * 300, "."]), "--backend", "ref")
    assert len(found) == 3
    assert {path.name for path in tmp_path.iterdir()} == {"x.npy", "sandwich.onnx", "dump"}


def test_a_profile_has_host_and_device_times_and_a_table(tmp_path):
    _, path = save_input(tmp_path)
    trace = tmp_path / "trace.json"
    model = sandwich(tmp_path, ["double", 'wa"ve', "square"])
    result = tenon("run", model, "-i", path, *plugin(NPU), "--backend=npu", "--profile", trace)
    events = json.loads(trace.read_text())["traceEvents"]
    tracks = {e["args"]["name"]: e["tid"] for e in events if e["ph"] == "M"}

    def nodes_on(track):
        slices = [e for e in events if e["ph"] == "X" and e["tid"] == tracks[track]]
        for first, second in zip(slices, slices[1:], strict=False):
            assert first["ts"] + first["dur"] <= second["ts"] + 1e-6
        return [e["args"]["node"] for e in slices if e["args"]["node"]]

    assert nodes_on("host") == ["double", 'wa"ve', "square"]
    assert nodes_on("device") == ["double", "square"]
    assert "GFLOP/s" in result.stderr and "GB/s" in result.stderr
    assert any(line.endswith('4x8 f32  wa"ve') for line in result.stderr.splitlines())


@pytest.mark.parametrize(("command", "runs"), [(["run"], 1), (["bench", "--runs", 2], 3)])
def test_a_profile_has_each_runs_time_outside_kernels(tmp_path, command, runs):
    _, path = save_input(tmp_path)
    model = save_graph(tmp_path / "m.onnx", [node("Sin", ["x"], "y")], ("rows", 8), {})
    trace = tmp_path / "trace.json"
    result = tenon(*command, model, "-i", path, "--profile", trace)
    events = json.loads(trace.read_text())["traceEvents"]
    edges = [e for e in events if e["ph"] in "BE"]
    assert [e["name"] for e in edges] == ["run", "outside kernels", "outside kernels", "run"] * runs
    assert [e["ts"] for e in edges] == sorted(e["ts"] for e in edges)

    start, _, first_step, end = edges[-4:]
    steps = [e for e in events if e["ph"] == "X" and e["ts"] >= start["ts"]]
    assert steps[0]["ts"] == first_step["ts"]
    outside = end["ts"] - start["ts"] - sum(e["dur"] for e in steps)
    assert start["args"]["outside_kernels_us"] == pytest.approx(outside, abs=0.01)
    (line,) = [line for line in result.stderr.splitlines() if line.startswith("outside kernels:")]
    assert float(line.split()[2]) == pytest.approx(edges[0]["args"]["outside_kernels_us"], abs=0.06)
    assert ("median" in line) == (runs > 1)


def test_a_profile_does_not_count_a_devices_work_again_in_the_wait_for_it(tmp_path):
    _, path = save_input(tmp_path, (1, 16, 32, 32))
    weights = {"w": np.ones((16, 16, 3, 3), np.float32)}
    model = save_graph(
        tmp_path / "m.onnx", [node("Conv", ["x", "w"], "y")], (1, 16, 32, 32), weights
    )
    trace = tmp_path / "trace.json"
    result = tenon("run", model, "-i", path, *plugin(NPU), "--backend=npu", "--profile", trace)
    slices = [e for e in json.loads(trace.read_text())["traceEvents"] if e["ph"] == "X"]
    (sync,) = [e for e in slices if e["name"] == "sync"]
    on_device = sum(e["dur"] for e in slices if e["tid"] != sync["tid"])
    (row,) = [line.split() for line in result.stderr.splitlines() if " sync " in line]
    assert float(row[1]) == pytest.approx(max(sync["dur"] - on_device, 0), abs=0.1)
