"""The attention and rotary ops that language models are exported with, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper

import tenon

from ...plugins.onnx.support import model_of, node, peer_outputs, real, save

BACKENDS = {
    "cpu": {},
    "ref": {"backends": "ref"},
    "primitives": {"backends": "ref", "options": {"ref.primitives": 1}},
}
HEADS, GROUPS, DEPTH = 4, 2, 32
SLOTS = ["q", "k", "v", "pk", "pv", "last", "total", "cos", "sin", "ids", "bias", "sink"]
SLOTS += ["k_scale", "v_scale", "q_norm", "k_norm", "counts"]


def tables(positions=40, pairs=DEPTH // 2):
    angles = real(positions, pairs, seed=9) * 2
    return {"cos": np.cos(angles), "sin": np.sin(angles)}


def step(tokens, ends, capacity=None, packed=False, total=None):
    """The inputs of a step that leaves the batch entries with the lengths `ends`."""
    batch, total = len(ends), total or max(ends)
    capacity = total - tokens if capacity is None else capacity
    widths = {"q": HEADS + 2 * GROUPS} if packed else {"q": HEADS, "k": GROUPS, "v": GROUPS}
    inputs = {n: real(batch, tokens, w * DEPTH, seed=ord(n)) for n, w in widths.items()}
    inputs |= {n: real(batch, GROUPS, capacity, DEPTH, seed=ord(n[1])) for n in ("pk", "pv")}
    return inputs | {"last": np.int32(ends) - 1, "total": np.array(total, np.int32)}


def group_query(names, outputs="y nk nv", **attributes):
    operands = " ".join(name if name in names else "-" for name in SLOTS).rstrip("- ")
    attributes = {"num_heads": HEADS, "kv_num_heads": GROUPS} | attributes
    return node("com.microsoft.GroupQueryAttention", operands, outputs, **attributes)


def layer(inputs, constants=None, **attributes):
    constants = constants or {}
    attributes.setdefault("do_rotary", int("cos" in constants))
    return model_of([group_query(inputs | constants, **attributes)], inputs, constants, "y nk nv")


def load(model, directory, backend="cpu"):
    return tenon.load(save(model, directory), threads=1, **BACKENDS[backend])


def results(model, inputs, directory, backend="cpu"):
    return load(model, directory, backend).run(inputs)


def assert_close(actual, expected, tolerance=2e-5):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(actual, expected, tolerance, tolerance)


def assert_step(actual, expected, counts, held, tolerance=2e-5):
    """The rows of a cache past its length are unspecified."""
    assert [(x.dtype, x.shape) for x in actual] == [(x.dtype, x.shape) for x in expected]
    for entry, (count, rows) in enumerate(zip(counts, held, strict=True)):
        assert_close(actual[0][entry, :count], expected[0][entry, :count], tolerance)
        for mine, theirs in zip(actual[1:], expected[1:], strict=True):
            assert_close(mine[entry, :, :rows], theirs[entry, :, :rows], tolerance)


def check(inputs, directory, backend, constants=None, held=None, tolerance=2e-5, **attributes):
    model, ends = layer(inputs, constants, **attributes), inputs["last"] + 1
    counts = inputs.get("counts", [inputs["q"].shape[1]] * len(ends))
    actual, expected = results(model, inputs, directory, backend), peer_outputs(model, inputs)
    assert_step(actual, expected, counts, ends if held is None else held, tolerance)


STEPS = {
    "first prompt": (7, [7, 7]),
    "ragged first prompt": (7, [7, 3, 1]),
    "later prompt": (5, [16]),
    "token": (1, [12]),
    "ragged token": (1, [12, 4, 1]),
    "first token": (1, [1]),
    "prompt in a shared buffer": (6, [6, 2], 20),
    "token in a shared buffer": (1, [9, 5], 20),
}
FEATURES = {
    "plain": (None, {}),
    "rotary": (tables(), {"scale": 0.3}),
    "interleaved": (tables(), {"rotary_interleaved": 1}),
    "partial": (tables(pairs=8), {"softcap": 1.5}),
    "window": (tables(), {"local_window_size": 3}),
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("packed", [False, True], ids=["apart", "packed"])
@pytest.mark.parametrize("name", STEPS)
def test_group_query_attention(name, packed, backend, tmp_path):
    for constants, attributes in FEATURES.values():
        check(step(*STEPS[name], packed=packed), tmp_path, backend, constants, **attributes)


@pytest.mark.parametrize("name", STEPS)
def test_position_ids_and_a_bias(name, tmp_path):
    inputs = step(*STEPS[name])
    batch, tokens, _ = inputs["q"].shape
    inputs["ids"] = np.random.default_rng(1).integers(0, 20, (batch, tokens))
    inputs["bias"] = real(1, HEADS, tokens, int(inputs["total"]))
    check(inputs, tmp_path, "cpu", tables(), softcap=2.0)


def test_halves(tmp_path):
    def halved(arrays):
        return {n: x.astype("f2") if x.dtype == "f4" else x for n, x in arrays.items()}

    for name in ("later prompt", "ragged token"):
        check(halved(step(*STEPS[name])), tmp_path, "cpu", halved(tables()), tolerance=4e-3)


def test_attention_in_both_directions(tmp_path):
    check(step(5, [5, 3]), tmp_path, "cpu", tables(), causal=0)


def test_padded_chunks(tmp_path):
    inputs = step(4, [9, 2, 6], capacity=16, total=16) | {"counts": np.int32([4, 2, 0])}
    check(inputs, tmp_path, "cpu", tables())


def test_no_past(tmp_path):
    inputs = {name: x for name, x in step(6, [6]).items() if name not in ("pk", "pv")}
    check(inputs, tmp_path, "cpu", tables())


def test_norms_of_queries_and_keys(tmp_path):
    """ONNX Runtime has them only on GPUs, so it is given inputs that NumPy has normalised."""
    inputs, weights = step(3, [8]), {"q_norm": real(DEPTH, seed=1), "k_norm": real(DEPTH, seed=2)}
    normalised = dict(inputs)
    for name in "qk":
        x = inputs[name].reshape(1, 3, -1, DEPTH)
        x = x / np.sqrt(np.square(x).mean(-1, keepdims=True) + 0.25) * weights[f"{name}_norm"]
        normalised[name] = x.reshape(1, 3, -1)
    expected = peer_outputs(layer(normalised, tables()), normalised)
    packed = {name: x for name, x in inputs.items() if name not in "kv"}
    packed["q"] = np.concatenate([inputs[name] for name in "qkv"], -1)
    for given in (inputs, packed):
        model = layer(given, tables() | weights, qk_norm_epsilon=0.25)
        assert_step(results(model, given, tmp_path), expected, [3], [8])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("tokens", "ends"),
    [(3, [3]), (1, [6]), (1, [7]), (1, [8, 10, 2]), (4, [13]), (15, [15])],
)
def test_a_cache_that_holds_only_the_window(tokens, ends, backend, tmp_path):
    held = [end if end <= 6 else end - 3 * -(-(end - 6) // 3) for end in ends]
    attributes = {"local_window_size": 4, "sliding_window_cache": 1}
    check(step(tokens, ends, 6), tmp_path, backend, tables(), held, **attributes)


@pytest.mark.parametrize("backend", BACKENDS)
def test_rows_past_the_length_do_not_count(backend, tmp_path):
    inputs = step(1, [9, 5], 20)
    model = layer(inputs, tables())
    expected = peer_outputs(model, inputs)
    for name in ("pk", "pv"):
        inputs[name][0, :, 8:] = inputs[name][1, :, 4:] = np.nan
    assert_step(results(model, inputs, tmp_path, backend), expected, [1, 1], [9, 5])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"last": np.int32([12])}, "seqlens_k must be below total_sequence_length"),
        ({"last": np.int32([2**31 - 1])}, "seqlens_k must be below total_sequence_length"),
        ({"last": np.int32([-2])}, "seqlens_k must not be negative"),
        ({"last": np.int32([14]), "total": np.array(15, np.int32)}, "within the cache"),
        ({"total": np.array(41, np.int32)}, "41 tokens, but the rotary tables have only 40"),
        ({"ids": np.int64([[40]])}, "position must be within the rotary tables"),
        ({"ids": np.int64([[-1]])}, "position_ids must not be negative"),
        ({"pk": real(1, GROUPS, 11, 1)}, "past is 1, but a head has 32"),
        ({"sink": real(HEADS)}, "head_sink"),
    ],
)
def test_a_bad_step_names_its_cause(changes, message, backend, tmp_path):
    inputs = step(1, [12]) | changes
    with pytest.raises(tenon.Error, match=message):
        results(layer(inputs, tables()), inputs, tmp_path, backend)


def two_layers(inputs):
    """As onnxruntime-genai's builder writes them: the lengths come from a mask."""
    constants = tables() | {"one": np.int64(1), "axes": np.int64([1])}
    nodes = [
        node("ReduceSum", "mask axes", "ends", keepdims=0),
        node("Sub", "ends one", "wide"),
        node("Cast", "wide", "last", to=6),
        node("Shape", "mask", "shape"),
        node("Gather", "shape one", "columns"),
        node("Cast", "columns", "total", to=6),
        group_query(SLOTS[:9], "h nk nv", do_rotary=1),
        group_query(SLOTS[:9], "y", do_rotary=1),
    ]
    nodes[-1].input[0] = "h"
    nodes[-1].output.extend(["unread_k", "unread_v"])
    model = model_of(nodes, inputs, constants, "y nk nv")
    for each in model.graph.input:
        axis = 2 if each.name in ("pk", "pv") else 1
        each.type.tensor_type.shape.dim[axis].dim_param = f"{each.name}_rows"
    return model


