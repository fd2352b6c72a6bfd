"""Layers whose sizes the converters compute from shapes are built once, and agree with LiteRT."""

import struct

import numpy as np
import pytest

import tenon

from ...plugins.tflite.case import F32, I32, SAME, VALID, const, out, weights
from ...plugins.tflite.cases_stateful import handle
from ...plugins.tflite.generator import Op, Subgraph, model_bytes, options
from ...plugins.tflite.graph import Graph
from ...plugins.tflite.oracle import assert_agree, invoke_resized


def pictures():
    return Graph(-1, -1, -1, 3), [(2, 12, 9), (3, 7, 16), (1, 5, 5), (2, 46, 82), (4, 2, 3)]


def sequences():
    return Graph(-1, -1, 6), [(2, 5), (3, 9), (1, 4), (4, 1), (2, 2), (2, 0), (0, 3)]


def flatten(g):
    g("RESHAPE", g.x, g.pack(g.size(g.x, 0), -1))


def heads(g):
    g("RESHAPE", g.x, g.pack(g.size(g.x, 0), g.size(g.x, 1), 2, -1))


def tensordot(g):
    outer = g("GATHER", g.shape(g.x), [0, 1], settings=options("Gather"))
    rows = g("REDUCE_PROD", outer, [0], settings=options("Reducer"))
    flat = g("RESHAPE", g.x, g.pack(rows, 6))
    y = g("FULLY_CONNECTED", flat, weights(F32, 4, 6), settings=options("FullyConnected"))
    g("RESHAPE", y, g("CONCATENATION", outer, [4], settings=options("Concatenation")))


def positions(g):
    steps = g("RANGE", 0, g.size(g.x, 1), 1)
    g("ADD", g.x, g("GATHER", weights(F32, 16, 6), steps, settings=options("Gather")))


def sliced_positions(g):
    g("ADD", g.x, g.part(weights(F32, 16, 6), [0], g.pack(g.size(g.x, 1))))


def countdown(g):
    g("RANGE", g.size(g.x, 1), -1, -2)


def causal_mask(g):
    steps = g("RANGE", 0, g.size(g.x, 1), 1)
    seen = g("GREATER_EQUAL", g("EXPAND_DIMS", steps, 1), steps, result=out("bool"))
    scores = g("BATCH_MATMUL", g.x, g.x, settings=options("BatchMatMul", adjY=True))
    g("SELECT_V2", seen, scores, const(-9, F32), result=out())


def class_token(g):
    token = g("TILE", weights(F32, 1, 1, 6), g.pack(g.size(g.x, 0), 1, 1))
    joined = g("CONCATENATION", token, g.x, settings=options("Concatenation", axis=1))
    g.part(joined, [0, -1], [0, 0], beginMask=1, endMask=1, shrinkAxisMask=2)


def filled(g):
    shape = g("BROADCAST_ARGS", g.shape(g.x), [1, 6])
    ones = g("FILL", shape, const(1, F32), result=out())
    g("SUB", ones, g("BROADCAST_TO", weights(F32, 6), shape))


def padded_to_a_multiple(g):
    extra = g("FLOOR_MOD", g("NEG", g.size(g.x, 1)), 4)
    g("PAD", g.x, g.pack([0, 0], g.pack(0, extra), [0, 0]))


def halves(g):
    half = g("FLOOR_DIV", g.size(g.x, 1), 2)
    inputs = [g.x, g.pack(half, -1), const(1)]
    g.ops.append(Op("SPLIT_V", inputs, [out(), out()], options("SplitV", numSplits=2)))


def second_half(g):
    g("SLICE", g.x, g.pack(0, g("FLOOR_DIV", g.size(g.x, 1), 2), 0), [-1, -1, -1])


def identity_matrix(g):
    length = g.size(g.x, 1)
    inputs = [g("RANGE", 0, length, 1), length, const(1, F32), const(0, F32)]
    g("ONE_HOT", *inputs, settings=options("OneHot", axis=-1), result=out())


def sorted_columns(g):
    inputs = [g("TRANSPOSE", g.x, [0, 2, 1]), g.size(g.x, 1)]
    g.ops.append(Op("TOPK_V2", inputs, [out(), out(I32)]))


def window_under_its_stride(g):
    g.convolve(g.convolve(g.x, 2, 3), 1, 2)


def transposed_convolution(g, kernel=None, bias=None):
    height, width = (g("MUL", g.size(g.x, axis), 2) for axis in (1, 2))
    settings = options("TransposeConv", padding=SAME, strideH=2, strideW=2)
    shape = g.pack(g.size(g.x, 0), height, width, 4)
    inputs = [shape, kernel or weights(F32, 4, 3, 3, 3), g.x, bias or weights(F32, 4)]
    g("TRANSPOSE_CONV", *inputs, settings=settings, result=out())


