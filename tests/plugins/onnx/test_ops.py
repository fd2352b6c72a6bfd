"""What ONNX's node tests leave out, against ONNX Runtime: old opsets, constant weights, and the
less usual attributes."""

import itertools

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from .support import assert_agrees, case, floats, graph_of, ints, model_of, node, real, run

IMAGE = real(2, 4, 7, 6)
LINE = real(2, 4, 9)
VOLUME = real(1, 4, 4, 5, 3)

CONVOLUTIONS = [
    case("Conv", LINE, real(6, 2, 3), real(6), group=2, strides=[2], pads=[2, 1], dilations=[2]),
    case("Conv", LINE, real(8, 1, 3), group=4, auto_pad="SAME_LOWER", strides=[2]),
    case("Conv", IMAGE, real(8, 1, 3, 2), real(8), group=4, auto_pad="SAME_UPPER", opset=7),
    case("Conv", VOLUME, real(4, 1, 2, 3, 2), real(4), group=4, pads=[1, 0, 1, 0, 2, 1]),
    case("ConvTranspose", LINE, real(4, 3, 4), real(3), strides=[2], pads=[1, 1], opset=9),
    case("ConvTranspose", IMAGE, real(4, 3, 3, 2), real(6), group=2, strides=[2, 3]),
    case("ConvTranspose", IMAGE, real(4, 1, 3, 3), group=4, strides=[2, 2], output_padding=[1, 0]),
    case("ConvTranspose", IMAGE, real(4, 2, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER"),
    case("ConvTranspose", IMAGE, real(4, 2, 3, 3), strides=[2, 2], output_shape=[14, 10]),
    case("ConvTranspose", VOLUME, real(4, 1, 2, 3, 2), group=2, strides=[2, 1, 3], pads=[1] * 6),
]

POOLS = [
    case("MaxPool", LINE, kernel_shape=[4], strides=[3], ceil_mode=1, outputs="y i"),
    case("MaxPool", IMAGE, kernel_shape=[3, 2], pads=[1, 1, 1, 0], outputs="y i", opset=8),
    case("MaxPool", VOLUME, kernel_shape=[2, 2, 2], storage_order=1, outputs="y i"),
    case("MaxPool", real(1, 1, 2, 2), kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    *(
        case("AveragePool", IMAGE, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 0, 1], **more)
        for more in [{"opset": 7}, {"count_include_pad": 1, "ceil_mode": 1}, {"ceil_mode": 1}]
    ),
    case("LpPool", LINE, kernel_shape=[4], strides=[3], ceil_mode=1, p=3),
    case("GlobalLpPool", IMAGE, p=3),
    case("GlobalMaxPool", LINE),
    case("GlobalAveragePool", VOLUME),
]

COORDINATES = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
RESIZES = [
    *(
        case("Resize", IMAGE, None, None, ints(2, 4, 16, 5), coordinate_transformation_mode=c, **m)
        for c in COORDINATES
        for m in [{"mode": "linear"}, {"mode": "cubic"}, {}, {"nearest_mode": "floor"}]
    ),
    case("Resize", IMAGE, None, floats(1, 1, 1.5, 0.6), mode="linear"),
    case("Resize", IMAGE, None, floats(1, 2, 2, 1), mode="linear"),
    case("Resize", LINE, None, floats(1, 1, 3), mode="linear"),
    case("Resize", VOLUME, None, floats(1, 1, 2, 2, 2), mode="linear"),
    case("Resize", IMAGE, floats(), floats(), ints(2, 4, 9, 9), opset=11),
    case("Resize", IMAGE, floats(1, 1, 0.6, 1.7), opset=10),
    case("Resize", IMAGE, floats(1, 1, 2, 3), mode="linear", opset=10),
    case("Upsample", IMAGE, floats(1, 1, 2, 2), mode="linear", opset=9),
    case("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 3.0], opset=7),
]


def recurrent(op, *operands, direction="bidirectional", **attributes):
    gates, ways = {"RNN": 1, "GRU": 3, "LSTM": 4}[op] * 5, 2 if direction == "bidirectional" else 1
    weights = [real(ways, gates, 9) / 3, real(ways, gates, 5) / 3, real(ways, 2 * gates)]
    outputs = "y h c" if op == "LSTM" else "y h"
    attributes |= {"direction": direction, "hidden_size": 5, "outputs": outputs, "opset": 14}
    return case(op, real(4, 3, 9), *weights, *operands, **attributes)


LENGTHS = np.array([4, 2, 0], np.int32)
RECURRENT = [
    *(recurrent(op, None, real(2, 3, 5)) for op in ["RNN", "GRU", "LSTM"]),
    *(recurrent(op, LENGTHS, real(2, 3, 5)) for op in ["RNN", "GRU", "LSTM"]),
    *(recurrent(op, direction="reverse", clip=0.7) for op in ["RNN", "GRU", "LSTM"]),
    recurrent("LSTM", None, real(2, 3, 5), real(2, 3, 5, seed=1), real(2, 15)),
    recurrent("LSTM", input_forget=1),
    recurrent("LSTM", direction="forward", activations=["Sigmoid", "Relu", "Relu"]),
    recurrent("GRU", linear_before_reset=1),
    recurrent("RNN", activations=["Relu", "Sigmoid"]),
]

OLD_OPSETS = [
    case("Softmax", IMAGE, opset=11),
    case("LogSoftmax", IMAGE, axis=2, opset=7),
    case("Hardmax", IMAGE, axis=-2, opset=11),
    case("Clip", IMAGE, min=-0.5, opset=7),
    case("Pad", IMAGE, pads=[0, 0, 1, -2, 0, 1, 2, 0], value=1.5, opset=7),
    case("Slice", IMAGE, starts=[1, -3], ends=[1000, -1], axes=[1, 3], opset=9),
    case("Split", IMAGE, split=[3, 4], axis=2, outputs="y z", opset=11),
    case("Squeeze", real(1, 3, 1), axes=[-1], opset=11),
    case("TopK", IMAGE, k=2, axis=1, outputs="y i", opset=9),
    case("ReduceL2", IMAGE, axes=[1, -1], keepdims=0, opset=13),
    case(
        "BatchNormalization", LINE, *[real(4, 9, seed=n) ** 2 for n in range(4)], spatial=0, opset=7
    ),
]

OTHERS = [
    case("BatchNormalization", real(3, 4), *[real(4, seed=n) ** 2 for n in range(4)]),
    case("InstanceNormalization", LINE, real(4), real(4, seed=1)),
    case("LRN", IMAGE, size=3, alpha=0.3),
    case("PRelu", IMAGE, real(4, 1, 1)),
    case("Clip", IMAGE, np.float32(1), np.float32(-1)),
    case("Relu", np.arange(-3, 3, dtype=np.int32)),
    case("Gemm", real(3, 4), real(4, 5), real(1, 5)),
    case("Gemm", real(4, 3), real(5, 4), real(3, 1), transA=1, transB=1),
    case("MatMul", real(4), real(2, 4, 3)),
    case("MatMul", real(2, 3, 4), real(4)),
    case("MatMul", real(2, 1, 3, 4), real(5, 4, 2)),
    case("Slice", IMAGE, ints(-1, 5), ints(-(2**63), 2), ints(2, 3), ints(-2, 1)),
    case("Pad", IMAGE, ints(2, 3, 1, 0), None, ints(-1, 2), mode="reflect"),
    case("Pad", real(3), ints(-4, 2), np.float32(7)),
    case("com.microsoft.SkipSimplifiedLayerNormalization", LINE, LINE**2, real(9), real(9, seed=1)),
    *(
        case("com.microsoft.Attention", LINE, real(9, 18) / 3, real(18), mask, num_heads=2, **more)
        for mask, more in [
            (np.int32([4, 2]), {"qkv_hidden_sizes": [4, 4, 10]}),
            (np.int32([[1, 0, 1, 1], [1, 1, 0, 0]]), {"scale": 0.2}),
            (None, {"unidirectional": 1}),
        ]
    ),
    case(
        "com.microsoft.EmbedLayerNormalization",
        np.int32([[3, 0, 2], [1, 1, 4]]),
        np.int32([[0, 0, 1], [0, 1, 1]]),
        *[real(5, 8), real(4, 8), real(2, 8), real(8), real(8, seed=1)],
        np.int32([[1, 1, 1], [1, 1, 0]]),
        outputs="y lengths",
    ),
    case("Pow", np.int32([7, 123456789, 2, 9]), floats(9, 1, -1, 0.5)),
    case("Expand", real(3, 1), ints(2, 1, 4)),
    case("Reshape", real(2, 0, 3), ints(0, 3, 0), allowzero=1),
    case("DepthToSpace", IMAGE, blocksize=2, mode="CRD"),
    case("ReduceLogSumExp", IMAGE * 100, ints(1)),
    case("GridSample", IMAGE, real(2, 3, 5, 2), padding_mode="reflection"),
    case("SimplifiedLayerNormalization", LINE, real(9), epsilon=0.1),
    case("com.microsoft.Gelu", LINE),
    case("com.microsoft.QuickGelu", LINE),
    case("com.microsoft.BiasGelu", LINE, real(9)),
    case("com.microsoft.FastGelu", LINE, real(9)),
    case("com.microsoft.FusedMatMul", LINE, real(2, 5, 9), alpha=0.5, transB=1),
    case(
        "com.microsoft.SkipLayerNormalization", LINE, LINE**2, *[real(9, seed=n) for n in range(3)]
    ),
]


@pytest.mark.parametrize(
    "model, x", CONVOLUTIONS + POOLS + RESIZES + RECURRENT + OLD_OPSETS + OTHERS
)
def test_an_op_agrees_with_onnx_runtime(model, x, tmp_path):
    assert_agrees(model, {"x": x}, tmp_path)


@pytest.mark.parametrize(
    "mode, coordinates", [*itertools.product(["nearest", "linear"], COORDINATES[:3])]
)
def test_doubling_an_image_is_one_resize(mode, coordinates, tmp_path):
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates}
    nodes = [node("Resize", "x - scales", **attributes)]
    model = model_of(nodes, {"x": IMAGE}, {"scales": floats(1, 1, 2, 2)})
    assert assert_agrees(model, {"x": IMAGE}, tmp_path)["resize f32"] == 1


def norm_nodes(centred, mean_axes=(-1,)):
    return [
        node("ReduceMean", "x", "mean", axes=mean_axes),
        node("Sub", "x mean", "centred"),
        node("Pow", f"{centred} two", "squares"),
        node("ReduceMean", "squares", "variance", axes=[-1]),
        node("Add", "variance epsilon", "shifted"),
        node("Sqrt", "shifted", "root"),
    ]


DIVIDE = [node("Div", "centred root", "n"), node("Mul", "n gamma", "g"), node("Add", "g beta")]
INVERT = [node("Div", "one root", "r"), node("Mul", "x r", "n"), node("Mul", "gamma n")]


@pytest.mark.parametrize(
    "nodes, kernel, alone",
    [
        (norm_nodes("centred") + DIVIDE, "layer_norm f32", True),
        (norm_nodes("x") + INVERT, "rms_norm f32", True),
        (norm_nodes("centred", mean_axes=[1]) + DIVIDE, "rms_norm f32", False),
    ],
)
def test_a_spelled_out_norm_becomes_one_node(nodes, kernel, alone, tmp_path):
    scalars = {"one": np.float32(1), "two": np.float32(2), "epsilon": np.float32(0.1)}
    constants = {"gamma": real(9), "beta": real(9, seed=1), **scalars}
    kernels = assert_agrees(
        model_of(nodes, {"x": LINE}, constants, opset=13), {"x": LINE}, tmp_path
    )
    assert kernels[kernel] == 1 and (kernels.total() == 1) == alone


def test_nodes_may_come_in_any_order(tmp_path):
    nodes = [node("Add", "a b"), node("Neg", "a", "b"), node("Exp", "x", "a")]
    assert_agrees(model_of(nodes, {"x": LINE}), {"x": LINE}, tmp_path)


@pytest.mark.parametrize("rows", [2, 3])
def test_if_follows_a_condition_on_a_shape(rows, tmp_path):
    inner = {"then_branch": graph_of([node("Exp", "late", "t")], outputs="t")}
    inner["else_branch"] = graph_of(
        [node("Mul", "x w", "e")], constants={"w": real(4)}, outputs="e"
    )
    nodes = [
        node("Shape", "x", "rows", end=1),
        node("Equal", "rows two", "condition"),
        node("If", "condition", **inner),
        node("Neg", "x", "late"),
    ]
    inputs = {"x": real(rows, 4)}
    assert_agrees(model_of(nodes, inputs, {"two": ints(2)}), inputs, tmp_path)


def test_functions_nest_and_pass_on_attributes_and_their_defaults(tmp_path):
    def function(name, body, reference, **options):
        body.attribute.append(helper.make_attribute_ref(reference[0], 1))
        body.attribute[-1].ref_attr_name = reference[1]
        imports = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
        return helper.make_function("local", name, ["x"], ["y"], [body], imports, **options)

    default = [helper.make_attribute("slope", 0.25)]
    functions = [
        function("Leak", node("LeakyRelu", "x"), ("alpha", "slope"), attribute_protos=default),
        function("Outer", node("local.Leak", "x"), ("slope", "gain"), attributes=["gain"]),
    ]
    nodes = [node("local.Outer", "x", "y", gain=3.0), node("local.Leak", "x", "z")]
    model = model_of(nodes, {"x": LINE}, outputs="y z", functions=functions)
    assert_agrees(model, {"x": LINE}, tmp_path)


def test_a_graph_passed_to_a_function_reads_the_names_where_it_is_written(tmp_path):
    choice = node("If", "yes", else_branch=graph_of([node("Neg", "x", "e")], outputs="e"))
    choice.attribute.append(helper.make_attribute_ref("then_branch", AttributeProto.GRAPH))
    imports = [helper.make_opsetid("", 21)]
    function = helper.make_function(
        "local", "Choose", ["yes", "x"], ["y"], [choice], imports, ["then_branch"]
    )
    branch = graph_of([node("Abs", "x", "t")], outputs="t")
    nodes = [node("local.Choose", "yes other", then_branch=branch)]
    constants = {"yes": np.bool_(True), "other": LINE * 3}
    model = model_of(nodes, {"x": LINE}, constants, functions=[function])
    np.testing.assert_array_equal(run(model, {"x": LINE}, tmp_path)[0], np.abs(LINE))


def test_a_name_inside_a_subgraph_may_be_used_again_after_it(tmp_path):
    branch = graph_of([node("Exp", "x", "t"), node("Neg", "t", "u")], outputs="u")
    nodes = [
        node("If", "yes", "chosen", then_branch=branch, else_branch=branch),
        node("Abs", "chosen", "t"),
        node("Sqrt", "t"),
    ]
    model = model_of(nodes, {"x": LINE}, {"yes": np.bool_(True)})
    actual = run(model, {"x": LINE}, tmp_path)[0]
    np.testing.assert_allclose(actual, np.exp(LINE / 2), rtol=1e-6)


def test_non_zero_of_what_follows_from_shapes(tmp_path):
    nodes = [node("Shape", "x", "s"), node("Mul", "s pattern", "m"), node("NonZero", "m")]
    model = model_of(nodes, {"x": LINE}, {"pattern": np.int64([[1, 0, 1], [0, 2, 2]])})
    assert_agrees(model, {"x": LINE}, tmp_path)


def test_sequences_within_a_graph(tmp_path):
    nodes = [
        node("SplitToSequence", "x", "rows", axis=1, keepdims=0),
        node("SequenceAt", "rows back", "row"),
        node("SequenceErase", "rows one", "fewer"),
        node("SequenceInsert", "fewer row zero", "more"),
        node("SequenceInsert", "more row", "most"),
        node("ConcatFromSequence", "most", axis=-1, new_axis=1),
        node("SplitToSequence", "x four", "uneven", axis=-1),
        node("SequenceAt", "uneven two", "rest"),
        node("SequenceLength", "uneven", "length"),
    ]
    numbers = {"back": -2, "zero": 0, "one": 1, "two": 2, "four": 4}
    assert_agrees(model_of(nodes, {"x": LINE}, numbers, "y rest length"), {"x": LINE}, tmp_path)


def test_a_loop_is_unrolled_until_its_condition_fails(tmp_path):
    steps = [node("Mul", "v v", "next"), node("Less", "i limit", "again"), node("Neg", "v", "out")]
    operands = {"i": np.int64(0), "go": np.bool_(True), "v": real(3)}
    body = graph_of(steps, operands, {"limit": np.int64(2)}, "again next out")
    nodes = [node("Loop", "most yes x", "y all", body=body)]
    constants = {"most": np.int64(9), "yes": np.bool_(True)}
    assert_agrees(model_of(nodes, {"x": real(3)}, constants, "y all"), {"x": real(3)}, tmp_path)


@pytest.mark.parametrize("dtype", ["f4", "f2", "i8", "i4", "i2", "i1", "u1", "?"])
def test_tensors_may_use_the_typed_fields(dtype, tmp_path):
    values = np.array([[0, 1, -2], [100, -100, 7]]).astype(dtype)
    tensor = helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(values.dtype), [2, 3], values)
    assert not tensor.HasField("raw_data") and (numpy_helper.to_array(tensor) == values).all()
    model = model_of(
        [node("Cast", "w", "c", to=TensorProto.FLOAT), node("Add", "x c")], {"x": real(3)}
    )
    model.graph.initializer.append(tensor)
    assert_agrees(model, {"x": real(3)}, tmp_path)


def test_a_negative_mean_has_the_phase_pi_as_pytorch_exports_it(tmp_path):
    """That form of atan2 adds pi only where the imaginary part is above 0."""
    inputs = {"x": real(1, 60, 1) / 10 - 1}
    model = model_of([node("STFT", "x step - length")], inputs, {"step": 5, "length": 20})
    (y,) = run(model, inputs, tmp_path)
    assert (y[0, :, 0, 0] < 0).all() and (y[0, :, 0, 1] > 0).all()
    assert_agrees(model, inputs, tmp_path)
