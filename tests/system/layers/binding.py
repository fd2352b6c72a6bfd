"""Runs one node on the reference backend, or a model file, through ctypes and the public API.

The structs and enums are read from the headers, so that none of them is written down twice.
"""

import ctypes as c
import re
from contextlib import ExitStack
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
from harness import BUILD, ROOT

DTYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f64": np.float64,
    "u64": np.uint64,
    "u32": np.uint32,
    "u16": np.uint16,
    "i64": np.int64,
    "i32": np.int32,
    "i16": np.int16,
    "i8": np.int8,
    "u8": np.uint8,
    "bool": np.bool_,
}
SCALARS = {
    "char": c.c_char,
    "bool": c.c_bool,
    "float": c.c_float,
    "double": c.c_double,
    "size_t": c.c_size_t,
    "int64_t": c.c_int64,
    "uint64_t": c.c_uint64,
    "uint32_t": c.c_uint32,
}
HEADERS = re.sub(
    r"//.*", "", "".join(path.read_text() for path in (ROOT / "core/include").rglob("*.h"))
).replace("[TN_MAX_RANK]", "[8]")
ENUMS = {
    name: int(value) << int(shift or 0)
    for name, value, shift in re.findall(r"\bTN_(\w+) = (\d+)(?: << (\d+))?,", HEADERS)
}


def _member(declaration):
    if function := re.search(r"\(\*(\w+)\)", declaration):
        return function[1], c.c_void_p
    kind, name, length = re.fullmatch(r"\s*(.*) (\w+)(?:\[(\d+)\])?", declaration).groups()
    # What is neither a pointer nor listed is an int32_t, or an enum of that type.
    scalar = c.c_void_p if "*" in kind else SCALARS.get(kind, c.c_int32)
    return name, scalar * int(length) if length else scalar


def _structure(name):
    body = re.search(rf"struct tn_{name} \{{(.*?)\n\}}", HEADERS, re.S)[1]
    body = re.sub(r"union \{.*?\}", "void* desc", body, flags=re.S)
    return type(name, (c.Structure,), {"_fields_": list(map(_member, body.split(";")[:-1]))})


class Structures(dict):
    def __missing__(self, name):
        return self.setdefault(name, _structure(name))


STRUCTURES = Structures()
LIBRARY = c.CDLL(str(BUILD / "lib" / "libtenon.so"))
LIBRARY.tn_context_output.restype = c.c_void_p


class TenonError(Exception):
    pass


@dataclass
class Tensor:
    data: np.ndarray
    scale: object = 0.0  # One number, or an array with one per channel.
    zero_point: object = 0
    axis: int = 0
    constant: bool = False

    def along_channels(self, values):
        shape = [-1 if axis == self.axis else 1 for axis in range(self.data.ndim)]
        return np.reshape(values, shape) if np.ndim(values) else values

    @property
    def quantized(self):
        return bool(np.any(self.scale))

    @property
    def centred(self):
        return self.data.astype(np.int64) - self.along_channels(self.zero_point)

    @property
    def real(self):
        if not self.quantized:
            return self.data.astype(np.float64)
        scale = self.along_channels(np.asarray(self.scale, np.float32))
        return (self.centred.astype(np.float32) * scale).astype(np.float64)


@dataclass
class Node:
    op: str
    inputs: list  # None is an absent input.
    outputs: list  # What they state is their type and quantization, and a split's sizes.
    desc: tuple | None = None  # The struct's short name, and its fields.
    clamp: tuple | None = None
    rounding: str = "FIXED"
    multipliers: list = field(default_factory=list)


@dataclass
class Result:
    outputs: list
    steps: list  # The ops that ran.
    reports: list  # Of debug nodes: name, data, min and max.


