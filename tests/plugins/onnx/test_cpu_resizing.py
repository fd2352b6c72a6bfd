"""The CPU backend's workloads take new sizes in place, and still agree with ONNX Runtime."""

from contextlib import ExitStack

import numpy as np
import pytest
from onnx import TensorProto, helper

from ...system.layers.binding import Session
from .support import floats, ints, model_of, node, peer_outputs, real, save
from .test_minilm import vectorised_backend


def follow(directory, nodes, shapes, constants, sizes, step=0):
    """Runs each of `sizes`, which give the names in `shapes` their values, in one context.

    Returns how many plans that took. A dequantized result may be one `step` off.
    """
    model = model_of(nodes, {}, constants)
    for name, shape in shapes.items():
        model.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
    with ExitStack() as stack:
        session = Session(stack, save(model, directory), vectorised_backend())
        for values in sizes:
            inputs = {
                name: real(*(values.get(size, size) for size in shape), seed=seed)
                for seed, (name, shape) in enumerate(shapes.items())
            }
            expected = peer_outputs(model, inputs)[0]
            actual = session.first_output(inputs.values())
            assert actual.shape == expected.shape
            allowed = step + 2e-5 * np.abs(expected).max()
            np.testing.assert_allclose(actual, expected, 0, allowed, err_msg=str(values))
        return session.statistics().plans


def pictures(*sides):
    return [{"h": height, "w": width} for height, width in sides]


def lengths(*values):
    return [{"n": value} for value in values]


PICTURES = pictures((4, 6), (40, 52), (9, 5), (64, 7), (4, 6))


def test_a_convolution_moves_between_its_algorithms(tmp_path):
    nodes = [
        node("Pad", "x pads", "padded"),
        node("Conv", "padded w b", "sum"),
        node("Add", "sum x", "residual"),
        node("Relu", "residual"),
    ]
    constants = {"pads": ints(0, 0, 1, 1, 0, 0, 1, 1), "w": real(64, 64, 3, 3), "b": real(64)}
    sizes = pictures((2, 2), (24, 30), (2, 3), (9, 5), (2, 2))
    assert follow(tmp_path, nodes, {"x": [1, 64, "h", "w"]}, constants, sizes) == 1


