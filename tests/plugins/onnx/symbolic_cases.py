"""Small models with symbolic axes. Together they have every op that takes symbols.

An input is described by text, such as "i64 n 4". Its sizes are expressions over `n` and `m`.
"""

from dataclasses import dataclass, field

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from .support import floats, graph_of, integers, ints, node, real

FLOAT, INT32, INT64 = TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64
LAST = np.iinfo(np.int64).max
MS = "com.microsoft."


@dataclass
class Case:
    nodes: list
    inputs: dict
    constants: dict = field(default_factory=dict)
    outputs: str = "y"
    opset: int = 21
    graphs: int = 1
    """How many graphs the sizes that are not 0 may take."""
    empties: bool = True
    """False where ONNX Runtime stops the process, or leaves the result unset, for a size of 0."""
    step: float = 0
    """How far a rounding may move a result."""


def one(op, *operands, outputs="y", opset=21, graphs=1, empties=True, step=0, **attributes):
    """One node. An operand is an input's text, a constant or None."""
    named = {f"x{index}": each for index, each in enumerate(operands)}
    names = " ".join("-" if each is None else name for name, each in named.items())
    inputs = {name: each for name, each in named.items() if isinstance(each, str)}
    constants = {k: each for k, each in named.items() if each is not None and k not in inputs}
    nodes = [node(op, names, outputs, **attributes)]
    return Case(nodes, inputs, constants, outputs, opset, graphs, empties, step)


NUMBERS = {f"_{n}": ints(n) for n in (-1, 0, 1, 2, 3, 4)} | {"last": ints(LAST)}
NUMBERS |= {"zero": np.int64(0), "one": np.int64(1), "two": np.int64(2)}


def sized(*nodes, x="n m", inputs=(), constants=(), **fields):
    """Nodes on `x`, which may read its `shape`, its last two sizes `n` and `m`, and `NUMBERS`."""
    sizes = [
        node("Shape", "x", "shape"),
        node("Shape", "x", "n", start=-2, end=-1),
        node("Shape", "x", "m", start=-1),
        node("Squeeze", "n", "rows"),
    ]
    return Case([*sizes, *nodes], {"x": x, **dict(inputs)}, NUMBERS | dict(constants), **fields)


def joined(parts, name):
    return node("Concat", parts, name, axis=0)


def through_floats(*nodes, **constants):
    """Zeros whose shape the nodes compute, from `real` to `result`."""
    before = node("Cast", "shape", "real", to=FLOAT)
    after = [node("Cast", "result", "sizes", to=INT64), node("ConstantOfShape", "sizes")]
    return sized(before, *nodes, *after, constants=constants)


def qdq(op, operands, inputs, constants=(), **attributes):
    """`op` between quantizations of its inputs and of its result."""
    nodes = [node(op, operands, "r", **attributes)]
    for name in inputs:
        nodes.insert(0, node("DequantizeLinear", f"q{name} s z", name))
    nodes += [node("DequantizeLinear", f"q{name} s", name) for name in dict(constants)]
    nodes.append(node("QuantizeLinear", "r s z"))
    weights = {f"q{name}": value for name, value in dict(constants).items()}
    texts = {f"q{name}": f"u8 {text}" for name, text in inputs.items()}
    return Case(nodes, texts, {"s": SCALE, "z": ZERO} | weights, step=1, empties=False)


SCALE, ZERO = np.float32(0.01), np.uint8(120)
Q = (SCALE, ZERO)
IMAGE, WIDE, BYTES = "1 4 n m", "1 4 n+3 m+3", "u8 1 4 n m"
FILTERS, BYTE_FILTERS = real(6, 4, 3, 3), integers(np.int8, 6, 4, 3, 3) // 2
BYTE_WEIGHTS = integers(np.int8, 4, 12) // 2
PADDED = {"pads": [1, 1, 1, 1]}
WINDOW = {"kernel_shape": [3, 3], "strides": [2, 2]}
HEADS = "1 2 n 4"
ROW = real(4)


