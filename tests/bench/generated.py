"""Models that are not in the corpus, each written to a folder with its inputs and outputs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from corpus_cases import Array
from harness import SHARED
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper

CHAIN_LENGTH = 1000
MINILM_TOKENS = 128
# A softmax over logits with this spread is neither flat nor saturated, so errors show in it.
LOGIT_SPREAD = 2.0


def run_unoptimised(model: bytes, inputs: Sequence[Array]) -> list[Array]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    names = [entry.name for entry in session.get_inputs()]
    return list(session.run(None, dict(zip(names, inputs, strict=True))))


def save_case(directory: Path, model: bytes, inputs: Sequence[Array]) -> None:
    for stem, arrays in (("input", inputs), ("output", run_unoptimised(model, inputs))):
        for index, array in enumerate(arrays):
            np.save(directory / f"{stem}_{index}.npy", array)
    (directory / "model.onnx").write_bytes(model)


def take_constants(graph: onnx.GraphProto) -> dict[str, Array]:
    """Removes the initializers, and the nodes that stand for weights, and returns their values."""
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    del graph.initializer[:]
    for value in [value for value in graph.input if value.name in constants]:
        graph.input.remove(value)
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        constants[node.output[0]] = np.zeros(constants.pop(node.input[0]), np.float32)
        graph.node.remove(node)
    return constants


def random_weight(
    name: str, shape: tuple[int, ...], graph: onnx.GraphProto, rng: np.random.Generator
) -> Array:
    """Values that keep the variance of activations about level, chosen by the weight's use."""

    def consumer(value: str) -> onnx.NodeProto:
        nodes: Sequence[onnx.NodeProto] = graph.node
        return next(node for node in nodes if value in node.input)

    node = consumer(name)
    if node.op_type == "Unsqueeze":
        name = node.output[0]
        node = consumer(name)
    use = (node.op_type, list(node.input).index(name))
    if use in {("Conv", 1), ("Gemm", 1)}:
        return rng.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
    if use == ("BatchNormalization", 1) and consumer(node.output[0]).op_type == "Sum":
        return rng.uniform(0.2, 0.4, shape)  # Or each residual block would double the variance.
    if use in {("BatchNormalization", 1), ("BatchNormalization", 4), ("Mul", 1)}:
        return rng.uniform(0.8, 1.2, shape)
    return rng.normal(0, 0.05, shape)


def with_constants(model: onnx.ModelProto, constants: dict[str, Array]) -> onnx.ModelProto:
    complete = onnx.ModelProto()
    complete.CopyFrom(model)
    used = {name for node in model.graph.node for name in node.input}
    complete.graph.initializer.extend(
        numpy_helper.from_array(value, name) for name, value in constants.items() if name in used
    )
    return complete


def write_light_model(name: str, directory: Path) -> None:
    """One of the onnx package's architectures, whose own weights are all one constant."""
    model = onnx.load(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx")
    # From version 4 on, initializers need not be inputs, so ONNX Runtime may fold and pack them.
    model.ir_version = 4
    graph = model.graph
    rng = np.random.default_rng(0)
    constants = take_constants(graph)
    used = {name for node in graph.node for name in node.input}
    for key, value in constants.items():
        if value.dtype == np.float32 and key in used:
            constants[key] = random_weight(key, value.shape, graph, rng).astype(np.float32)
    shape = [dim.dim_value for dim in graph.input[0].type.tensor_type.shape.dim]
    inputs = [rng.standard_normal(shape, np.float32)]

    probe = with_constants(model, constants)
    probe.graph.output.append(helper.make_empty_tensor_value_info(graph.node[-1].input[0]))
    logits = run_unoptimised(probe.SerializeToString(), inputs)[-1]
    classifier = [node for node in graph.node if node.op_type in {"Conv", "Gemm"}][-1]
    for key in classifier.input[1:]:
        constants[key] *= LOGIT_SPREAD / logits.std()
    save_case(directory, with_constants(model, constants).SerializeToString(), inputs)


def write_with_constant_weights(name: str, directory: Path) -> None:
    """A corpus model whose weights are inputs too, which ONNX Runtime would not fold or pack."""
    model = onnx.load(SHARED / "corpus" / "models" / name)
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [entry for entry in model.graph.input if entry.name not in weights]
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, 4)
    onnx.save(model, directory / "model.onnx")
    for path in (SHARED / "corpus" / "expected" / name).glob("*.npy"):
        (directory / path.name).write_bytes(path.read_bytes())


def write_minilm(directory: Path) -> None:
    model = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")).read_bytes()
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, MINILM_TOKENS))
    save_case(directory, model, [tokens, np.ones_like(tokens), np.zeros_like(tokens)])


def write_chain(directory: Path) -> None:
    """Additions of one element, none of which can be folded or skipped."""
    nodes = [helper.make_node("Add", [f"x{i}", "x0"], [f"x{i + 1}"]) for i in range(CHAIN_LENGTH)]
    first, last = (
        helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, [1])
        for i in (0, CHAIN_LENGTH)
    )
    graph = helper.make_graph(nodes, "chain", [first], [last])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    save_case(directory, model.SerializeToString(), [np.ones(1, np.float32)])