def masked_step(tokens, end):
    inputs = {name: x for name, x in step(tokens, [end]).items() if name not in ("last", "total")}
    return inputs | {"mask": np.ones((1, end), np.int64)}


def test_layers_share_their_positions_and_steps_share_a_graph(tmp_path):
    model = two_layers(masked_step(1, 5))
    compiled = load(model, tmp_path)
    for end in range(5, 12):
        inputs = masked_step(1, end)
        assert_step(compiled.run(inputs), peer_outputs(model, inputs), [1], [end])
    assert compiled.statistics().specialisations == 1
    ops = [each.op for each in compiled.plan(inputs).nodes]
    assert (ops.count("attention"), ops.count("gather"), ops.count("check")) == (2, 2, 2)


def test_a_windowed_cache_may_start_empty(tmp_path):
    """It then gives the results of a cache that keeps everything."""
    kept = windowed = [real(1, GROUPS, 0, DEPTH)] * 2
    for tokens, end in ((2, 2), (1, 3), (3, 6), (1, 7), (1, 8), (1, 9), (4, 13), (1, 14)):
        inputs = step(tokens, [end]) | dict(zip(("pk", "pv"), kept, strict=True))
        expected, *kept = peer_outputs(layer(inputs, tables(), local_window_size=4), inputs)
        inputs["pk"], inputs["pv"] = windowed
        model = layer(inputs, tables(), local_window_size=4, sliding_window_cache=1)
        actual, *windowed = results(model, inputs, tmp_path)
        assert_close(actual, expected)
    assert windowed[0].shape[2] == 6