def test_a_separable_pair_with_pools_and_a_transposed_convolution(tmp_path):
    nodes = [
        node("Conv", "x d", "depthwise", group=16, pads=[1, 1, 1, 1]),
        node("Conv", "depthwise p", "pointwise"),
        node("MaxPool", "pointwise", "pooled", kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
        node("GlobalAveragePool", "pooled", "mean"),
        node("Mul", "pooled mean", "scaled"),
        node("ConvTranspose", "scaled t", strides=[2, 2]),
    ]
    constants = {"d": real(16, 1, 3, 3), "p": real(24, 16, 1, 1), "t": real(24, 3, 2, 2)}
    assert follow(tmp_path, nodes, {"x": [1, 16, "h", "w"]}, constants, PICTURES[1:]) == 1


def test_a_quantized_convolution(tmp_path):
    nodes = [
        node("QuantizeLinear", "x s z", "codes"),
        node("QLinearConv", "codes s z w s z t z", "sums", pads=[1, 1, 1, 1]),
        node("DequantizeLinear", "sums t z"),
    ]
    weights = np.random.default_rng(0).integers(100, 156, (8, 8, 3, 3), np.uint8)
    constants = {"s": np.float32(0.03), "t": np.float32(0.125), "z": np.uint8(128), "w": weights}
    assert follow(tmp_path, nodes, {"x": [1, 8, "h", "w"]}, constants, PICTURES, 0.125) == 1


def test_attention_from_few_queries_to_many(tmp_path):
    nodes = [
        node("MatMul", "x w", "projected"),
        node("Reshape", "projected heads", "split"),
        node("Transpose", "split", "q", perm=[0, 2, 1, 3]),
        node("Transpose", "split", "k", perm=[0, 2, 3, 1]),
        node("MatMul", "q k", "scores"),
        node("Softmax", "scores", "weights"),
        node("MatMul", "weights q", "mixed"),
        node("Transpose", "mixed", "joined", perm=[0, 2, 1, 3]),
        node("Reshape", "joined rows", "result"),
        node("LayerNormalization", "result g"),
    ]
    constants = {
        "w": real(32, 32) / 8,
        "heads": ints(1, -1, 4, 8),
        "rows": ints(1, -1, 32),
        "g": real(32),
    }
    sizes = lengths(4, 8, 70, 3, 32, 4)
    assert follow(tmp_path, nodes, {"x": [1, "n", 32]}, constants, sizes) == 1


def test_a_causal_mask_is_computed_for_each_length(tmp_path):
    nodes = [
        node("Shape", "x", "shape"),
        node("Gather", "shape zero", "length"),
        node("Range", "zero length one", "positions"),
        node("Unsqueeze", "positions last", "column"),
        node("Less", "column positions", "hidden"),
        node("Where", "hidden lowest x", "masked"),
        node("Softmax", "masked"),
    ]
    constants = {"zero": np.int64(0), "one": np.int64(1), "last": ints(1), "lowest": floats(-1e9)}
    assert follow(tmp_path, nodes, {"x": ["n", "n"]}, constants, lengths(3, 70, 20, 3)) == 1


def test_maps_keep_writing_the_columns_of_a_concatenation_as_they_shrink(tmp_path):
    nodes = [
        node("Tanh", "x", "left"),
        node("Neg", "x", "right"),
        node("Concat", "left right", "both", axis=1),
        node("Softmax", "both"),
    ]
    assert follow(tmp_path, nodes, {"x": ["n", 16]}, {}, lengths(300, 3, 90, 2)) == 1


@pytest.mark.parametrize(
    "op, constants, attributes",
    [
        ("Tanh", [], {}),
        ("Transpose", [], {"perm": [2, 0, 1]}),
        ("Slice", [ints(1), ints(-1), ints(1)], {}),
        ("Tile", [ints(2, 3, 1)], {}),
        ("Pad", [ints(0, 1, 0, 1, 2, 0)], {}),
        ("ReduceMean", [ints(0, 2)], {}),
        ("CumSum", [np.int64(1)], {}),
        ("Softmax", [], {"axis": 1}),
        ("GatherND", [ints(1, -1, 0, 2).reshape(2, 2)], {}),
        ("GatherElements", [ints(3, -1, 0, 2).reshape(2, 1, 2)], {"axis": 1}),
    ],
)
def test_one_op(op, constants, attributes, tmp_path):
    named = {f"c{index}": value for index, value in enumerate(constants)}
    nodes = [node(op, " ".join(["x", *named]), **attributes)]
    assert follow(tmp_path, nodes, {"x": [2, "n", 5]}, named, lengths(5, 700, 4, 5)) == 1


@pytest.mark.parametrize("first", [(4, 4), (8, 8)], ids=["equal", "doubled"])
def test_a_resize_whose_factors_only_happened_to_be_whole(first, tmp_path):
    nodes = [
        node("Conv", "small w", "mixed"),
        node("Abs", "mixed", "positive"),
        node("Shape", "x", "shape"),
        node("Resize", "positive - - shape", "zoomed", mode="nearest", nearest_mode="floor",
             coordinate_transformation_mode="asymmetric"),
        node("Conv", "x w", "lateral"),
        node("Mul", "zoomed lateral", "product"),
        node("Conv", "product w"),
    ]  # fmt: skip
    shapes = {"x": [1, 16, "h", "w"], "small": [1, 16, 4, 4]}
    sizes = pictures(first, (12, 8), (4, 4), (7, 9), (8, 8))
    assert follow(tmp_path, nodes, shapes, {"w": real(16, 16, 1, 1)}, sizes) <= 2
