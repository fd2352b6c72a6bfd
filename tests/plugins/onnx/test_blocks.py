"""Weights that are quantized in blocks stay packed, and agree with ONNX Runtime and NumPy."""

import ml_dtypes
import numpy as np
import pytest

from .support import assert_agrees, integers, ints, model_of, node, real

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


def test_a_table_that_is_tied_to_a_product(tmp_path):
    sizes = {"bits": 4, "block_size": 32}
    nodes = [
        node("Reshape", "w shape", "table"),
        node("com.microsoft.GatherBlockQuantized", "table x s", "rows", **sizes),
        node("com.microsoft.MatMulNBits", "rows w s", K=64, N=50, **sizes),
    ]
    constants = {"w": integers(np.uint8, 50, 2, 16), "s": real(50, 2), "shape": ints(50, 32)}
    kernels = assert_agrees(model_of(nodes, {"x": ROWS}, constants), {"x": ROWS}, tmp_path)
    assert ops_of(kernels) == {"block_gather", "block_matmul"}