def test_a_cache_of_fixed_size_needs_one_graph_for_every_total(tmp_path):
    model = layer(step(1, [3], 20), tables())
    model.graph.output[1].CopyFrom(helper.make_tensor_value_info("nk", 1, [1, GROUPS, 20, DEPTH]))
    compiled = load(model, tmp_path)
    for end in (3, 4, 20):
        inputs = step(1, [end], 20)
        assert_step(compiled.run(inputs), peer_outputs(model, inputs), [1], [end])
    assert compiled.statistics().specialisations == 1
    for bad in (step(1, [21], 20), step(1, [8], 20, total=7)):
        with pytest.raises(tenon.Error, match="seqlens_k must be below"):
            compiled.run(bad)


def assert_same(op, operands, inputs, directory, outputs="y", opset=21, **attributes):
    model = model_of([node(op, operands, outputs, **attributes)], inputs, (), outputs, opset)
    expected = peer_outputs(model, inputs)
    for backend in BACKENDS:
        for pair in zip(results(model, inputs, directory, backend), expected, strict=True):
            assert_close(*pair)


@pytest.mark.parametrize("ids", [np.int64([3]), np.int64([[4, 0, 9], [1, 2, 39]])])
@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(
    ("shape", "pairs", "attributes"),
    [
        ((2, 3, 48), 8, {}),
        ((2, 5, 3, 16), 8, {}),
        ((2, 3, 48), 4, {"num_heads": 2, "rotary_embedding_dim": 8}),
    ],
)
def test_rotary_embedding(shape, pairs, attributes, interleaved, ids, tmp_path):
    inputs = {"x": real(*shape), "ids": ids} | tables(pairs=pairs)
    op = "com.microsoft.RotaryEmbedding"
    assert_same(op, "x ids cos sin", inputs, tmp_path, interleaved=interleaved, **attributes)


