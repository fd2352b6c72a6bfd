"""The plugins and small models that the tests of plans share."""

import json

import numpy as np
import onnx
from harness import BUILD, tenon
from onnx import helper, numpy_helper

ANE = BUILD / "tests" / "system" / "plans" / "libtenon-proxy-ane.so"
FAULTY = BUILD / "tests" / "system" / "plans" / "libtenon-proxy-faulty.so"
NPU = BUILD / "lib" / "tenon-examples" / "libtenon-npu.so"


def plugin(path, **options):
    """The arguments that load a plugin and set its options."""
    backend = path.stem.rpartition("-")[2]
    settings = [f"--option={backend}.{key}={value}" for key, value in options.items()]
    return ["--plugin", path, *settings]


def plan_of(model, *options):
    return json.loads(tenon("plan", model, "--json", *options).stdout)


def dispatches(plan):
    return [entry["dispatch"] for entry in plan.values()]


def totals(plan):
    return next(iter(plan.values()))["totals"]


def node(op, inputs, name, output=None, **attributes):
    """A node whose output has its name, unless another is given."""
    return helper.make_node(op, inputs, [output or name], name=name, **attributes)


def save_graph(path, nodes, shape, constants=None):
    """A model from the f32 input "x" to the last node's output."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(nodes[-1].output[0], onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in (constants or {}).items()],
    )
    domains = [helper.make_opsetid("", 17), helper.make_opsetid("npu", 1)]
    onnx.save(helper.make_model(graph, opset_imports=domains), path)
    return path


def sandwich(directory, names=("double", "wave", "square")):
    """y = sin(x + x) squared: the example NPU takes the first node and the last."""
    nodes = [
        node("Add", ["x", "x"], names[0], "a"),
        node("Sin", ["a"], names[1], "b"),
        node("Mul", ["b", "b"], names[2], "y"),
    ]
    return save_graph(directory / "sandwich.onnx", nodes, (4, 8))


def save_input(directory, shape=(4, 8)):
    x = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
    np.save(directory / "x.npy", x)
    return x, directory / "x.npy"


def failure(*arguments, status=1):
    """What the command says last as it fails."""
    return tenon(*arguments, status=status).stderr.splitlines()[-1]
