"""`tenon diff` on faults that need other nodes, and `tenon conform --model`."""

import json
import shlex

import numpy as np
import pytest
from conformance_runs import FAULTY as PLANTED
from conformance_runs import conform, planted
from harness import HOST_BACKEND, corpus, tenon

from .support import FAULTY, NPU, failure, node, plugin, sandwich, save_graph
from .test_diff import find_fault, names, replay, separable_net
from .test_stages import inputs, model  # noqa: F401


def dense_net(directory, rows=4):
    """Ten layers. Only "dense3" and "dense6" have weights of one shape."""
    random = np.random.default_rng(0)
    widths = [8, 9, 10, 12, 11, 10, 12, 13, 14, 15, 16]
    nodes, constants, x = [], {}, "x"
    for number in range(1, len(widths)):
        shape = (widths[number], widths[number - 1])
        constants[f"w{number}"] = random.normal(0, 0.4, shape).astype(np.float32)
        nodes.append(node("Gemm", [x, f"w{number}"], f"dense{number}", transB=1))
        x = f"dense{number}"
    return save_graph(directory / "dense.onnx", nodes, (rows, 8), constants)


def diff_planted(path, environment, status=1):
    command = ["diff", path, "--plugin", PLANTED, "--backend", "faulty", "-o", path.parent / "case"]
    return tenon(*command, "--json", status=status, env=environment).stdout


def test_diff_finds_weights_that_come_from_another_node(tmp_path):
    path, environment = dense_net(tmp_path), planted("cache_by_shape", "dense")
    assert json.loads(diff_planted(path, planted("", "dense"), status=0))["whole_runs"] == 1
    departure = json.loads(diff_planted(path, environment))["departure"]
    assert names(departure["nodes"]) == ["dense6"]
    among = departure["among"]
    assert among == {"first_step": among["last_step"] - 3, "last_step": departure["step"]} | {
        "reproduced": True
    }
    path.unlink()
    [failed] = conform(PLANTED, "--case", tmp_path / "case", status=1, env=environment)["failures"]
    assert 'at node "dense6"' in failed["message"]
    assert replay(tmp_path / "case", HOST_BACKEND, status=0)["passed"] == 1


def test_diff_finds_a_kernel_that_is_wrong_only_in_a_concatenation(tmp_path):
    constants = {"a": np.ones((8, 8), np.float32), "b": np.ones((3, 8), np.float32)}
    nodes = [node("Gemm", ["x", name], name * 2, transB=1) for name in constants]
    nodes += [node("Concat", ["aa", "bb"], "joined", axis=1), node("Sin", ["joined"], "y")]
    path = save_graph(tmp_path / "m.onnx", nodes, (4, 8), constants)
    departure = json.loads(diff_planted(path, planted("ignores_row_stride", "dense")))["departure"]
    assert names(departure["nodes"]) == ["aa"] and departure["among"]["reproduced"]


def test_diff_locates_a_fault_whose_tensors_stay_on_a_device(tmp_path):
    nodes = [node("Add", ["x", "one"], "a"), node("Add", ["a", "one"], "b")]
    nodes += [node("Add", ["b", "a"], "spoilt"), node("Add", ["spoilt", "one"], "c")]
    nodes += [node("Add", ["c", "one"], "y")]
    path = save_graph(tmp_path / "m.onnx", nodes, (4, 8), {"one": np.ones((4, 8), np.float32)})
    diff_planted(path, planted("", "memory queue"), status=0)
    report = json.loads(diff_planted(path, planted("changed_input", "memory queue")))
    assert names(report["departure"]["nodes"]) == ["b"]  # It writes over "a".


def test_diff_says_among_which_steps_a_node_departs(tmp_path):
    faulty = plugin(FAULTY, fault="layer20", after="layer3")
    command = ["diff", separable_net(tmp_path), *faulty, "--backend", "faulty"]
    text = tenon(*command, cwd=tmp_path, status=1).stdout
    assert '"layer20"' in text and "each is right alone\n" in text


def test_diff_finds_the_step_of_a_whole_run_that_fails(tmp_path):
    options = {"fault": "layer20", "after": "layer3", "how": "fail"}
    net = separable_net(tmp_path)
    departure = find_fault(tmp_path, net, "--strict", **options)
    assert "layer20" in names(departure["nodes"]) and departure["diagnosis"] == "failed run"
    line = failure("diff", net, *plugin(FAULTY, **options), "--backend", "faulty")
    assert "failed in the whole run" in line and "it overheated" in line


