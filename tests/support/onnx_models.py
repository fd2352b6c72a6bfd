"""Small ONNX models for tests."""

import onnx
from onnx import helper, numpy_helper


def save_model(directory, nodes, inputs, constants, outputs, opset=21):
    """An ONNX model whose inputs are like the arrays in the dictionary `inputs`."""
    element = helper.np_dtype_to_tensor_dtype
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(n, element(x.dtype), x.shape) for n, x in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(x, name) for name, x in constants.items()],
    )
    path = directory / "model.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), path)
    return path
