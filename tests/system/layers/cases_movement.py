"""Layers that move or index elements, against NumPy and ONNX Runtime."""

import itertools
from dataclasses import replace

import numpy as np

from .binding import Tensor
from .case import (
    FLOATS,
    INTEGERS,
    KINDS,
    NUMBERS,
    RNG,
    case,
    channels_first,
    channels_last,
    constant,
    desc,
    given,
    like,
    numbers,
    onnx_op,
    raw,
    sample,
)

# One of each element size, as these ops only copy.
SIZES = ["qu8", "f16", "f32", "i64"]


def shaped(*dims):
    return desc("shape", rank=len(dims), dims=dims)


def moved(layer, label, op, x, values, settings=None):
    return case(layer, label, op, [x], raw(x, values), settings)


def rearrangements():
    for kind in KINDS:
        x = sample(kind, 2, 3, 6)
        data = x.data
        yield moved("reshape", kind, "RESHAPE", x, data.reshape(9, 4), shaped(9, 4))
        axes = desc("transpose", axes=(1, 2, 0))
        yield moved("transpose", kind, "TRANSPOSE", x, data.transpose(1, 2, 0), axes)
        yield moved("permute", kind, "PERMUTE", x, np.moveaxis(data, (0, 1, 2), (1, 2, 0)), axes)
        cut = desc("slice", begin=(1, 0, 2), step=(1, 1, 1), size=(1, 2, 3))
        yield moved("slice", kind, "SLICE", x, data[1:, :2, 2:5], cut)
        cut = desc("slice", begin=(0, 2, 5), step=(1, -1, -2), size=(2, 3, 3))
        yield moved("strided_slice", kind, "SLICE", x, data[:, ::-1, ::-2], cut)
        yield moved("tile", kind, "TILE", x, np.tile(data, (2, 1, 3)), shaped(2, 1, 3))
        yield moved(
            "reverse_v2", kind, "REVERSE", x, np.flip(data, (0, 2)), desc("reverse", axes=5)
        )
        shuffle = desc("shuffle", axis=2, groups=2)
        y = data[..., [0, 3, 1, 4, 2, 5]]
        yield moved("channel_shuffle", kind, "CHANNEL_SHUFFLE", x, y, shuffle)
        y = np.broadcast_to(data[:, :1], (4, 2, 5, 6))
        column = raw(x, data[:, :1])
        yield moved("broadcast_to", kind, "BROADCAST_TO", column, y, shaped(*y.shape))
        y = np.full((3, 2), data[0, 0, 0])
        yield moved("fill", kind, "FILL", raw(x, data[:1, 0, 0]), y, shaped(3, 2))
        yield moved("constant", kind, "CONSTANT", constant(x), data)
        yield moved("debug", kind, "DEBUG", x, data)


def extreme_shapes():
    for label, shape in (("rank0", ()), ("rank8", (2, 1, 3, 2, 1, 2, 3, 2)), ("empty", (2, 0, 3))):
        x = sample("f32", *shape)
        rank = len(shape)
        axes = tuple(map(int, RNG.permutation(rank)))
        y = x.data.transpose(axes)
        yield moved("transpose", label, "TRANSPOSE", x, y, desc("transpose", axes=axes))
        yield moved("tile", label, "TILE", x, np.tile(x.data, (2,) * rank), shaped(*(2,) * rank))
        every_axis = desc("reverse", axes=2**rank - 1)
        yield moved("reverse_v2", label, "REVERSE", x, np.flip(x.data), every_axis)
        y = np.pad(x.data, (1, 0)) if rank else x.data
        yield moved("pad", f"constant-{label}", "PAD", x, y, desc("pad", before=(1,) * rank))
        for kind in ("i32", "i64"):
            yield case("shape", f"{label}-{kind}", "SHAPE", [x], given(kind, shape))
            yield case("rank", f"{label}-{kind}", "RANK", [x], given(kind, rank))
    x = Tensor(sample("i8", 3, 4).data, np.float32([0.1, 0.2, 0.3]))
    y = replace(x, data=x.data.T, axis=1)
    yield case("transpose", "per_channel", "TRANSPOSE", [x], y, desc("transpose", axes=(1, 0)))


def joins():
    for kind, axis in itertools.product(SIZES, range(3)):
        label, along = f"{kind}-axis{axis}", desc("axis", axis=axis)
        whole = sample(kind, 4, 4, 4)
        parts = [raw(whole, part) for part in np.split(whole.data, [1, 1, 3], axis)]
        yield case("concat", label, "CONCAT", parts, raw(whole, whole.data), along)
        yield case("splitter", label, "SPLIT", [whole], parts, along)
        layers = [raw(whole, part) for part in np.moveaxis(whole.data, axis, 0)]
        yield case("stack", label, "STACK", layers, raw(whole, whole.data), along)


def pads():
    # The second axis has more padding than elements, so that mirrors repeat.
    widths = ((0, 1), (7, 4), (2, 0), (0, 0))
    before, after = zip(*widths, strict=True)
    for kind in SIZES:
        x = sample(kind, 1, 3, 4, 2)
        for mode in ("constant", "reflect", "symmetric", "edge"):
            settings = desc("pad", mode=f"PAD_{mode.upper()}", before=before, after=after)
            fill = dict(constant_values=x.zero_point) if mode == "constant" else {}
            y = np.pad(x.data, widths, mode, **fill)
            yield moved("pad", f"{mode}-{kind}", "PAD", x, y, settings)
        y = raw(x, np.pad(x.data, widths, constant_values=7))
        settings = desc("pad", before=before, after=after)
        yield case("pad", f"constant-value-{kind}", "PAD", [x, raw(x, 7)], y, settings)