class Arena(list):
    """Keeps alive all that C has been given the address of."""

    def address(self, value):
        self.append(value)
        if isinstance(value, np.ndarray):
            return value.ctypes.data
        return c.cast(value, c.c_void_p).value if callable(value) else c.addressof(value)

    def text(self, text):
        return self.address(c.create_string_buffer(text.encode()))

    def pointers(self, addresses):
        return self.address((c.c_void_p * len(addresses))(*addresses))

    def struct(self, name, /, **fields):
        kind = STRUCTURES[name]
        unknown = fields.keys() - dict(kind._fields_).keys()
        assert not unknown, f"tn_{name} has no {unknown}"
        return self.address(kind(struct_size=c.sizeof(kind), **fields))

    def tensor(self, tensor):
        quantization = dict(scale=tensor.scale, zero_point=tensor.zero_point)
        if np.ndim(tensor.scale):
            zero_points = np.full(len(tensor.scale), tensor.zero_point, np.int32)
            quantization = dict(
                channel_axis=tensor.axis,
                channel_scales=self.address(np.array(tensor.scale, np.float32)),
                channel_zero_points=self.address(zero_points) if zero_points.any() else None,
            )
        kind = next(name for name, dtype in DTYPES.items() if tensor.data.dtype == dtype)
        return self.struct(
            "tensor",
            dtype=ENUMS[kind.upper()],
            rank=tensor.data.ndim,
            dims=tensor.data.shape,
            data=self.address(np.array(tensor.data, order="C")),
            **quantization,
        )

    def descriptor(self, name, fields):
        named = {key: ENUMS[value] for key, value in fields.items() if isinstance(value, str)}
        return self.struct(f"{name}_desc", **(fields | named))


def _at(name, address):
    return STRUCTURES[name].from_address(address)


def _addresses(address, count):
    return list((c.c_void_p * count).from_address(address)) if count else []


def _read_tensor(address):
    tensor = _at("tensor", address)
    dtype = next(dtype for name, dtype in DTYPES.items() if ENUMS[name.upper()] == tensor.dtype)
    result = np.zeros(tensor.dims[: tensor.rank], dtype)
    c.memmove(result.ctypes.data, tensor.data, result.nbytes)
    return result


def _call(name, *addresses):
    why = c.create_string_buffer(2048)
    if getattr(LIBRARY, f"tn_{name}")(*map(c.c_void_p, addresses), why):
        raise TenonError(why.value.decode())


def _create(stack, function, kind, *addresses):
    result = c.c_void_p()
    _call(function, *addresses, c.addressof(result))
    stack.callback(getattr(LIBRARY, f"tn_{kind}_release"), result)
    return result.value


def _describe_node(arena, node, inputs):
    low, high = node.clamp or (0, 0)
    return arena.struct(
        "node",
        op=ENUMS[f"OP_{node.op}"],
        name=arena.text("layer"),
        desc=node.desc and arena.descriptor(*node.desc),
        input_count=len(inputs),
        inputs=arena.pointers(inputs),
        output_count=len(node.outputs),
        outputs=arena.pointers(list(map(arena.tensor, node.outputs))),
        has_clamp=node.clamp is not None,
        clamp_min=low,
        clamp_max=high,
        rounding=ENUMS[f"ROUNDING_{node.rounding}"],
        multipliers=arena.address(np.array(node.multipliers, np.float64)),
        multiplier_count=len(node.multipliers),
    )


def _source(arena, node, variables):
    def emit(_, builder):
        def method(name, *arguments):
            signature = c.CFUNCTYPE(c.c_void_p, *[c.c_void_p] * (1 + len(arguments)))
            return signature(getattr(_at("builder", builder), name))(builder, *arguments)

        def operand(tensor):
            if tensor.constant:
                return method("constant", arena.tensor(tensor), 0)
            return method("input", next(numbers))

        numbers = iter(range(len(variables)))
        inputs = [tensor and operand(tensor) for tensor in node.inputs]
        results = arena.pointers([None] * len(node.outputs))
        method("node", _describe_node(arena, node, inputs), results)
        for index, result in enumerate(_addresses(results, len(node.outputs))):
            method("output", index, result)

    return arena.struct(
        "source",
        input_count=len(variables),
        inputs=arena.pointers(list(map(arena.tensor, variables))),
        output_count=len(node.outputs),
        outputs=arena.pointers(list(map(arena.tensor, node.outputs))),
        emit=arena.address(c.CFUNCTYPE(None, c.c_void_p, c.c_void_p)(emit)),
    )