def elementwise():
    unary = """Abs Acos Asin Asinh Atan Atanh Ceil Celu Cos Cosh Dropout Elu Erf Exp Floor Gelu
        HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Log Mish Neg Reciprocal Relu Round Selu
        Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh ThresholdedRelu Acosh
        com.microsoft.Gelu com.microsoft.QuickGelu com.microsoft.FastGelu"""
    yield from (one(op, "n m") for op in unary.split())
    binary = (
        "Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul PRelu Pow Sub Sum"
    )
    yield from (one(op, "n m", "m") for op in binary.split())
    yield from (one(op, "bool n 1", "bool m") for op in ("And", "Or", "Xor"))
    yield from (one(f"Bitwise{op}", "u8 n 1", "u8 m") for op in ("And", "Or", "Xor"))
    yield one("Not", "bool n m")
    yield one("BitwiseNot", "u8 n m")
    yield one("BitShift", "u8 n m", np.uint8(2), direction="LEFT")
    yield one("Mod", "i64 n m", ints(2))
    yield one("Div", "i64 n 2", ints(2, -1))
    yield one("Where", "bool n 1", "m", "n m")
    yield one("Clip", "n m", np.float32(0), np.float32(0.5))
    yield one("Cast", "n m", to=INT32)
    yield one("CastLike", "i64 n", "m")
    yield one("Swish", "n m", opset=24)
    yield one(MS + "BiasGelu", "n m 4", ROW)
    yield one("Add", "f16 n m", "f16 m", step=1e-3)


def shapes():
    yield one("Shape", "n m")
    yield one("Size", "n m 3")
    yield one("Reshape", "n m 4", ints(0, 0, 2, -1))
    yield one("Reshape", "n m 4", ints(-1, 2))
    yield one("Flatten", "n m 3", axis=2)
    yield one("Squeeze", "n 1 m", ints(1))
    yield one("Squeeze", "n 1 m", graphs=4)
    yield one("Unsqueeze", "n m", ints(1))
    yield one("Transpose", "n 2 m")
    yield one("DepthToSpace", IMAGE, blocksize=2)
    yield one("SpaceToDepth", "1 2 2*n 2*m", blocksize=2)
    yield one("EyeLike", "n m", k=1)
    yield sized(joined("m _-1", "to"), node("Reshape", "x to"))
    yield sized(joined("m _1 n", "to"), node("Reshape", "x to", allowzero=1))
    yield sized(joined("n _1 _1", "to"), node("Expand", "x to"))
    yield sized(node("Expand", "b shape"), inputs={"b": "m"})
    yield sized(joined("m _2", "times"), node("Tile", "x times"))
    yield sized(node("ConstantOfShape", "shape", value=numpy_helper.from_array(ints(3))))
    yield sized(node("Constant", "", "c", value_ints=[2, 3]), node("Mul", "shape c"))
    yield sized(node("Range", "one rows two"))
    yield sized(node("Neg", "one", "back"), node("Range", "rows zero back"))
    yield sized(
        *(node("Cast", name, f"real_{name}", to=FLOAT) for name in ("zero", "rows", "one")),
        node("Range", "real_zero real_rows real_one"),
    )
    yield sized(
        node("Cast", "shape", "narrow", to=INT32),
        node("ReduceProd", "narrow", "count"),
        node("Cast", "count", "to", to=INT64),
        node("Reshape", "x to"),
    )
    yield through_floats(node("Mul", "real c", "result"), c=floats(0.5, 1.75))
    yield through_floats(
        node("Div", "real c", "parts"),
        node("Ceil", "parts", "whole"),
        node("Mul", "whole c", "result"),
        c=np.float32(3),
    )
    yield through_floats(
        node("Gather", "real zero", "first"),
        node("Add", "first c", "sum"),
        node("Floor", "sum", "whole"),
        node("Unsqueeze", "whole _0", "vector"),
        joined("vector real", "result"),
        c=np.float32(1.5),
    )
    # 10 times this is just under 7, and f32 rounds it to 7.
    inexact = through_floats(node("Mul", "real c", "result"), c=np.float32(0.7))
    inexact.graphs = EACH
    yield inexact


