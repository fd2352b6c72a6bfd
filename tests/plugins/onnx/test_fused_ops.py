"""The com.microsoft ops that ONNX Runtime's optimisers and quantizers write agree with it."""

import numpy as np
import pytest

from .ort_tools import optimised
from .support import assert_agrees, integers, model_of, node, peer_outputs, real, refusal, run


def fused(op, inputs, constants, operands, outputs="y", **attributes):
    nodes = [node(f"com.microsoft.{op}", operands, outputs, **attributes)]
    return model_of(nodes, inputs, constants, outputs.replace("-", "")), inputs


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"activation": "Relu"},
        {"activation": "Tanh"},
        {"activation": "Sigmoid"},
        {"activation": "HardSwish"},
        {"activation": "LeakyRelu", "activation_params": [0.3]},
        {"activation": "Clip", "activation_params": [-1.0, 2.0]},
        {"activation": "HardSigmoid", "activation_params": [0.1, 0.4]},
    ],
    ids=str,
)
@pytest.mark.parametrize("operands", ["x w", "x w b z"])
def test_fused_conv(attributes, operands, tmp_path):
    inputs = {"x": real(2, 4, 5, 5), "z": real(2, 6, 5, 5)}
    constants = {"w": real(6, 2, 3, 3), "b": real(6)}
    case = fused("FusedConv", inputs, constants, operands, group=2, pads=[1] * 4, **attributes)
    assert_agrees(*case, tmp_path)


def test_a_fused_clip_is_not_taken_for_one_after_a_quantized_op(tmp_path):
    inputs = {"x": integers(np.uint8, 1, 2, 4, 4)}
    nodes = [
        node("DequantizeLinear", "x s", "f"),
        node("Add", "f f", "a"),
        node("com.microsoft.FusedConv", "a w", "c", activation="Relu"),
        node("QuantizeLinear", "c s"),
    ]
    model = model_of(nodes, inputs, {"s": np.float32(0.1), "w": real(2, 2, 1, 1)})
    assert_agrees(model, inputs, tmp_path, steps=1)


@pytest.mark.parametrize(
    "activation, attributes",
    [
        ("Elu", {"alpha": 0.7}),
        ("HardSigmoid", {"alpha": 0.1, "beta": 0.4}),
        ("LeakyRelu", {"alpha": 0.3}),
        ("Selu", {"alpha": 0.7, "gamma": 1.3}),
        ("ThresholdedRelu", {"alpha": 0.3}),
        *((name, {}) for name in ["Relu", "Selu", "Sigmoid", "Softplus", "Softsign", "Tanh"]),
    ],
)
def test_fused_gemm(activation, attributes, tmp_path):
    inputs = {"x": real(5, 3)}
    nodes = [
        node("Gemm", "x w b", "g", alpha=0.5, beta=2.0, transA=1, transB=1),
        node(activation, "g", **attributes),
    ]
    model = optimised(model_of(nodes, inputs, {"w": real(4, 5), "b": real(4)}), tmp_path)
    assert [each.op_type for each in model.graph.node] == ["FusedGemm"]
    assert_agrees(model, inputs, tmp_path)


def test_an_unknown_activation_is_refused_by_name(tmp_path):
    case = fused("FusedGemm", {"x": real(2, 2)}, {"w": real(2, 2)}, "x w", activation="Abs")
    assert '"activation" is "Abs", which is not supported' in refusal(case[0], tmp_path, "bench")


@pytest.mark.parametrize(
    "op, flags",
    [
        ("FusedMatMul", "transBatchA"),
        ("FusedMatMul", "transBatchB transA"),
        ("FusedMatMul", "transBatchA transBatchB transA transB"),
        ("TransposeMatMul", "transB"),
    ],
)
def test_fused_matmul(op, flags, tmp_path):
    inputs = {"a": real(3, 3, 3, 3), "b": real(3, 3, 3, 3, seed=1)}
    attributes = dict.fromkeys(flags.split(), 1)
    assert_agrees(*fused(op, inputs, {}, "a b", alpha=0.5, **attributes), tmp_path)


