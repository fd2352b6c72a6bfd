"""Cases of the ops that reshape, move and index."""

from .case import (
    BOOL,
    F32,
    I32,
    I64,
    case,
    collect,
    const,
    fixed,
    given,
    holding,
    like,
    out,
    rand,
    sweep,
)
from .generator import options

KINDS = (F32, I32, I64, "u8", "i8")


def shapes():
    for kind in (*KINDS, "i16", BOOL):
        x = rand(kind, 2, 1, 3, 1, 4)
        yield case("RESHAPE", kind, [x, const([4, -1])], like(x))
        yield case("SQUEEZE", kind, [x], like(x), options("Squeeze"))
        yield case("EXPAND_DIMS", kind, [x, const(-2)], like(x))
        yield case("TRANSPOSE", kind, [x, const([4, 0, -2, 2, 1])], like(x))
        yield case("BROADCAST_TO", kind, [x, const([2, 2, 5, 3, 1, 4])], like(x))
        yield case("TILE", kind, [x, const([1, 2, 2, 1, 3], I64)], like(x))
        yield case("REVERSE_V2", kind, [x, const([2])], like(x))
    x = rand(F32, 2, 1, 3, 1)
    yield case("REVERSE_V2", "two-axes", [rand(F32, 2, 3, 4), const([1, -1])], out())
    yield case("RESHAPE", "option", [x], out(), options("Reshape", newShape=[-1, 2]))
    yield case("RESHAPE", "shape-is-input", [x, given([3, 2])], out())
    yield case("RESHAPE", "scalar", [rand(F32, 1, 1), const([])], out())
    yield case("RESHAPE", "old-scalar", [rand(F32, 1)], out(), options("Reshape", newShape=[0]))
    yield case("RESHAPE", "empty", [rand(F32, 0, 6), const([0, -1, 2])], out())
    yield case("SQUEEZE", "listed", [x], out(), options("Squeeze", squeezeDims=[-1]))
    yield case("RANK", F32, [x], out(I32))
    for dtype, code in ((I32, 2), (I64, 4)):
        yield case("SHAPE", dtype, [x], out(dtype), options("Shape", outType=code))
        yield case(
            "BROADCAST_ARGS", dtype, [given([4, 1, 3], dtype), const([5, 1], dtype)], out(dtype)
        )
    for kind in (F32, I32, I64):
        yield case("ZEROS_LIKE", kind, [rand(kind, 2, 3)], out(kind))
        for ends in ((2, 11, 3), (9, -3, -4)):
            inputs = [given(end, kind) for end in ends]
            yield case("RANGE", f"{kind}-{ends[2]}", inputs, out(kind))
    yield case("RANGE", "fraction", [given(end, F32) for end in (0, 0.9, 0.3)], out())
    for kind in (F32, I32, I64, "i8", BOOL):
        value = rand(kind)
        yield case("FILL", kind, [const([2, 3]), value], like(value))


def joins_and_splits():
    for kind in KINDS:
        x = rand(kind, 2, 6, 3)
        inputs = [x, rand(kind, 2, 1, 3), fixed(rand(kind, 2, 2, 3))]
        yield case("CONCATENATION", kind, inputs, like(x), options("Concatenation", axis=-2))
        for axis in (0, -1):
            settings = options("Pack", valuesCount=2, axis=axis)
            yield case("PACK", f"{kind}{axis}", [x, rand(kind, 2, 6, 3)], like(x), settings)
        parts = [like(x) for _ in range(3)]
        yield case("SPLIT", kind, [const(1), x], parts, options("Split", numSplits=3))
        inputs = [x, const([1, -1, 2]), const(-2)]
        yield case("SPLIT_V", kind, inputs, parts, options("SplitV", numSplits=3))
        if kind != I64:
            yield case("UNPACK", kind, [x], parts, options("Unpack", num=3, axis=-1))
    inputs = [sweep("u8", -3, 5), sweep("u8", -1, 9.7), sweep("u8", -0.3, 1)]
    yield case("CONCATENATION", "rescaled", inputs, out("u8", -3, 5), options("Concatenation"))


def slices():
    for kind in (*KINDS, BOOL):
        x = rand(kind, 4, 5, 6)
        yield case("SLICE", kind, [x, const([1, 0, 2]), const([2, -1, 3])], like(x))
        inputs = [x, const([1, -1, 0]), const([3, 0, 6]), const([1, -2, 4])]
        yield case("STRIDED_SLICE", kind, inputs, like(x), options("StridedSlice"))
    x = rand(F32, 4, 5, 6)
    for label, (*operands, masks) in {
        "masks": ([2, 2, 2], [3, 3, 1], [1, 1, -1], dict(beginMask=5, endMask=6)),
        "shrink": ([-1, 1, 2], [0, 4, 3], [1, 1, 1], dict(shrinkAxisMask=5)),
        "scalar": ([1, 2, 3], [2, 3, 4], [1, 1, 1], dict(shrinkAxisMask=7)),
        "beyond": ([-9, 99, 1], [99, -99, 2**31 - 1], [3, -1, 2], {}),
        "empty": ([3, 0, 0], [1, 5, 6], [1, 1, 1], {}),
        "short": ([1], [3], [1], {}),
        "ellipsis": ([0, 1], [0, 5], [1, 2], dict(ellipsisMask=1)),
        "new-axis": ([1, 0, 0, 0], [3, 0, 0, 0], [1] * 4, dict(newAxisMask=10, ellipsisMask=4)),
        "offset": ([1, 2, 3], [2, 2, 2], [1, 1, 1], dict(offset=True)),
        "offset-from-the-end": ([-2, -9, -1], [2, 2, -3], [1, 1, -1], dict(offset=True)),
        "offset-masked": ([1, 2, 3], [2, 2, 2], [1, 1, 1], dict(offset=True, beginMask=2)),
    }.items():
        inputs = [x, *map(const, operands)]
        yield case("STRIDED_SLICE", label, inputs, out(), options("StridedSlice", **masks))


