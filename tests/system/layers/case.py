"""A test case, and shorthands for its tensors. All data comes from one seeded generator.

A kind of tensor is a plain type's name, or "qu8", "qi8" or "qi16" for a quantized one.
"""

from dataclasses import dataclass, replace

import numpy as np
import onnxruntime
from onnx import helper

from .binding import DTYPES, Node, Tensor

RNG = np.random.default_rng(63)
FLOATS = ["f32", "f16", "bf16", "f64"]
INTEGERS = ["i64", "i32", "i16", "i8", "u8", "u64", "u32", "u16"]
QUANTIZED = ["qu8", "qi8", "qi16"]
REALS = FLOATS + QUANTIZED
NUMBERS = REALS + INTEGERS
KINDS = [*NUMBERS, "bool"]
ROUNDINGS = ["FIXED", "FLOAT_EVEN"]

# A code is the nearest to the true value, up to f32's error on a 16-bit one.
NEAREST = 0.52


@dataclass
class Expected(Tensor):
    unrounded: np.ndarray | None = None  # The codes as real numbers, where the oracle has those.
    steps: float | None = None  # How far it may be off, where that is not the usual rounding error.


@dataclass
class Case:
    layer: str
    variant: str
    node: Node  # Its outputs hold the expected values.


def case(layer, variant, op, inputs, outputs, desc=None, steps=None, **settings):
    outputs = outputs if isinstance(outputs, list) else [outputs]
    inputs, outputs = (
        [Tensor(each) if isinstance(each, np.ndarray) else each for each in operands]
        for operands in (inputs, outputs)
    )
    outputs = [Expected(**vars(each)) for each in outputs]
    if steps is not None:
        outputs[0].steps = steps
    return Case(layer, variant, Node(op, inputs, outputs, desc, **settings))


def desc(name, **fields):
    return name, fields


def like(tensor, values):
    """`values`, which are real, in the type and quantization of `tensor`."""
    values = np.asarray(values)
    if not tensor.quantized:
        return Expected(values.astype(tensor.data.dtype))
    limits = np.iinfo(tensor.data.dtype)
    codes = np.clip(values / np.float64(tensor.scale) + tensor.zero_point, limits.min, limits.max)
    data = np.asarray(np.rint(codes), tensor.data.dtype)
    return Expected(data, tensor.scale, tensor.zero_point, unrounded=codes)


def raw(tensor, codes):
    """The same for stored values."""
    return Tensor(np.asarray(codes, tensor.data.dtype), tensor.scale, tensor.zero_point)


def spanning(kind, low, high):
    """A tensor of this kind that, if quantized, spans a range."""
    empty = np.zeros((), DTYPES[kind.removeprefix("q")])
    if kind not in QUANTIZED:
        return Tensor(empty)
    limits = np.iinfo(empty.dtype)
    low, high = min(low, -0.01), max(high, 0.01)
    if kind == "qi16":
        return Tensor(empty, np.float32(max(-low, high) / limits.max))
    scale = np.float32((high - low) / 255)
    return Tensor(empty, scale, limits.min + round(-low / float(scale)))


def holding(kind, values):
    """A result. A quantized one covers most of the values, so that the rest saturate."""
    values = np.asarray(values)
    if kind not in QUANTIZED:
        return like(spanning(kind, 0, 0), values)
    return like(spanning(kind, 0.9 * values.min(initial=0), 0.9 * values.max(initial=0)), values)


def sample(kind, *shape, low=-3.0, high=4.0):
    if kind == "bool":
        return Tensor(np.asarray(RNG.random(shape) < 0.5))
    if kind in INTEGERS:
        limits = np.iinfo(DTYPES[kind])
        return Tensor(RNG.integers(limits.min, limits.max, shape, DTYPES[kind], endpoint=True))
    return like(spanning(kind, low, high), RNG.uniform(low, high, shape))


def given(kind, values):
    return Tensor(np.array(values, DTYPES[kind]))


def constant(tensor):
    return replace(tensor, constant=True)


def numbers(tensor):
    """What arithmetic works on: float64, or plain integers as they are, so that they wrap."""
    return tensor.data if tensor.data.dtype.kind in "iub" and not tensor.quantized else tensor.real


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def onnx_op(op, inputs, output_count=1, **attributes):
    """What ONNX Runtime computes for one op. float64 inputs are given to it as f32."""
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    feeds = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    feeds = {n: v.astype(np.float32) if v.dtype == np.float64 else v for n, v in feeds.items()}
    outputs = [f"y{index}" for index in range(output_count)]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, **attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape)
            for name, v in feeds.items()
        ],
        list(map(helper.make_empty_tensor_value_info, outputs)),
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 19)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    results = session.run(None, feeds)
    return results[0] if output_count == 1 else results


def channels_first(x):
    return np.moveaxis(x, -1, 1)


def channels_last(x):
    return np.moveaxis(x, 1, -1)
