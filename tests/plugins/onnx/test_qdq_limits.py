"""A QDQ node gives the float graph's result: on integers where they can, and else in floats."""

import numpy as np
import pytest
from harness import HOST_BACKEND, run_model
from onnx import TensorProto

from .support import assert_agrees, integers, model_of, node, real, save

# Each product's shapes for a depth of `k` and two output channels, and its axis of those.
PRODUCTS = {
    "conv2d": ("Conv", lambda k: ((1, k, 1, 1), (2, k, 1, 1)), 0, {}),
    "depthwise_conv2d": ("Conv", lambda k: ((1, 2, k), (2, 1, k)), 0, {"group": 2}),
    "conv3d": ("Conv", lambda k: ((1, k, 1, 1, 1), (2, k, 1, 1, 1)), 0, {}),
    "transpose_conv2d": ("ConvTranspose", lambda k: ((1, k, 1, 1), (k, 2, 1, 1)), 1, {}),
    "fully_connected": ("Gemm", lambda k: ((1, k), (k, 2)), 1, {}),
    "matmul": ("MatMul", lambda k: ((1, k), (k, 2)), 1, {}),
}
BIASED = [kernel for kernel in PRODUCTS if kernel != "matmul"]


def product(kernel, depth, scales, bias=None, bias_scale=None, weight=127, bias_is_input=False):
    """Inputs of 255 by weights of `weight`, with the `scales` of x, the weights and y."""
    op, shapes, axis, attributes = PRODUCTS[kernel]
    x_shape, w_shape = shapes(depth)
    inputs = {"x": np.full(x_shape, 255, np.uint8)}
    constants = {"w": np.full(w_shape, weight, np.int8), "y_z": np.uint8(128)}
    constants |= dict(zip(["x_s", "w_s", "y_s"], map(np.float32, scales), strict=True))
    nodes = [
        node("DequantizeLinear", "x x_s", "x_f"),
        node("DequantizeLinear", "w w_s", "w_f", axis=axis),
    ]
    if bias is not None:
        (inputs if bias_is_input else constants)["b" if bias_scale else "b_f"] = bias
    if bias_scale:
        constants["b_s"] = np.float32(bias_scale)
        nodes.append(node("DequantizeLinear", "b b_s", "b_f", axis=0))
    nodes.append(node(op, "x_f w_f" if bias is None else "x_f w_f b_f", "r", **attributes))
    return model_of([*nodes, node("QuantizeLinear", "r y_s y_z")], inputs, constants), inputs


@pytest.mark.parametrize("kernel", BIASED)
@pytest.mark.parametrize("sign, bias_is_input", [(1, False), (-1, False), (1, True)])
def test_a_bias_that_leaves_no_room_for_the_sum(kernel, sign, bias_is_input, tmp_path):
    bias = np.int32([sign * (2**31 - 1000), 5])
    scales = 0.02, [1e-8, 1e-3], 0.01
    case = product(kernel, 64, scales, bias, [2e-10, 2e-5], sign * 127, bias_is_input)
    assert assert_agrees(*case, tmp_path, steps=1)[f"{kernel} f32"] == 1


@pytest.mark.parametrize("kernel", PRODUCTS)
@pytest.mark.parametrize("depth, kind", [(65000, "u8"), (70000, "f32")])
def test_a_deep_sum_is_in_floats_only_if_it_can_overflow(kernel, depth, kind, tmp_path):
    case = product(kernel, depth, (2**-8, 2**-7, 1000))
    assert assert_agrees(*case, tmp_path, steps=1)[f"{kernel} {kind}"] == 1


@pytest.mark.parametrize("kernel", BIASED)
@pytest.mark.parametrize(
    "bias, bias_scale", [(np.int32([24, -22]), 0.01), (np.float32([0.24, -0.22]), None)]
)
@pytest.mark.parametrize("y_scale, kind", [(0.05, "f32"), (5, "u8")])
def test_a_fine_bias_is_rounded_only_if_the_output_hides_that(
    kernel, bias, bias_scale, y_scale, kind, tmp_path
):
    case = product(kernel, 1, (0.5, 1, y_scale), bias, bias_scale, weight=0)
    assert assert_agrees(*case, tmp_path)[f"{kernel} {kind}"] == 1


def test_a_large_bias_that_fits_stays_in_integers(tmp_path):
    bias = np.int32([2**31 - 2**22, -(2**31) + 2**22])
    case = product("conv2d", 64, (2**-16, 2**-16, 0.01), bias, 2**-32)
    assert assert_agrees(*case, tmp_path, steps=1)["conv2d u8"] == 1