def padding_and_blocks():
    for kind in KINDS:
        x = rand(kind, 2, 4, 6, 4)
        amounts = const([[0, 1], [2, 0], [1, 3], [0, 0]], I64 if kind == I64 else I32)
        yield case("PAD", kind, [x, amounts], like(x))
        yield case("PADV2", kind, [x, amounts, holding(x, [2], "constant")], like(x))
        for mode in (0, 1):
            settings = options("MirrorPad", mode=mode)
            yield case("MIRROR_PAD", f"{kind}-{mode}", [x, amounts], like(x), settings)
        yield case("DEPTH_TO_SPACE", kind, [x], like(x), options("DepthToSpace", blockSize=2))
        yield case("SPACE_TO_DEPTH", kind, [x], like(x), options("SpaceToDepth", blockSize=2))
        yield case("SPACE_TO_BATCH_ND", kind, [x, const([3, 2]), const([[2, 0], [1, 1]])], like(x))
        yield case("BATCH_TO_SPACE_ND", kind, [x, const([1, 2]), const([[1, 0], [2, 3]])], like(x))
        yield case("DILATE", kind, [x, const([1, 3, 2, 1]), holding(x, 2, "constant")], like(x))
    for name in ("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"):
        yield case(name, "rank-3", [rand(F32, 4, 5, 3), const([2]), const([[1, 0]])], out())


def gathers():
    for kind in (*KINDS, BOOL):
        x = rand(kind, 2, 5, 3)
        rows = given([[4, 0], [1, 1]], I64 if kind == I64 else I32)
        yield case("GATHER", kind, [x, rows], like(x), options("Gather", axis=-2))
        yield case("GATHER_ND", kind, [x, given([[[1, 4]], [[0, 2]]])], like(x))
    x, rows = rand(F32, 2, 5, 3), given([[4, 0], [1, 1]])
    for batch in (1, -1):
        settings = options("Gather", axis=1, batchDims=batch)
        yield case("GATHER", f"batch{batch}", [x, rows], out(), settings)
    yield case("GATHER", "scalar", [x, given(1)], out(), options("Gather"))
    yield case("GATHER", "int16", [x, given([1, 0], "int16")], out(), options("Gather"))
    for kind in (F32, I32, I64, BOOL):
        for axis in (-1, 0):
            inputs = [given([[0, 3], [-1, 7]]), const(4), const(5, kind), const(0, kind)]
            yield case("ONE_HOT", f"{kind}{axis}", inputs, out(kind), options("OneHot", axis=axis))
    for time, batch in ((1, 0), (0, 2)):
        settings = options("ReverseSequence", seqDim=time, batchDim=batch)
        inputs = [rand(F32, 4, 5, 4), given([3, 0, 4, 1])]
        yield case("REVERSE_SEQUENCE", time, inputs, out(), settings)


def scatters():
    for kind in (F32, I32, I64, "int8", BOOL):
        inputs = [given([[3], [0], [3]]), rand(kind, 3, 2), const([5, 2])]
        yield case("SCATTER_ND", kind, inputs, out(kind))
        inputs = [rand(kind, 3, 6, 4), rand(kind, 2, 2, 4), given([-4, 5, 1])]
        yield case("DYNAMIC_UPDATE_SLICE", kind, inputs, out(kind))
    inputs = [rand(F32, 3, 6), rand(F32, 1, 2), given([1, 3], I64)]
    yield case("DYNAMIC_UPDATE_SLICE", "inner", inputs, out())
    for kind in (F32, I32, I64, "int8"):
        settings = options("SparseToDense")
        inputs = [given([[0, 1], [2, 3]]), const([3, 4]), rand(kind, 2), const(7, kind)]
        yield case("SPARSE_TO_DENSE", kind, inputs, out(kind), settings)
        inputs = [given([1, 4]), const([6]), rand(kind), const(7, kind)]
        yield case("SPARSE_TO_DENSE", f"{kind}-one-value", inputs, out(kind), settings)
        yield case("MATRIX_DIAG", kind, [rand(kind, 2, 3)], out(kind))
        for shape in ((3, 5), (5, 3)):
            inputs = [rand(kind, 2, *shape), rand(kind, 2, 3)]
            yield case("MATRIX_SET_DIAG", f"{kind}-{shape[0]}", inputs, out(kind))
    for kind in (F32, I32):
        yield case("SEGMENT_SUM", kind, [rand(kind, 5, 3), given([0, 0, 1, 2, 2])], out(kind))
        for name in ("SUM", "PROD", "MAX", "MIN"):
            inputs = [rand(kind, 2, 3, 4), given([[3, 0, -1], [0, 3, 1]]), const(5)]
            yield case(f"UNSORTED_SEGMENT_{name}", kind, inputs, out(kind))


CASES = collect(shapes, joins_and_splits, slices, padding_and_blocks, gathers, scatters)
