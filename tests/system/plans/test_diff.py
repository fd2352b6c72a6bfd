"""`tenon diff`, and the reproducers that `tenon conform --case` replays."""

import json
import shutil
import struct

import numpy as np
import pytest
from harness import HOST_BACKEND, corpus, require, tenon

from .support import FAULTY, NPU, failure, node, plugin, sandwich, save_graph

MOBILENET = "mobilenet_v1_0.25_224_fp32.tflite"
# After the first convolution come pairs of a depthwise and a pointwise one.
TWENTIETH_LAYER = "MobilenetV1/MobilenetV1/Conv2d_10_depthwise/Relu6"


def find_fault(directory, model, *arguments, **options):
    """The departure that diff reports, with the reproducer in directory/case."""
    command = ["diff", model, *plugin(FAULTY, **options), "--backend", "faulty", *arguments]
    result = tenon(*command, "-o", directory / "case", "--json", status=1)
    return json.loads(result.stdout)["departure"]


def names(nodes):
    return [entry["name"] for entry in nodes]


def replay(case, *arguments, status):
    return json.loads(tenon("conform", *arguments, "--case", case, "--json", status=status).stdout)


def separable_net(directory):
    """MobileNet's structure in small: 23 layers, the twentieth of which is "layer20"."""
    random = np.random.default_rng(0)
    nodes, constants, x = [], {}, "x"
    for number in range(1, 24):
        depthwise = number % 2 == 0
        shape = (16, 1, 3, 3) if depthwise else (16, 16, 1, 1)
        constants[f"w{number}"] = random.normal(0, 0.5, shape).astype(np.float32)
        window = {"group": 16, "pads": [1] * 4} if depthwise else {}
        nodes.append(node("Conv", [x, f"w{number}"], f"layer{number}", **window))
        x = f"relu{number}"
        nodes.append(node("Relu", [f"layer{number}"], x))
    return save_graph(directory / "net.onnx", nodes, (1, 16, 14, 14), constants)


@pytest.fixture
def case(tmp_path):
    """A reproducer whose model is gone."""
    model = sandwich(tmp_path)
    find_fault(tmp_path, model, fault="wave")
    model.unlink()
    return tmp_path / "case"


def test_a_fault_in_mobilenets_twentieth_layer_is_named_and_replayed(tmp_path):
    model = shutil.copy(corpus() / "models" / MOBILENET, tmp_path)
    picture = corpus() / "expected" / MOBILENET / "input_0.npy"
    departure = find_fault(tmp_path, model, "-i", picture, fault=TWENTIETH_LAYER)
    assert names(departure["nodes"]) == [TWENTIETH_LAYER]
    (tmp_path / MOBILENET).unlink()
    assert (tmp_path / "case").stat().st_size < 110_000  # Its input has 100,352 bytes.
    assert replay(tmp_path / "case", FAULTY, status=1)["failed"] == 1
    assert replay(tmp_path / "case", "ref", status=0)["passed"] == 1


def test_a_fault_inside_a_fused_group_is_narrowed_down_to_its_node(tmp_path):
    departure = find_fault(tmp_path, separable_net(tmp_path), fault="layer20")
    assert names(departure["nodes"]) == ["layer20"]
    assert departure["diagnosis"] == "wrong value"
    assert "1 of 3136 elements are wrong" in departure["message"]
    (failed,) = replay(tmp_path / "case", FAULTY, status=1)["failures"]
    assert failed["message"] == departure["message"]
    assert replay(tmp_path / "case", HOST_BACKEND, status=0)["passed"] == 1


def test_a_fault_that_needs_the_fusion_is_reported_as_the_group(tmp_path):
    require(HOST_BACKEND != "ref", "a backend that fuses")
    nodes = [node("Add", ["x", "x"], "sum"), node("Mul", ["sum", "x"], "product")]
    model = save_graph(tmp_path / "m.onnx", nodes, (4, 8))
    departure = find_fault(tmp_path, model, fault="sum", when="grouped")
    assert names(departure["nodes"]) == ["sum", "product"]
    assert replay(tmp_path / "case", FAULTY, status=1)["failed"] == 1


def test_one_step_of_a_quantized_layer_is_found(tmp_path):
    constants = {"scale": np.array(0.02, np.float32), "zero": np.array(3, np.int8)}
    nodes = [
        node("QuantizeLinear", ["x", "scale", "zero"], "codes"),
        node("Cast", ["codes"], "y", to=1),
    ]
    model = save_graph(tmp_path / "m.onnx", nodes, (4, 8), constants)
    departure = find_fault(tmp_path, model, fault="codes")
    assert (names(departure["nodes"]), departure["diagnosis"]) == (["codes"], "wrong rounding")


@pytest.mark.parametrize("size", [1e-6, 1e6])
def test_tolerances_follow_the_size_of_the_data(tmp_path, size):
    random = np.random.default_rng(0)
    weights = {"w": random.normal(0, size, (512, 64)).astype(np.float32)}
    model = save_graph(tmp_path / "m.onnx", [node("MatMul", ["x", "w"], "y")], (8, 512), weights)
    assert "No step departs" in tenon("diff", model, "--backend", HOST_BACKEND).stdout
    assert names(find_fault(tmp_path, model, fault="y")["nodes"]) == ["y"]