def movement():
    yield one("Concat", "n 3", "m 3", axis=0)
    yield one("Split", "2*n m", outputs="y z", num_outputs=2)
    yield one("Split", "n 5", ints(2, 3), outputs="y z", axis=1)
    yield sized(joined("n _2", "parts"), node("Split", "b parts", "y z"), inputs={"b": "n+2"})
    for start, end, step in [(1, LAST, 1), (0, -1, 1), (-1, LAST, 1), (0, 1, 1), (0, LAST, 2)]:
        yield one("Slice", "n m", ints(start), ints(end), ints(0), ints(step))
    yield one("Slice", "n m", ints(-1), ints(-LAST), ints(1), ints(-2))
    yield one("Slice", "n m", ints(2), ints(6), ints(0), graphs=3)
    yield one("Slice", "n m", starts=[1], ends=[-1], axes=[1], opset=9, graphs=2)
    yield sized(node("Slice", "x _0 m _0"))
    yield sized(node("Neg", "m", "from"), node("Slice", "x from last _0"), graphs=2)
    yield sized(node("Slice", "table _0 n"), constants={"table": real(16, 2)})
    for mode in ("constant", "edge", "reflect", "wrap"):
        yield one("Pad", "n+2 m+2", ints(1, 2, 0, 1), mode=mode)
    yield one("Pad", "n+1 m", ints(-1, 1, 2, 0), np.float32(3))
    yield sized(node("Mod", "shape _4", "r"), joined("_0 _0 r", "pads"), node("Pad", "x pads"))
    yield one("CenterCropPad", "n m", ints(4), axes=[0], graphs=4, empties=False)
    yield one("Trilu", "2 n m", np.int64(1))
    yield one("Gather", "n+3 2", "i64 m")
    yield one("GatherElements", "n 3", "i64 n m", axis=1)
    yield one("GatherND", "n 3 2", "i64 n m 1", batch_dims=1, empties=False)
    yield one("ScatterElements", "n 3", "i64 n m", "n m", axis=1, reduction="add")
    yield one("Scatter", "n 3", "i64 n 1", "n 1", axis=1, opset=9)
    yield one("ScatterND", "3 m", "i64 n 1", "n m", reduction="add", empties=False)
    yield one(
        "TensorScatter", "1 n+m 2", "1 m 2", ints(1), mode="circular", opset=24, empties=False
    )
    yield one("ReverseSequence", "n+3 m 2", "i64 m")
    yield sized(node("OneHot", "i n v"), inputs={"i": "i64 m"}, constants={"v": floats(2, 5)})


def reductions():
    kinds = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
    for kind in kinds.split():
        yield one(f"Reduce{kind}", "n m 3", ints(1), keepdims=0)
    yield from (one(op, "n m", axis=1, empties=False) for op in ("ArgMax", "ArgMin", "Hardmax"))
    yield from (one(op, "n m") for op in ("Softmax", "LogSoftmax", "LpNormalization"))
    yield one("Softmax", "2 n m", opset=11)
    yield one("CumSum", "n m", np.int64(1))
    yield one("CumProd", "n m", np.int64(1), opset=26, graphs=5)
    yield sized(node("TopK", "b n", "y z"), inputs={"b": "2 n+m"}, outputs="y z")
    yield one("BatchNormalization", IMAGE, ROW, ROW, ROW, ROW**2)
    yield one("InstanceNormalization", WIDE, ROW, ROW)
    yield one("GroupNormalization", WIDE, ROW, ROW, num_groups=2)
    yield one("LayerNormalization", "n m 4", ROW, ROW, outputs="y z w")
    yield one("RMSNormalization", "n m 4", ROW, opset=23)
    yield one("SimplifiedLayerNormalization", "n m 4", ROW)
    yield one(MS + "SkipLayerNormalization", "n m 4", "n m 4", ROW, ROW, empties=False)
    yield one(MS + "SkipSimplifiedLayerNormalization", "n m 4", "n m 4", ROW, empties=False)
    yield one("MeanVarianceNormalization", WIDE)
    yield one("LRN", IMAGE, size=3, empties=False)
    yield one("NegativeLogLikelihoodLoss", "n 3 m", "i64 n m", reduction="sum", empties=False)
    yield one("SoftmaxCrossEntropyLoss", "n 3 m", "i64 n m", empties=False)


