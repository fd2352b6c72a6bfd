"""Dynamically quantized layers are a few workloads on the CPU, and exact at every length.

The oracle is NumPy: without VNNI, ONNX Runtime's u8 by i8 kernels saturate.
"""

import numpy as np
import onnx
import pytest
from harness import HOST_BACKEND
from onnx import TensorProto, helper
from onnx_models import save_model

import tenon


def real(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def node(op, inputs, outputs="y", **attributes):
    return helper.make_node(op, inputs.split(), outputs.split(), **attributes)


DEPTH, COLUMNS = 203, 150
LAYER = [
    node("DynamicQuantizeLinear", "x", "q s z"),
    node("Mul", "s w_s", "scales"),
    node("MatMulInteger", "q w z w_z", "sums"),
    node("Cast", "sums", "whole", to=TensorProto.FLOAT),
    node("Mul", "whole scales", "product"),
    node("Add", "bias product", "biased"),
    node("Add", "biased residual", "sum"),
    node("Relu", "sum"),
]


def weights(dtype, spread, by_column):
    """With a spread of 25 a few neighbours would overflow 16 bits, and with 90 most would."""
    generator = np.random.default_rng(spread)
    shape = (COLUMNS,) if by_column else ()
    limits = np.iinfo(dtype)
    zero = np.asarray(generator.integers(110, 146, shape) + limits.min, dtype)
    spreads = np.where(np.arange(COLUMNS) < 100, spread, 10)
    codes = np.rint(generator.normal(zero, spreads, (DEPTH, COLUMNS))).clip(limits.min, limits.max)
    codes[8:16, 120], codes[-8:, -1] = limits.max, limits.min
    scales = np.asarray(generator.uniform(0.001, 0.01, shape), np.float32)
    return {"w": codes.astype(dtype), "w_z": zero, "w_s": scales, "bias": real(COLUMNS)}


def layer_inputs(length):
    """Most codes are near 255, where products are largest."""
    return {"x": 1 - abs(real(1, length, DEPTH)) ** 4 / 100, "residual": real(1, length, COLUMNS)}


def layer_result(constants, inputs):
    x = inputs["x"]
    scale = (x.max(initial=0) - x.min(initial=0)) / np.float32(255) or np.float32(1)
    zero = int(np.rint(-x.min(initial=0) / scale))
    codes = (np.rint(x / scale) + zero).clip(0, 255)
    sums = (codes.astype(np.int64) - zero) @ (constants["w"].astype(np.int64) - constants["w_z"])
    product = sums.astype(np.float32) * (scale * constants["w_s"])
    return np.maximum(product + constants["bias"] + inputs["residual"], 0)


def with_any_length(directory, nodes, inputs, constants):
    path = save_model(directory, nodes, inputs, constants, ["y"])
    model = onnx.load(path)
    for each in model.graph.input:
        each.type.tensor_type.shape.dim[1].dim_param = "length"
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize("spread", [25, 90])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_layer_is_exact_at_every_length(dtype, spread, by_column, threads, tmp_path):
    constants = weights(dtype, spread, by_column)
    path = with_any_length(tmp_path, LAYER, layer_inputs(2), constants)
    model = tenon.load(path, HOST_BACKEND, threads=threads)
    for length in (5, 1, 2, 3, 4, 6, 7, 8, 9, 205, 0, 11):
        inputs = layer_inputs(length)
        np.testing.assert_array_equal(model.run(inputs)[0], layer_result(constants, inputs))


@pytest.mark.parametrize("by_column", [False, True])
def test_a_layer_is_two_workloads(by_column, tmp_path):
    path = save_model(tmp_path, LAYER, layer_inputs(5), weights(np.int8, 25, by_column), ["y"])
    assert len({each.step for each in tenon.load(path, HOST_BACKEND).plan().nodes}) == 2


def tied_model(table, order):
    nodes = [
        node("Gather", "table ids", "codes"),
        node("DequantizeLinear", "codes scale zero", "x"),
        node("Transpose", "table", "turned", perm=order),
        node("DequantizeLinear", "turned scale zero", "w"),
        node("MatMul", "x w"),
    ]
    scale, zero = np.array(0.01, np.float32), np.array(101, table.dtype)
    return nodes, {"ids": np.int64([[1, 2]])}, {"table": table, "scale": scale, "zero": zero}


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("rows, order", [(COLUMNS, [1, 0]), (DEPTH, [1, 0]), (DEPTH, [0, 1])])
def test_a_tied_table_is_right_at_every_length(dtype, rows, order, tmp_path):
    table = (40 * real(rows, DEPTH)).astype(int).astype(dtype)
    path = with_any_length(tmp_path, *tied_model(table, order))
    model = tenon.load(path, HOST_BACKEND, threads=3)
    values = (table.astype(np.float64) - 101) * np.float32(0.01)
    for length in (5, 1, 2, 170, 0):
        ids = np.arange(length)[None] * 7 % rows
        expected = values[ids] @ values.transpose(order)
        np.testing.assert_allclose(model.run({"ids": ids})[0], expected, 1e-5, 1e-4)


def test_a_tied_table_is_held_once_as_bytes(tmp_path):
    table = np.ones((512, 256), np.uint8)
    model = tenon.load(save_model(tmp_path, *tied_model(table, [1, 0]), ["y"]), HOST_BACKEND)
    assert [each.op for each in model.plan().nodes] == ["block_gather", "block_matmul"]
    assert table.nbytes <= model.statistics().packed_bytes < 1.25 * table.nbytes
