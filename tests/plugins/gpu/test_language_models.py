"""Decoders on the GPU backends, against ONNX Runtime and NumPy."""

import importlib
import itertools
from collections import Counter

import gpu_runs
import numpy as np
import pytest
import vulkan_runs
from harness import BUILD, tenon
from language_models import CACHES, FORMS, Graph, Peer, peer_session
from onnx import TensorProto, helper
from onnx_models import save_model

from . import decoding

REAL_GPU = ["family=nvidia", "import=0"]
MICROSOFT = {"domain": "com.microsoft"}


def late_tokens(form, backend, environment, directory):
    """The driver's calls for each of three tokens that follow others in a cache of one capacity."""
    model = FORMS[form](directory / "decoder.onnx")
    gpu_runs.run_program(decoding, environment, model, backend, *REAL_GPU)
    calls = gpu_runs.calls_in(directory / "calls")
    marks = [at for at, call in enumerate(calls) if call == decoding.STEP]
    return [calls[first + 1 : end] for first, end in itertools.pairwise(marks[-4:])]


@pytest.mark.parametrize("form", ["grouped", pytest.param("concat", marks=pytest.mark.long)])
def test_a_token_on_vulkan_is_one_wait_and_moves_no_cache(form, tmp_path):
    for calls in late_tokens(form, "vulkan", vulkan_runs.validated(tmp_path), tmp_path):
        counts = Counter(calls)
        assert (counts["vkQueueSubmit"], counts["vkWaitForFences"]) == (1, 1)
        assert counts["vkCreateComputePipelines"] == counts["vkAllocateMemory"] == 0
        # Only the piece that reads the mask is recorded again. One cache has 32 KiB.
        assert counts["vkBeginCommandBuffer"] == 1
        assert sum(int(call.split()[1]) for call in calls if call.startswith("copy")) < 4096
    assert vulkan_runs.findings(tmp_path) == []


@pytest.mark.long
@pytest.mark.parametrize("form", FORMS)
def test_a_token_on_cl_is_one_wait_and_moves_no_cache(form, tmp_path):
    for calls in late_tokens(form, "cl", gpu_runs.spied(tmp_path / "calls"), tmp_path):
        counts = Counter(calls)
        assert (counts["wait"], counts["compile"]) == (1, 0)
        # The logits and the fault flag.
        assert counts["download copied"] == 2
        assert counts["dispatch tenon_cache_update"] == 4


@pytest.fixture
def library(monkeypatch):
    gpu_runs.require_device("vulkan")
    monkeypatch.syspath_prepend(BUILD / "python")
    return importlib.import_module("tenon")


def load(library, path, **more):
    return library.load(path, "vulkan", strict=True, options={"vulkan.family": "nvidia"}, **more)


def test_a_failed_step_leaves_the_caches_of_a_batch(library, tmp_path):
    path = FORMS["grouped"](tmp_path / "decoder.onnx")
    model, peer = load(library, path, carry=CACHES), Peer(path, batch=2)
    ids = np.arange(10).reshape(2, 5)
    model.run(peer.inputs(ids) | peer.caches)
    peer.step(ids)
    ids = ids[:, -1:]
    with pytest.raises(library.InvalidError, match="out of range"):
        model.run(peer.inputs(ids + 60))
    np.testing.assert_allclose(model.run(peer.inputs(ids))[0], peer.step(ids), 0, 1e-4)


def test_a_long_prompt_with_carried_caches_takes_fused_attention(library, tmp_path):
    path = FORMS["concat"](tmp_path / "decoder.onnx")
    model, peer, ids = load(library, path, carry=CACHES), Peer(path), np.arange(40)[None]
    (logits,) = model.run(peer.inputs(ids) | peer.caches)
    np.testing.assert_allclose(logits, peer.step(ids), 0, 1e-4)
    names = [node.workload for node in model.plan().nodes if node.op == "attention"]
    assert [name.rsplit("_", 1)[0] for name in names] == ["attention"] * 2


@pytest.mark.parametrize("start", [4, 2**31 - 1, -1])
def test_rows_that_do_not_fit_the_cache_fail_the_run(start, library, tmp_path):
    cache, rows = np.zeros((2, 5, 3), np.float32), np.ones((2, 2, 3), np.float32)
    inputs = {"cache": cache, "rows": rows, "starts": np.int64([0, 3])}
    nodes = [helper.make_node("TensorScatter", list(inputs), ["y"])]
    model = load(library, save_model(tmp_path, nodes, inputs, {}, ["y"], opset=24))
    with pytest.raises(library.InvalidError, match="out of range"):
        model.run(cache, rows, np.int64([0, start]))
    expected = cache.copy()
    expected[0, :2] = expected[1, 3:] = 1
    np.testing.assert_array_equal(model.run(inputs)[0], expected)
    assert "cache_update" in {node.workload for node in model.plan().nodes}