def products():
    yield one("MatMul", "2 n m", "m n")
    yield one("MatMul", "m", "n m 3", empties=False)
    yield one("Gemm", "n 4", real(3, 4), real(3), transB=1)
    yield one("Gemm", "n m", "m m", "m", alpha=2.0)
    yield one("Einsum", "2 n 4", "2 m 4", equation="bik,bjk->bij")
    yield one(MS + "FusedMatMul", "n 4", "m 4", transB=1, alpha=0.5)
    yield one(MS + "TransposeMatMul", "n 4", "m 4", transB=1)
    yield one(MS + "FusedGemm", "n 4", real(4, 3), activation="Relu")
    blocks = (integers(np.uint8, 3, 1, 8), real(3))
    yield one(MS + "MatMulNBits", "n m 16", *blocks, K=16, N=3, bits=4, block_size=16)
    table = integers(np.uint8, 3, 8)
    yield one(
        MS + "GatherBlockQuantized", table, "i64 n m", real(3, 1), block_size=16, empties=False
    )
    yield one("DFT", "n 8 1", empties=False)
    yield one("STFT", "1 4*n+8 1", np.int64(3), real(8))
    for op, gates in (("LSTM", 4), ("GRU", 3)):
        weights = (real(2, gates * 2, 4), real(2, gates * 2, 2))
        options = {"hidden_size": 2, "direction": "bidirectional", "empties": False}
        yield one(op, "n m 4", *weights, outputs="y z", **options)
    yield one("RNN", "3 m 4", real(1, 2, 4), real(1, 2, 2), hidden_size=2, empties=False)


def windows():
    yield one("Conv", IMAGE, FILTERS, real(6), strides=[2, 1], **PADDED)
    yield one("Conv", "n 4 m+2", real(4, 1, 3), group=4)
    yield one("Conv", "1 2 n m 2", real(3, 2, 1, 1, 2))
    yield one(MS + "FusedConv", IMAGE, FILTERS, activation="Relu", **PADDED)
    for pad in ("SAME_UPPER", "SAME_LOWER"):
        yield one("Conv", IMAGE, FILTERS, strides=[2, 4], auto_pad=pad)
        yield one("ConvTranspose", IMAGE, real(4, 2, 3, 3), strides=[2, 2], auto_pad=pad)
        yield one("AveragePool", IMAGE, auto_pad=pad, **WINDOW)
    yield one("ConvTranspose", IMAGE, real(4, 2, 3, 3), strides=[2, 3], output_padding=[1, 0])
    yield one("ConvTranspose", "1 2 n m 2", real(2, 1, 2, 2, 2), strides=[2, 2, 1])
    yield from (one(op, WIDE, ceil_mode=1, **WINDOW) for op in ("MaxPool", "AveragePool", "LpPool"))
    yield one("MaxPool", IMAGE, outputs="y z", **WINDOW, **PADDED)
    yield one("MaxPool", IMAGE, **WINDOW, graphs=5, empties=False)
    yield one(MS + "NhwcMaxPool", "u8 1 n+3 m+3 4", **WINDOW)
    for kind in ("Average", "Max", "Lp"):
        yield one(f"Global{kind}Pool", IMAGE, empties=False)
    halving = {"kernel_shape": [2, 2], "strides": [2, 2]}
    nodes = [node("MaxPool", "x", "p i", **halving), node("MaxUnpool", "p i", **halving)]
    yield Case(nodes, {"x": "1 2 2*n 2*m"}, empties=False)
    yield sized(
        node("Add", "shape _1", "image"),
        node("Col2Im", "b image block"),
        inputs={"b": "1 8 n*m"},
        constants={"block": ints(2, 2)},
        empties=False,
    )
    yield one("GridSample", "n 2 3 4", "n m 2 2")
    yield sized(
        joined("n _1 _2 _3", "size"),
        node("AffineGrid", "theta size"),
        inputs={"theta": "n 2 3"},
        empties=False,
    )


