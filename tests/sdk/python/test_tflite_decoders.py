"""Decoders as ai-edge-torch writes them, whose prefill and decode signatures share their caches."""

import numpy as np
import pytest
from ai_edge_litert import pywrap_genai_ops
from ai_edge_litert.interpreter import InterpreterWithCustomOps, OpResolverType
from flatbuffers import flexbuffers

import tenon

from ...plugins.tflite.case import F32, I32, I64, RNG, blockwise, const, weights
from ...plugins.tflite.cases_stateful import handle
from ...plugins.tflite.generator import Op, Subgraph, Tensor, model_bytes, options

WORDS, HEADS, GROUPS, DEPTH, CAPACITY, PROMPT = 11, 4, 2, 8, 12, 5
WIDTH, CACHE = HEADS * DEPTH, (1, CAPACITY, GROUPS, DEPTH)
CARRY = {"kv_cache_*": "kv_cache_*"}


def litert(content, kernels=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
    return InterpreterWithCustomOps(
        model_content=content,
        custom_op_registerers=[pywrap_genai_ops.GenAIOpsRegisterer],
        experimental_op_resolver_type=kernels,
    )


class Function:
    """A subgraph of `file`, which is a list of them."""

    def __init__(self, file):
        self.file, self.index = file, len(file)
        self.ops, self.inputs, self.outputs = [], {}, {}
        file.append(self)

    def input(self, name, shape, dtype=F32):
        return self.inputs.setdefault(name, Tensor(dtype, shape, role="input"))

    def __call__(self, name, *operands, settings=None, shape=None, dtype=F32, count=1):
        """The results have the first operand's shape, unless it is given."""
        results = [Tensor(dtype, shape or operands[0].shape) for _ in range(count)]
        self.ops.append(Op(name, list(operands), results, settings))
        return results[0] if count == 1 else results

    def reshape(self, x, *shape):
        return self("RESHAPE", x, const(shape), shape=shape)

    def transpose(self, x, *axes):
        return self("TRANSPOSE", x, const(axes), shape=tuple(x.shape[axis] for axis in axes))

    def dense(self, x, w):
        settings = options("FullyConnected", keepNumDims=True)
        return self(
            "FULLY_CONNECTED", x, w, None, settings=settings, shape=(*x.shape[:-1], w.shape[0])
        )

    def composite(self, name, decomposition, *operands, **attributes):
        body = Function(self.file)
        parameters = [body.input(i, x.shape) for i, x in enumerate(operands)]
        body.outputs["y"] = decomposition(body, *parameters)
        settings = options(
            "StableHLOComposite",
            name=name,
            decompositionSubgraphIndex=body.index,
            compositeAttributes=list(flexbuffers.Dumps(attributes)),
        )
        return self("STABLEHLO_COMPOSITE", *operands, settings=settings)

    def variable(self, name):
        resource, op = handle(name)
        self.ops.append(op)
        return resource

    def call_once(self, callee):
        self.ops.append(
            Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=callee.index))
        )

    def assign(self, name, value):
        self("ASSIGN_VARIABLE", self.variable(name), value, count=0)

    def read(self, name, *shape):
        return self("READ_VARIABLE", self.variable(name), shape=shape)


def file_bytes(file, **signatures):
    subgraphs = (Subgraph(f.ops, [*f.inputs.values()], [*f.outputs.values()]) for f in file)
    ends = {key: (f.index, f.inputs, f.outputs) for key, f in signatures.items()}
    return model_bytes(*subgraphs, signatures=ends)


def rms_norm(f, x, gamma):
    rows = x.shape[:-1]
    total = f("SUM", f("MUL", x, x), const([2]), settings=options("Reducer"), shape=rows)
    mean = f.reshape(f("MUL", total, const(1 / WIDTH, F32)), *rows, 1)
    return f("MUL", f("MUL", x, f("RSQRT", f("ADD", mean, const(1e-6, F32)))), gamma)