def depth_and_space():
    for kind, mode in itertools.product(SIZES, ("DCR", "CRD")):
        deep = sample(kind, 2, 2, 3, 18)
        places = np.arange(deep.data.size, dtype=np.float32).reshape(deep.data.shape)
        places = onnx_op("DepthToSpace", [channels_first(places)], blocksize=3, mode=mode)
        wide = raw(deep, deep.data.flat[channels_last(places).astype(np.int64)])
        settings = desc("depth", block=3, channels_outermost=mode == "CRD")
        label = f"{kind}-{mode}"
        yield moved("depth_to_space", label, "DEPTH_TO_SPACE", deep, wide.data, settings)
        yield moved("space_to_depth", label, "SPACE_TO_DEPTH", wide, deep.data, settings)


def batch_and_space():
    for kind, axes in itertools.product(SIZES, (1, 2, 3)):
        block, before, after = (2, 3, 2)[:axes], (1, 0, 2)[:axes], (0, 2, 1)[:axes]
        space = sample(kind, 2, *(3, 4, 1)[:axes], 3)
        widths = [(0, 0), *zip(before, after, strict=True), (0, 0)]
        padded = np.pad(space.data, widths, constant_values=space.zero_point)
        phases = [
            padded[(slice(None), *map(slice, phase, [None] * axes, block))]
            for phase in np.ndindex(block)
        ]
        batched = raw(space, np.concatenate(phases))
        settings = desc("batch_space", block=block, before=before, after=after)
        label = f"{kind}-{axes}d"
        yield moved("space_to_batch_nd", label, "SPACE_TO_BATCH", space, batched.data, settings)
        yield moved("batch_to_space_nd", label, "BATCH_TO_SPACE", batched, space.data, settings)


def ranges():
    for kind in FLOATS + INTEGERS:
        start, step = (given(kind, value) for value in ((1.5, -0.3) if kind in FLOATS else (90, 7)))
        y = like(start, numbers(start) + np.arange(40) * numbers(step))
        yield case("range", kind, "RANGE", [start, step], y, shaped(40))


def gathers():
    for kind, index_kind in zip(SIZES, itertools.cycle(["i32", "i64"])):
        x = sample(kind, 2, 3, 4, 5)

        def gathered(layer, label, op, indices, y, x=x, kind=kind, index=index_kind, **fields):
            inputs = [x, given(index, indices)]
            return case(layer, f"{label}-{kind}", op, inputs, raw(x, y), desc("gather", **fields))

        indices = RNG.integers(-3, 3, (2, 4))
        yield gathered("gather", "matrix", "GATHER", indices, x.data[:, indices], axis=1)
        yield gathered("gather", "scalar", "GATHER", -1, x.data[..., -1], axis=3)
        y = np.stack([np.take(x.data[b], indices[b], 1) for b in range(2)])
        yield gathered("gather", "batch_dims", "GATHER", indices, y, axis=2, batch_dims=1)
        rows = RNG.integers(-2, 2, (2, 3, 2))
        yield gathered("gather_nd", "slices", "GATHER_ND", rows, x.data[rows[..., 0], rows[..., 1]])
        y = x.data[np.arange(2)[:, None], rows[..., 0], rows[..., 1]]
        yield gathered("gather_nd", "batch_dims", "GATHER_ND", rows, y, batch_dims=1)
        picks = RNG.integers(-4, 4, (2, 2, 6, 3))
        y = np.take_along_axis(x.data[:, :2, :, :3], picks, 2)
        yield gathered("gather_elements", "part", "GATHER_ELEMENTS", picks, y, axis=2)
        indices = given(index_kind, [[0, 3, -1], [4, 1, 2]])
        on, off = raw(x, 5), raw(x, 2)
        y = raw(x, np.where(indices.data[:, None] == np.arange(4)[:, None], 5, 2))
        settings = desc("one_hot", axis=1, depth=4)
        yield case("one_hot", kind, "ONE_HOT", [indices, on, off], y, settings)


def scatters():
    operations = dict(
        update=lambda _, new: new,
        add=np.add,
        sub=np.subtract,
        mul=np.multiply,
        max=np.maximum,
        min=np.minimum,
    )
    indices = given("i32", [[0, 1], [2, -1], [0, 1], [1, 0]])
    for (name, operation), kind in itertools.product(operations.items(), NUMBERS):
        x = sample(kind, 3, 4, 5)
        updates = raw(x, x.data[1, ::-1])
        values = numbers(x).copy()
        for place, update in zip(map(tuple, indices.data), numbers(updates), strict=True):
            values[place] = operation(values[place], update)
        y = like(x, values)
        settings = desc("scatter", kind=f"SCATTER_{name.upper()}")
        yield case("scatter_nd", f"{name}-{kind}", "SCATTER_ND", [x, indices, updates], y, settings)


def checks():
    for kind in NUMBERS:
        x = raw(sample(kind, 1), [[121, 120], [127, 125]])
        for forbidden in ("INDEX", "DIVISOR"):
            settings = desc("check", kind=f"CHECK_{forbidden}")
            yield case("check", f"{kind}-{forbidden.lower()}", "CHECK", [x], x, settings)


GENERATORS = [
    rearrangements,
    extreme_shapes,
    joins,
    pads,
    depth_and_space,
    batch_and_space,
    ranges,
    gathers,
    scatters,
    checks,
]
