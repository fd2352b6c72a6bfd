"""What is unsupported, damaged or past a limit gets one message, and never a crash or a hang."""

import random

import numpy as np
import pytest
from harness import tenon
from onnx import TensorProto, helper

from .support import REF, graph_of, model_of, node, real, refusal, save

INPUTS = {"x": real(1, 2, 4, 4)}


def test_every_unknown_op_is_named_at_once(tmp_path):
    branches = {
        "then_branch": graph_of([node("Invent", "x", "t", name="inside")], outputs="t"),
        "else_branch": graph_of([node("Neg", "x", "e")], outputs="e"),
    }
    nodes = [
        node("Relu", "x", "r", shiny=1),
        node("Frobnicate", "r", "a", name="first"),
        node("Frobnicate", "a", "b", name="second"),
        node("acme.Twist", "b", "unnamed"),
        node("If", "unnamed", **branches),
    ]
    message = refusal(model_of(nodes, INPUTS), tmp_path)
    for words in ['Frobnicate (node "first" and 1 more)', 'acme.Twist (node "unnamed")']:
        assert words in message
    assert 'Invent (node "inside")' in message


def test_an_rnn_whose_input_does_not_fit_its_weights_is_refused(tmp_path):
    inputs = {"x": real(3, 1, 5), "w": real(1, 2, 4), "r": real(1, 2, 2)}
    rnn = helper.make_node("RNN", list(inputs), ["y"], name="culprit", hidden_size=2)
    assert '"culprit"' in refusal(model_of([rnn], inputs), tmp_path, "bench")


def test_long_node_names_do_not_crowd_out_ops(tmp_path):
    nodes = [node(f"Op{index}", "x", name="n" * 300) for index in range(40)]
    message = refusal(model_of(nodes, INPUTS), tmp_path)
    assert all(f"Op{index} " in message for index in range(40))


@pytest.mark.parametrize(
    "culprit, words, command",
    [
        (node("Relu", "x", shiny=1), 'Relu: attribute "shiny" is not supported', "plan"),
        (
            node("Cast", "x", to=TensorProto.COMPLEX64),
            '"to" names the unsupported type complex64',
            "plan",
        ),
        (node("Pad", "x pads", mode="mirror"), 'Pad: attribute "mode" is "mirror"', "bench"),
        (node("Softmax", "x", axis=0.5), 'Softmax: attribute "axis" has the wrong type', "bench"),
        (node("Softmax", "x", axis=4), "Softmax: there is no axis 4 in rank 4", "bench"),
        (node("MaxPool", "x", kernel_shape=[2, 2], strides=[0, 1]), "strides is 0", "bench"),
        (node("Add", "x"), "Add: input 1 is missing", "bench"),
        (node("Add", "x nothing"), '"nothing" is read, but', "bench"),
        (node("Add", "x y"), '"y" is read, but', "bench"),
        (node("Split", "x", "y y", axis=1), '"y" is given a value twice', "bench"),
        (node("Relu", "x", "z y"), "Relu: output 1 is not supported", "bench"),
    ],
)
def test_a_refusal_names_the_node_and_the_cause(culprit, words, command, tmp_path):
    culprit.name = "culprit"
    model = model_of([culprit], INPUTS, {"pads": np.zeros(8, np.int64)})
    message = refusal(model, tmp_path, command)
    assert 'node "culprit"' in message and words in message


def test_a_tensor_must_hold_what_its_shape_says(tmp_path):
    model = model_of([node("Add", "x w")], INPUTS, {"w": real(4)})
    model.graph.initializer[0].dims[0] = 5
    assert '"w" holds 16 bytes, but its shape needs 20' in refusal(model, tmp_path)
    model.graph.initializer[0].dims[:] = [2**62, 2**62]
    assert '"w" has an impossible shape' in refusal(model, tmp_path)


def field(number, payload):
    length = bytes(
        (len(payload) >> shift) & 0x7F | (0x80 if shift < 28 else 0) for shift in range(0, 35, 7)
    )
    return bytes([number << 3 | 2]) + length + payload


def test_deep_nesting_is_refused_before_it_is_unpacked(tmp_path):
    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))  # GraphProto.node.attribute.g
    assert "nests more than" in refusal(b"\x08\x08" + field(7, graph), tmp_path)


def calling(*callees):
    """A model whose function F0 calls callees[0], F1 calls callees[1], and so on."""
    functions = [
        helper.make_function("local", f"F{index}", ["x"], ["y"], [node(op, "x") for op in ops], [])
        for index, ops in enumerate(callees)
    ]
    return model_of([node("local.F0", "x")], INPUTS, functions=functions)


def test_functions_cannot_recurse_or_multiply_without_bound(tmp_path):
    assert '"F0" calls itself' in refusal(calling(["local.F1"], ["local.F0"]), tmp_path)
    doubling = [[f"local.F{index + 1}"] * 2 for index in range(50)]
    assert "with its functions expanded" in refusal(calling(*doubling, ["Neg"]), tmp_path)
    chain = [[f"local.F{index + 1}"] for index in range(5000)]
    assert "nest more than" in refusal(calling(*chain, ["Neg"]), tmp_path)


def small_model():
    nodes = [
        node("Conv", "x w", "c", pads=[1, 1, 1, 1], strides=[1, 1]),
        node("Resize", "c - scales", "r", mode="linear"),
        node("MaxPool", "r", "p", kernel_shape=[2, 2], strides=[2, 2]),
        node("Reshape", "p shape", "f"),
        node("Softmax", "f", axis=1),
    ]
    constants = {"w": real(2, 2, 1, 1), "scales": np.float32([1, 1, 2, 2]), "shape": [1, -1]}
    return model_of(nodes, INPUTS, constants).SerializeToString()


def test_every_truncation_is_reported(tmp_path):
    whole = small_model()
    for size in range(2, len(whole), 3):
        assert "truncated or damaged" in refusal(whole[:size], tmp_path), size


def test_a_damaged_file_runs_or_gets_one_message(tmp_path):
    generator = random.Random(0)
    statuses = set()
    for _ in range(150):
        damaged = bytearray(small_model())
        damaged[generator.randrange(len(damaged))] ^= 1 << generator.randrange(8)
        path = save(bytes(damaged), tmp_path)
        result = tenon("bench", path, "--runs", 1, *REF, status=None, timeout=60, errors="replace")
        statuses.add(result.returncode)
        assert result.returncode == 0 or result.stderr.startswith("tenon: "), damaged.hex()
        assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr
    assert statuses == {0, 1}


def test_a_later_ir_version_with_unknown_fields_loads(tmp_path):
    model = model_of([node("Relu", "x")], INPUTS)
    model.ir_version = 99
    model.graph.node[0].metadata_props.add(key="a", value="b")
    result = tenon("info", save(model.SerializeToString() + field(15, b"later"), tmp_path))
    assert "Relu" in result.stdout


def test_a_later_opset_is_refused_in_the_model_and_in_a_function(tmp_path):
    assert "uses ONNX opset 99" in refusal(
        model_of([node("Relu", "x")], INPUTS, opset=99), tmp_path
    )
    model = calling(["Relu"])
    model.functions[0].opset_import.append(helper.make_opsetid("", 99))
    assert "uses ONNX opset 99" in refusal(model, tmp_path)