def transposed_volume(g):
    sizes = [g("MUL", g.size(g.x, axis), 2) for axis in (1, 2)]
    settings = options("Conv3D", padding=SAME, strideD=1, strideH=2, strideW=2)
    shape = g.pack(g.size(g.x, 0), 1, *sizes, 4)
    inputs = [shape, weights(F32, 1, 3, 3, 4, 3), g("EXPAND_DIMS", g.x, 1)]
    g("CONV_3D_TRANSPOSE", *inputs, settings=settings, result=out())


def atrous_convolution(g):
    extra = [g("FLOOR_MOD", g.size(g.x, axis), 2) for axis in (1, 2)]
    edges = g.pack(*(g.pack(2, g("ADD", each, 2)) for each in extra))
    y = g.convolve(g("SPACE_TO_BATCH_ND", g.x, [2, 2], edges), 3, 1, VALID)
    g("ADD", g.x, g("BATCH_TO_SPACE_ND", y, [2, 2], g.pack(*(g.pack(0, each) for each in extra))))


def run_all(g, shapes, oracle=None):
    model = tenon.load(model_bytes(Subgraph(g.ops)))
    content = model_bytes(Subgraph((oracle or g).ops))
    random = np.random.default_rng(0)
    for shape in shapes:
        x = random.uniform(-1, 1, (*shape, g.x.shape[-1])).astype(np.float32)
        assert_agree(model.run(x), invoke_resized(content, [x]))
    assert model.statistics().specialisations == 1


@pytest.mark.parametrize(
    ("inputs", "layer"),
    [
        (sequences, flatten),
        (sequences, heads),
        (sequences, tensordot),
        (sequences, positions),
        (sequences, sliced_positions),
        (sequences, countdown),
        (sequences, causal_mask),
        (sequences, class_token),
        (sequences, filled),
        (sequences, padded_to_a_multiple),
        (sequences, halves),
        (sequences, second_half),
        (sequences, identity_matrix),
        (sequences, sorted_columns),
        (pictures, window_under_its_stride),
        (pictures, transposed_convolution),
        (pictures, transposed_volume),
        (pictures, atrous_convolution),
    ],
)
def test_a_layer_is_built_once(inputs, layer):
    g, shapes = inputs()
    layer(g)
    run_all(g, shapes)


def test_mediapipes_transposed_convolution_is_built_once():
    (g, _), (oracle, _) = pictures(), pictures()
    kernel, bias = weights(F32, 4, 2, 2, 3), weights(F32, 4)
    g("Convolution2DTransposeBias", g.x, kernel, bias, settings=struct.pack("<3i", 1 + SAME, 2, 2))
    transposed_convolution(oracle, kernel, bias)
    # It crops an odd picture's result by one more than TRANSPOSE_CONV does.
    run_all(g, [(2, 4, 6), (1, 8, 2), (3, 10, 12)], oracle)


def test_a_shape_that_a_reshape_cannot_take_is_refused_with_its_numbers():
    g, _ = sequences()
    g("RESHAPE", g.x, [-1, 12])
    model = tenon.load(model_bytes(Subgraph(g.ops)))
    assert model.run(np.zeros((2, 3, 6), np.float32))[0].shape == (3, 12)
    with pytest.raises(tenon.InvalidError, match=r"has 54 elements.* a multiple of 12"):
        model.run(np.zeros((3, 3, 6), np.float32))


def test_a_variable_outlives_a_change_of_shape():
    g, shapes = sequences()
    (total, find_total), (start, find_start) = handle("total"), handle("total")
    g.ops += [Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1)), find_total]
    added = g("SUM", g.x, [0, 1], settings=options("Reducer"))
    after = g("ADD", g("READ_VARIABLE", total, result=out()), added)
    g.ops.append(Op("ASSIGN_VARIABLE", [total, after], []))
    init = Subgraph([find_start, Op("ASSIGN_VARIABLE", [start, const(range(6), F32)], [])])
    model = tenon.load(model_bytes(Subgraph(g.ops, outputs=[after]), init))
    expected = np.arange(6, dtype=np.float32)
    for batch, length in shapes:
        expected += batch * length
        assert_agree(model.run(np.ones((batch, length, 6), np.float32)), [expected])
    assert model.statistics().specialisations == 1


@pytest.mark.parametrize("factor", [2, 3, 41, "back", "fixed"])
@pytest.mark.parametrize("mode", [{}, {"halfPixelCenters": True}, {"alignCorners": True}], ids=str)
@pytest.mark.parametrize("kind", ["NearestNeighbor", "Bilinear"])
def test_a_resize_is_built_once(kind, mode, factor):
    g, shapes = pictures()
    small = g.convolve(g.x, 3, 2)
    if factor == "back":
        size = g.part(g.shape(g.x), [1], [3])
    elif factor == "fixed":
        size = [82, 23]
    else:
        size = g("MUL", g.part(g.shape(small), [1], [3]), [factor, 2])
    name = "RESIZE_BILINEAR" if kind == "Bilinear" else "RESIZE_NEAREST_NEIGHBOR"
    g(name, small, size, settings=options(f"Resize{kind}", **mode))
    run_all(g, shapes)
