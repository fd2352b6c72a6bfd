"""Blockwise and dynamic-range weights stay packed, and give the results of their real values."""

import json
import os

import numpy as np
import pytest
from harness import BUILD, run_model, tenon

from .case import F32, PACKED, RELU, RNG, blockwise, const, given, out, packed, rand, weights
from .generator import Op, Subgraph, Tensor, model_bytes, options
from .oracle import assert_agree, invoke, reference

BACKEND = os.environ.get("TENON_TEST_BACKEND", "ref")


@pytest.fixture(autouse=True)
def seeded():
    RNG.bit_generator.state = np.random.PCG64(0).state


@pytest.fixture
def check(saved, tmp_path):
    """Compares the result of some ops with NumPy's, and returns the block ops of their plan."""

    def run(ops, expected, *others):
        subgraph = Subgraph(ops)
        path = saved(model_bytes(subgraph, *others))
        inputs = [tensor.data for tensor in subgraph.inputs]
        outputs = run_model(path, inputs, tmp_path, "--backend", BACKEND)
        assert_agree(outputs, [expected.astype(np.float32)])
        plan = json.loads(tenon("plan", path, "--json", "--backend", "ref").stdout).values()
        return [entry["op"] for entry in plan if entry["op"].startswith("block")]

    return run


def dynamic_range(kind, shape, axis=None, zero_point=0):
    values = PACKED[kind][1] if kind in PACKED else range(-127, 128)
    codes = RNG.integers(values.start, values.stop, shape)
    scales = RNG.uniform(0.1, 0.5, 1 if axis is None else shape[axis]) / len(values)
    scales = scales.astype(np.float32)
    tensor = packed(kind, codes) if kind in PACKED else const(codes, kind)
    real = (codes - zero_point) * (scales[:, None] if axis == 0 else scales)
    return tensor.but(scale=scales, axis=axis or 0, zero_point=zero_point), real


MATRICES = {
    "int4-blocks": lambda: blockwise("int4", (6, 64), 32),
    "int8-blocks": lambda: blockwise("int8", (6, 64), 16),
    "int2-blocks": lambda: blockwise("int2", (6, 64), 32),
    "uint4-blocks": lambda: blockwise("uint4", (6, 64), 32),
    "int8-zero-points": lambda: blockwise("int4", (6, 64), 32, "int8"),
    "int32-zero-points": lambda: blockwise("uint4", (6, 64), 32, "int32"),
    "rows-of-half-bytes": lambda: blockwise("int4", (5, 37), 16),
    "blocks-of-several-rows": lambda: blockwise("int4", (7, 64), (4, 32), "int8"),
    "int8-per-tensor": lambda: dynamic_range("int8", (512, 128)),
    "int8-per-row": lambda: dynamic_range("int8", (512, 128), 0),
    "int4-per-row": lambda: dynamic_range("int4", (512, 129), 0),
    "int2-per-row": lambda: dynamic_range("int2", (512, 128), 0),
    "int4-zero-point": lambda: dynamic_range("int4", (512, 128), 0, zero_point=3),
}


def dense(x, w, bias=None, **settings):
    return Op("FULLY_CONNECTED", [x, w, bias], [out()], options("FullyConnected", **settings))


def activations(*shape):
    return rand(F32, *shape, low=-1, high=1)


@pytest.mark.parametrize("form", MATRICES)
def test_fully_connected(form, check):
    w, real = MATRICES[form]()
    x, bias = activations(2, 3, w.shape[1]), weights(F32, w.shape[0])
    expected = np.maximum(x.data @ real.T + bias.data, 0).reshape(6, -1)
    assert check([dense(x, w, bias, fusedActivationFunction=RELU)], expected) == ["block_matmul"]


@pytest.mark.parametrize("form", MATRICES)
def test_embedding_lookup(form, check):
    table, real = MATRICES[form]()
    ids = given([4, 0, 3, 3])
    assert check([Op("EMBEDDING_LOOKUP", [ids, table], [out()])], real[ids.data]) == [
        "block_gather"
    ]


