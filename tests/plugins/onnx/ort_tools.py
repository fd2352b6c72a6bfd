"""Puts models through ONNX Runtime's optimiser and quantizers, and compares Tenon with it on them.

A quantized model is a chain of roundings, in which one value that rounds the other way moves all
that follow. So it is held to two measures. Each stretch between two roundings is given ONNX
Runtime's own inputs, and must then be within one step. And the whole must match, or else be
about as near to the float model as ONNX Runtime's result is.
"""

import numpy as np
import onnx
import onnxruntime
from corpus_cases import relative_error, tolerance
from harness import run_model
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

from .support import graph_of, peer_outputs, save

TYPES = {
    "u8": quantization.QuantType.QUInt8,
    "i8": quantization.QuantType.QInt8,
    "u16": quantization.QuantType.QUInt16,
    "i16": quantization.QuantType.QInt16,
}

# The input that is the activations' zero point, and those that are weights or their zero points.
PRODUCTS = {
    "QLinearConv": (2, [3, 5]),
    "QLinearMatMul": (2, [3, 5]),
    "QGemm": (2, [3, 5]),
    "MatMulInteger": (None, [1, 3]),
    "ConvInteger": (None, [1, 3]),
    "MatMulIntegerToFloat": (None, [1, 5]),
    "DynamicQuantizeMatMul": (None, [1, 3]),
    "QAttention": (None, [1, 7]),
    "DynamicQuantizeLSTM": (None, [1, 2, 9, 11]),
}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.inputs = iter([inputs])

    def get_next(self):
        return next(self.inputs, None)


def optimised(model, directory, level="EXTENDED", without=()):
    options = onnxruntime.SessionOptions()
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = getattr(levels, f"ORT_ENABLE_{level}")
    options.optimized_model_filepath = str(directory / "optimised.onnx")
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    onnxruntime.InferenceSession(model.SerializeToString(), options, disabled_optimizers=without)
    return onnx.load(options.optimized_model_filepath)


def quantized(model, inputs, directory, recipe, **options):
    """`recipe` is the form (QDQ, QOperator or dynamic), the activations' type, the weights' type,
    and any of "channels" and "contrib", with hyphens between.
    """
    form, activations, weights, *flags = recipe.split("-")
    source, target = save(model, directory), directory / "quantized.onnx"
    options |= {"weight_type": TYPES[weights], "per_channel": "channels" in flags}
    # ONNX's shape inference stops at ONNX Runtime's own ops.
    extra = {"DefaultTensorType": TensorProto.FLOAT, "UseQDQContribOps": "contrib" in flags}
    options["extra_options"] = extra
    if form == "dynamic":
        quantization.quantize_dynamic(source, target, **options)
    else:
        options["activation_type"] = TYPES[activations]
        form = quantization.QuantFormat[form]
        quantization.quantize_static(source, target, Calibration(inputs), form, **options)
    return onnx.load(target)


def with_unsigned_weights(model):
    """The same function without products of u8 by i8, which ONNX Runtime saturates without VNNI."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    graph = model.graph
    constants = {each.name: each for each in graph.initializer}
    for node in graph.node:
        activation_zero, pairs = PRODUCTS.get(node.op_type, (None, []))
        zero = node.input[activation_zero] if activation_zero else ""
        if zero in constants and constants[zero].data_type == TensorProto.INT8:
            continue
        for index in pairs:
            given = constants.get(node.input[index]) if index < len(node.input) else None
            if given is not None and given.data_type == TensorProto.INT8:
                node.input[index] += "_unsigned"
                if node.input[index] not in constants:
                    values = numpy_helper.to_array(given).view(np.uint8) ^ np.uint8(128)
                    constants[node.input[index]] = numpy_helper.from_array(
                        values, node.input[index]
                    )
                    graph.initializer.append(constants[node.input[index]])
    return model


def roundings(graph):
    """The computed values that are rounded results, or that a dynamic quantization reads."""
    names = []
    for node in graph.node:
        if node.op_type.startswith(("QuantizeLinear", "QLinear", "QGemm")):
            names.append(node.output[0])
        elif node.op_type.startswith("DynamicQuantize"):
            names.append(node.input[0])
    computed = {name for node in graph.node for name in node.output}
    outputs = {each.name for each in graph.output}
    return [name for name in dict.fromkeys(names) if name in computed - outputs]


def distance(these, those):
    """The root mean square of the differences, over all outputs."""
    squares = [np.square(a.astype("f8") - b).ravel() for a, b in zip(these, those, strict=True)]
    return np.sqrt(np.concatenate(squares).mean())


def assert_near(name, actual, expected, floats):
    """The corpus's tolerance for results of the type `floats`, and a step more for integers.

    The former matters at 16 bits, where ONNX Runtime's sigmoid alone can be four steps off.
    """
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
    if actual.dtype.kind == "f":
        allowed = tolerance("", expected.astype(floats))
    else:
        span = int(expected.max()) - int(expected.min()) if actual.itemsize > 1 else 0
        allowed = 1 + span * tolerance("", np.ones(1, floats))
    np.testing.assert_allclose(actual.astype("f8"), expected.astype("f8"), 0, allowed, err_msg=name)


def assert_each_stretch_agrees(model, inputs, directory, *options):
    model = onnx.ModelProto.FromString(model.SerializeToString())
    graph = model.graph
    cuts, ends = roundings(graph), len(graph.output)
    graph.output.extend(map(helper.make_empty_tensor_value_info, cuts))
    expected = peer_outputs(with_unsigned_weights(model), inputs)
    given = {f"given {name}": value for name, value in zip(cuts, expected[ends:], strict=True)}
    graph.input.extend(graph_of([], given).input)
    for node in graph.node:
        node.input[:] = [f"given {x}" if f"given {x}" in given else x for x in node.input]
    outputs = run_model(save(model, directory), (inputs | given).values(), directory, *options)
    for output, actual, wanted in zip(graph.output, outputs, expected, strict=True):
        assert_near(output.name, actual, wanted, expected[0].dtype)


def assert_quantized_agrees(model, inputs, real, directory, *options):
    """`real` is the float model's outputs."""
    assert_each_stretch_agrees(model, inputs, directory, *options)
    actual = run_model(save(model, directory), inputs.values(), directory, *options)
    expected = peer_outputs(with_unsigned_weights(model), inputs)
    ours, theirs = distance(actual, real), distance(expected, real)
    print(f"from the float model: {ours:.3g}; ONNX Runtime: {theirs:.3g}", end="; ")
    print(f"between the two: {distance(actual, expected):.3g}")
    assert ours <= 2 * theirs or relative_error("", actual, expected) <= 1


def assert_optimised_agrees(model, inputs, real, directory, *options):
    """The same for the quantized `model` after the extended optimisation."""
    model = optimised(model, directory)
    # At level 4, each runtime may round the input of a MatMulNBits to 8 bits in its own way.
    for attribute in (each for node in model.graph.node for each in node.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 1
    assert_quantized_agrees(model, inputs, real, directory, *options)
