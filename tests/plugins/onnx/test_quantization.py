"""Quantized models agree with ONNX Runtime, and run on the integer kernels.

Products are u8 by u8 or i8 by i8: without VNNI, ONNX Runtime's u8 by i8 kernels saturate.
"""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from .ort_tools import Calibration
from .support import assert_agrees, integers, model_of, node, real, run, save

IMAGE = {"x": real(1, 4, 10, 10)}


def float_network():
    nodes = [
        node("Conv", "x w1 b1", "c1", pads=[1, 1, 1, 1]),
        node("Relu", "c1", "r1"),
        node("Conv", "r1 w2 b2", "c2", group=8, pads=[1, 1, 1, 1]),
        node("Sigmoid", "c2", "s"),
        node("Mul", "c2 s", "m"),
        node("Add", "m r1", "a"),
        node("MaxPool", "a", "p", kernel_shape=[2, 2], strides=[2, 2]),
        node("GlobalAveragePool", "p", "g"),
        node("Flatten", "g", "f"),
        node("Gemm", "f w3 b3", "d", transB=1),
        node("MatMul", "d w4"),
    ]
    weights = {"w1": real(8, 4, 3, 3), "w2": real(8, 1, 3, 3), "w3": real(6, 8), "w4": real(6, 5)}
    biases = {"b1": real(8), "b2": real(8, seed=1), "b3": real(6)}
    model = model_of(nodes, IMAGE, weights | biases, opset=17)
    model.graph.output[0].type.tensor_type.elem_type = 1
    return model


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form, kind", [("QDQ", "i8"), ("QDQ", "u8"), ("QOperator", "u8")])
def test_a_network_from_the_quantizer_stays_in_integers(form, kind, per_channel, tmp_path):
    dtype = quantization.QuantType.QInt8 if kind == "i8" else quantization.QuantType.QUInt8
    path = tmp_path / "quantized.onnx"
    options = {"per_channel": per_channel, "activation_type": dtype, "weight_type": dtype}
    # Per channel, the quantizer gives QLinearConv i8 weights regardless; 7 bits do not saturate.
    options["reduce_range"] = per_channel
    source = save(float_network(), tmp_path)
    quantization.quantize_static(
        source, path, Calibration(IMAGE), quantization.QuantFormat[form], **options
    )
    model = onnx.load(path)
    step = next(
        onnx.numpy_helper.to_array(x) for x in model.graph.initializer if x.name == "y_scale"
    )
    kernels = assert_agrees(model, IMAGE, tmp_path, steps=1, step=step)
    assert kernels[f"quantize {kind}"] == 1
    assert [name for name in kernels if name.endswith("f32")] == ["dequantize f32"]
    for product in ["conv2d", "depthwise_conv2d", "fully_connected", "matmul"]:
        assert kernels[f"{product} {kind}"] == 1


def scalings(dtype, **scales):
    """NAME_s and NAME_z for each name, with zero points that differ."""
    middle = 120 if dtype == np.uint8 else -8
    constants = {f"{name}_s": np.float32(scale) for name, scale in scales.items()}
    return constants | {f"{name}_z": dtype(middle + at) for at, name in enumerate(scales)}


def between(op, *operands, after=(), **attributes):
    """`op` on dequantized operands. `after` leads from its result "r" to the quantized "t"."""
    nodes = [node("DequantizeLinear", f"{x} {x}_s {x}_z", f"{x}_f") for x in operands if x != "b"]
    names = " ".join(x if x == "b" else f"{x}_f" for x in operands)
    last = node("QuantizeLinear", f"{'t' if after else 'r'} y_s y_z")
    return [*nodes, node(op, names, "r", **attributes), *after, last]


X = integers(np.uint8, 1, 4, 6, 6)
CONSTANTS = scalings(np.uint8, x=0.02, w=0.01, y=0.05) | {"b": real(4), "six": np.float32(6)}
CLIP = [node("Clip", "r - six", "t")]


@pytest.mark.parametrize(
    "nodes, w, kernel",
    [
        (between("Conv", "x", "w", "b", after=CLIP), (4, 4, 3, 3), "conv2d u8"),
        (between("Conv", "x", "w", after=[node("Relu", "r", "t")]), (4, 4, 1, 1), "conv2d u8"),
        (between("ConvTranspose", "x", "w", "b"), (4, 4, 2, 2), "transpose_conv2d u8"),
        (between("Sub", "x", "w", after=CLIP), (4, 1, 1), "binary u8"),
        (between("MatMul", "x", "w"), (6, 3), "matmul u8"),
        (between("HardSwish", "x"), (), "activation u8"),
        (between("Softmax", "x"), (), "softmax u8"),
        (between("AveragePool", "x", kernel_shape=[2, 2]), (), "pool2d f32"),
        (between("Concat", "x", "w", axis=1), (1, 2, 6, 6), "concat f32"),
    ],
)
def test_an_op_between_dequantize_and_quantize(nodes, w, kernel, tmp_path):
    model = model_of(nodes, {"x": X}, CONSTANTS | {"w": integers(np.uint8, *w)})
    kernels = assert_agrees(model, {"x": X}, tmp_path, steps=1)
    assert kernels[kernel] == 1
    assert kernel.endswith("f32") or not any(name.endswith("f32") for name in kernels)


