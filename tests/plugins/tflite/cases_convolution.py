"""Cases of the convolutions, matrix products, pooling and resizing, and of stored weights."""

import struct

import numpy as np

from .case import (
    F32,
    QUANTIZED,
    RELU6,
    RELU_N1_TO_1,
    RNG,
    SAME,
    VALID,
    Case,
    bias_for,
    case,
    collect,
    const,
    dynamic_range,
    fixed,
    given,
    like,
    out,
    packed,
    rand,
    weights,
)
from .generator import Op, Subgraph, options, table

GEOMETRIES = {
    "same": dict(padding=SAME, strideH=1, strideW=1),
    "strided": dict(padding=SAME, strideH=2, strideW=3, fusedActivationFunction=RELU6),
    "valid": dict(padding=VALID, strideH=2, strideW=1, fusedActivationFunction=RELU_N1_TO_1),
}
DILATED = {
    "dilated": dict(padding=SAME, strideH=1, strideW=2, dilationHFactor=2, dilationWFactor=3)
}
# Activations, weights, and whether those are per channel.
FORMS = {
    F32: (F32, F32, False),
    "u8": ("u8", "u8", False),
    "i8": ("i8", "i8", False),
    "i8-channel": ("i8", "i8", True),
    "i16-channel": ("i16", "i8", True),
}


def operands(form, x_shape, kernel_shape, axis=0):
    kind, weight_kind, per_channel = FORMS[form]
    x = rand(kind, *x_shape)
    kernel = weights(weight_kind, *kernel_shape, axis=axis if per_channel else None)
    return [x, kernel, bias_for(x, kernel, kernel_shape[axis])], out(kind, -7, 8)


def convolutions():
    for form in FORMS:
        for label, geometry in (GEOMETRIES | DILATED).items():
            ends = operands(form, (2, 8, 7, 3), (5, 3, 2, 3))
            yield case("CONV_2D", f"{form}-{label}", *ends, options("Conv2D", **geometry))
            ends = operands(form, (2, 8, 7, 3), (1, 3, 2, 6), axis=3)
            settings = options("DepthwiseConv2D", depthMultiplier=2, **geometry)
            yield case("DEPTHWISE_CONV_2D", f"{form}-{label}", *ends, settings)
        ends = operands(form, (1, 5, 5, 6), (4, 3, 3, 3))
        yield case("CONV_2D", f"{form}-groups", *ends, options("Conv2D", **GEOMETRIES["same"]))
    x = rand(F32, 1, 6, 6, 4)
    for axis in (None, 0):
        inputs = [x, weights("i8", 5, 3, 3, 4, axis=axis), weights(F32, 5)]
        yield dynamic_range("CONV_2D", axis, inputs, out(), options("Conv2D", **GEOMETRIES["same"]))
    inputs = [x, weights("i8", 1, 3, 3, 4, axis=3), weights(F32, 4)]
    settings = options("DepthwiseConv2D", depthMultiplier=1, **GEOMETRIES["same"])
    yield dynamic_range("DEPTHWISE_CONV_2D", 3, inputs, out(), settings)


def transposed_size(size, window, stride, padding):
    return size * stride if padding == SAME else (size - 1) * stride + window


def transposed_convolutions():
    for form in FORMS:
        for label, geometry in GEOMETRIES.items():
            (x, kernel, bias), y = operands(form, (2, 4, 5, 3), (4, 3, 2, 3))
            height = transposed_size(4, 3, geometry["strideH"], geometry["padding"])
            width = transposed_size(5, 2, geometry["strideW"], geometry["padding"])
            inputs = [const([2, height, width, 4]), kernel, x, bias]
            settings = options("TransposeConv", **geometry)
            yield case("TRANSPOSE_CONV", f"{form}-{label}", inputs, y, settings)
    (x, kernel, bias), y = operands(F32, (1, 4, 4, 2), (3, 3, 3, 2))
    for padding, size in ((SAME, 7), (VALID, 10)):
        settings = options("TransposeConv", padding=padding, strideH=2, strideW=2)
        inputs = [const([1, size, size, 3]), kernel, x]
        yield case("TRANSPOSE_CONV", f"size-{size}", inputs, y, settings)
    for padding, window in ((SAME, 2), (VALID, 3)):
        (x, kernel, bias), y = operands(F32, (1, 4, 6, 2), (3, window, window, 2))
        packed = struct.pack("<3i", padding + 1, 2, 2)
        result = case("Convolution2DTransposeBias", window, [x, kernel, bias], y, packed)
        shape = const([1, *(transposed_size(size, window, 2, padding) for size in (4, 6)), 3])
        settings = options("TransposeConv", padding=padding, strideH=2, strideW=2)
        result.oracle = case("TRANSPOSE_CONV", "", [shape, kernel, x, bias], y, settings).subgraphs
        yield result