MULTI_HEAD = {
    "q": real(2, 3, 16),
    "k": real(2, 3, 16, seed=1),
    "v": real(2, 3, 16, seed=2),
    "long_k": real(2, 7, 16),
    "long_v": real(2, 7, 16, seed=1),
    "bias": real(48),
    "mask": np.int32([[1, 1, 0, 1, 1, 1, 1], [0, 1, 1, 1, 1, 1, 1]]),
    "ends": np.int32([7, 4]),
    "scores": real(2, 1, 3, 7),
    "pk": real(2, 2, 4, 8),
    "pv": real(2, 2, 4, 8, seed=1),
}


@pytest.mark.parametrize(
    ("operands", "outputs", "attributes"),
    [
        ("q k v", "y", {"unidirectional": 1}),
        ("q long_k long_v bias ends", "y nk nv", {"scale": 0.2}),
        ("q pk pv bias", "y", {}),
        ("q k v bias mask scores pk pv", "y nk nv", {}),
        ("q k v - - - pk pv", "y nk nv", {"unidirectional": 1}),
    ],
)
def test_multi_head_attention(operands, outputs, attributes, tmp_path):
    inputs = {name: MULTI_HEAD[name] for name in operands.split() if name != "-"}
    op = "com.microsoft.MultiHeadAttention"
    assert_same(op, operands, inputs, tmp_path, outputs, num_heads=2, **attributes)


def test_multi_head_attention_unpacks_its_operands(tmp_path):
    """ONNX Runtime has the packed forms only on GPUs, so it is given the parts."""
    op, packed = "com.microsoft.MultiHeadAttention", real(2, 5, 2, 3, 8)
    parts = {name: packed[..., i, :].reshape(2, 5, 16) for i, name in enumerate("qkv")}
    (expected,) = peer_outputs(model_of([node(op, "q k v", num_heads=2)], parts), parts)
    for inputs in ({"q": packed}, {"q": parts["q"], "k": packed[..., 1:, :].copy()}):
        model = model_of([node(op, " ".join(inputs), num_heads=2)], inputs)
        assert_close(results(model, inputs, tmp_path)[0], expected)


@pytest.mark.parametrize("causal", [0, 1])
def test_standard_attention_stops_at_its_lengths(causal, tmp_path):
    inputs = {"q": real(2, 4, 3, 8), "k": real(2, 2, 9, 8), "v": real(2, 2, 9, 8, seed=1)}
    inputs["n"] = np.int64([9, 4])
    assert_same("Attention", "q k v - - - n", inputs, tmp_path, opset=24, is_causal=causal)


def test_tensor_scatter_stays_within_its_cache(tmp_path):
    inputs = {"cache": real(2, 2, 9, 8), "rows": real(2, 2, 3, 8), "at": np.int64([6, 1])}
    assert_same("TensorScatter", "cache rows at", inputs, tmp_path, opset=24)
    model = model_of([node("TensorScatter", "cache rows at")], inputs, opset=24)
    for start in (7, -1, 2**32):
        with pytest.raises(tenon.Error, match=r"3 rows from position .* do not fit a cache of 9"):
            results(model, inputs | {"at": np.int64([0, start])}, tmp_path)
