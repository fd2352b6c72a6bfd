"""Writes small ONNX models, and runs them through Tenon and through ONNX Runtime."""

import json
from collections import Counter

import numpy as np
import onnxruntime
import pytest
from harness import run_model, tenon
from onnx import helper, numpy_helper

REF = ("--backend", "ref", "--threads", 1)


def real(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def integers(dtype, *shape, seed=0):
    bounds = np.iinfo(dtype)
    generator = np.random.default_rng([seed, *shape])
    return np.asarray(generator.integers(bounds.min, bounds.max, shape, dtype, endpoint=True))


def node(op, inputs, outputs="y", **attributes):
    """Operands have spaces between, and "-" for one that is left out. `op` may have a domain."""
    domain, _, op = op.rpartition(".")
    names = [[name.strip("-") for name in text.split()] for text in (inputs, outputs)]
    return helper.make_node(op, *names, domain=domain or None, **attributes)


def graph_of(nodes, inputs=(), constants=(), outputs="y"):
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in dict(inputs).items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs.split()]
    weights = [numpy_helper.from_array(np.asarray(x), name) for name, x in dict(constants).items()]
    return helper.make_graph(nodes, "test", declared, results, weights)


def model_of(nodes, inputs=(), constants=(), outputs="y", opset=21, functions=()):
    domains = {each.domain for each in [*nodes, *functions]} - {""}
    imports = [helper.make_opsetid("", opset), *(helper.make_opsetid(d, 1) for d in domains)]
    graph = graph_of(nodes, inputs, constants, outputs)
    return helper.make_model(graph, opset_imports=imports, ir_version=10, functions=functions)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def case(op, x, *constants, opset=21, outputs="y", **attributes):
    """One node, whose operands after the first are constants or None."""
    named = {f"c{index}": value for index, value in enumerate(constants) if value is not None}
    names = [f"c{index}" if value is not None else "-" for index, value in enumerate(constants)]
    nodes = [node(op, " ".join(["x", *names]), outputs, **attributes)]
    label = "-".join([op, str(opset), *(f"{key}={value}" for key, value in attributes.items())])
    return pytest.param(model_of(nodes, {"x": x}, named, outputs, opset), x, id=label)


def save(model, directory):
    path = directory / "model.onnx"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def peer_outputs(model, inputs):
    """`model` is a ModelProto or a path."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    source = model if isinstance(model, str) else model.SerializeToString()
    arrays = {name: np.asarray(x) for name, x in inputs.items()}
    return onnxruntime.InferenceSession(source, options).run(None, arrays)


def run(model, inputs, directory, *options):
    return run_model(save(model, directory), inputs.values(), directory, *REF, *options)


def assert_agrees(model, inputs, directory, steps=0, step=0):
    """Compares with ONNX Runtime, and returns how often each kernel ran.

    Quantized results may be `steps` apart; `step` is the size of one in a dequantized result.
    """
    trace = directory / "trace.json"
    outputs = run(model, inputs, directory, "--profile", trace)
    for actual, expected in zip(outputs, peer_outputs(model, inputs), strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        allowed = steps
        if actual.dtype.kind == "f":
            allowed = steps * step + 2e-4 * np.abs(expected).max(initial=0) + 1e-5
        np.testing.assert_allclose(actual.astype("f8"), expected.astype("f8"), 0, allowed)
    events = [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
    return Counter(f"{event['name']} {event['args']['shapes'].split()[-1]}" for event in events)


def refusal(model, directory, command="plan"):
    """The one line with which the command fails. `plan` opens a model, and `bench` also runs it."""
    result = tenon(command, save(model, directory), status=1, timeout=60)
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr
