"""Weights that are quantized in blocks stay packed, and agree with ONNX Runtime and NumPy."""

import json
import math

import ml_dtypes
import numpy as np
import pytest
from harness import HOST_BACKEND
from onnx import numpy_helper

import tenon

from .support import (
    assert_agrees,
    integers,
    ints,
    model_of,
    node,
    peer_outputs,
    real,
    refusal,
    run,
    save,
)

ROWS = np.array([[4, 0, 2], [-1, 1, 4]])


def codes(dtype, *shape, seed=0):
    bounds = ml_dtypes.iinfo(dtype)
    generator = np.random.default_rng([seed, *shape])
    return generator.integers(bounds.min, bounds.max, shape, endpoint=True).astype(dtype)


def n_bits(x, bits=4, block_size=32, operands="x w s z - b", replaced=(), **attributes):
    """A MatMulNBits with 5 columns, and its inputs."""
    blocks = -(-x.shape[-1] // (block_size or 1))
    constants = {
        "w": integers(np.uint8, 5, blocks, block_size * bits // 8),
        "s": real(5, blocks).astype(x.dtype),
        "z": integers(np.uint8, 5, -(-blocks * bits // 8)),
        "f": (3 * real(5, blocks, seed=1)).astype(x.dtype),
        "b": real(5).astype(x.dtype),
    } | dict(replaced)
    sizes = {"K": x.shape[-1], "N": 5, "bits": bits, "block_size": block_size} | attributes
    nodes = [node("com.microsoft.MatMulNBits", operands, **sizes)]
    return model_of(nodes, {"x": x}, constants), {"x": x}


def gather(constants, indices=ROWS, **attributes):
    operands = "w x s z" if "z" in constants else "w x s"
    nodes = [node("com.microsoft.GatherBlockQuantized", operands, **attributes)]
    return model_of(nodes, {"x": indices}, constants), {"x": indices}


def kernels_in(trace):
    return [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]


def ops_of(kernels):
    return {kernel.split()[0] for kernel in kernels}


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zero_points", ["-", "z"])
@pytest.mark.parametrize(("shape", "block_size"), [((75,), 16), ((2, 3, 96), 32)], ids=str)
def test_matmul_n_bits(bits, zero_points, shape, block_size, tmp_path):
    case = n_bits(real(*shape), bits, block_size, f"x w s {zero_points} - b", weight_prepacked=0)
    assert ops_of(assert_agrees(*case, tmp_path)) == {"block_matmul"}


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("zero_points", ["z", "f"])
def test_matmul_n_bits_with_each_type(dtype, zero_points, tmp_path):
    case = n_bits(real(3, 80).astype(dtype), operands=f"x w s {zero_points} - b")
    assert_agrees(*case, tmp_path, steps=dtype == np.float16, step=0.25)


@pytest.mark.parametrize("operands", ["x w s", "x w s - - b"])
def test_matmul_n_bits_without_weights_gives_its_bias(operands, tmp_path):
    empty = {"w": np.zeros((0, 2, 16), np.uint8)}
    assert_agrees(*n_bits(real(3, 64), operands=operands, replaced=empty), tmp_path)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_gather_from_a_table_of_bytes(bits, has_zero_points, tmp_path):
    constants = {"w": integers(np.uint8, 5, 40 * bits // 8), "s": real(5, 3)}
    if has_zero_points:
        constants["z"] = integers(np.uint8, 5, -(-3 * bits // 8), seed=1)
    kernels = assert_agrees(*gather(constants, bits=bits, block_size=16), tmp_path)
    assert ops_of(kernels) == {"block_gather"}


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("scale_type", [np.float32, np.float16])
def test_gather_from_a_table_of_4_bits(dtype, has_zero_points, scale_type, tmp_path):
    constants = {"w": codes(dtype, 5, 40), "s": real(5, 3).astype(scale_type)}
    if has_zero_points:
        constants["z"] = codes(dtype, 5, 3)
    kernels = assert_agrees(*gather(constants, block_size=16), tmp_path)
    assert ops_of(kernels) == {"block_gather"}


@pytest.mark.parametrize(
    ("shape", "gather_axis", "quantize_axis"),
    [((5, 33), 0, 1), ((40, 6), 0, 0), ((20, 5), 1, 0), ((5, 2, 24), 0, -1)],
    ids=str,
)
def test_gather_along_other_axes(shape, gather_axis, quantize_axis, tmp_path):
    blocks = list(shape)
    blocks[quantize_axis] = -(-shape[quantize_axis] // 16)
    constants = {"w": codes(ml_dtypes.int4, *shape), "s": real(*blocks)}
    constants["z"] = codes(ml_dtypes.int4, *blocks)
    axes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis}
    assert_agrees(*gather(constants, block_size=16, **axes), tmp_path)


@pytest.mark.parametrize("backend", [HOST_BACKEND, "ref"])
@pytest.mark.parametrize("index", [5, -6])
def test_an_index_outside_the_table_is_an_error(index, backend, tmp_path):
    constants = {"w": integers(np.uint8, 5, 16), "s": real(5, 2)}
    model, _ = gather(constants, ints(0), block_size=16)
    with pytest.raises(tenon.InvalidError, match=f"index {index} is outside .* 5$"):
        tenon.load(save(model, tmp_path), backend).run([index])


def tied_model():
    """A table of 500 by 256, as onnxruntime-genai's builder ties it."""
    sizes = {"bits": 4, "block_size": 32}
    nodes = [
        node("Reshape", "w shape", "table"),
        node("com.microsoft.GatherBlockQuantized", "table x s z", "rows", **sizes),
        node("com.microsoft.MatMulNBits", "rows w s z", K=256, N=500, **sizes),
    ]
    constants = {"w": integers(np.uint8, 500, 8, 16), "s": real(500, 8), "shape": ints(500, 128)}
    constants["z"] = integers(np.uint8, 500, 4)
    return model_of(nodes, {"x": ROWS}, constants)


def test_a_table_that_is_tied_to_a_product(tmp_path):
    kernels = assert_agrees(tied_model(), {"x": ROWS}, tmp_path)
    assert ops_of(kernels) == {"block_gather", "block_matmul"}


def test_a_tied_table_is_held_once(tmp_path):
    path = save(tied_model(), tmp_path)
    model = tenon.load(path, HOST_BACKEND)
    model.run(ROWS)
    assert 0.9 < model.statistics().packed_bytes / path.stat().st_size < 1.2


def test_the_primitives_unpack_a_product_once_and_only_the_rows_of_a_gather(tmp_path):
    model = tenon.load(save(tied_model(), tmp_path), "ref", options={"ref.primitives": 1})
    (expected,) = peer_outputs(tied_model(), {"x": ROWS})
    np.testing.assert_allclose(model.run(ROWS)[0], expected, 0, 1e-5 * np.abs(expected).max())
    trace = tmp_path / "trace.json"
    run(tied_model(), {"x": ROWS}, tmp_path, "--option", "ref.primitives=1", "--profile", trace)
    results = [event["args"]["shapes"].split()[-2] for event in kernels_in(trace)]
    assert max(math.prod(map(int, shape.split("x"))) for shape in results) == expected.size


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("grouping", ["in order", "shuffled", "uneven"])
def test_matmul_n_bits_with_group_indices(bits, grouping, tmp_path):
    generator = np.random.default_rng(bits)
    groups = {
        "in order": np.arange(75) // 16,
        "shuffled": generator.permutation(75) // 16,
        "uneven": generator.integers(0, 5, 75),
    }[grouping].astype(np.int32)
    x = real(3, 75)
    model, inputs = n_bits(x, bits, 16, "x w s f g", {"g": groups})
    given = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    fields = (given["w"][..., None] >> np.arange(0, 8, bits)) % 2**bits
    weights = (fields.reshape(5, -1)[:, :75] - given["f"][:, groups]) * given["s"][:, groups]
    expected = x @ weights.T
    np.testing.assert_allclose(
        run(model, inputs, tmp_path)[0], expected, 0, 1e-5 * np.ptp(expected)
    )


def dequantized(dtype, shape, axis, block_size, has_zero_points=True, scale_type=np.float32):
    """A DequantizeLinear that gives "w", its constants, and NumPy's result.

    Without a `block_size`, there is a scale for each index of `axis`, or one if that is None.
    """
    constants = {"q": codes(dtype, *shape)}
    sizes = [] if axis is None else [shape[axis]]
    if block_size:
        sizes = list(shape)
        sizes[axis] = -(-shape[axis] // block_size)
    constants["s"] = np.asarray(real(*sizes) / 8, scale_type)
    if has_zero_points:
        constants["z"] = np.asarray(codes(dtype, *sizes, seed=1))

    def spread(values):
        values = np.asarray(values).astype(np.float64)
        if block_size:
            return values.take(np.arange(shape[axis]) // block_size, axis) if values.ndim else 0
        return values[:, None] if axis == 0 and values.ndim else values

    weights = (constants["q"].astype(int) - spread(constants.get("z", 0))) * spread(constants["s"])
    attributes = {"axis": axis or 0, "block_size": block_size}
    return node("DequantizeLinear", " ".join(constants), "w", **attributes), constants, weights


def assert_gives(expected, nodes, x, constants, directory, tolerance=1e-5):
    """Returns the ops that ran."""
    trace = directory / "trace.json"
    model = model_of(nodes, {"x": x}, constants, opset=25)
    (y,) = run(model, {"x": x}, directory, "--profile", trace)
    assert y.shape == expected.shape
    np.testing.assert_allclose(y, expected, 0, tolerance * np.abs(expected).max())
    return {event["name"] for event in kernels_in(trace)}


CODE_TYPES = [ml_dtypes.int2, ml_dtypes.uint2, ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8]


@pytest.mark.parametrize("dtype", CODE_TYPES)
@pytest.mark.parametrize(("shape", "has_zero_points"), [((64, 40), False), ((37, 7), True)])
def test_dequantized_blocks_before_a_matmul(dtype, shape, has_zero_points, tmp_path):
    dequantize, constants, w = dequantized(dtype, shape, 0, 16, has_zero_points)
    x = real(2, 3, shape[0])
    nodes = [dequantize, node("MatMul", "x w")]
    assert assert_gives(x @ w, nodes, x, constants, tmp_path) == {"block_matmul"}


@pytest.mark.parametrize("dtype", CODE_TYPES)
@pytest.mark.parametrize(("depth", "has_zero_points"), [(48, True), (37, False)])
def test_dequantized_blocks_that_are_gathered_and_tied(dtype, depth, has_zero_points, tmp_path):
    dequantize, constants, w = dequantized(dtype, (9, depth), 1, 16, has_zero_points)
    nodes = [dequantize, node("Gather", "w x", "rows"), node("Transpose", "w", "t")]
    nodes.append(node("MatMul", "rows t"))
    ops = assert_gives(w[ROWS] @ w.T, nodes, ROWS, constants, tmp_path)
    assert ops == {"block_gather", "block_matmul"}


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("alpha", [1.0, 0.5])
def test_dequantized_blocks_before_a_gemm(transposed, alpha, tmp_path):
    dequantize, constants, w = dequantized(ml_dtypes.int4, (40, 40), transposed, 16)
    x, bias = real(3, 40), real(1, 40)
    nodes = [dequantize, node("Gemm", "x w b", transB=transposed, alpha=alpha)]
    expected = alpha * x @ (w.T if transposed else w) + bias
    assert "block_matmul" in assert_gives(expected, nodes, x, constants | {"b": bias}, tmp_path)


@pytest.mark.parametrize(
    ("axis", "block_size", "is_packed"),
    [(1, 0, True), (None, 0, True), (0, 64, True), (0, 0, False), (1, 16, False)],
)
def test_other_scalings_of_4_bits_before_a_matmul(axis, block_size, is_packed, tmp_path):
    dequantize, constants, w = dequantized(ml_dtypes.uint4, (32, 32), axis, block_size)
    x = real(3, 32)
    ops = assert_gives(x @ w, [dequantize, node("MatMul", "x w")], x, constants, tmp_path)
    assert ("block_matmul" in ops) == is_packed


def test_dequantized_blocks_of_f16(tmp_path):
    dequantize, constants, w = dequantized(ml_dtypes.int4, (9, 32), 1, 16, scale_type=np.float16)
    nodes = [dequantize, node("Gather", "w x", "rows"), node("Gemm", "rows w", transB=1)]
    ops = assert_gives(w[ROWS[0]] @ w.T, nodes, ROWS[0], constants, tmp_path, tolerance=2**-9)
    assert {"block_gather", "block_matmul"} <= ops


@pytest.mark.parametrize(
    ("replaced", "attributes", "message"),
    [
        ({"w": integers(np.uint8, 5, 2, 15)}, {}, "weights have 150 elements, where 5 rows of 32"),
        ({"w": integers(np.int8, 5, 2, 16)}, {}, "the packed weights are i8, not u8"),
        ({"s": real(5, 3)}, {}, "the scales have 15 elements, where 5 rows of 2 are needed"),
        ({"s": integers(np.int32, 5, 2)}, {}, "scales is i32"),
        ({"z": integers(np.uint8, 4)}, {}, "zero points have 4 elements, where 5 rows of 1"),
        ({"z": real(5, 1)}, {}, "zero points have 5 elements, where 5 rows of 2"),
        ({"b": real(4)}, {}, "the bias"),
        ({"g": np.arange(64, dtype=np.int32)}, {}, "g_idx names block 2 of 2"),
        ({"g": np.zeros(63, np.int32)}, {}, "the group indices have 63 elements"),
        ({}, {"block_size": 0}, '"block_size" must be given, and positive'),
        ({}, {"bits": 3}, "3 bits; 2, 4 and 8 are supported"),
        ({}, {"K": 96}, "last axis is not K, 96"),
        ({}, {"N": 2**31 - 1}, "where 2147483647 rows of 32 are needed"),
    ],
)
def test_a_damaged_product_is_refused(replaced, attributes, message, tmp_path):
    operands = "x w s z g b" if "g" in replaced else "x w s z - b"
    model, _ = n_bits(real(3, 64), operands=operands, replaced=replaced, **attributes)
    assert message in refusal(model, tmp_path, "bench")


@pytest.mark.parametrize(
    ("replaced", "attributes", "message"),
    [
        ({"s": real(5, 3)}, {}, "scales"),
        ({"s": real(4, 2)}, {}, "scales"),
        ({"s": real(10)}, {}, "where rank 2 is needed"),
        ({"z": integers(np.uint8, 5, 2)}, {}, "zero points have 10 elements, where 5 rows of 1"),
        ({"w": real(5, 16)}, {}, "the packed weights are f32, not u8"),
        ({"w": codes(ml_dtypes.int4, 5, 32), "z": codes(ml_dtypes.int4, 5, 1)}, {}, "zero points"),
        ({"w": codes(ml_dtypes.int4, 5, 33)}, {}, "are 5x2 f32, where blocks of 16 need 5x3"),
        ({}, {"block_size": 0}, '"block_size"'),
        ({}, {"bits": 0}, "0 bits; 2, 4 and 8 are supported"),
        ({}, {"quantize_axis": 2}, "there is no axis 2 in rank 2"),
    ],
)
def test_a_damaged_table_is_refused(replaced, attributes, message, tmp_path):
    constants = {"w": integers(np.uint8, 5, 16), "s": real(5, 2)} | replaced
    model, _ = gather(constants, **{"block_size": 16} | attributes)
    assert message in refusal(model, tmp_path, "bench")


@pytest.mark.parametrize("name", ["s", "z"])
def test_damaged_blocks_before_a_matmul_are_refused(name, tmp_path):
    dequantize, constants, _ = dequantized(ml_dtypes.int4, (48, 8), 0, 16)
    constants[name] = constants[name][:2]
    model = model_of([dequantize, node("MatMul", "x w")], {"x": real(3, 48)}, constants)
    assert "where blocks of 16 need 3x8" in refusal(model, tmp_path, "bench")