def resized(sizes, **attributes):
    """To the last two sizes of another input."""
    nodes = [
        node("Shape", "b", "front", end=2),
        node("Shape", "b", "back", start=2),
        joined("front back", "sizes"),
        node("Resize", "x - - sizes", **attributes),
    ]
    return Case(nodes, {"x": IMAGE, "b": f"1 4 {sizes}"}, empties=False)


def resizing():
    def by(*scales, x=IMAGE, **attributes):
        return one("Resize", x, None, floats(1, 1, *scales), empties=False, **attributes)

    def placed(name):
        return {"coordinate_transformation_mode": name}

    floor = {"nearest_mode": "floor", **placed("asymmetric")}
    yield by(2, 3)
    yield by(2, 4, **floor)
    yield by(0.5, 0.25, x="1 4 2*n 4*m", **floor)
    yield by(1.5, 0.7, x="n m 6 5", mode="cubic")
    yield by(1.5, 0.7, x=WIDE, mode="linear", graphs=EACH)
    yield by(2, 2, graphs=EACH, nearest_mode="ceil")
    for name in ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"):
        yield by(2, 3, mode="linear", **placed(name))
        yield resized("m+2 n+3", mode="linear", **placed(name))
    yield resized("2*n+1 2*m+1", **floor)
    yield one("Resize", IMAGE, None, None, ints(1, 4, 4, 8), mode="linear", empties=False)
    yield sized(
        node("Mul", "shape c", "sizes"),
        node("Resize", "x - - sizes"),
        x=IMAGE,
        constants={"c": ints(1, 1, 2, 2)},
        empties=False,
    )
    yield one("Upsample", IMAGE, floats(1, 1, 2, 2), opset=9, empties=False)


def attention():
    past = "1 2 m 4"
    three = {"outputs": "y z w", "opset": 23, "empties": False}
    yield one("Attention", HEADS, HEADS, HEADS, None, past, past, is_causal=1, **three)
    yield one("Attention", HEADS, HEADS, HEADS, "n n+m", past, past, **three)
    heads = {"q_num_heads": 2, "kv_num_heads": 1, "opset": 23, "empties": False}
    yield one("Attention", "2 n 8", "2 m 4", "2 m 4", outputs="y - - z", **heads)
    tables = (real(16, 2), real(16, 2, seed=1), "i64 1 n")
    yield from (one("RotaryEmbedding", HEADS, *tables, interleaved=i, opset=23) for i in (0, 1))
    yield one(MS + "RotaryEmbedding", HEADS, "i64 1 n", *tables[:2], empties=False)
    rows = ["1 n 8"] * 3
    cached = {"outputs": "y z w", "num_heads": 2, "empties": False}
    yield one(MS + "MultiHeadAttention", *rows, None, None, None, past, past, **cached)
    operands = "x k v past_k past_v lengths total"
    yield sized(
        node("Shape", "past_k", "before", start=2, end=3),
        node("Add", "before n", "after"),
        node("Sub", "after _1", "final"),
        node("Cast", "after", "total", to=INT32),
        node("Cast", "final", "lengths", to=INT32),
        node(MS + "GroupQueryAttention", operands, "y z w", num_heads=2, kv_num_heads=1),
        x="1 n 16",
        inputs={"k": "1 n 8", "v": "1 n 8", "past_k": "1 1 m 8", "past_v": "1 1 m 8"},
        outputs="y z w",
        graphs=2,
        empties=False,
    )
    packed = (real(4, 12), real(12))
    fused = {"num_heads": 2, "empties": False}
    yield one(MS + "Attention", "n m 4", *packed, "mask n m", **fused)
    yield one(MS + "Attention", "n m 4", *packed, "mask n", **fused)
    cached = {"outputs": "y z", "unidirectional": 1, **fused}
    yield one(MS + "Attention", "1 n 4", *packed, None, "2 1 2 m 2", **cached)
    scaled = (BYTE_WEIGHTS, real(12), SCALE, SCALE, None, ZERO)
    yield one(MS + "QAttention", "u8 n m 4", *scaled, **fused)
    tables = (real(3, 4), real(16, 4), None, ROW, ROW)
    yield one(
        MS + "EmbedLayerNormalization", "i32 n m", None, *tables, outputs="y z", empties=False
    )
    tables = [integers(np.uint8, *shape) for shape in ((3, 4), (16, 4), (3, 4), (4,), (4,))]
    operands = ("i32 n m", "i32 n m", *tables, None, *[SCALE] * 5, *[ZERO] * 5)
    yield one(MS + "QEmbedLayerNormalization", *operands, outputs="y z", empties=False)


