"""Ties, limits, large integers and odd attributes, where the specification leaves room or exporters
read it another way. ONNX Runtime decides, except in the cases that docs/onnx.md lists."""

import math

import numpy as np
import pytest
from harness import tenon
from onnx import TensorProto, helper

from .support import (
    assert_agrees,
    case,
    floats,
    graph_of,
    ints,
    model_of,
    node,
    peer_outputs,
    real,
    refusal,
    run,
    save,
)

IMAGE = real(1, 2, 7, 6)
SPECIAL = floats(-np.inf, -2, 0.5, np.inf, np.nan)
STATISTICS = [real(2), real(2, seed=1), real(2, seed=2), abs(real(2, seed=3))]
STEPS = np.arange(-3, 3.1, 0.25, dtype="f4")
GRID = np.stack(np.meshgrid(STEPS, STEPS), -1)[None]
I32_MAX, I64_MAX = 2**31 - 1, 2**63 - 1


def words(*values):
    return np.array(values, np.int32)


def resize(*scales, **attributes):
    return case("Resize", IMAGE, None, floats(1, 1, *scales), **attributes)


INTEGERS = [
    case("Pow", ints(16785408, 99999999, 2**52), np.float32(0.5)),
    case("Pow", words(16785408, 7, 100001), floats(0.5, 9, 1.5)),
    case("Pow", ints(16777217, 3), np.float16(1)),
    case("Pow", floats(-1, -1, 2), ints(2**24 + 1, 2**40, -3)),
    case("ReduceL2", ints(16777217, 0)),
    case("ReduceL2", words(300000009, 400000012)),
    case("ReduceLogSum", words(485165195, 0)),  # Just under e^20.
    case("ReduceLogSumExp", words(16777217, 0)),
    case("ReduceSum", words(I32_MAX, I32_MAX, -5)),
    case("ReduceL1", words(I32_MAX, -9)),
    case("ReduceProd", words(I32_MAX, 5, -9)),
    case("ReduceProd", words(*[9] * 20)),
    case("ReduceSumSquare", words(30001, 40001)),
    case("ReduceSumSquare", words(*[I32_MAX] * 3)),
    case("Cast", floats(-1, -3.5, 255.9, 256, 300), to=TensorProto.UINT8),
    case("Cast", floats(-200, 128, 40000), to=TensorProto.INT8),
    case("Cast", floats(-40000, 70000), to=TensorProto.INT16),
    case("OneHot", ints(0, -1, -3, -4, 5), ints(3), floats(1, 5), opset=9),
]

LIMITS = [
    *(
        case("Range", np.float32(start), np.float32(limit), np.float32(step))
        for start, limit, step in [(0.1, 0.4, 0.1), (0.3, 17.8, 0.7), (-0.7, 7, 0.7)]
    ),
    case("Range", np.float64(0), np.float64(1 + 1e-12), np.float64(0.5)),
    case("Clip", SPECIAL, np.float32(0)),
    case("Clip", SPECIAL.astype("f2"), None, np.float16(0)),
    case("Clip", SPECIAL.astype("f8"), np.float64(0.1)),
    case("Clip", SPECIAL, np.float32(np.nan), np.float32(0)),
    case("Clip", SPECIAL.astype("f8"), np.float64(0), np.float64(np.nan)),
    case("Slice", real(5), ints(3), ints(I64_MAX), ints(0), ints(-1)),
    case("Slice", real(5), words(-1), words(I32_MAX), words(0), words(-2)),
    case("ReduceMean", real(2, 0), ints(1)),
    case("ReduceSum", real(2, 3), ints(1, -1)),
    case("Squeeze", real(1, 2, 1), ints(0, 0)),
    case("Dropout", real(3), outputs="y mask", opset=10),
]

SAMPLING = [
    *(
        resize(0.5, 1.7, mode=mode, coordinate_transformation_mode="align_corners")
        for mode in ["linear", "cubic"]
    ),
    resize(1.05, 1.1, mode="linear"),
    resize(1.1, 0.5, mode="linear", antialias=1),
    resize(1 / 3, 0.6, nearest_mode="floor"),
    *(
        case("GridSample", real(1, 1, 3, 4), GRID, mode="nearest", padding_mode="reflection", **a)
        for a in [{}, {"align_corners": 1}]
    ),
    case("GridSample", floats([np.inf, 1])[None, None], floats([-3, 0], [3, 0])[None, None]),
    case("AffineGrid", real(1, 2, 3), ints(1, 1, 1, 3), align_corners=1),
]

WINDOWS = [
    case("DFT", real(1, 8, 1).astype("f8"), opset=17),
    case("ConvTranspose", IMAGE, real(2, 1, 2, 3), strides=[4, 2], auto_pad="SAME_UPPER"),
    case("MaxPool", IMAGE, kernel_shape=[7, 7], strides=[7, 7]),
    case("AveragePool", IMAGE, kernel_shape=[8, 3], strides=[2, 2], count_include_pad=1),
    case("MaxPool", IMAGE, kernel_shape=[8, 2]),
    case(
        "MaxUnpool",
        real(1, 2, 1, 2),
        ints(0, 7, 16, 29).reshape(1, 2, 1, 2),
        ints(1, 2, 3, 5),
        kernel_shape=[2, 2],
        strides=[2, 2],
    ),
]