def narrow_sums():
    """quantized_bias_type INT32 makes 16-bit activations take the 32-bit rescale."""
    (x, kernel, bias), y = operands("i16-channel", (1, 8, 8, 5), (6, 2, 2, 5))
    bias = const(bias.data).but(scale=bias.scale)
    geometry = GEOMETRIES["same"] | {"quantizedBiasType": 2, "fusedActivationFunction": RELU6}
    yield case("CONV_2D", "narrow-sums", [x, kernel, bias], y, options("Conv2D", **geometry))
    inputs = [const([1, 8, 8, 6]), kernel, x, bias]
    yield case("TRANSPOSE_CONV", "narrow-sums", inputs, y, options("TransposeConv", **geometry))
    # LiteRT rounds this one once, and TensorFlow twice.
    (x, kernel, bias), y = operands("i16-channel", (9, 20), (6, 20))
    inputs = [x, kernel, const(bias.data).but(scale=bias.scale)]
    settings = options("FullyConnected", quantizedBiasType=2)
    yield case("FULLY_CONNECTED", "narrow-sums", inputs, y, settings, steps=1)


def wide_products():
    inputs = [rand("i8", 3, 4), rand("i8", 4, 5)]
    yield case("BATCH_MATMUL", "zero-points-to-int32", inputs, out("int32"), options("BatchMatMul"))


def volumes():
    dilated = dict(GEOMETRIES["same"], dilationDFactor=2, dilationHFactor=3)
    for label, geometry in (GEOMETRIES | {"dilated": dilated}).items():
        settings = options("Conv3D", strideD=2, **geometry)
        inputs = [rand(F32, 1, 5, 6, 7, 2), weights(F32, 2, 3, 2, 2, 4), weights(F32, 4)]
        yield case("CONV_3D", label, inputs, out(), settings)
        strides = (2, geometry["strideH"], geometry["strideW"])
        sizes = map(transposed_size, (2, 3, 4), (2, 3, 2), strides, [geometry["padding"]] * 3)
        inputs = [const([1, *sizes, 3]), weights(F32, 2, 3, 2, 3, 2), rand(F32, 1, 2, 3, 4, 2)]
        yield case("CONV_3D_TRANSPOSE", label, [*inputs, weights(F32, 3)], out(), settings)


def matrix_products():
    for form in FORMS:
        inputs, y = operands(form, (2, 3, 10), (7, 10))
        for keep in (False, True):
            settings = options(
                "FullyConnected", keepNumDims=keep, fusedActivationFunction=int(keep)
            )
            yield case("FULLY_CONNECTED", f"{form}-{keep}", inputs, y, settings)
        inputs, y = operands(form, (2, 2, 5), (7, 10))
        inputs[2] = None
        yield case("FULLY_CONNECTED", f"{form}-flattened", inputs, y, options("FullyConnected"))
    for axis in (None, 0):
        inputs = [rand(F32, 3, 16), weights("i8", 5, 16, axis=axis), weights(F32, 5)]
        yield dynamic_range("FULLY_CONNECTED", axis, inputs, out(), options("FullyConnected"))
    for kind in (F32, "i8", "i16"):
        for adj_x, adj_y in ((0, 0), (0, 1), (1, 0), (1, 1)):
            a = rand(kind, 2, 1, *((6, 4) if adj_x else (4, 6)))
            b = rand(kind, 3, *((5, 6) if adj_y else (6, 5)), low=-1, high=0.8)
            settings = options("BatchMatMul", adjX=adj_x, adjY=adj_y)
            yield case("BATCH_MATMUL", f"{kind}-{adj_x}{adj_y}", [a, b], out(kind, -9, 9), settings)
    inputs = [rand(F32, 2, 3, 8), weights("i8", 8, 4)]
    yield dynamic_range("BATCH_MATMUL", "i8", inputs, out(), options("BatchMatMul"))