def test_large_tiles_with_zero_points_a_bias_and_a_chain(library, tmp_path):
    g, (rows, columns, depth) = Graph(), (130, 4101, 48)
    codes = g.rng.integers(0, 256, (columns, 3, 8), np.uint8)
    zero_points = g.rng.integers(0, 256, columns * 2, np.uint8)
    scales, bias = g.rng.uniform(0.02, 0.03, columns * 3), g.rng.normal(size=columns)
    sizes = {"K": depth, "N": columns, "bits": 4, "block_size": 16}
    y = g.MatMulNBits("x", codes, scales, zero_points, "", bias, **sizes, **MICROSOFT)
    g.Sigmoid(y, outputs=["y"])
    values = [g.declare("x", rows, depth)], [g.declare("y", rows, columns)]
    path = g.save(tmp_path / "product.onnx", *values)
    model, feed = load(library, path), {"x": g.rng.standard_normal((rows, depth), np.float32)}
    np.testing.assert_allclose(model.run(feed)[0], peer_session(path).run(None, feed)[0], 0, 1e-5)
    assert "block_gemm_128x128+1" in {node.workload for node in model.plan().nodes}


def test_a_tied_table_is_uploaded_once(tmp_path):
    g, (words, width) = Graph(), (1000, 64)
    codes = g.rng.integers(0, 256, (words, width // 32, 16), np.uint8)
    table, scales = g.constant(codes), g.constant(g.rng.uniform(0.02, 0.03, (words, width // 32)))
    sizes = {"bits": 4, "block_size": 32, **MICROSOFT}
    rows = g.Reshape(table, [words, width // 2])
    x = g.GatherBlockQuantized(rows, "ids", scales, gather_axis=0, quantize_axis=1, **sizes)
    g.MatMulNBits(x, table, scales, K=width, N=words, outputs=["y"], **sizes)
    values = [g.declare("ids", 1, element=TensorProto.INT64)], [g.declare("y", 1, words)]
    path, ids = g.save(tmp_path / "tied.onnx", *values), np.int64([777])
    np.save(tmp_path / "ids.npy", ids)
    arguments = ["run", path, "-i", tmp_path / "ids.npy", "-o", tmp_path / "results"]
    tenon(*arguments, *gpu_runs.strictly_on("vulkan", *REAL_GPU), env=vulkan_runs.spied(tmp_path))
    assert gpu_runs.calls_in(tmp_path / "calls").count(f"copy {codes.nbytes}") == 1
    (expected,) = peer_session(path).run(None, {"ids": ids})
    np.testing.assert_allclose(np.load(tmp_path / "results/output_0.npy"), expected, 0, 1e-5)


@pytest.mark.parametrize(
    ("last", "width"),
    [
        pytest.param((3, 70_000), 260, id="more keys than a work-item may loop over"),
        pytest.param((17, 1_000_000), 4, id="many scores", marks=pytest.mark.long),
    ],
)
def test_attention_leaves_its_lowering_when_sizes_change(last, width, library, tmp_path):
    g = Graph()
    scores = g.MatMul("q", g.Transpose("k", perm=[0, 1, 3, 2]))
    g.MatMul(g.Softmax(scores), "v", outputs=["y"])
    inputs = [g.declare("q", 1, 1, "queries", 4), g.declare("k", 1, 1, "keys", 4)]
    inputs.append(g.declare("v", 1, 1, "keys", width))
    path = g.save(tmp_path / "attention.onnx", inputs, [g.declare("y", 1, 1, "queries", width)])
    model = load(library, path, max_specialisations=1)
    for queries, keys in [(20, 30), last]:
        shapes = (queries, 4), (keys, 4), (keys, width)
        q, k, v = (g.rng.standard_normal((1, 1, *shape), np.float32) for shape in shapes)
        weights = np.exp(np.float64(q) @ k.swapaxes(2, 3))
        expected = weights @ v / weights.sum(-1, keepdims=True)
        np.testing.assert_allclose(model.run(q, k, v)[0], expected, 0, 1e-5)
        (node,) = (node for node in model.plan().nodes if node.op == "attention")
        # Only heads that are too large for tiles are ever lowered.
        assert node.lowered == (keys == 30 and width > 256)


@pytest.mark.parametrize("element", [TensorProto.FLOAT, TensorProto.FLOAT16])
@pytest.mark.parametrize("keys_are_turned", [False, True])
def test_a_short_first_input_does_not_make_a_long_one_store_its_scores(
    element, keys_are_turned, library, tmp_path
):
    g, dtype = Graph(), helper.tensor_dtype_to_np_dtype(element)
    keys = "k" if keys_are_turned else g.Transpose("k", perm=[0, 1, 3, 2])
    g.MatMul(g.Softmax(g.MatMul("q", keys)), "v", outputs=["y"])
    axes = {"q": ("n", 4), "k": (4, "n") if keys_are_turned else ("n", 4), "v": ("n", 4)}
    inputs = [g.declare(name, 1, 2, *each, element=element) for name, each in axes.items()]
    outputs = [g.declare("y", 1, 2, "n", 4, element=element)]
    model = load(library, g.save(tmp_path / "model.onnx", inputs, outputs), max_specialisations=1)
    for n in (20, 4096):
        shapes = [[n if size == "n" else size for size in each] for each in axes.values()]
        plan = model.plan(*(np.zeros((1, 2, *shape), dtype) for shape in shapes))
    # The scores have 64 MiB as halves.
    assert plan.peak_bytes < 16 << 20
