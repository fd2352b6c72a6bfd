"""Small decoders with seeded weights, in the forms that exporters write, and a loop to run them."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

CACHES = {"present.*": "past_key_values.*"}
LAYERS, HEADS, CACHE_HEADS, HEAD = 2, 4, 2, 16
WIDTH = HEADS * HEAD
BLOCK = 32


class Graph:
    """Each op is a method, which takes names or constants and returns its output's name."""

    def __init__(self, dtype=np.float32, prefix="t"):
        self.dtype, self.prefix = np.dtype(dtype), prefix
        self.element = helper.np_dtype_to_tensor_dtype(self.dtype)
        self.nodes, self.constants = [], []
        self.rng = np.random.default_rng(0)

    def __getattr__(self, op):
        def add(*inputs, outputs=(), **attributes):
            name = f"{self.prefix}{len(self.nodes)}"
            names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            self.nodes.append(helper.make_node(op, names, outputs or [name], name, **attributes))
            return self.nodes[-1].output[0]

        return add

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(self.dtype) if array.dtype.kind == "f" else array
        self.constants.append(
            numpy_helper.from_array(array, f"{self.prefix}c{len(self.constants)}")
        )
        return self.constants[-1].name

    def dense(self, x, outputs=WIDTH, inputs=WIDTH):
        return self.MatMul(x, self.rng.normal(0, inputs**-0.5, (inputs, outputs)))

    def packed(self, x, outputs=WIDTH):
        """Four bits a weight."""
        blocks = self.rng.integers(0, 256, (outputs, WIDTH // BLOCK, BLOCK // 2), np.uint8)
        scales = self.rng.uniform(0.02, 0.03, outputs * WIDTH // BLOCK)
        sizes = {"K": WIDTH, "N": outputs, "bits": 4, "block_size": BLOCK}
        return self.MatMulNBits(x, blocks, scales, domain="com.microsoft", **sizes)

    def rms_norm(self, x, width=WIDTH):
        gains = self.rng.uniform(0.5, 1.5, width)
        return self.SimplifiedLayerNormalization(x, gains, epsilon=1e-5, axis=-1)

    def norm(self, x):
        return self.LayerNormalization(x, np.ones(WIDTH))

    def size(self, x, axis):
        return self.Gather(self.Shape(x), axis)

    def heads(self, x, count):
        return self.Transpose(self.Reshape(x, [0, 0, count, HEAD]), perm=[0, 2, 1, 3])

    def attend(self, q, k, v, bias=None):
        scores = self.Mul(self.MatMul(q, self.Transpose(k, perm=[0, 1, 3, 2])), HEAD**-0.5)
        mixed = self.MatMul(self.Softmax(self.Add(scores, bias) if bias else scores), v)
        return self.Reshape(self.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, WIDTH])

    def declare(self, name, *shape, element=None):
        return helper.make_tensor_value_info(name, element or self.element, shape)

    def graph(self, inputs, outputs):
        return helper.make_graph(self.nodes, self.prefix, inputs, outputs, self.constants)

    def save(self, path, inputs, outputs):
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(self.graph(inputs, outputs), ir_version=8, opset_imports=opsets)
        onnx.save(model, path)
        return path


def _save_decoder(g, path, x, attention, product, vocabulary, integers, head=HEAD):
    for layer in range(LAYERS):
        x = g.Add(x, product(attention(g.norm(x), layer)))
        x = g.Add(x, product(g.Mul(product(g.norm(x)), g.Sigmoid(product(x)))))
    g.Identity(product(g.norm(x), vocabulary), outputs=["logits"])

    def caches(prefix, length):
        names = [f"{prefix}.{i}.{kind}" for i in range(LAYERS) for kind in ("key", "value")]
        return [g.declare(name, "batch", CACHE_HEADS, length, head) for name in names]

    lengths = {name: "total" if name == "attention_mask" else "length" for name in integers}
    inputs = [g.declare(n, "batch", size, element=TensorProto.INT64) for n, size in lengths.items()]
    outputs = [g.declare("logits", "batch", "length", vocabulary), *caches("present", "total")]
    return g.save(path, [*inputs, *caches("past_key_values", "past")], outputs)


def save_concat_decoder(path, dtype=np.float32, limit=1024, vocabulary=64):
    """As optimum writes one: each cache is a Concat, heads are repeated, and a mask is added."""
    g = Graph(dtype)
    words = g.Gather(g.rng.normal(size=(vocabulary, WIDTH)), "input_ids")
    x = g.Add(words, g.Gather(g.rng.normal(size=(limit, WIDTH)), "position_ids"))
    past = g.size("past_key_values.0.key", 2)
    total = g.Add(past, g.size("input_ids", 1))
    is_seen = g.LessOrEqual(g.Range(0, total, 1), g.Unsqueeze(g.Range(past, total, 1), [1]))
    is_kept = g.Cast(g.Unsqueeze("attention_mask", [1, 2]), to=g.element)
    bias = g.Add(g.Where(is_seen, 0.0, -1e4), g.Mul(g.Sub(1.0, is_kept), -1e4))

    def cache(x, name):
        rows = g.heads(g.dense(x, CACHE_HEADS * HEAD), CACHE_HEADS)
        present = g.Concat(f"past_key_values.{name}", rows, axis=2, outputs=[f"present.{name}"])
        batch, keys = g.size(present, [0]), g.size(present, [2])
        groups = g.Concat(batch, [CACHE_HEADS, HEADS // CACHE_HEADS], keys, [HEAD], axis=0)
        repeated = g.Expand(g.Unsqueeze(present, [2]), groups)
        return g.Reshape(repeated, g.Concat(batch, [HEADS], keys, [HEAD], axis=0))

    def attention(x, layer):
        q = g.heads(g.dense(x), HEADS)
        return g.attend(q, cache(x, f"{layer}.key"), cache(x, f"{layer}.value"), bias)

    integers = ["input_ids", "attention_mask", "position_ids"]
    return _save_decoder(g, path, x, attention, g.dense, vocabulary, integers)


def save_grouped_decoder(path, dtype=np.float32, limit=1024, vocabulary=64, head=HEAD):
    """As onnxruntime-genai writes one: GroupQueryAttention with rotation, and MatMulNBits."""
    g = Graph(dtype)
    x = g.Gather(g.rng.normal(size=(vocabulary, WIDTH)), "input_ids")
    last = g.Cast(g.Sub(g.ReduceSum("attention_mask", [1], keepdims=0), [1]), to=TensorProto.INT32)
    total = g.Cast(g.size("attention_mask", 1), to=TensorProto.INT32)
    angles = np.outer(np.arange(limit), 1e4 ** -np.linspace(0, 1, HEAD // 2, endpoint=False))
    tables = g.constant(np.cos(angles)), g.constant(np.sin(angles))

    def attention(x, layer):
        return g.GroupQueryAttention(
            *(g.packed(x, (HEADS + 2 * CACHE_HEADS) * HEAD), "", ""),
            *(f"past_key_values.{layer}.key", f"past_key_values.{layer}.value"),
            *(last, total, *tables),
            outputs=[f"mixed.{layer}", f"present.{layer}.key", f"present.{layer}.value"],
            domain="com.microsoft",
            num_heads=HEADS,
            kv_num_heads=CACHE_HEADS,
            do_rotary=1,
        )

    integers = ["input_ids", "attention_mask"]
    return _save_decoder(g, path, x, attention, g.packed, vocabulary, integers, head)


def gated_token(directory):
    """The command's arguments that take one row through a norm and a gated unit of four bits."""
    g = Graph()
    normed = g.rms_norm("x")
    g.Mul(g.Sigmoid(g.packed(normed)), g.packed(normed), outputs=["y"])
    values = [g.declare("x", 1, WIDTH)], [g.declare("y", 1, WIDTH)]
    np.save(directory / "row.npy", g.rng.standard_normal((1, WIDTH), np.float32))
    return ["run", g.save(directory / "gated.onnx", *values), "-i", directory / "row.npy"]


def save_merged_decoder(path, vocabulary=64):
    """As optimum writes Whisper's: one branch makes the caches, and the other adds a token."""
    names = [f"0.{part}.{kind}" for part in ("decoder", "encoder") for kind in ("key", "value")]

    def outputs(g, prefix):
        lengths = {n: f"{n} + 1" if "decoder" in n else f"{n}_out" for n in names}
        caches = [
            g.declare(f"{prefix}present.{n}", "batch", HEADS, lengths[n], HEAD) for n in names
        ]
        return [g.declare(f"{prefix}logits", "batch", "length", vocabulary), *caches]

    def branch(prefix, has_past):
        g = Graph(prefix=prefix)
        x = g.Gather(g.rng.normal(size=(vocabulary, WIDTH)), "input_ids")

        def cache(name):
            past, present = f"past_key_values.{name}", [f"{prefix}present.{name}"]
            rows = g.heads(g.dense(x if "decoder" in name else "encoder_hidden_states"), HEADS)
            if not has_past:
                return g.Identity(rows, outputs=present)
            if "decoder" in name:
                return g.Concat(past, rows, axis=2, outputs=present)
            g.Identity(np.zeros((0, HEADS, 1, HEAD)), outputs=present)
            return past

        for key, value in (names[:2], names[2:]):
            mixed = g.attend(g.heads(g.dense(x), HEADS), cache(key), cache(value))
            x = g.Add(x, g.Mul(g.norm(mixed), 2.0))
        g.Identity(g.dense(x, vocabulary), outputs=[f"{prefix}logits"])
        return g.graph([], outputs(g, prefix))

    g = Graph()
    branches = {"then_branch": branch("later.", True), "else_branch": branch("first.", False)}
    g.If("use_cache_branch", outputs=[each.name for each in outputs(g, "")], **branches)
    inputs = [
        g.declare("input_ids", "batch", "length", element=TensorProto.INT64),
        g.declare("encoder_hidden_states", "batch", "frames", WIDTH),
        *(g.declare(f"past_key_values.{n}", "batch", HEADS, n, HEAD) for n in names),
        g.declare("use_cache_branch", 1, element=TensorProto.BOOL),
    ]
    return g.save(path, inputs, outputs(g, ""))


FORMS = {"concat": save_concat_decoder, "grouped": save_grouped_decoder}


def peer_session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options)


def step_inputs(names, ids, past):
    """Those of a decoder's inputs, apart from its caches, that are among `names`."""
    batch, count = np.shape(ids)
    known = {
        "input_ids": np.asarray(ids),
        "attention_mask": np.ones((batch, past + count), np.int64),
        "position_ids": np.tile(np.arange(past, past + count), (batch, 1)),
    }
    return {name: value for name, value in known.items() if name in names}


class Peer:
    """ONNX Runtime, with the caches fed back."""

    def __init__(self, path, batch=1):
        self.session = peer_session(path)
        self.names = [info.name for info in self.session.get_inputs()]
        self.length = 0
        self.caches = {}
        for info in self.session.get_inputs():
            if not info.name.startswith("past_key_values."):
                continue
            head = HEAD if isinstance(info.shape[3], str) else info.shape[3]
            dtype = np.float16 if "float16" in info.type else np.float32
            self.caches[info.name] = np.zeros((batch, info.shape[1], 0, head), dtype)

    def inputs(self, ids):
        return step_inputs(self.names, ids, self.length)

    def step(self, ids):
        logits, *caches = self.session.run(None, self.inputs(ids) | self.caches)
        self.caches = dict(zip(self.caches, caches, strict=True))
        self.length += np.shape(ids)[1]
        return logits

    def truncate(self, length):
        self.caches = {name: cache[:, :, :length].copy() for name, cache in self.caches.items()}
        self.length = length
