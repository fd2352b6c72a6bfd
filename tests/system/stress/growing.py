"""Families of model files that grow by nodes or by weights. Each takes the size."""

import numpy as np

from ...plugins.onnx.support import model_of, node
from ...plugins.tflite.generator import Op, Subgraph, Tensor, model_bytes, options

X = np.ones((1, 8, 4, 4), np.float32)


def varied(seed, *shape):
    """No two are the same, so that nothing can be shared."""
    return np.full(shape, 1 / (seed + 100), np.float32)


def onnx_bytes(nodes, constants=(), inputs=None, outputs=None):
    inputs = inputs or {"x0": X}
    model = model_of(nodes, inputs, constants, outputs or nodes[-1].output[0])
    return model.SerializeToString()


def onnx_residual(nodes):
    graph, constants = [], {}
    for i in range(nodes // 3):
        constants[f"w{i}"] = varied(i, 8, 8, 1, 1)
        graph += [
            node("Conv", f"x{i} w{i}", f"c{i}"),
            node("Tanh", f"c{i}", f"t{i}"),
            node("Add", f"x{i} t{i}", f"x{i + 1}"),
        ]
    return onnx_bytes(graph, constants)


def onnx_unsorted(nodes):
    graph = [node("Tanh", f"x{i}", f"x{i + 1}") for i in reversed(range(nodes))]
    return onnx_bytes(graph, outputs=f"x{nodes}")


def onnx_fan(nodes):
    graph = [node("Mul", f"x0 k{i}", f"b{i}") for i in range(nodes)]
    graph.append(node("Concat", " ".join(f"b{i}" for i in range(nodes)), axis=1))
    return onnx_bytes(graph, {f"k{i}": varied(i) for i in range(nodes)})


def onnx_ends(nodes):
    graph = [node("Tanh", f"x{i}", f"y{i}") for i in range(nodes)]
    inputs = {f"x{i}": X for i in range(nodes)}
    return onnx_bytes(graph, inputs=inputs, outputs=" ".join(f"y{i}" for i in range(nodes)))


def onnx_shapes(nodes):
    graph = []
    for i in range(nodes // 4):
        graph += [
            node("Shape", f"x{i}", f"s{i}"),
            node("Gather", f"s{i} order", f"g{i}"),
            node("Reshape", f"x{i} g{i}", f"r{i}"),
            node("Softmax", f"r{i}", f"x{i + 1}"),
        ]
    return onnx_bytes(graph, {"order": np.array([0, 2, 3, 1])})


def onnx_given_shapes(nodes):
    """Each reshape has an input of its own, whose value the graph is specialised to."""
    graph, inputs = [], {"x0": varied(0, 1)}
    for i in range(nodes // 2):
        inputs[f"s{i}"] = np.array([1])
        graph += [node("Reshape", f"x{i} s{i}", f"r{i}"), node("Tanh", f"r{i}", f"x{i + 1}")]
    return onnx_bytes(graph, inputs=inputs)


def onnx_qdq(nodes):
    graph, constants = [], {"s": np.float32(0.1), "z": np.int8(0)}
    for i in range(nodes // 4):
        constants[f"w{i}"] = np.full((8, 8, 1, 1), i % 100, np.int8)
        graph += [
            node("QuantizeLinear", f"x{i} s z", f"q{i}"),
            node("DequantizeLinear", f"q{i} s z", f"d{i}"),
            node("DequantizeLinear", f"w{i} s z", f"v{i}"),
            node("Conv", f"d{i} v{i}", f"x{i + 1}"),
        ]
    return onnx_bytes(graph, constants)


def onnx_weights(megabytes):
    """Four layers, whose weights the reader has transposed."""
    shapes = [(256, 256 * megabytes), (256 * megabytes, 256)] * 2
    graph = [node("MatMul", f"x{i} w{i}", f"x{i + 1}") for i in range(len(shapes))]
    constants = {f"w{i}": varied(i, *shape) for i, shape in enumerate(shapes)}
    return onnx_bytes(graph, constants, {"x0": varied(0, 1, 256)})


def tflite_input(*shape):
    return Tensor("float32", shape or (1, 4, 4, 8), role="input")


def tflite_constant(seed, *shape):
    return Tensor("float32", shape, varied(seed, *shape), "constant")


def tflite_op(graph, name, inputs, settings=None):
    graph.append(Op(name, inputs, [Tensor("float32")], settings))
    return graph[-1].outputs[0]


def tflite_residual(nodes):
    graph, x = [], tflite_input()
    for i in range(nodes // 3):
        window = options("Conv2D", strideH=1, strideW=1)
        y = tflite_op(graph, "CONV_2D", [x, tflite_constant(i, 8, 1, 1, 8), None], window)
        x = tflite_op(graph, "ADD", [x, tflite_op(graph, "TANH", [y])])
    return model_bytes(Subgraph(graph))


def tflite_fan(nodes):
    graph, x = [], tflite_input()
    branches = [tflite_op(graph, "MUL", [x, tflite_constant(i, 1)]) for i in range(nodes)]
    tflite_op(graph, "CONCATENATION", branches, options("Concatenation", axis=3))
    return model_bytes(Subgraph(graph))


def tflite_ends(nodes):
    graph = []
    outputs = [tflite_op(graph, "TANH", [tflite_input()]) for _ in range(nodes)]
    return model_bytes(Subgraph(graph, outputs=outputs))


def tflite_weights(megabytes):
    graph, x = [], tflite_input(1, 256)
    for i, shape in enumerate([(256 * megabytes, 256), (256, 256 * megabytes)] * 2):
        operands = [x, tflite_constant(i, *shape), None]
        x = tflite_op(graph, "FULLY_CONNECTED", operands, options("FullyConnected"))
    return model_bytes(Subgraph(graph))


BY_NODES = [
    onnx_residual,
    onnx_unsorted,
    onnx_fan,
    onnx_ends,
    onnx_shapes,
    onnx_given_shapes,
    onnx_qdq,
    tflite_residual,
    tflite_fan,
    tflite_ends,
]
BY_WEIGHTS = [onnx_weights, tflite_weights]