def quantized():
    def close(op, *operands, **attributes):
        return one(op, *operands, step=1, empties=False, **attributes)

    for domain in ("", MS):
        yield one(domain + "QuantizeLinear", "n m", *Q)
        yield one(domain + "DequantizeLinear", "u8 n m", *Q)
    yield one("QuantizeLinear", "n 2 m", floats(0.1, 0.2), np.uint8([3, 4]), graphs=EACH)
    yield one("DequantizeLinear", "u8 n 2 m", floats(0.1, 0.2), np.uint8([3, 4]), graphs=EACH)
    yield one("DequantizeLinear", "u8 n m", "m", "u8 m", graphs=2)
    yield close("DynamicQuantizeLinear", "n m", outputs="y z w")
    yield one("MatMulInteger", "u8 n m 4", BYTE_WEIGHTS, "u8")
    yield one("MatMulInteger", "u8 n m", "u8 m 3", "u8", "u8", empties=False)
    yield one("ConvInteger", BYTES, BYTE_FILTERS.view(np.uint8), "u8", **PADDED)
    yield one(MS + "DynamicQuantizeMatMul", "n m 4", BYTE_WEIGHTS, SCALE, step=0.01, empties=False)
    yield one(MS + "MatMulIntegerToFloat", "u8 n m 4", BYTE_WEIGHTS, SCALE, SCALE, "u8")
    gates = [integers(np.int8, 1, depth, 8) // 2 for depth in (4, 2)]
    operands = (*gates, *[None] * 5, *[floats(0.01), np.int8([0])] * 2)
    yield one(
        MS + "DynamicQuantizeLSTM", "2 n 4", *operands, hidden_size=2, step=0.02, empties=False
    )
    weights = (np.float32(0.002), np.int8(0))
    for domain in ("", MS):
        yield close(domain + "QLinearConv", BYTES, *Q, BYTE_FILTERS, *weights, *Q, **PADDED)
    yield close("QLinearMatMul", "u8 n m 4", *Q, BYTE_WEIGHTS, *weights, *Q)
    yield close(MS + "QGemm", "u8 n 4", *Q, BYTE_WEIGHTS, *weights, np.int32(range(12)), *Q)
    yield from (close(f"{MS}QLinear{op}", "u8 n m", *Q, "u8 m", *Q, *Q) for op in ("Add", "Mul"))
    for op in ("GlobalAveragePool", "LeakyRelu", "Sigmoid"):
        yield close(f"{MS}QLinear{op}", BYTES, *Q, *Q)
    yield close(MS + "QLinearAveragePool", BYTES, *Q, *Q, **WINDOW, **PADDED)
    softmax = close(MS + "QLinearSoftmax", "u8 n m", *Q, np.float32(1 / 256), np.uint8(0))
    softmax.nodes[0].attribute.append(helper.make_attribute("opset", 13))
    yield softmax
    yield close(MS + "QLinearConcat", *Q, "u8 n 2", *Q, "u8 m 2", *Q, axis=0)
    yield close(MS + "QLinearWhere", "bool n m", "u8 n m", *Q, "u8 n m", *Q, *Q)
    yield qdq("Conv", "x w", {"x": "1 4 n m"}, {"w": BYTE_FILTERS}, **PADDED)
    yield qdq("MatMul", "a b", {"a": "n m", "b": "m n"})
    yield qdq("Add", "a b", {"a": "n m", "b": "m"})
    yield qdq("MaxPool", "x", {"x": WIDE}, ceil_mode=1, **WINDOW)
    yield qdq("Flatten", "x", {"x": "n m 2"})


def body(nodes, inputs, outputs):
    graph = graph_of(nodes, outputs=outputs)
    graph.input.extend(helper.make_tensor_value_info(*each) for each in inputs)
    return graph


def control_flow():
    branches = {
        "then_branch": body([node("Neg", "x", "a")], [], "a"),
        "else_branch": body([node("Transpose", "x", "b")], [], "b"),
    }
    yield sized(node("Less", "n m", "tall"), node("If", "tall", **branches), graphs=2)
    carried = [("i", INT64, []), ("go", TensorProto.BOOL, []), ("a", FLOAT, None)]
    step = body([node("Identity", "go", "on"), node("Add", "a x", "b")], carried, "on b")
    yield sized(node("Loop", "two - x", body=step), graphs=LOOP)
    yield sized(node("Loop", "rows - x", body=step), graphs=LOOP)
    step = body([node("Add", "a r", "b")], [("a", FLOAT, None), ("r", FLOAT, None)], "b")
    yield one("Scan", "n m", "3 n m", body=step, num_scan_inputs=1, empties=False, graphs=LOOP)
    yield sized(
        node("SequenceEmpty", "", "none"),
        node("SequenceInsert", "none x", "first"),
        node("SequenceAt", "first zero", "z"),
        node("SequenceConstruct", "x z x", "three"),
        node("SequenceErase", "three", "both"),
        node("SequenceLength", "both", "w"),
        node("ConcatFromSequence", "both", axis=1),
        outputs="y w",
    )
    held = [node("Optional", "x", "maybe"), node("OptionalHasElement", "maybe", "w")]
    yield sized(*held, node("OptionalGetElement", "maybe"), outputs="y w")
    parts = node("SplitToSequence", "x", "parts", keepdims=0)
    yield sized(parts, node("SequenceAt", "parts one"), x="3 n m")


def selection():
    """One graph counts, and a second trims."""
    yield one("NonZero", "bool n m", graphs=2)
    yield one("Compress", "n m", "bool m", axis=1, graphs=2)
    yield one("Unique", "i64 n m", outputs="y i j k", graphs=2)
    yield one("NonMaxSuppression", "1 n 4", "1 m n", ints(3), floats(0.2), graphs=2)


def sampling():
    """The random ops are given no choice."""
    yield one("RoiAlign", "3 2 n+1 m+1", "n 4", "i64 n", sampling_ratio=2, output_width=3)
    yield one("DeformConv", "2 2 n+1 m+1", real(3, 2, 2, 2), "2 8 n m", empties=False)
    yield one("RandomNormalLike", "n m", mean=2.0, scale=1e-9)
    yield one("RandomUniformLike", "n m", low=2.0, high=2.00001)
    yield sized(node("RandomNormal", "", "z", shape=[1], scale=1e-9), node("Add", "x z"))
    yield sized(node("RandomUniform", "", "z", shape=[1], high=1e-9), node("Add", "x z"))
    yield one("Dropout", "n m", np.float32(0), np.True_)
    yield sized(node("Bernoulli", "x", "z"), node("Sub", "z z"))
    yield one("Multinomial", "n 1", sample_size=3, empties=False)


def given_numbers():
    ones = node("ConstantOfShape", "n", "ones", value=numpy_helper.from_array(ints(1)))
    yield sized(ones, node("NonZero", "ones"), graphs=EACH)
    for kind in ("Hann", "Hamming", "Blackman"):
        yield sized(node(f"{kind}Window", "rows"), graphs=EACH)


# For a case that needs the numbers, and so may take a graph for each shape.
EACH = 99
# The stages before a loop and in it, where a first turn may have constants that the rest lack.
LOOP = 5
GROUPS = [elementwise, shapes, movement, reductions, products, windows, resizing, attention]
GROUPS += [quantized, control_flow, selection, sampling, given_numbers]
CASES = [case for group in GROUPS for case in group()]