@pytest.mark.parametrize(
    ("matrix", "transposed", "stays_packed"),
    [
        (MATRICES["int4-blocks"], True, True),
        (lambda: blockwise("int4", (1, 64, 5), (1, 16, 1), "int8"), False, True),
        (lambda: dynamic_range("int8", (128, 512), 1), False, True),
        (lambda: dynamic_range("int4", (128, 512)), False, True),
        (MATRICES["int4-blocks"], False, False),
        (lambda: blockwise("int4", (2, 5, 32), 16, "int8"), True, False),
    ],
)
def test_batch_matmul(matrix, transposed, stays_packed, check):
    w, real = matrix()
    real = real.swapaxes(-1, -2) if transposed else real
    x = activations(2, 3, real.shape[-2])
    product = Op("BATCH_MATMUL", [x, w], [out()], options("BatchMatMul", adjY=transposed))
    assert check([product], x.data @ real) == ["block_matmul"] * stays_packed


@pytest.mark.parametrize("form", ["int4-blocks", "int8-per-row", "int4-zero-point"])
def test_a_tied_table_behind_a_dequantize(form, check):
    (table, real), ids, floats, rows = MATRICES[form](), given([1, 5]), out(), out()
    ops = [
        Op("DEQUANTIZE", [table], [floats]),
        Op("GATHER", [floats, ids], [rows], options("Gather")),
        dense(rows, floats),
    ]
    assert check(ops, real[ids.data] @ real.T) == ["block_gather", "block_matmul"]


def test_blockwise_weights_as_the_argument_of_a_composite(check):
    (w, real), x = MATRICES["int4-blocks"](), activations(3, 64)
    parameters = [out(), w.but(role="computed")]
    body = Subgraph([dense(*parameters)], inputs=parameters)
    settings = options("StableHLOComposite", name="any", decompositionSubgraphIndex=1)
    call = Op("STABLEHLO_COMPOSITE", [x, w], [out()], settings)
    assert check([call], x.data @ real.T, body) == ["block_matmul"]


def test_zero_points_that_an_early_quantizer_left_unset_are_zeros(check):
    (w, real), x = MATRICES["int4-blocks"](), activations(1, 64)
    del w.blockwise["zeroPoints"]
    check([dense(x, w)], x.data @ real.T)


def test_blocks_are_read_as_litert_reads_them(saved, tmp_path):
    table, _ = MATRICES["int4-blocks"]()
    # LiteRT rounds x to 8 bits, which changes none of these values.
    x, ids = given(RNG.integers(0, 2, (3, 64)), F32), given([5, 0])
    ops = [dense(x, table), Op("EMBEDDING_LOOKUP", [ids, table], [out()])]
    content = model_bytes(Subgraph(ops, outputs=[op.outputs[0] for op in ops]))
    inputs = [x.data, ids.data]
    outputs = run_model(saved(content), inputs, tmp_path, "--backend", BACKEND)
    assert_agree(outputs, invoke(reference(content, default_kernels=True), inputs))


def damaged(stored=None, **details):
    w, _ = blockwise("int4", (6, 64), 32)
    return w.but(stored=stored or w.stored, blockwise=w.blockwise | details, name="w")


@pytest.mark.parametrize(
    ("cause", "damage"),
    [
        ('"w" has 24 blocks, but 12 scales', {"blockSize": 16}),
        ('"w" has a block size of 0', {"blockSize": 0}),
        ('"w" has a block size of -32', {"blockShape": [1, -32]}),
        ('"w" has rank 2, and its blocks rank 3', {"blockShape": [1, 1, 32]}),
        ('"w" has 12 blocks, but 5 zero points', {"zeroPoints": const([0] * 5)}),
        ('the scales of blockwise tensor "w" are missing', {"scales": 99}),
        ("has i8 codes and i32 scales", {"scales": const([1] * 12)}),
        ("has 0 of its 24 bytes", {"scales": Tensor("float16", (6, 2))}),
        ("has 100 of its 192 bytes", {"stored": bytes(100)}),
    ],
)
def test_damaged_blocks_are_refused(cause, damage, saved):
    path = saved(model_bytes(Subgraph([dense(activations(1, 64), damaged(**damage))])))
    assert cause in tenon("bench", path, status=1).stderr


def test_randomly_damaged_blocks_run_or_are_refused(saved):
    w, _ = MATRICES["blocks-of-several-rows"]()
    path = saved(model_bytes(Subgraph([dense(activations(1, 64), w)])))
    result = tenon("damage", 300, path, command=(BUILD / "tests/bin/tflite-driver",))
    assert all(map(int, result.stdout.split()))