def test_diff_judges_the_whole_run_of_a_stage(tmp_path):
    random = np.random.default_rng(0)
    constants = {name: random.normal(size=(8, 8)).astype(np.float32) for name in "ab"}
    nodes = [node("Gemm", ["x", "a"], "first", transB=1)]
    nodes += [node("Gemm", ["first", "b"], "second", transB=1), node("Relu", ["second"], "cut")]
    nodes += [node("NonZero", ["cut"], "places"), node("Cast", ["places"], "y", to=1)]
    path = save_graph(tmp_path / "m.onnx", nodes, (4, 8), constants)
    departure = json.loads(diff_planted(path, planted("cache_by_shape", "dense")))["departure"]
    assert (names(departure["nodes"]), departure["stage"]) == (["second"], 1)


def cases_of(path, *options):
    return tenon("conform", "--list", "--model", path, *options).stdout.split()


def test_a_model_gives_its_distinct_nodes_its_groups_and_itself(tmp_path):
    path = dense_net(tmp_path)
    cases = cases_of(path)
    assert sum(name.startswith("fully_connected/f32_step_") for name in cases) == 9
    assert sum(name.startswith("graph/") for name in cases) == 3
    assert cases[-1] == "model/whole"
    report = conform(HOST_BACKEND, "--model", path)
    assert (report["passed"], report["partial"]) == (len(cases), True)
    assert str(path) in report["partial_reasons"][0]


def test_a_models_groups_show_a_fault_between_nodes_and_the_repeat_line_does_too(tmp_path):
    (tmp_path / "it's here").mkdir()
    path, environment = (
        dense_net(tmp_path / "it's here", "rows"),
        planted("cache_by_shape", "dense"),
    )
    report = conform(PLANTED, "--model", path, "--shape", "rows=3", status=1, env=environment)
    assert set(report["layers"]) == {"fully_connected", "graph", "model"}
    assert report["layers"]["fully_connected"]["failed"] == 0
    failed = report["failures"][-1]
    assert failed["case"] == "model/whole" and 'at node "dense6"' in failed["message"]
    assert "3x12 f32" in failed["message"]
    again = conform(*shlex.split(failed["repeat"])[2:], status=1, env=environment)
    assert (again["passed"], again["failures"]) == (0, [failed])


def test_a_crash_on_one_of_a_models_nodes_is_one_failed_case(tmp_path):
    options = "--option=faulty.fault=wave", "--option=faulty.how=crash"
    report = conform(FAULTY, "--model", sandwich(tmp_path), *options, status=1)
    assert {entry["diagnosis"] for entry in report["failures"]} == {"crash"}
    assert (report["passed"], report["failed"]) == (2, 2)


def test_a_partial_backend_runs_the_whole_model_beside_ref(tmp_path):
    report = conform(NPU, "--model", sandwich(tmp_path))
    assert (report["layers"]["model"]["passed"], report["unsupported"]) == (1, 1)


def test_a_model_with_the_plugins_custom_op_gives_cases(tmp_path):
    nodes = [
        node("SoftClip", ["x"], "clip", domain="npu", limit=0.5),
        node("Add", ["clip"] * 2, "y"),
    ]
    report = conform(NPU, "--model", save_graph(tmp_path / "m.onnx", nodes, (4, 8)))
    assert set(report["layers"]) == {"binary", "model"}


def test_a_model_with_stages_gives_each_stage(model):  # noqa: F811
    options = "--model", model, *inputs(model, 2)
    assert conform(HOST_BACKEND, *options)["layers"]["model"]["passed"] >= 3
    report = conform(FAULTY, *options, "--option=faulty.fault=wave", status=1)
    assert {entry["case"].split("/")[0] for entry in report["failures"]} == {"unary", "model"}


def test_a_quantized_model_passes_bit_for_bit():
    report = conform(HOST_BACKEND, "--model", corpus() / "models" / "mnist_lstm_int8.tflite")
    assert report["layers"]["model"]["passed"] == 1 and report["inexact"] == 0


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--shape", "n=1"], 2, "--shape needs --model"),
        (["--model", "demo", "--bench"], 2, "--model does not go with"),
        (["--model", "missing.onnx"], 1, "missing.onnx"),
        (["--model", "demo", "--filter", "nothing"], 1, "no case matches"),
    ],
)
def test_wrong_use_of_a_model_gets_a_clear_message(arguments, status, words):
    assert words in tenon("conform", "ref", *arguments, status=status).stderr
