"""`tenon info` on ONNX models that cannot run."""

import json

import onnx
from harness import tenon
from onnx import TensorProto, helper


def save(directory, nodes, inputs, opset=21):
    graph = helper.make_graph(nodes, "test", inputs, [helper.make_empty_tensor_value_info("y")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    onnx.save(model, directory / "model.onnx")
    return directory / "model.onnx"


def test_all_that_is_missing_is_marked(tmp_path):
    nodes = [
        helper.make_node("StringNormalizer", ["words"], ["a"]),
        helper.make_node("Twist\x1b[2J", ["a"], ["b"], domain="acme"),
        helper.make_node("Relu", ["b"], ["c"], shiny=1),
        helper.make_node("Add", ["c", "x"], ["y"]),
    ]
    inputs = [
        helper.make_tensor_value_info("words", TensorProto.STRING, ["n"]),
        helper.make_tensor_value_info("x", TensorProto.FLOAT, [2, 3]),
        helper.make_tensor_value_info("shapeless", TensorProto.FLOAT, None),
    ]
    model = save(tmp_path, nodes, inputs)
    info = json.loads(tenon("info", model, "--json").stdout)
    assert [entry["type"] for entry in info["inputs"]] == ["unknown", "f32", "f32"]
    assert sum(info["ops"].values()) == 4
    assert {(entry["op"], entry["reason"]) for entry in info["unsupported"]} == {
        ("StringNormalizer", '"words" has the unsupported type string'),
        ("StringNormalizer", "Tenon does not have this op"),
        ("acme.Twist\x1b[2J", "neither Tenon nor a loaded plugin defines this op"),
        ("Relu", 'attribute "shiny" is not supported'),
        (None, 'input "shapeless" declares no rank; export the model with one'),
    }
    text = tenon("info", model).stdout
    assert "Relu  (unsupported)\n" in text and "Add\n" in text and "\x1b" not in text
    assert '  Relu: attribute "shiny" is not supported\n' in text
    assert "unsupported ONNX ops: StringNormalizer" in tenon("bench", model, status=1).stderr


def test_a_newer_opset_and_a_high_rank_are_named(tmp_path):
    wide = helper.make_tensor("wide", TensorProto.FLOAT, [1] * 12, [0])
    model = save(tmp_path, [helper.make_node("Constant", [], ["y"], value=wide)], [], opset=999)
    opset, rank = json.loads(tenon("info", model, "--json").stdout)["unsupported"]
    assert "opset 999" in opset["reason"] and "rank 12" in rank["reason"]


def test_a_model_that_runs_lacks_nothing(tmp_path):
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [2])]
    model = save(tmp_path, [helper.make_node("Relu", ["x"], ["y"])], inputs)
    assert json.loads(tenon("info", model, "--json").stdout)["unsupported"] == []
    assert "nsupported" not in tenon("info", model).stdout
