"""Integers of 4 and 2 bits, as ONNX Runtime's quantizer writes them."""

import ml_dtypes
import numpy as np
import pytest
from harness import tenon as command
from onnx import TensorProto, helper, numpy_helper

import tenon

from .support import assert_agrees, model_of, node, real, refusal, save

TYPES = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
each_type = pytest.mark.parametrize("dtype", TYPES)


def codes(dtype, *shape):
    bounds = ml_dtypes.iinfo(dtype)
    generator = np.random.default_rng(shape)
    return generator.integers(bounds.min, bounds.max, shape, endpoint=True).astype(dtype)


@each_type
@pytest.mark.parametrize("shape, block", [((), 0), ((3,), 0), ((3, 3), 2)])
def test_weights_are_dequantized(dtype, shape, block, tmp_path):
    constants = {"w": codes(dtype, 5, 3), "s": abs(real(*shape)), "z": codes(dtype, *shape)}
    weights = node("DequantizeLinear", "w s z", "v", axis=0 if block else 1, block_size=block)
    inputs = {"x": real(2, 5)}
    model = model_of([weights, node("MatMul", "x v")], inputs, constants, opset=25)
    assert_agrees(model, inputs, tmp_path)


def test_weights_may_lie_in_the_field_of_integers(tmp_path):
    inputs = {"x": real(3)}
    nodes = [node("Cast", "w", "v", to=TensorProto.FLOAT), node("Add", "x v")]
    model = model_of(nodes, inputs)
    model.graph.initializer.append(helper.make_tensor("w", TensorProto.INT4, [3], [-8, 7, -1]))
    assert_agrees(model, inputs, tmp_path)


@each_type
@pytest.mark.parametrize("has_zero_point", [False, True])
def test_a_result_saturates_to_its_own_type(dtype, has_zero_point, tmp_path):
    constants = {"s": np.float32(0.1), "z": np.array(1, dtype)}
    scaling = "s z" if has_zero_point else "s"
    stated = 0 if has_zero_point else helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    nodes = [
        node("QuantizeLinear", f"x {scaling}", "q", output_dtype=stated),
        node("DequantizeLinear", f"q {scaling}"),
    ]
    inputs = {"x": real(7, 9)}
    assert_agrees(model_of(nodes, inputs, constants, opset=25), inputs, tmp_path)


def test_a_convolution_by_such_weights_runs_on_integers(tmp_path):
    constants = {"w": codes(ml_dtypes.int4, 3, 3, 3, 3), "s": np.float32(0.05), "z": np.uint8(128)}
    nodes = [
        node("QuantizeLinear", "x s z", "q"),
        node("DequantizeLinear", "q s z", "a"),
        node("DequantizeLinear", "w s", "v"),
        node("Conv", "a v", "b"),
        node("QuantizeLinear", "b s z"),
    ]
    inputs = {"x": real(1, 3, 5, 5)}
    kernels = assert_agrees(model_of(nodes, inputs, constants), inputs, tmp_path, steps=1)
    assert any("conv2d" in kernel and "u8" in kernel for kernel in kernels), kernels


def typed(model, dtype, *names):
    for each in [*model.graph.input, *model.graph.output]:
        if each.name in names:
            each.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return model


@each_type
def test_a_cast_rounds_and_keeps_the_low_bits(dtype, tmp_path):
    to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    inputs = {"x": np.arange(-20, 20, 0.25, np.float32), "i": np.arange(-300, 300, 7)}
    nodes = [node("Cast", "x", "a", to=to), node("CastLike", "i a", "b")]
    nodes += [node("Cast", "a", "y", to=TensorProto.FLOAT), node("Cast", "b", "z", to=6)]
    assert_agrees(model_of(nodes, inputs, outputs="y z", opset=25), inputs, tmp_path)


@each_type
def test_inputs_and_outputs_take_a_byte_for_each_element(dtype, tmp_path):
    inputs = {"x": real(5, 3) * 9, "z": codes(dtype, 3)}
    nodes = [node("Transpose", "z", "moved"), node("QuantizeLinear", "x s moved")]
    model = typed(model_of(nodes, inputs, {"s": np.ones(3, "f4")}, opset=25), dtype, "y")
    bounds = ml_dtypes.iinfo(dtype)
    expected = np.clip(np.rint(inputs["x"]) + inputs["z"].astype(int), bounds.min, bounds.max)
    (y,) = tenon.load(model.SerializeToString()).run(inputs)
    assert y.dtype == ("i1" if bounds.min else "u1")
    np.testing.assert_array_equal(y, expected)
    files = [tmp_path / f"{name}.pb" for name in inputs]
    for file, x in zip(files, inputs.values(), strict=True):
        file.write_bytes(numpy_helper.from_array(x).SerializeToString())
    command("run", save(model, tmp_path), "-i", files[0], "-i", files[1], "-o", tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), expected)


def test_other_ops_refuse_them(tmp_path):
    constants = {"z": np.array(1, ml_dtypes.int4)}
    model = model_of([node("Add", "x z")], {"x": real(4)}, constants)
    assert "unsupported type int4" in refusal(model, tmp_path, "bench")


def test_a_tensor_of_the_wrong_length_is_refused(tmp_path):
    constants = {"w": codes(ml_dtypes.int4, 5)}
    model = model_of([node("DequantizeLinear", "w x")], {"x": real()}, constants)
    model.graph.initializer[0].raw_data = b"\0\0"
    assert "holds 2 bytes, but its shape needs 3" in refusal(model, tmp_path)
