"""Plans, profiles, dumps, `tenon diff` and isolation, where data decides sizes and loops."""

import itertools
import json
import signal
import subprocess
import time

import numpy as np
import onnx
import pytest
from harness import HOST_BACKEND, TENON, require, tenon
from onnx import TensorProto, helper, numpy_helper

from .support import ANE, FAULTY, NPU, dispatches, failure, node, plan_of, plugin
from .test_diff import find_fault, names, replay

X = np.float32([0.5, -1, 2, 0.25, -3, 1, -2, 0.75])


def value(name, element, shape=None):
    return helper.make_tensor_value_info(name, element, shape)


@pytest.fixture
def model(tmp_path):
    """Picks the positive elements of x + x, takes their sine n times, and squares them."""
    body = helper.make_graph(
        [node("Sin", ["before"], "wave"), node("Identity", ["goes"], "goes_on")],
        "body",
        [
            value("i", TensorProto.INT64, []),
            value("goes", TensorProto.BOOL, []),
            value("before", TensorProto.FLOAT),
        ],
        [value("goes_on", TensorProto.BOOL, []), value("wave", TensorProto.FLOAT)],
    )
    nodes = [
        node("Add", ["x", "x"], "double"),
        node("Greater", ["double", "zero"], "positive"),
        node("NonZero", ["positive"], "places"),
        node("Gather", ["double", "places"], "picked"),
        node("Loop", ["n", "", "picked"], "loop", body=body),
        node("Mul", ["loop", "loop"], "square"),
    ]
    graph = helper.make_graph(
        nodes,
        "test",
        [value("x", TensorProto.FLOAT, [8]), value("n", TensorProto.INT64, [])],
        [value("square", TensorProto.FLOAT)],
        [numpy_helper.from_array(np.float32(0), "zero")],
    )
    path = tmp_path / "model.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def inputs(model, turns):
    np.savez(model.parent / "inputs.npz", x=X, n=np.int64(turns))
    return ["-i", model.parent / "inputs.npz"]


def waves(turns):
    values = 2 * X[X > 0][None]
    for _ in range(turns):
        values = np.sin(values)
    return values


def assert_runs(model, turns, *options):
    result = tenon("run", model, *inputs(model, turns), "-o", model.parent / "out", *options)
    actual = np.load(model.parent / "out" / "output_0.npy")
    np.testing.assert_allclose(actual, waves(turns) ** 2, 1e-4)
    return result


def entry_of(plan, name):
    return next(entry for entry in plan.values() if name in entry["source"])


def test_a_plan_has_the_stages_that_its_inputs_reach(model, tmp_path):
    plan = plan_of(model, *inputs(model, 3))
    stages = [entry_of(plan, name)["stage"] for name in ["places", "picked", "wave", "square"]]
    assert stages == sorted(set(stages))
    assert entry_of(plan, "wave")["output"] == "1x5 f32"
    entries = list(plan.values())
    for entry in entries:
        assert all(entries[index]["stage"] == entry["stage"] for index in entry["inputs"])
    assert "wave" not in json.dumps(plan_of(model, *inputs(model, 0)))

    (tmp_path / "plan.json").write_text(json.dumps(plan))
    table = tenon("plan", "--from", tmp_path / "plan.json").stdout
    assert " stage " in table.splitlines()[0] and "\nstages: " in table
    tenon("plan", model, *inputs(model, 3), "--html", tmp_path / "plan.html")
    assert ">stage</th>" in (tmp_path / "plan.html").read_text()


def test_a_saved_plan_pins_nodes_in_a_loop(model, tmp_path):
    plan = plan_of(model, *inputs(model, 3))
    entry_of(plan, "wave")["dispatch"] = "ane"
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    options = [*plugin(ANE, transfer_us=1000), "--plan", tmp_path / "plan.json"]
    assert dispatches(plan_of(model, *inputs(model, 3), *options)) == dispatches(plan)
    for turns in [0, 1, 4]:
        assert assert_runs(model, turns, *options).stderr == ""
    entry_of(plan, "wave")["stage"] = -1
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    assert 'from 0 up as "stage"' in failure("plan", model, *options)


@pytest.mark.parametrize("command", [["run"], ["bench", "--runs", 3]])
def test_a_profile_adds_up_the_turns_of_a_loop(model, tmp_path, command):
    trace = tmp_path / "trace.json"
    table = tenon(*command, model, *inputs(model, 50), "--profile", trace).stderr
    assert "wave (50 turns)" in table
    slices = [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
    turns = [event["args"]["turns"] for event in slices if event["args"]["node"] == "wave"]
    assert turns == [50] * (1 if command == ["run"] else 3)
    for first, second in itertools.pairwise(slices):
        assert first["ts"] + first["dur"] <= second["ts"] + 1e-3


def test_a_dump_has_each_turn(model, tmp_path):
    assert_runs(model, 3, "--backend", "ref", "--dump", tmp_path / "dump")
    for turn, ending in enumerate(["", "_turn_1", "_turn_2"]):
        (path,) = (tmp_path / "dump").glob(f"*_wave{ending}.npy")
        np.testing.assert_allclose(np.load(path), waves(turn + 1), 1e-5)
    assert_runs(model, 1, "--backend", "ref", "--dump", tmp_path / "dump")
    assert not list((tmp_path / "dump").glob("*_turn_*"))


@pytest.mark.parametrize("name", ["double", "picked", "wave", "square"])
def test_diff_finds_a_fault_in_any_stage(model, tmp_path, name):
    departure = find_fault(tmp_path, model, *inputs(model, 1), fault=name)
    assert names(departure["nodes"]) == [name]
    plan = plan_of(model, *inputs(model, 1), *plugin(FAULTY), "--backend", "faulty")
    entry = entry_of(plan, name)
    assert (departure["stage"], departure["step"]) == (entry["stage"], entry["step"])
    assert replay(tmp_path / "case", FAULTY, status=1)["failed"] == 1
    assert replay(tmp_path / "case", "ref", status=0)["passed"] == 1


def test_diff_says_how_much_of_a_long_loop_it_compared(model, tmp_path):
    require(HOST_BACKEND != "ref", "a fast backend")
    command = ["diff", model, "--backend", HOST_BACKEND, "--json"]
    short, long = (json.loads(tenon(*command, *inputs(model, n)).stdout) for n in [10, 3000])
    assert short["departure"] is None and long["departure"] is None
    assert short["skipped_turns"] == 0 and long["skipped_turns"] >= 2900
    assert long["compared"] >= short["compared"] + 60


def test_isolated_backends_run_stages_and_loops(model):
    for backend in [["--backend", HOST_BACKEND], [*plugin(NPU), "--backend", "npu"]]:
        assert_runs(model, 20, "--isolate", *backend)


def test_a_crash_inside_a_loop_is_survived(model):
    faulty = [*plugin(FAULTY, fault="wave", how="crash"), "--backend", "faulty", "--isolate"]
    result = assert_runs(model, 5, *faulty, "--json")
    assert "run_failed" in [fallback["kind"] for fallback in json.loads(result.stdout)["fallbacks"]]


def test_an_interruption_ends_a_run_inside_a_loop(model):
    command = [TENON, "run", model, *inputs(model, 2**62)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) != 0
