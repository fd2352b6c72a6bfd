"""Convolutions, pooling and resizing, against ONNX Runtime."""

import itertools

import numpy as np

from .binding import Tensor
from .case import (
    FLOATS,
    REALS,
    RNG,
    case,
    channels_first,
    channels_last,
    constant,
    desc,
    holding,
    like,
    onnx_op,
    sample,
)


def weights_for(kind, *shape, axis=0):
    """Floats; u8 per tensor; or i8 with a scale for each index of `axis`."""
    if kind in (*FLOATS, "qu8"):
        return constant(sample(kind, *shape, low=-0.4, high=0.5))
    scales = RNG.uniform(0.002, 0.004, shape[axis]).astype(np.float32)
    return Tensor(sample("i8", *shape).data, scales, axis=axis, constant=True)


def bias_for(kind, x, weights, count):
    if kind in FLOATS:
        return constant(sample(kind, count))
    codes = (RNG.uniform(-1, 1, count) / (x.scale * weights.scale)).round()
    dtype = np.int64 if kind == "qi16" else np.int32
    return Tensor(codes.astype(dtype), x.scale * weights.scale, constant=True)


def product_steps(kind):
    """Fixed point rounds twice; on i16 it also keeps only 15 bits of the multiplier."""
    return {"qu8": 1, "qi8": 1, "qi16": 1.5}.get(kind)


def geometry(axes, **changes):
    ones, zeros = (1,) * axes, (0,) * axes
    return dict(strides=ones, dilations=ones, pad_before=zeros, pad_after=zeros) | changes


def onnx_geometry(fields):
    pads = fields["pad_before"] + fields["pad_after"]
    return dict(strides=fields["strides"], dilations=fields["dilations"], pads=pads)


def convolve(op, x, weights, bias, fields):
    attributes = onnx_geometry(fields) | dict(group=fields["groups"])
    if op == "DEPTHWISE_CONV2D":
        weights, attributes["group"] = weights.swapaxes(0, 3), x.shape[-1]
    weights = channels_first(weights)
    if op != "TRANSPOSE_CONV2D":
        return channels_last(onnx_op("Conv", [channels_first(x), weights, bias], **attributes))
    # ONNX has these weights as [C, O / groups, KH, KW], and extends the result by output_padding.
    weights = np.concatenate([part.swapaxes(0, 1) for part in np.split(weights, fields["groups"])])
    attributes["output_padding"] = [max(-pad, 0) for pad in fields["pad_after"]]
    attributes["pads"] = [max(pad, 0) for pad in attributes["pads"]]
    y = onnx_op("ConvTranspose", [channels_first(x), weights, bias], **attributes)
    return channels_last(y)


PLANAR = {
    "plain": {},
    "stride": dict(strides=(2, 3)),
    "dilation": dict(dilations=(2, 3)),
    "asymmetric_padding": dict(pad_before=(2, 0), pad_after=(1, 1)),
}
COMBINED = dict(strides=(2, 3), dilations=(2, 1), pad_before=(1, 0), pad_after=(2, 1))
GROUPED = {"groups": dict(groups=2), "combined": dict(groups=3, **COMBINED)}
CONVOLUTIONS = {
    "convolution2d": ("CONV2D", PLANAR | GROUPED),
    "depthwise_convolution2d": ("DEPTHWISE_CONV2D", PLANAR | {"combined": COMBINED}),
    "transpose_convolution2d": (
        "TRANSPOSE_CONV2D",
        PLANAR | GROUPED | {"extended": dict(strides=(3, 2), pad_after=(-2, -1))},
    ),
    "convolution3d": (
        "CONV3D",
        {
            "plain": {},
            "combined": dict(
                groups=2,
                strides=(2, 1, 2),
                dilations=(2, 2, 1),
                pad_before=(1, 0, 2),
                pad_after=(2, 1, 0),
            ),
        },
    ),
}


