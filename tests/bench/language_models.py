"""4-bit decoders for the language benchmark, as ONNX Runtime GenAI's builder writes them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

BLOCK = 32
POSITIONS = 4096


@dataclass(frozen=True)
class Geometry:
    """Of a Llama whose last layer is also its table of embeddings."""

    layers: int
    width: int
    inner_width: int
    heads: int
    cache_heads: int
    head_size: int
    vocabulary: int


GEOMETRIES = {
    "tiny": Geometry(2, 64, 96, 2, 1, 32, 256),
    "135M": Geometry(30, 576, 1536, 9, 3, 64, 49152),
    "1B": Geometry(22, 2048, 5632, 32, 4, 64, 32000),
}


def depth_of(node: onnx.NodeProto) -> int:
    return next(int(entry.i) for entry in node.attribute if entry.name == "K")


def products(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    return [node for node in model.graph.node if node.op_type == "MatMulNBits"]


def geometry_of(folder: Path) -> Geometry:
    config = json.loads((folder / "genai_config.json").read_text())["model"]
    decoder = config["decoder"]
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    return Geometry(
        decoder["num_hidden_layers"],
        decoder["hidden_size"],
        max(map(depth_of, products(model))),
        decoder["num_attention_heads"],
        decoder["num_key_value_heads"],
        decoder["head_size"],
        config["vocab_size"],
    )


def bytes_per_token(path: Path) -> int:
    """The weights that one token reads, with scales of 16 bits where that is exact."""
    model = onnx.load(path, load_external_data=False)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    total = 0
    for node in products(model):
        scales = numpy_helper.to_array(constants[node.input[2]], str(path.parent))
        is_short = np.array_equal(scales.astype(np.float16), scales)
        total += int(np.prod(constants[node.input[1]].dims)) + scales.size * (2 if is_short else 4)
    return total


def without_rounding(path: Path) -> bytes:
    """The model with its products in f32. Its weights stay in their file, if they have one."""
    model = onnx.load(path, load_external_data=False)
    for node in products(model):
        for entry in node.attribute:
            if entry.name == "accuracy_level":
                entry.i = 1
    return bytes(model.SerializeToString())


class Writer:
    """Collects nodes, and writes their constants to a file as they come."""

    def __init__(self, data: BinaryIO) -> None:
        self.data = data
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self.constants)}"
        if array.size < 16:
            self.constants.append(numpy_helper.from_array(array, name))
            return name
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        tensor = TensorProto(name=name, dims=array.shape, data_type=dtype)
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": "model.onnx.data", "offset": self.data.tell(), "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self.data.write(array.tobytes())
        self.constants.append(tensor)
        return name

    def node(self, op: str, *inputs: str, more: tuple[str, ...] = (), **attributes: Any) -> str:
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output, *more], **attributes))
        return output

    def weights(self, rows: int, depth: int) -> tuple[str, str]:
        codes = np.frombuffer(self.random.bytes(rows * depth // 2), np.uint8)
        sizes = self.random.random((rows, depth // BLOCK), np.float32) - 0.5
        scales = (sizes * 0.5 / np.sqrt(depth)).astype(np.float16).astype(np.float32)
        return self.constant(codes.reshape(rows, -1, BLOCK // 2)), self.constant(scales)

    def product(self, x: str, rows: int, depth: int, weights: tuple[str, ...] = ()) -> str:
        options = {"bits": 4, "block_size": BLOCK, "accuracy_level": 4, "domain": "com.microsoft"}
        operands = weights or self.weights(rows, depth)
        return self.node("MatMulNBits", x, *operands, more=(), K=depth, N=rows, **options)

    def norm(self, x: str, width: int) -> str:
        gains = self.constant(np.ones(width, np.float32))
        return self.node("SimplifiedLayerNormalization", x, gains, epsilon=1e-5, axis=-1)

    def add_and_norm(self, x: str, y: str, width: int) -> tuple[str, str]:
        """The sum, and its norm."""
        total = f"sum{len(self.nodes)}"
        gains = self.constant(np.ones(width, np.float32))
        op = "SkipSimplifiedLayerNormalization"
        more = ("", "", total)
        return total, self.node(op, x, y, gains, more=more, epsilon=1e-5, domain="com.microsoft")


def attention_operands(writer: Writer, head_size: int) -> list[str]:
    """The two lengths, and the rotary tables."""
    one = writer.constant(np.array([1]))
    count = writer.node("ReduceSum", "attention_mask", one, keepdims=0)
    shape = writer.node("Shape", "attention_mask")
    total = writer.node("Gather", shape, writer.constant(np.array(1)))
    lengths = [writer.node("Sub", count, one), total]
    angles = np.outer(np.arange(POSITIONS), 1e4 ** -(np.arange(0, head_size, 2) / head_size))
    return [writer.node("Cast", length, to=TensorProto.INT32) for length in lengths] + [
        writer.constant(function(angles).astype(np.float32)) for function in (np.cos, np.sin)
    ]


def write_nodes(writer: Writer, g: Geometry) -> None:
    shared = attention_operands(writer, g.head_size)
    table = writer.weights(g.vocabulary, g.width)
    rows = writer.node("Reshape", table[0], writer.constant(np.array([g.vocabulary, g.width // 2])))
    x = writer.node(
        "GatherBlockQuantized",
        rows,
        "input_ids",
        table[1],
        block_size=BLOCK,
        domain="com.microsoft",
    )
    normed = writer.norm(x, g.width)
    for layer in range(g.layers):
        packed = writer.product(normed, (g.heads + 2 * g.cache_heads) * g.head_size, g.width)
        mixed = writer.node(
            "GroupQueryAttention",
            *(packed, "", "", f"past_key_values.{layer}.key", f"past_key_values.{layer}.value"),
            *shared,
            more=(f"present.{layer}.key", f"present.{layer}.value"),
            num_heads=g.heads,
            kv_num_heads=g.cache_heads,
            do_rotary=1,
            domain="com.microsoft",
        )
        attended = writer.product(mixed, g.width, g.heads * g.head_size)
        x, normed = writer.add_and_norm(x, attended, g.width)
        gate, up = (writer.product(normed, g.inner_width, g.width) for _ in range(2))
        inner = writer.node("Mul", writer.node("Mul", gate, writer.node("Sigmoid", gate)), up)
        x, normed = writer.add_and_norm(x, writer.product(inner, g.width, g.inner_width), g.width)
    writer.product(normed, g.vocabulary, g.width, table)
    writer.nodes[-1].output[0] = "logits"


def genai_config(g: Geometry) -> dict[str, Any]:
    decoder = {
        "filename": "model.onnx",
        "num_hidden_layers": g.layers,
        "hidden_size": g.width,
        "num_attention_heads": g.heads,
        "num_key_value_heads": g.cache_heads,
        "head_size": g.head_size,
    }
    tokens = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2, "vocab_size": g.vocabulary}
    model = {"type": "llama", "context_length": POSITIONS, "decoder": decoder, **tokens}
    return {"model": model, "search": {"past_present_share_buffer": True}}


def save_random(g: Geometry, folder: Path) -> None:
    folder.mkdir()
    with (folder / "model.onnx.data").open("wb") as data:
        writer = Writer(data)
        write_nodes(writer, g)

    def caches(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
        shape: list[str | int] = ["batch", g.cache_heads, length, g.head_size]
        names = [f"{prefix}.{i}.{part}" for i in range(g.layers) for part in ("key", "value")]
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in names]

    inputs = [
        helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "new"]),
        helper.make_tensor_value_info("attention_mask", TensorProto.INT64, ["batch", "total"]),
        *caches("past_key_values", "past"),
    ]
    outputs = [
        helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", "new", g.vocabulary]),
        *caches("present", "total"),
    ]
    graph = helper.make_graph(writer.nodes, "decoder", inputs, outputs, writer.constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "model.onnx")
    (folder / "genai_config.json").write_text(json.dumps(genai_config(g)))