@pytest.mark.parametrize(
    "op, operands", [("SkipLayerNormalization", "b c"), ("SkipSimplifiedLayerNormalization", "c")]
)
def test_skip_norms_with_every_output(op, operands, tmp_path):
    inputs = {"x": real(2, 3, 8), "skip": real(1, 3, 8)}
    constants = {"g": real(8), "b": real(8, seed=1), "c": real(8, seed=2)}
    case = fused(op, inputs, constants, f"x skip g {operands}", "y mean inverse sum", epsilon=1e-3)
    assert_agrees(*case, tmp_path)


def test_the_simplified_norm_with_its_inverse_deviation(tmp_path):
    inputs = {"x": real(2, 3, 8)}
    nodes = [node("SimplifiedLayerNormalization", "x g", "y inverse")]
    assert_agrees(model_of(nodes, inputs, {"g": real(8)}, "y inverse"), inputs, tmp_path)


MASKS = {
    "ends": np.int32([5, 2]),
    "ends and starts": np.int32([5, 3, 1, 0]),
    "one for all keys": np.int32([[1], [0]]),
    "keys": np.int32([[1, 1, 0, 1, 1], [1, 0, 1, 0, 0]]),
    "queries and keys": np.int32(integers(np.int8, 2, 3, 5) > -80) | np.int32([1, 0, 0, 0, 0]),
}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("causal", [0, 1])
def test_attention_with_a_past(mask, causal, tmp_path):
    inputs = {"x": real(2, 3, 6), "mask": MASKS[mask], "past": real(2, 2, 2, 2, 4)}
    constants = {"w": real(6, 24) / 2, "b": real(24)}
    attributes = {"num_heads": 2, "unidirectional": causal}
    case = fused("Attention", inputs, constants, "x w b mask past", "y present", **attributes)
    assert_agrees(*case, tmp_path)


@pytest.mark.parametrize("columns", [(), (24,)])
def test_quantized_attention(columns, tmp_path):
    inputs = {"x": integers(np.uint8, 2, 3, 6), "x_s": np.array(0.01, np.float32)}
    inputs |= {"x_z": np.array(120, np.uint8), "mask": MASKS["keys"], "past": real(2, 2, 2, 2, 4)}
    constants = {"w": integers(np.uint8, 6, 24), "b": real(24)}
    constants |= {"w_s": np.abs(real(*columns)) / 200, "w_z": integers(np.uint8, *columns)}
    operands = "x w b x_s w_s mask x_z w_z past"
    case = fused("QAttention", inputs, constants, operands, "y now", num_heads=2, unidirectional=1)
    assert_agrees(*case, tmp_path)


@pytest.mark.parametrize("has_segments", [False, True])
def test_quantized_embeddings(has_segments, tmp_path):
    inputs = {"ids": np.int32([[3, 0, 6], [1, 1, 2]]), "mask": np.int32([[1, 1, 1], [1, 0, 0]])}
    shapes = {"words": (7, 8), "places": (4, 8), "kinds": (2, 8), "gamma": (8,), "beta": (8,)}
    constants = {"kind_ids": np.int32([[0, 0, 1], [0, 1, 1]])}
    for at, (name, shape) in enumerate(shapes.items()):
        constants[name] = integers(np.uint8, *shape, seed=at)
        constants |= {f"{name}_s": np.float32(0.01 + at / 300), f"{name}_z": np.uint8(100 + at)}
    names = ["ids", "kind_ids", *shapes, "mask", *(f"{x}_{end}" for end in "sz" for x in shapes)]
    operands = " ".join(x if has_segments or "kind" not in x else "-" for x in names)
    case = fused("QEmbedLayerNormalization", inputs, constants, operands, "y lengths")
    assert_agrees(*case, tmp_path)