def test_a_multiplier_beyond_f32(tmp_path):
    assert_agrees(*product("matmul", 2, (1e10, 1e10, 1e-30)), tmp_path)


@pytest.mark.parametrize("alpha, beta", [(0.5, 1.0), (1.0, 0.25), (1.0, 0.0), (-2.0, 3.0)])
def test_gemm_with_factors(alpha, beta, tmp_path):
    model, inputs = product("fully_connected", 3, (0.01, 0.01, 0.2), np.int32([9e4, -7e4]), 1e-4)
    model.graph.node[-2].CopyFrom(node("Gemm", "x_f w_f b_f", "r", alpha=alpha, beta=beta))
    assert_agrees(model, inputs, tmp_path, steps=1)


def test_a_mean_whose_sum_passes_32_bits(tmp_path):
    inputs = {"x": np.full((1, 1, 2**12, 2**11 + 2**7), 255, np.uint8)}
    nodes = [
        node("DequantizeLinear", "x s", "x_f"),
        node("GlobalAveragePool", "x_f", "r"),
        node("QuantizeLinear", "r s"),
    ]
    path = save(model_of(nodes, inputs, {"s": np.float32(1)}), tmp_path)
    assert run_model(path, inputs.values(), tmp_path, "--backend", HOST_BACKEND)[0].item() == 255


@pytest.mark.parametrize("scale, kind", [(2**-20, "u8"), (2**-36, "f32")])
def test_a_softmax_with_fine_steps(scale, kind, tmp_path):
    inputs = {"x": np.arange(256, dtype=np.uint8)}
    nodes = [
        node("DequantizeLinear", "x x_s", "x_f"),
        node("Softmax", "x_f", "r"),
        node("QuantizeLinear", "r y_s"),
    ]
    model = model_of(nodes, inputs, {"x_s": np.float32(0.1), "y_s": np.float32(scale)})
    assert assert_agrees(model, inputs, tmp_path, steps=1)[f"softmax {kind}"] == 1


@pytest.mark.parametrize("dtype", [np.uint16, np.int16])
@pytest.mark.parametrize("domain", ["", "com.microsoft."])
@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("parameters_are_inputs", [False, True])
def test_16_bit_values(dtype, domain, channels, parameters_are_inputs, tmp_path):
    inputs = {"x": 4 * real(50, 3), "given": integers(dtype, 50, 3)}
    parameters = {
        "s": np.asarray(1e-4 + real(*channels) ** 2 / 1e4),
        "z": integers(dtype, *channels),
    }
    nodes = [
        node(f"{domain}QuantizeLinear", "x s z", "q", axis=1),
        node(f"{domain}DequantizeLinear", "q s z", axis=1),
        node(f"{domain}DequantizeLinear", "given s z", "v", axis=1),
    ]
    if parameters_are_inputs:
        inputs, parameters = inputs | parameters, {}
    assert_agrees(model_of(nodes, inputs, parameters, "y q v"), inputs, tmp_path)


def test_u16_without_a_zero_point(tmp_path):
    inputs = {"x": 4 * real(50)}
    nodes = [
        node("QuantizeLinear", "x s", "q", output_dtype=TensorProto.UINT16),
        node("DequantizeLinear", "q s"),
    ]
    model = model_of(nodes, inputs, {"s": np.float32(1e-4)}, "y q")
    assert_agrees(model, inputs, tmp_path)


def test_u16_between_two_nodes_needs_no_backend_that_knows_it(tmp_path):
    inputs = {"x": real(50)}
    nodes = [node("QuantizeLinear", "x s z", "q"), node("DequantizeLinear", "q s z")]
    model = model_of(nodes, inputs, {"s": np.float32(1e-4), "z": np.uint16(30000)})
    assert assert_agrees(model, inputs, tmp_path) == {"quantize i16": 1, "dequantize f32": 1}


@pytest.mark.parametrize("zero_point", [np.int8(3), np.uint16(30000)])
def test_an_f16_value_is_divided_by_its_scale_in_f32(zero_point, tmp_path):
    inputs = {"x": real(2000).astype(np.float16)}
    constants = {"s": np.float16(8.3 / 256**zero_point.itemsize), "z": zero_point}
    assert_agrees(model_of([node("QuantizeLinear", "x s z")], inputs, constants), inputs, tmp_path)