NORMS = [
    case("BatchNormalization", IMAGE, *STATISTICS, outputs="y a b c d", opset=9),
    case("BatchNormalization", IMAGE, *STATISTICS, outputs="y a b", training_mode=1, momentum=0.7),
    case("SimplifiedLayerNormalization", IMAGE, real(6), outputs="y inverse", opset=17),
]


@pytest.mark.parametrize("model, x", INTEGERS + LIMITS + SAMPLING + WINDOWS + NORMS)
def test_node_agrees_with_onnx_runtime(model, x, tmp_path):
    pairs = zip(run(model, {"x": x}, tmp_path), peer_outputs(model, {"x": x}), strict=True)
    for actual, expected in pairs:
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, 1e-5, 1e-5, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, strict=True)


def exact(param, expected):
    return pytest.param(*param.values, expected, id=param.id)


FLAT = np.full((1, 1, 3, 3), 100, "u1")
RAMP = np.arange(49, dtype="f4")
CROP = {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"}
DILATED = {"kernel_shape": [2], "dilations": [2], "auto_pad": "SAME_UPPER"}
FLOOR = {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
SPECTRUM = real(1, 6, 2)


@pytest.mark.parametrize(
    "model, x, expected",
    [
        exact(case("Shrink", ints(2**24 + 3), bias=1.0), [2**24 + 2]),
        exact(case("Pow", ints(3), np.float32(39)), [3**39]),
        exact(case("ReduceSum", ints(2**53, 1)), [2**53 + 1]),
        exact(case("ReduceLogSumExp", words(3, *[2] * 30)), [int(3 + math.log(1 + 30 / math.e))]),
        exact(case("ReduceMax", floats(1, np.nan, 2)), [np.nan]),
        exact(case("Resize", FLAT, None, None, ints(1, 1, 17, 23), mode="linear"), 100),
        exact(case("Resize", RAMP, None, None, ints(7), **FLOOR), RAMP[::7]),
        exact(case("Resize", RAMP[:3], floats(0, 0.5), None, ints(3), **CROP), [0, 0.5, 1]),
        exact(case("MaxPool", RAMP[None, None, :4], **DILATED), [[[1, 2, 3, 2]]]),
        exact(case("MeanVarianceNormalization", FLAT.astype("f4")), 0),
        exact(
            case("DFT", SPECTRUM, np.int64(4), inverse=1, onesided=1, opset=17),
            np.fft.irfft(SPECTRUM.view("c8"), 4, axis=1),
        ),
    ],
)
def test_node_is_right_where_onnx_runtime_is_not(model, x, expected, tmp_path):
    (actual,) = run(model, {"x": x}, tmp_path)
    if actual.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, atol=1e-6)
    else:
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("op", ["Div", "Mod"])
def test_an_integer_division_by_zero_fails(op, tmp_path):
    inputs = {"x": ints(7, -8), "d": ints(2, 3)}
    model = model_of([node(op, "x d")], inputs)
    assert_agrees(model, inputs, tmp_path)
    np.save(tmp_path / "input_1.npy", ints(2, 0))
    files = [word for index in range(2) for word in ("-i", tmp_path / f"input_{index}.npy")]
    assert "division by zero" in tenon("run", save(model, tmp_path), *files, status=1).stderr
    model = model_of([node(op, "x d")], {"x": inputs["x"]}, {"d": ints(0)})
    assert "division by zero" in refusal(model, tmp_path, "bench")


@pytest.mark.parametrize("split", [np.int64(1), ints(1, 1)], ids=["scalar", "list"])
def test_split_to_sequence_drops_the_axis_as_unbind_does(split, tmp_path):
    nodes = [node("SplitToSequence", "x s", "all", axis=1, keepdims=0), node("SequenceAt", "all i")]
    inputs = {"x": IMAGE}
    assert_agrees(model_of(nodes, inputs, {"s": split, "i": np.int64(1)}), inputs, tmp_path)


@pytest.mark.parametrize("operands", ["most - x", "- - x", "most yes x"])
@pytest.mark.parametrize("step", [np.int64(0), ints(0)], ids=["scalar", "vector"])
def test_a_loop_breaks_when_its_body_says_so(operands, step, tmp_path):
    inputs = {"x": np.float32(0.5)}
    steps = [node("Add", "v v", "next"), node("Less", "next limit", "again"), node("Neg", "i", "n")]
    declared = {"i": step, "go": np.bool_(True), "v": inputs["x"]}
    body = graph_of(steps, declared, {"limit": np.float32(3)}, "again next n")
    nodes = [node("Loop", operands, "y all", body=body)]
    constants = {"most": np.int64(9), "yes": np.bool_(True)}
    assert_agrees(model_of(nodes, inputs, constants, "y all"), inputs, tmp_path)


def test_internal_attributes_are_ignored(tmp_path):
    note = helper.make_tensor("note", TensorProto.STRING, [1], [b"text"])
    inputs = {"x": real(3)}
    assert_agrees(model_of([node("Relu", "x", __a=1, __b=note)], inputs), inputs, tmp_path)


def test_an_output_that_is_not_computed_is_refused_only_if_it_is_read(tmp_path):
    inputs, constants = {"x": real(1, 2, 4)}, {"g": real(4)}
    norm = node("com.microsoft.SkipLayerNormalization", "x x g g", "y mean inverse sum")
    assert_agrees(model_of([norm], inputs, constants, "y sum"), inputs, tmp_path)
    model = model_of([node("Relu", "x", "y more"), node("Neg", "more", "z")], inputs, outputs="z")
    assert 'node "y": Relu: output 1 is not supported' in refusal(model, tmp_path, "bench")
