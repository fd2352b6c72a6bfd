"""Runs a small model through many shapes, checking each result against ONNX Runtime.

Usage: varying_sizes.py MODEL BACKEND [KEY=VALUE...]. It is a program of its own so that a spy can
be preloaded. After the first ten shapes it writes the line SETTLED to the spy's log.
"""

import os
import sys

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

SETTLED = "settled"
F32, I64 = TensorProto.FLOAT, TensorProto.INT64
RANDOM = np.random.default_rng(0)


def reals(*shape):
    return RANDOM.standard_normal(shape, np.float32)


class Graph:
    """`graph.Add(a, b)` adds a node, and returns its output's name. Arrays become constants."""

    def __init__(self, **inputs):
        self.inputs = [helper.make_tensor_value_info(n, *typed) for n, typed in inputs.items()]
        self.nodes, self.constants = [], []

    def name_of(self, operand):
        if isinstance(operand, str):
            return operand
        self.constants.append(numpy_helper.from_array(operand, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, op):
        def add(*operands, **attributes):
            inputs, output = map(self.name_of, operands), f"t{len(self.nodes)}"
            self.nodes.append(helper.make_node(op, list(inputs), [output], **attributes))
            return output

        return add

    def model(self, *outputs):
        outputs = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 21)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def encoder():
    """Position ids and a mask that are made at run time, attention in two heads, and pooling."""
    g = Graph(x=(F32, [1, "length", 16]), mask=(I64, [1, "length"]))
    length = g.Gather(g.Shape("mask"), np.array(1))
    positions = g.Range(np.array(0), length, np.array(1))
    x = g.Add("x", g.Gather(reals(1200, 16), positions))
    split = g.Reshape(g.MatMul(x, reals(16, 16) / 4), np.int64([1, -1, 2, 8]))
    heads = g.Transpose(split, perm=[0, 2, 1, 3])
    scores = g.MatMul(heads, g.Transpose(split, perm=[0, 2, 3, 1]))
    is_earlier = g.LessOrEqual(positions, g.Unsqueeze(positions, np.int64([1])))
    is_seen = g.And(is_earlier, g.Cast("mask", to=TensorProto.BOOL))
    weights = g.Softmax(g.Where(is_seen, scores, np.array(-1e4, np.float32)))
    mixed = g.MatMul(weights, heads)
    model = g.model(mixed, g.ReduceMean(x, np.int64([1])))
    lengths = [*range(4, 14), 2, 3, 16, 17, 33, 64, 65, 128, 300, 1100, 4, 5]
    return model, [{"x": reals(1, n, 16), "mask": np.int64([np.arange(n) != 2])} for n in lengths]


def decoder():
    """One token against a cache of f16 that grows."""
    g = Graph(x=(F32, [1, 2, 1, 6]), past=(TensorProto.FLOAT16, [1, 2, "past", 6]))
    present = g.Concat("past", g.Cast("x", to=TensorProto.FLOAT16), axis=2)
    keys = g.Cast(g.Transpose(present, perm=[0, 1, 3, 2]), to=F32)
    mixed = g.MatMul(g.Softmax(g.MatMul("x", keys)), g.Cast(present, to=F32))
    lengths = [*range(2, 20), 63, 64, 255, 1023, 2050]
    feeds = [{"x": reals(1, 2, 1, 6), "past": np.float16(reals(1, 2, n, 6))} for n in lengths]
    return g.model(mixed, present), feeds


def picture_sizes():
    return [*((6 + 2 * i, 7 + i) for i in range(10)), (4, 4), (64, 48), (9, 150), (131, 97), (6, 7)]


def convolutional():
    """Its tables of sources, and the passes of its global pool, follow the picture."""
    g = Graph(x=(F32, [1, 8, "height", "width"]))
    x = g.Relu(g.Conv("x", reals(8, 8, 3, 3) / 8, reals(8), pads=[1] * 4))
    x = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    doubled = g.Resize(x, "", np.float32([1, 1, 2, 2]), mode="linear")
    model = g.model(doubled, g.GlobalAveragePool(x))
    return model, [{"x": reals(1, 8, *size)} for size in picture_sizes()]


def quantized():
    g = Graph(x=(F32, [1, 3, "height", "width"]))
    codes = g.QuantizeLinear("x", np.array(1 / 32, np.float32), np.array(128, np.uint8))
    weights = RANDOM.integers(0, 256, (8, 3, 3, 3), np.uint8)
    sums = g.ConvInteger(codes, weights, np.array(128, np.uint8), np.array(120, np.uint8))
    return g.model(sums), [{"x": reals(1, 3, *size)} for size in picture_sizes()]


MODELS = {make.__name__: make for make in (encoder, decoder, convolutional, quantized)}


def main(name, backend, *settings):
    import tenon  # The test itself does not load the library.

    data, feeds = MODELS[name]()
    peer = onnxruntime.InferenceSession(data)
    options = dict(f"{backend}.{setting}".split("=") for setting in settings)
    model = tenon.load(data, [backend], strict=True, options=options)
    for index, feed in enumerate(feeds):
        if index == 10:
            with open(os.environ["SPY_LOG"], "a") as log:
                print(SETTLED, file=log)
        for actual, expected in zip(model.run(feed), peer.run(None, feed), strict=True):
            np.testing.assert_allclose(actual, expected, 0, 1e-4, err_msg=f"shape {index}")


if __name__ == "__main__":
    main(*sys.argv[1:])