def attention(f, q, k, v, mask):
    """With a scale of 0.5 and a cap of 2."""
    owners, repeated = const(np.arange(HEADS) // (HEADS // GROUPS)), (1, CAPACITY, HEADS, DEPTH)
    k, v = (
        f("GATHER", x, owners, settings=options("Gather", axis=2), shape=repeated) for x in (k, v)
    )
    q, k, v = (f.transpose(x, 0, 2, 1, 3) for x in (q, k, v))
    transposed = options("BatchMatMul", adjY=True)
    scores = f("BATCH_MATMUL", q, k, settings=transposed, shape=(*q.shape[:3], CAPACITY))
    scores = f("MUL", f("TANH", f("MUL", scores, const(0.25, F32))), const(2, F32))
    shares = f("SOFTMAX", f("ADD", scores, mask), settings=options("Softmax", beta=1.0))
    y = f("BATCH_MATMUL", shares, v, settings=options("BatchMatMul"), shape=q.shape)
    return f.transpose(y, 0, 2, 1, 3)


def update_slice(f, cache, rows, positions):
    first = f("SLICE", positions, const([0]), const([1]), shape=(1,), dtype=I32)
    parts = const([0]), first, const([0, 0])
    start = f("CONCATENATION", *parts, settings=options("Concatenation"), shape=(4,), dtype=I32)
    return f("DYNAMIC_UPDATE_SLICE", cache, rows, start)


def caches_as_ends(f, layer, positions, rows):
    names = [f"kv_cache_{part}_{layer}" for part in "kv"]
    for name, new in zip(names, rows, strict=True):
        f.outputs[name] = update_slice(f, f.input(name, CACHE), new, positions)
    return [f.outputs[name] for name in names]


def caches_as_variables(f, layer, positions, rows):
    for part, new in zip("kv", rows, strict=True):
        updated = update_slice(f, f.read(f"{part}{layer}", *CACHE), new, positions)
        f.assign(f"{part}{layer}", updated)
        yield updated


def external_caches(f, layer, positions, rows):
    names = [f"kv_cache_{part}_{layer}" for part in "kv"]
    caches = [f.input(name, CACHE) for name in names]
    updated = f("odml.update_external_kv_cache", *caches, positions, *rows, count=2)
    f.outputs.update(zip(names, updated, strict=True))
    return updated


def internal_caches(f, layer, positions, rows):
    settings = bytes(
        flexbuffers.Dumps({"kv_cache_max": CAPACITY, "num_layers": 2, "layer_index": layer})
    )
    wide = f("CAST", positions, dtype=I64)
    return f("odml.update_kv_cache", wide, *rows, settings=settings, shape=CACHE, count=2)


def decoder(update_caches):
    RNG.bit_generator.state = np.random.PCG64(0).state
    table, _ = blockwise("int4", (WORDS, WIDTH), 32)
    layers = [
        [
            weights(F32, WIDTH, limit=2),
            *(weights(F32, n * DEPTH, WIDTH) for n in (HEADS, GROUPS, GROUPS)),
        ]
        for _ in range(2)
    ]
    file = []
    prefill, decode = Function(file), Function(file)
    if update_caches is caches_as_variables:
        init = Function(file)
        for name in ("k0", "v0", "k1", "v1"):
            init.assign(name, const(np.zeros(CACHE), F32))
        prefill.call_once(init)
        decode.call_once(init)
    for f, count in ((prefill, PROMPT), (decode, 1)):
        positions, mask = (
            f.input("input_pos", (count,), I32),
            f.input("mask", (1, 1, count, CAPACITY)),
        )
        x = f("EMBEDDING_LOOKUP", f.input("tokens", (count,), I32), table, shape=(count, WIDTH))
        x = f.reshape(x, 1, count, WIDTH)
        for layer, (gamma, *projections) in enumerate(layers):
            normed = f.composite("odml.rms_norm", rms_norm, x, gamma, epsilon=1e-6)
            q, *rows = (
                f.reshape(f.dense(normed, w), 1, count, w.shape[0] // DEPTH, DEPTH)
                for w in projections
            )
            operands = q, *update_caches(f, layer, positions, rows), mask
            name = "odml.scaled_dot_product_attention"
            if update_caches is internal_caches:
                y = f(name, *operands, settings=bytes(flexbuffers.Dumps({"scale": 0.5})))
            else:
                y = f.composite(name, attention, *operands, scale=0.5, logit_cap=2.0)
            x = f("ADD", x, f.reshape(y, *x.shape))
        # LiteRT runs no signature without outputs.
        if f is decode or not f.outputs:
            f.outputs["hidden"] = x
    return file_bytes(file, prefill=prefill, decode=decode)


def step(positions):
    positions = np.array(positions, np.int32)
    mask = np.where(np.arange(CAPACITY) <= positions[:, None], 0, -np.inf).astype(np.float32)
    return {"tokens": (3 * positions + 1) % WORDS, "input_pos": positions, "mask": mask[None, None]}


def load_both(content, **settings):
    return (tenon.load(content, signature=key, **settings) for key in ("prefill", "decode"))


@pytest.mark.parametrize(
    "form", [caches_as_ends, caches_as_variables, external_caches, internal_caches]
)
def test_decoding_goes_on_from_the_prefill(form):
    content = decoder(form)
    has_ends = form in (caches_as_ends, external_caches)
    models = dict(
        zip(
            ("prefill", "decode"),
            load_both(content, carry=CARRY if has_ends else None),
            strict=True,
        )
    )
    # The kernel of the custom attention op is wrong for a prompt, so XNNPACK runs that.
    interpreter = (
        litert(content, OpResolverType.BUILTIN) if form is internal_caches else litert(content)
    )
    runners = {key: interpreter.get_signature_runner(key) for key in models}
    caches = {i.name: np.zeros(CACHE, np.float32) for i in models["decode"].inputs if i.carried}
    # The first prompt is padded, and the second comes in the middle of the conversation.
    holder = models["prefill"]
    for positions in ([0, 1, 2, 0, 0], [3], [4], [5, 6, 7, 8, 9], [10], [11]):
        key = "decode" if len(positions) == 1 else "prefill"
        expected = runners[key](**step(positions), **caches)
        caches = {name: expected[name] for name in caches}
        models[key].take_state(holder)
        holder = models[key]
        results = holder.run(**step(positions))
        if key == "decode":
            np.testing.assert_allclose(results[0], expected["hidden"], rtol=1e-5, atol=1e-5)
    ops = [node.op for node in holder.plan(**step([11])).nodes]
    assert [ops.count(op) for op in ("rms_norm", "attention", "cache_update")] == [2, 2, 4]


@pytest.mark.parametrize("form", [external_caches, internal_caches])
def test_a_position_past_the_cache_fails_the_run(form):
    for model, positions in zip(load_both(decoder(form)), (range(8, 13), [12]), strict=True):
        caches = {i.name: np.zeros(CACHE, np.float32) for i in model.inputs if "cache" in i.name}
        with pytest.raises(tenon.InvalidError, match="12"):
            model.run(**step(positions), **caches)


@pytest.mark.parametrize("callers", [("add", "scale", "get"), ("add",), ()])
def test_signatures_that_use_only_some_variables(callers):
    """The first values come from the CALL_ONCE of `callers`, or else from a signature."""
    file = []
    signatures = {key: Function(file) for key in ("add", "scale", "get", "set")}
    init = Function(file)
    for key in callers:
        signatures[key].call_once(init)
    for name, value in (("a", [1, 2]), ("b", [3, 4]), ("c", [5, 6])):
        for f in (init, signatures["set"]):
            f.assign(name, const(value, F32))
    for f in signatures.values():
        f.outputs["y"] = f("NEG", f.input("x", (2,)))
    for key, op, name in (("add", "ADD", "a"), ("scale", "MUL", "b")):
        f = signatures[key]
        f.assign(name, f(op, f.read(name, 2), f.inputs["x"]))
    get = signatures["get"]
    parts = (get.read(name, 2) for name in "abc")
    get.outputs["y"] = get("CONCATENATION", *parts, settings=options("Concatenation"), shape=(6,))
    content = file_bytes(file, **signatures)

    interpreter = litert(content)
    runners = {key: interpreter.get_signature_runner(key) for key in signatures}
    models = {key: tenon.load(content, signature=key) for key in signatures}
    holder, x = models["add"], np.array([2, -3], np.float32)
    for key in ["set"] * (not callers) + [
        "add",
        "get",
        "scale",
        "add",
        "scale",
        "get",
        "set",
        "get",
    ]:
        models[key].take_state(holder)
        holder = models[key]
        np.testing.assert_array_equal(holder.run(x=x)[0], runners[key](x=x)["y"])
