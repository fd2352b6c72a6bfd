"""The corpus's MobileNet v1 and SqueezeNet in ncnn's format, with their own weights."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from corpus_cases import Array
from onnx import helper, numpy_helper
from tflite.Conv2DOptions import Conv2DOptions
from tflite.DepthwiseConv2DOptions import DepthwiseConv2DOptions
from tflite.Model import Model
from tflite.utils import opcode2name

# Values of ncnn's layer parameters.
SAME_PADDING = -233
RELU = {9: 1}
RELU6 = {9: 3, -23310: "2,0.0,6.0"}
GLOBAL_AVERAGE = {0: 1, 4: 1}
SOFTMAX = {0: 0, 1: 1}


@dataclass
class Layer:
    kind: str
    inputs: list[str]
    outputs: list[str]
    parameters: dict[int, Any] = field(default_factory=dict)
    weights: bytes = b""


def convolution(
    source: str, result: str, weights: Array, bias: Array, stride: int, padding: int
) -> Layer:
    """`weights` is OIHW; with one input channel each, the convolution is depthwise."""
    count, depth, size, _ = weights.shape
    parameters = {0: count, 1: size, 3: stride, 4: padding, 5: 1, 6: weights.size}
    # A first word of 0 says that the weights are f32.
    data = bytes(4) + weights.astype(np.float32).tobytes() + bias.astype(np.float32).tobytes()
    if depth == 1:
        return Layer("ConvolutionDepthWise", [source], [result], parameters | {7: count}, data)
    return Layer("Convolution", [source], [result], parameters, data)


def mobilenet(path: Path) -> list[Layer]:
    model = Model.GetRootAs(path.read_bytes())
    graph = model.Subgraphs(0)

    def constant(index: int) -> Array:
        tensor = graph.Tensors(index)
        data: Array = model.Buffers(tensor.Buffer()).DataAsNumpy()
        return data.view(np.float32).reshape(tensor.ShapeAsNumpy())

    layers = [Layer("Input", [], ["input"])]
    for index in range(graph.OperatorsLength()):
        operator = graph.Operators(index)
        name = opcode2name(model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode())
        source, result = layers[-1].outputs[0], f"result_{index}"
        if name == "AVERAGE_POOL_2D":
            layers.append(Layer("Pooling", [source], [result], GLOBAL_AVERAGE))
        elif name == "SOFTMAX":
            layers.append(Layer("Softmax", [source], [result], SOFTMAX))
        elif name != "SQUEEZE":
            full = name == "CONV_2D"
            options = Conv2DOptions() if full else DepthwiseConv2DOptions()
            options.Init(operator.BuiltinOptions().Bytes, operator.BuiltinOptions().Pos)
            weights = constant(operator.Inputs(1)).transpose((0, 3, 1, 2) if full else (3, 0, 1, 2))
            bias = constant(operator.Inputs(2))
            padding = SAME_PADDING if weights.shape[2] > 1 else 0
            layers.append(convolution(source, result, weights, bias, options.StrideW(), padding))
            layers[-1].parameters |= RELU6 if options.FusedActivationFunction() else {}
            if layers[-2].kind == "Pooling":
                # As ncnn's optimiser would have it.
                layers[-1].kind = "InnerProduct"
                layers[-1].parameters = {0: len(weights), 1: 1, 2: weights.size}
    return layers


def squeezenet(path: Path) -> list[Layer]:
    graph = onnx.load(path).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    layers = [Layer("Input", [], [graph.node[0].input[0]])]
    for node in graph.node:
        given = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
        inputs, result = list(node.input), node.output[0]
        if node.op_type == "Conv":
            weights, bias = (constants[name] for name in inputs[1:])
            stride, padding = given["strides"][0], given["pads"][0]
            layers.append(convolution(inputs[0], result, weights, bias, stride, padding))
        elif node.op_type in ("Relu", "Dropout"):
            # Both vanish into the layer before, as ncnn's optimiser would have it.
            layers[-1].outputs = [result]
            layers[-1].parameters |= RELU if node.op_type == "Relu" else {}
        elif node.op_type == "MaxPool":
            window = {0: 0, 1: given["kernel_shape"][0], 2: given["strides"][0], 5: 1}
            layers.append(Layer("Pooling", inputs, [result], window))
        else:
            kind, parameters = {
                "Concat": ("Concat", {}),
                "GlobalAveragePool": ("Pooling", GLOBAL_AVERAGE),
                "Softmax": ("Softmax", SOFTMAX),
            }[node.op_type]
            layers.append(Layer(kind, inputs, [result], parameters))
    return with_splits(layers)


def with_splits(layers: Sequence[Layer]) -> list[Layer]:
    """In ncnn a blob has one reader."""
    readers = Counter(name for layer in layers for name in layer.inputs)
    copies = {name: [f"{name}_{i}" for i in range(n)] for name, n in readers.items() if n > 1}
    result = []
    for layer in layers:
        layer.inputs = [copies[name].pop() if name in copies else name for name in layer.inputs]
        result.append(layer)
        if layer.outputs[0] in copies:
            result.append(Layer("Split", layer.outputs, list(copies[layer.outputs[0]])))
    return result


def save(layers: Sequence[Layer], description: Path, weights: Path) -> None:
    lines = ["7767517", f"{len(layers)} {sum(len(layer.outputs) for layer in layers)}"]
    for index, layer in enumerate(layers):
        words = [layer.kind, f"layer_{index}", len(layer.inputs), len(layer.outputs)]
        words += [*layer.inputs, *layer.outputs, *(f"{k}={v}" for k, v in layer.parameters.items())]
        lines.append(" ".join(map(str, words)))
    description.write_text("\n".join(lines) + "\n")
    weights.write_bytes(b"".join(layer.weights for layer in layers))