def test_a_sound_backend_leaves_no_reproducer(tmp_path):
    command = ["diff", separable_net(tmp_path), *plugin(NPU), "--backend", "npu", "--json"]
    report = json.loads(tenon(*command, cwd=tmp_path).stdout)
    assert report["departure"] is None and report["compared"] > 0
    assert [path.name for path in tmp_path.iterdir()] == ["net.onnx"]


def test_recurrent_state_starts_as_in_a_first_run():
    model = corpus() / "models" / "mnist_lstm_int8.tflite"
    assert "No step departs" in tenon("diff", model, "--backend", HOST_BACKEND).stdout


def test_a_custom_op_is_passed_over_with_a_notice(tmp_path):
    nodes = [node("SoftClip", ["x"], "clip", domain="npu", limit=0.5), node("Sin", ["clip"], "y")]
    model = save_graph(tmp_path / "m.onnx", nodes, (4, 8))
    result = tenon("diff", model, *plugin(NPU), "--backend", "npu")
    assert "1 step(s) hold a node that ref cannot run" in result.stderr


def test_a_run_that_fails_is_a_departure(tmp_path):
    command = ["diff", sandwich(tmp_path), *plugin(FAULTY, fault="square", how="fail")]
    text = tenon(*command, "--backend", "faulty", cwd=tmp_path, status=1).stdout
    assert 'node:   "square" (binary, 4x8 f32)' in text and "it overheated" in text
    assert (tmp_path / "reproducer.tncase").is_file()


def test_a_backend_that_takes_nothing_does_not_pass(tmp_path):
    model = save_graph(tmp_path / "m.onnx", [node("Sin", ["x"], "y")], (4,))
    assert "npu computes no step" in failure("diff", model, *plugin(NPU), "--backend", "npu")
    assert "needs --backend" in tenon("diff", model, status=2).stderr


def test_a_reproducer_knows_its_backend_and_options(case):
    result = tenon("conform", "--case", case, "--plugin", FAULTY, status=1)
    assert '"wave" = unary(4x8 f32)' in result.stdout
    assert replay(case, FAULTY, "--option", "faulty.fault=none", status=0)["passed"] == 1
    assert 'there is no backend "faulty"' in failure("conform", "--case", case)


def test_a_crash_in_a_replay_is_reported(case):
    (failed,) = replay(case, FAULTY, "--option", "faulty.how=crash", status=1)["failures"]
    assert failed["diagnosis"] == "crash"


def test_a_plugin_that_declines_the_reproducer_does_not_pass(case):
    assert replay(case, NPU, status=1)["unsupported"] == 1


def resealed(data):
    """With the checksum that docs/plans.md defines."""
    checksum = 0xCBF29CE484222325
    for byte in data[:-8]:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    return data[:-8] + struct.pack("<Q", checksum)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda data: b"", "is no reproducer"),
        (lambda data: b"TNGRAPH\0" + data[8:], "is no reproducer"),
        (lambda data: data[:20], "truncated or damaged"),
        (lambda data: data[:-16], "truncated or damaged"),
        (lambda data: data.replace(b"\r\n", b"\n"), "truncated or damaged"),
        (lambda data: data[:-20] + bytes([data[-20] ^ 1]) + data[-19:], "truncated or damaged"),
        (lambda data: data[:8] + b"\2" + data[9:], "has reproducer format 2; this program reads"),
        (lambda data: resealed(data[:20] + b"\xff" * 4 + data[24:]), "truncated or damaged"),
        (lambda data: resealed(data[:32] + b"\xff" * 8 + data[40:]), "truncated or damaged"),
        (lambda data: resealed(data.replace(b"faulty\0", b"./a.so\0")), "truncated or damaged"),
    ],
)
def test_a_damaged_reproducer_gets_a_clear_message(case, damage, reason):
    assert resealed(case.read_bytes()) == case.read_bytes()
    case.write_bytes(damage(case.read_bytes()))
    line = failure("conform", "ref", "--case", case)
    assert str(case) in line and reason in line


def test_a_tensor_that_is_computed_from_a_symbolic_shape_reaches_its_step_and_reproducer(tmp_path):
    nodes = [
        node("Shape", ["x"], "shape"),
        node("Cast", ["shape"], "sizes", to=1),
        node("Mul", ["x", "sizes"], "scaled"),
    ]
    model = save_graph(tmp_path / "scaled.onnx", nodes, ("rows", 2))
    tenon("diff", model, "--backend", HOST_BACKEND, "--shape", "rows=5", "-o", tmp_path / "case")
    departure = find_fault(tmp_path, model, "--shape", "rows=5", fault="scaled")
    assert names(departure["nodes"]) == ["scaled"]
    assert struct.pack("<2f", 5, 2) in (tmp_path / "case").read_bytes()
    assert replay(tmp_path / "case", *plugin(FAULTY), status=1)["failed"] == 1