def convolution(layer, variant, kind, outputs=12, size=(7, 6, 4)):
    op, variants = CONVOLUTIONS[layer]
    axes = 3 if op == "CONV3D" else 2
    fields = dict(groups=1) | geometry(axes, **variants[variant])
    x, kernel = sample(kind, 2, *size[:axes], 6), (3, 2, 2)[:axes]
    if op == "DEPTHWISE_CONV2D":
        weights = weights_for(kind, 1, *kernel, outputs, axis=3)
    else:
        weights = weights_for(kind, outputs, *kernel, 6 // fields["groups"])
    bias = None if variant == "plain" else bias_for(kind, x, weights, outputs)
    values = convolve(op, x.real, weights.real, bias and bias.real, fields)
    clamp = (-1, 2) if variant == "stride" else None
    y = holding(kind, np.clip(values, *clamp) if clamp else values)
    label, settings = f"{variant}-{kind}-{outputs}", desc("conv", **fields)
    return case(layer, label, op, [x, weights, bias], y, settings, product_steps(kind), clamp=clamp)


def convolutions():
    for layer, (op, variants) in CONVOLUTIONS.items():
        for variant in variants:
            for kind in REALS if variant == "combined" else ("f32", "qi8"):
                yield convolution(layer, variant, kind)
        yield convolution(layer, "combined", "f32", outputs=138)
        # Without scales the result is the accumulator. It is below 2^24, so the oracle is exact.
        node = convolution(layer, "combined", "qu8").node
        x, weights, bias = node.inputs
        centred = [tensor.centred.astype(np.float32) for tensor in node.inputs]
        y = convolve(op, *centred, node.desc[1]).astype(np.int32)
        yield case(layer, "accumulator", op, [x, weights, bias], y, node.desc)


def pooled(name, x, fields, ceil_mode):
    attributes = onnx_geometry(fields) | dict(kernel_shape=fields["window"], ceil_mode=ceil_mode)
    if name == "max":
        return channels_last(onnx_op("MaxPool", [channels_first(x)], **attributes))
    attributes["count_include_pad"] = fields["count_padding"]
    y = onnx_op("AveragePool", [channels_first(x**2 if name == "l2" else x)], **attributes)
    return channels_last(np.sqrt(y) if name == "l2" else y)


def pools():
    for axes, name, kind in itertools.product((2, 3), ("max", "average", "l2"), REALS):
        x = sample(kind, 2, *(7, 8, 5)[:axes], 3)
        padded = dict(strides=(2,) * axes, pad_before=(1, 0, 1)[:axes], pad_after=(0, 1, 0)[:axes])
        variants = {
            "padded": padded,
            "counted": padded | dict(count_padding=1),
            "overhang": padded | dict(count_padding=1, pad_after=(0,) * axes, overhang=(1,)),
            "dilated": dict(dilations=(2,) * axes, pad_before=(1,) * axes),
        }
        for variant, changes in variants.items():
            fields = dict(window=(3, 2, 2)[:axes], count_padding=0) | geometry(axes, **changes)
            clamp = (0, 2) if variant == "dilated" else None
            values = pooled(name, x.real, fields, variant == "overhang")
            y = like(x, np.clip(values, *clamp) if clamp else values)
            settings = desc("pool", kind=f"POOL_{name.upper()}", **fields)
            label = f"{name}-{variant}-{kind}"
            rounding = "FLOAT_EVEN" if variant == "counted" else "FIXED"
            options = dict(clamp=clamp, rounding=rounding)
            yield case(f"pooling{axes}d", label, f"POOL{axes}D", [x], y, settings, **options)
    for kind, name in itertools.product(("f32", "qi8"), ("max", "average", "l2")):
        x = like(sample(kind), np.full((1, 1, 1, 1), 2))
        nothing = -np.inf if name == "max" else 0
        y = like(x, np.reshape([nothing, x.real.item()], (1, 2, 1, 1)))
        fields = geometry(2, window=(1, 1), pad_before=(1, 0))
        settings = desc("pool", kind=f"POOL_{name.upper()}", **fields)
        yield case("pooling2d", f"{name}-only_padding-{kind}", "POOL2D", [x], y, settings)


def resizes():
    modes = ("asymmetric", "align_corners", "half_pixel")
    for name, mode, kind in itertools.product(("nearest", "bilinear"), modes, REALS):
        for size in ((9, 3), (1, 13)):
            x = sample(kind, 2, 4, 7, 3)
            y = onnx_op(
                "Resize",
                [channels_first(x.real), None, None, np.array([2, 3, *size])],
                mode="nearest" if name == "nearest" else "linear",
                coordinate_transformation_mode=mode,
                nearest_mode="floor" if mode == "asymmetric" else "round_prefer_ceil",
            )
            y = like(x, channels_last(y))
            coordinates = f"COORDINATES_{mode.upper()}"
            fields = dict(kind=f"RESIZE_{name.upper()}", coordinates=coordinates, size=size)
            label = f"{name}-{mode}-{kind}-{size[0]}x{size[1]}"
            settings = desc("resize", **fields)
            yield case("resize", label, "RESIZE", [x], y, settings, rounding="FLOAT_EVEN")


GENERATORS = [convolutions, pools, resizes]