def test_scales_along_the_input_channels_stay_in_floats(tmp_path):
    constants = CONSTANTS | {"w": integers(np.uint8, 4, 4, 1, 1), "w_z": integers(np.uint8, 4)}
    constants["w_s"] = np.float32([0.01, 0.02, 0.005, 0.001])
    model = model_of(between("Conv", "x", "w"), {"x": X}, constants)
    assert assert_agrees(model, {"x": X}, tmp_path, steps=1)["conv2d f32"] == 1


def test_qlinear_conv_is_exact(tmp_path):
    inputs = {"x": integers(np.uint8, 1, 8, 40, 40)}
    constants = CONSTANTS | {"w": integers(np.uint8, 16, 8, 3, 3), "y_s": np.float32(0.11)}
    constants["b"] = integers(np.int16, 16).astype(np.int32)
    nodes = [node("QLinearConv", "x x_s x_z w w_s w_z y_s y_z b", pads=[1, 1, 1, 1])]
    assert assert_agrees(model_of(nodes, inputs, constants), inputs, tmp_path)["conv2d u8"] == 1


UNARY = "x x_s x_z y_s y_z"


@pytest.mark.parametrize(
    "op, operands, attributes",
    [
        ("QLinearAdd", "x x_s x_z w w_s w_z y_s y_z", {}),
        ("QLinearMul", "x x_s x_z w w_s w_z y_s y_z", {}),
        ("QLinearLeakyRelu", UNARY, {"alpha": 0.2}),
        ("QLinearSigmoid", UNARY, {}),
        ("QLinearSoftmax", "x x_s x_z unit zero", {"axis": 1, "opset": 13}),
        ("QLinearGlobalAveragePool", UNARY, {"channels_last": 1}),
        ("QLinearAveragePool", UNARY, {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}),
        ("QLinearAveragePool", "x x_s x_z x_s x_z", {"kernel_shape": [3, 3], "channels_last": 1}),
        ("QLinearConcat", "y_s y_z x x_s x_z w w_s w_z", {"axis": 2}),
        ("QLinearConcat", "x_s x_z x x_s x_z w x_s x_z", {"axis": -1}),
    ],
)
def test_microsofts_qlinear_ops(op, operands, attributes, tmp_path):
    constants = CONSTANTS | {"w": integers(np.uint8, *X.shape, seed=1)}
    constants |= {"unit": np.float32(1 / 256), "zero": np.uint8(0)}
    model = model_of([node(f"com.microsoft.{op}", operands, **attributes)], {"x": X}, constants)
    assert_agrees(model, {"x": X}, tmp_path, steps=1)


def test_qlinear_softmax_runs_along_the_last_axis_by_default_in_every_opset(tmp_path):
    nodes = [node("com.microsoft.QLinearSoftmax", "x x_s x_z unit zero", opset=11)]
    constants = CONSTANTS | {"unit": np.float32(1 / 256), "zero": np.uint8(0)}
    assert_agrees(model_of(nodes, {"x": X}, constants), {"x": X}, tmp_path, steps=1)


@pytest.mark.parametrize("operands", ["b", "b y_s y_z"])
def test_qgemm_with_alpha(operands, tmp_path):
    inputs = {"x": integers(np.uint8, 3, 5)}
    constants = CONSTANTS | {"w": integers(np.uint8, 5, 4), "b": np.int32([900, -70, 0, 4000])}
    nodes = [node("com.microsoft.QGemm", f"x x_s x_z w w_s w_z {operands}", alpha=0.5)]
    assert_agrees(model_of(nodes, inputs, constants), inputs, tmp_path, steps=1)


@pytest.mark.parametrize("op, w", [("MatMulInteger", (10, 7)), ("ConvInteger", (6, 4, 3, 3))])
@pytest.mark.parametrize("w_z_is_input", [False, True])
def test_dynamic_quantization_is_exact_and_needs_no_values(op, w, w_z_is_input, tmp_path):
    """The input has too many elements for a graph to be specialised to its values."""
    attributes = {"pads": [1, 0, 2, 1], "strides": [2, 1]} if op == "ConvInteger" else {}
    nodes = [node("DynamicQuantizeLinear", "x", "q s z"), node(op, "q w z w_z", **attributes)]
    inputs, constants = dict(IMAGE), {"w": integers(np.uint8, *w)}
    (inputs if w_z_is_input else constants)["w_z"] = np.array(101, np.uint8)
    assert_agrees(model_of(nodes, inputs, constants, "y s z"), inputs, tmp_path)


def test_zero_points_by_row_and_by_column(tmp_path):
    inputs = {"a": integers(np.uint8, 3, 5), "a_z": integers(np.uint8, 3)}
    constants = {"b": integers(np.int8, 5, 4), "b_z": integers(np.int8, 4)}
    model = model_of([node("MatMulInteger", "a b a_z b_z")], inputs, constants)
    a = inputs["a"].astype(np.int32) - inputs["a_z"][:, None]
    b = constants["b"].astype(np.int32) - constants["b_z"]
    np.testing.assert_array_equal(run(model, inputs, tmp_path)[0], a @ b)


def test_microsofts_dynamic_products(tmp_path):
    nodes = [
        node("com.microsoft.DynamicQuantizeMatMul", "x w w_s w_z b"),
        node("DynamicQuantizeLinear", "x", "q s z"),
        node("com.microsoft.MatMulIntegerToFloat", "q w s w_s z w_z b", "v"),
    ]
    constants = {"w": integers(np.uint8, 10, 4), "w_z": integers(np.uint8, 4), "b": real(4)}
    model = model_of(nodes, IMAGE, constants | {"w_s": real(4) ** 2}, "y v")
    assert_agrees(model, IMAGE, tmp_path)
