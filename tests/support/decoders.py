"""A decoder with seeded weights and a tied embedding table, with the names that optimum gives."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def save_decoder(path, vocabulary=256, width=32):
    """One layer of one head, whose attention has no mask."""
    rng = np.random.default_rng(0)
    shapes = {"table": (vocabulary, width)} | {name: (width, width) for name in ("wq", "wk", "wv")}
    constants = {n: rng.standard_normal(s, np.float32) / width**0.5 for n, s in shapes.items()}
    constants["one"] = np.array([1])

    def node(op, inputs, output, **attributes):
        return helper.make_node(op, inputs.split(), [output], name=output, **attributes)

    nodes = [
        node("Gather", "table input_ids", "x"),
        node("Unsqueeze", "x one", "head"),
        *(node("MatMul", f"head w{name}", name) for name in "qkv"),
        node("Concat", "past_key_values.0.key k", "present.0.key", axis=2),
        node("Concat", "past_key_values.0.value v", "present.0.value", axis=2),
        node("Transpose", "present.0.key", "keys", perm=[0, 1, 3, 2]),
        node("MatMul", "q keys", "scores"),
        node("Softmax", "scores", "attention"),
        node("MatMul", "attention present.0.value", "mixed"),
        node("Squeeze", "mixed one", "update"),
        node("Add", "x update", "hidden"),
        node("Transpose", "table", "projection", perm=[1, 0]),
        node("MatMul", "hidden projection", "logits"),
    ]

    def caches(prefix, length):
        shape = ["batch", 1, length, width]
        names = (f"{prefix}.0.{kind}" for kind in ("key", "value"))
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in names]

    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "length"])
    logits = helper.make_tensor_value_info(
        "logits", TensorProto.FLOAT, ["batch", "length", vocabulary]
    )
    graph = helper.make_graph(
        nodes,
        "decoder",
        [ids, *caches("past_key_values", "past")],
        [logits, *caches("present", "past + length")],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)
    return path