def quantized_lstm(steps, rows, direction, per_gate, operands="b - h c p"):
    count, gates = 1 + (direction == "bidirectional"), (20,) * per_gate
    inputs = {"x": real(steps, rows, 6), "h": real(count, rows, 5), "c": real(count, rows, 5)}
    constants = {"b": real(count, 40), "p": real(count, 15)}
    for name, depth in {"w": 6, "r": 5}.items():
        constants[name] = integers(np.uint8, count, depth, 20)
        constants[f"{name}_s"] = np.abs(real(count, *gates, seed=depth)) / 200
        constants[f"{name}_z"] = np.full((count, *gates), 120 + depth, np.uint8)
    operands = f"x w r {operands} w_s w_z r_s r_z"
    attributes = {"hidden_size": 5, "direction": direction}
    return fused("DynamicQuantizeLSTM", inputs, constants, operands, "y y_h y_c", **attributes)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("rows, per_gate", [(1, False), (3, True)])
def test_dynamic_quantize_lstm(direction, rows, per_gate, tmp_path):
    assert_agrees(*quantized_lstm(6, rows, direction, per_gate), tmp_path)


def test_a_long_quantized_lstm_is_one_node_and_differs_by_the_rounding_of_its_state(tmp_path):
    model, inputs = quantized_lstm(600, 1, "forward", False, "b - - - -")
    assert assert_agrees(model, inputs, tmp_path, steps=2, step=2 / 255)["lstm f32"] == 1


BYTES = {"x": integers(np.uint8, 2, 6, 5, 4)}
SCALINGS = {"x_s": np.float32(0.02), "w_s": np.float32(0.01), "y_s": np.float32(0.05)}
SCALINGS |= {"x_z": np.uint8(120), "w_z": np.uint8(131), "y_z": np.uint8(99)}


def test_qlinear_conv_with_channels_last(tmp_path):
    constants = SCALINGS | {"w": integers(np.uint8, 3, 4, 2, 3), "b": np.int32([500, -9000, 0])}
    operands = "x x_s x_z w w_s w_z y_s y_z b"
    case = fused("QLinearConv", BYTES, constants, operands, channels_last=1, strides=[2, 1])
    assert assert_agrees(*case, tmp_path) == {"conv2d u8": 1}


def test_nhwc_max_pool(tmp_path):
    attributes = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 0, 0], "ceil_mode": 1}
    assert_agrees(*fused("NhwcMaxPool", BYTES, {}, "x", **attributes), tmp_path)


@pytest.mark.parametrize("result", ["y_s y_z", "x_s x_z"])
def test_qlinear_where(result, tmp_path):
    inputs = BYTES | {"c": real(6, 1, 4) > 0}
    constants = SCALINGS | {"w": integers(np.uint8, 5, 4)}
    case = fused("QLinearWhere", inputs, constants, f"c x x_s x_z w w_s w_z {result}")
    assert_agrees(*case, tmp_path, steps=1)


def test_qlinear_reduce_mean(tmp_path):
    """ONNX Runtime defines it, and has no kernel for it."""
    case = fused("QLinearReduceMean", BYTES, SCALINGS, "x x_s x_z y_s y_z", axes=[1], keepdims=0)
    nodes = [
        node("DequantizeLinear", "x x_s x_z", "f"),
        node("ReduceMean", "f", "r", axes=[1], keepdims=0),
        node("QuantizeLinear", "r y_s y_z"),
    ]
    (expected,) = peer_outputs(model_of(nodes, BYTES, SCALINGS, opset=13), BYTES)
    np.testing.assert_allclose(run(*case, tmp_path)[0].astype(int), expected, atol=1)


def test_an_integer_product_with_its_scales_in_the_other_order(tmp_path):
    constants = SCALINGS | {"w": integers(np.uint8, 4, 3), "columns": real(3) ** 2}
    case = fused("MatMulIntegerToFloat", BYTES, constants, "x w columns x_s x_z w_z")
    assert_agrees(*case, tmp_path)


def test_a_model_for_one_machine_is_refused_with_the_way_out(tmp_path):
    nodes = [node("com.microsoft.nchwc.ReorderInput", "x")]
    message = refusal(model_of(nodes, {"x": real(1, 8, 2, 2)}), tmp_path)
    assert "com.microsoft.nchwc.ReorderInput" in message
    assert "save it at the level ORT_ENABLE_EXTENDED" in message
