"""Dynamically quantized layers are a few workloads on the CPU, and exact at every length.

The oracle is NumPy: without VNNI, ONNX Runtime's u8 by i8 kernels saturate.
"""

import json

import numpy as np
import pytest
from harness import HOST_BACKEND, run_model
from onnx import TensorProto

import tenon

from .support import integers, model_of, node, peer_outputs, real, save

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
    x = {"x": inputs["x"]}
    codes, scale, zero = peer_outputs(model_of(LAYER[:1], x, {}, "q s z"), x)
    sums = (codes.astype(np.int64) - zero) @ (constants["w"].astype(np.int64) - constants["w_z"])
    product = sums.astype(np.float32) * (scale * constants["w_s"])
    return np.maximum(product + constants["bias"] + inputs["residual"], 0)


def with_any_length(model):
    for each in model.graph.input:
        each.type.tensor_type.shape.dim[1].dim_param = "length"
    return model


def kernels_of(model, inputs, directory):
    trace = directory / "trace.json"
    options = "--backend", HOST_BACKEND, "--profile", trace
    run_model(save(model, directory), inputs.values(), directory, *options)
    events = json.loads(trace.read_text())["traceEvents"]
    return [each["name"] for each in events if each["ph"] == "X" and "shapes" in each["args"]]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize("spread", [25, 90])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_layer_is_exact_at_every_length(dtype, spread, by_column, threads, tmp_path):
    constants = weights(dtype, spread, by_column)
    path = save(with_any_length(model_of(LAYER, layer_inputs(2), constants)), tmp_path)
    model = tenon.load(path, backends=[HOST_BACKEND], threads=threads)
    for length in (5, 1, 2, 3, 4, 6, 7, 8, 9, 205, 0, 11):
        inputs = layer_inputs(length)
        np.testing.assert_array_equal(model.run(inputs)[0], layer_result(constants, inputs))


@pytest.mark.parametrize("by_column", [False, True])
def test_a_layer_is_two_workloads(by_column, tmp_path):
    inputs = layer_inputs(5)
    model = model_of(LAYER, inputs, weights(np.int8, 25, by_column))
    assert len(kernels_of(model, inputs, tmp_path)) == 2


def tied_model(table, order):
    nodes = [
        node("Gather", "table ids", "codes"),
        node("DequantizeLinear", "codes scale zero", "x"),
        node("Transpose", "table", "turned", perm=order),
        node("DequantizeLinear", "turned scale zero", "w"),
        node("MatMul", "x w"),
    ]
    constants = {"table": table, "scale": np.float32(0.01), "zero": np.array(101, table.dtype)}
    return model_of(nodes, {"ids": np.int64([[1, 2]])}, constants)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("rows, order", [(COLUMNS, [1, 0]), (DEPTH, [1, 0]), (DEPTH, [0, 1])])
def test_a_tied_table_is_right_at_every_length(dtype, rows, order, tmp_path):
    table = integers(dtype, rows, DEPTH)
    path = save(with_any_length(tied_model(table, order)), tmp_path)
    model = tenon.load(path, backends=[HOST_BACKEND], threads=3)
    values = (table.astype(np.float64) - 101) * np.float32(0.01)
    for length in (5, 1, 2, 170, 0):
        ids = np.arange(length)[None] * 7 % rows
        expected = values[ids] @ values.transpose(order)
        np.testing.assert_allclose(model.run({"ids": ids})[0], expected, 1e-5, 1e-4)


def test_a_tied_table_stays_bytes(tmp_path):
    model = tied_model(integers(np.uint8, COLUMNS, DEPTH), [1, 0])
    assert kernels_of(model, {"ids": np.int64([[1, 2]])}, tmp_path)[-1] == "q8 weight only"