def _observe(arena, context):
    reports = []

    def debug(_, address):
        report = _at("debug_report", address)
        name = c.string_at(report.name).decode()
        reports.append((name, _read_tensor(report.tensor), report.min, report.max))

    callback = arena.address(c.CFUNCTYPE(None, c.c_void_p, c.c_void_p)(debug))
    observer = arena.struct("observer", debug=callback)
    LIBRARY.tn_context_observe(c.c_void_p(context), c.c_void_p(observer), None)
    return reports


def _planned_ops(context):
    address = c.c_void_p()
    _call("context_plan", context, c.addressof(address))
    plan = _at("plan", address.value)
    steps = [_at("plan_step", step) for step in _addresses(plan.steps, plan.step_count)]
    graphs = [_at("graph", step.graph) for step in steps]
    nodes = [node for graph in graphs for node in _addresses(graph.nodes, graph.node_count)]
    return [_at("node", node).op for node in nodes]


def open_runtime(stack):
    """A runtime with the reference backend alone."""
    arena = Arena()
    options = arena.struct(
        "runtime_options",
        flags=ENUMS["RUNTIME_NO_DISCOVERY"],
        plugin_paths=arena.pointers([arena.text(str(BUILD / "lib/tenon/libtenon-ref.so"))]),
        plugin_path_count=1,
    )
    return _create(stack, "runtime_create", "runtime", options)


def run(runtime, node, primitives=0, threads=1):
    return run_with(runtime, node, [f"ref.primitives={primitives}"], thread_count=threads)


def open_installed_runtime(stack):
    return _create(stack, "runtime_create", "runtime", None)


def run_with(runtime, node, settings, backend=None, **fields):
    """`settings` are the backends' own options. A `backend` has to run all of the node."""
    arena = Arena()
    variables = [tensor for tensor in node.inputs if tensor and not tensor.constant]
    options = arena.struct(
        "compile_options",
        flags=ENUMS["COMPILE_NO_REWRITES"] | (ENUMS["COMPILE_STRICT"] if backend else 0),
        backends=backend and arena.text(backend),
        options=arena.pointers(list(map(arena.text, settings))),
        option_count=len(settings),
        **fields,
    )
    with ExitStack() as stack:
        model = _create(stack, "model_create", "model", runtime, _source(arena, node, variables))
        compiled = _create(stack, "compile", "compiled", model, options)
        context = _create(stack, "context_create", "context", compiled)
        reports = _observe(arena, context)
        for index, tensor in enumerate(variables):
            _call("context_set_input", context, index, arena.tensor(tensor))
        _call("context_run", context)
        outputs = [
            _read_tensor(LIBRARY.tn_context_output(c.c_void_p(context), index))
            for index in range(len(node.outputs))
        ]
        return Result(outputs, _planned_ops(context), reports)


class Session:
    """A model file in one context, which lives as long as `stack`."""

    def __init__(self, stack, path, backends=None):
        arena = Arena()
        options = arena.struct("compile_options", backends=backends and arena.text(backends))
        runtime = _create(stack, "runtime_create", "runtime", None)
        model = _create(stack, "model_load", "model", runtime, arena.text(str(path)), None)
        self.compiled = _create(stack, "compile", "compiled", model, options)
        self.context = _create(stack, "context_create", "context", self.compiled)

    def first_output(self, inputs):
        arena = Arena()
        for index, data in enumerate(inputs):
            _call("context_set_input", self.context, index, arena.tensor(Tensor(data)))
        _call("context_run", self.context)
        return _read_tensor(LIBRARY.tn_context_output(c.c_void_p(self.context), 0))

    def statistics(self):
        result = STRUCTURES["compile_statistics"]()
        result.struct_size = c.sizeof(result)
        LIBRARY.tn_compiled_statistics(c.c_void_p(self.compiled), c.byref(result))
        return result