def pooling_and_resizing():
    for kind in (F32, *QUANTIZED):
        for label, geometry in GEOMETRIES.items():
            x = rand(kind, 2, 8, 7, 5)
            settings = options("Pool2D", filterHeight=3, filterWidth=2, **geometry)
            for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D") + (("L2_POOL_2D",) * (kind == F32)):
                yield case(name, f"{kind}-{label}", [x], like(x), settings)
        x = rand(kind, 1, 6, 14, 3)
        for size in ((12, 28), (11, 46), (4, 5), (1, 1)):
            for align, half in ((0, 0), (1, 0), (0, 1), (1, 1)):
                label = f"{kind}-{size[0]}x{size[1]}-{align}{half}"
                mode = dict(alignCorners=align, halfPixelCenters=half)
                settings = options("ResizeNearestNeighbor", **mode)
                if kind in (F32, "i8"):
                    yield case(
                        "RESIZE_NEAREST_NEIGHBOR", label, [x, const(size)], like(x), settings
                    )
                if not (align and half):
                    settings = options("ResizeBilinear", **mode)
                    yield case("RESIZE_BILINEAR", label, [x, const(size)], like(x), settings)


def four_bit(kernel):
    return packed("int4", kernel.data // 18).but(scale=kernel.scale * 16)


def sparse(dense, block_rows, block_columns, index_type):
    """A matrix as compressed rows of dense blocks."""
    rows, columns = dense.shape[0] // block_rows, dense.shape[1] // block_columns
    blocks = dense.data.reshape(rows, block_rows, columns, block_columns).swapaxes(1, 2)
    kept = RNG.random((rows, columns)) < 0.5
    vector = {1: "Int32Vector", 2: "Uint16Vector", 3: "Uint8Vector"}[index_type]
    compressed = table(
        "DimensionMetadata",
        format=1,
        arraySegmentsType=index_type,
        arraySegments=table(vector, values=[0, *np.cumsum(kept.sum(1)).tolist()]),
        arrayIndicesType=index_type,
        arrayIndices=table(vector, values=np.nonzero(kept)[1].tolist()),
    )
    inner = {axis: size for axis, size in enumerate((block_rows, block_columns)) if size > 1}
    levels = [table("DimensionMetadata", denseSize=size) for size in (rows, *inner.values())]
    sparsity = table(
        "SparsityParameters",
        traversalOrder=list(range(2 + len(inner))),
        blockMap=list(inner),
        dimMetadata=[levels[0], compressed, *levels[1:]],
    )
    return dense.but(stored=blocks[kept].tobytes(), fields={"sparsity": sparsity})


def stored_weights():
    for label, dense in {F32: weights(F32, 6, 8), "i8": weights("i8", 6, 8)}.items():
        for index_type, block in enumerate(((1, 1), (1, 4), (3, 2)), 1):
            stored = sparse(dense, *block, index_type)
            yield case("DENSIFY", f"{label}-{block[0]}x{block[1]}", [stored], like(dense))
    halves, x = fixed(rand("float16", 5, 8)), rand(F32, 2, 8)
    whole, floats, plain = like(halves), out(), options("FullyConnected")
    ops = [
        Op("DENSIFY", [sparse(halves, 1, 1, 1)], [whole]),
        Op("DEQUANTIZE", [whole], [floats]),
        Op("FULLY_CONNECTED", [x, floats, None], [out()], plain),
    ]
    yield Case("DENSIFY-float16-weights", [Subgraph(ops)])
    for name, shapes, settings in (
        ("FULLY_CONNECTED", ((3, 10), (7, 10)), plain),
        ("CONV_2D", ((1, 5, 5, 3), (3, 3, 3, 3)), options("Conv2D", **GEOMETRIES["same"])),
    ):
        (x, kernel, _), y = operands("i8-channel", *shapes)
        kernel = four_bit(kernel)
        yield case(name, "int4", [x, kernel, bias_for(x, kernel, kernel.shape[0])], y, settings)
    ids = given([4, 0, 4, 2])
    for kind in (F32, "i8"):
        rows = weights(kind, 5, 2, 3)
        yield case("EMBEDDING_LOOKUP", kind, [ids, rows], like(rows))
    for label, rows in {
        "per-tensor": weights("i8", 5, 6),
        "per-row": weights("i8", 5, 6, axis=0),
        "int4": four_bit(weights("i8", 5, 6, axis=0)),
    }.items():
        yield case("EMBEDDING_LOOKUP", label, [ids, rows], out())
    kernel = weights("i8", 4, 8)
    result = dynamic_range("FULLY_CONNECTED", "u8", [rand(F32, 2, 8), kernel, None], out(), plain)
    result.subgraphs[0].ops[0].inputs[1] = kernel.but(dtype="uint8")
    yield result


CASES = collect(
    convolutions,
    transposed_convolutions,
    narrow_sums,
    wide_products,
    volumes,
    matrix_products,
    pooling_and_resizing,
    stored_weights,
)
