"""Decoders and streams with carried state, against ONNX Runtime with the state fed back."""

import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile
from harness import BUILD, HOST_BACKEND, corpus
from language_models import CACHES, FORMS, Graph, Peer, peer_session

import tenon

NPU = {"backends": "npu", "plugins": BUILD / "lib/tenon-examples/libtenon-npu.so"}
PRIMITIVES = {"backends": "ref", "options": {"ref.primitives": 1}, "strict": True}


@pytest.fixture(params=FORMS)
def save(request, tmp_path):
    return lambda **options: FORMS[request.param](tmp_path / "decoder.onnx", **options)


class Pair:
    """Tenon and its peer, which take the same random tokens."""

    def __init__(self, path, batch=1, tolerance=1e-4, **options):
        self.model = tenon.load(path, carry=CACHES, threads=1, **options)
        self.context = self.model.context()
        self.peer = Peer(path, batch)
        self.batch, self.tolerance = batch, tolerance
        self.rng = np.random.default_rng(0)
        self.caches = self.peer.caches

    def tokens(self, count):
        return self.rng.integers(0, 64, (self.batch, count))

    def run(self, *counts):
        for count in counts:
            ids = self.tokens(count)
            (logits,) = self.context.run(self.peer.inputs(ids) | self.caches)
            self.caches = {}
            where = f"after {self.peer.length} tokens"
            expected = self.peer.step(ids)
            np.testing.assert_allclose(logits, expected, 0, self.tolerance, err_msg=where)

    def truncate(self, length):
        self.context.truncate(length)
        self.peer.truncate(length)


@pytest.mark.parametrize("backend", [HOST_BACKEND, "ref"])
def test_a_cache_outgrows_its_capacity_and_is_cut_back(save, backend):
    pair = Pair(save(), backends=backend)
    pair.run(5, 1, 1, 119, 1, 1, 1, 1, 125, 1, 1, 1, 300, 1)
    pair.truncate(127)
    pair.run(1, 1, 1, 4)
    pair.truncate(0)
    pair.run(1, 1, 3)


def test_a_token_copies_no_cache(save):
    pair = Pair(save(), backends=HOST_BACKEND)
    pair.run(200, 1)
    before = pair.model.statistics()
    pair.run(*[1] * 20)
    assert pair.model.statistics().workloads == before.workloads
    plan = pair.context.plan()
    assert [node.op for node in plan.nodes].count("cache_update") == len(pair.peer.caches)
    assert plan.peak_bytes < next(iter(pair.peer.caches.values())).nbytes


def test_a_batch(save):
    pair = Pair(save(), batch=3)
    pair.run(126, 1, 1, 1, 1)
    pair.truncate(50)
    pair.run(1, 1)


def test_half_precision(save):
    pair = Pair(save(dtype=np.float16), tolerance=0.03)
    pair.run(126, 1, 1, 1, 1)
    pair.truncate(50)
    pair.run(1, 2)


def test_caches_that_are_given_again_replace_the_state(save):
    path = save()
    pair = Pair(path)
    pair.run(140, 1)
    pair.peer = Peer(path)
    pair.peer.step(pair.tokens(9))
    pair.caches = pair.peer.caches
    pair.run(1, 1, 2)


def test_a_backend_with_only_the_primitives(save):
    pair = Pair(save(), **PRIMITIVES)
    pair.run(5, 1, 121, 1, 1, 1)
    new_ops = ("attention", "cache_update", "block_matmul")
    assert {node.lowered for node in pair.context.plan().nodes if node.op in new_ops} == {True}


def test_fixed_shapes_decode_a_thousand_tokens(save):
    """The example NPU cannot resize, so every new shape of its nodes takes a new plan."""
    pair = Pair(save(), **NPU)
    pair.run(8, *[1] * 1000)
    assert pair.model.statistics().plans <= 12
    assert any(node.backend == "npu" and node.workload for node in pair.context.plan().nodes)
    assert {fallback.kind for fallback in pair.context.fallbacks()} == {"declined"}


def test_a_step_that_is_cancelled_or_fails_loses_nothing(save):
    pair = Pair(save())
    pair.run(127, 1)
    pair.context.cancel()
    with pytest.raises(tenon.CancelledError):
        pair.run(1)
    with pytest.raises(tenon.InvalidError, match="64"):
        pair.context.run(pair.peer.inputs([[1, 64]]))
    pair.run(1, 1)


def test_a_step_that_is_cancelled_at_any_moment_loses_nothing(save):
    pair = Pair(save(), backends="ref")
    pair.run(100)
    inputs = pair.peer.inputs(pair.tokens(400))
    for delay in (0.001, 0.004, 0.016):
        timer = threading.Timer(delay, pair.context.cancel)
        timer.start()
        with pytest.raises(tenon.CancelledError):
            while True:
                pair.context.run(inputs)
                pair.context.truncate(100)
        timer.join()
    pair.run(1, 1)


def test_a_length_past_the_limit_is_an_error(save):
    pair = Pair(save(limit=130))
    pair.run(129, 1)
    for count in (1, 3):
        with pytest.raises(tenon.InvalidError, match="130"):
            pair.run(count)
    pair.truncate(128)
    pair.run(1, 1)


def children():
    lists = Path("/proc/self/task").glob("*/children")
    return {int(process) for each in lists for process in each.read_text().split()}


def kill_backend(plugin, earlier):
    for process in children() - earlier:
        if f"libtenon-{plugin}.so" in Path(f"/proc/{process}/maps").read_text():
            os.kill(process, signal.SIGKILL)


def test_caches_outlive_a_killed_backend_that_does_not_hold_them(save):
    earlier = children()
    pair = Pair(save(), isolate=True, **NPU)
    pair.run(5, 1)
    kill_backend("npu", earlier)
    pair.run(1, 1, 3)
    assert ("npu", "run_failed") in {(each.backend, each.kind) for each in pair.context.fallbacks()}


def test_caches_in_a_killed_backend_are_said_to_be_lost(save):
    earlier, path = children(), save()
    pair = Pair(path, backends=HOST_BACKEND, isolate=True)
    pair.run(5, 1)
    kill_backend(HOST_BACKEND, earlier)
    with pytest.raises(tenon.DeviceError, match="past_key_values.* was lost"):
        pair.run(1)
    pair.caches = pair.peer.caches
    pair.run(1, 1)


def test_state_on_a_killed_device_is_said_to_be_lost(tmp_path):
    g = Graph()
    g.Mul(g.Add("total", "x", outputs=["next"]), 2.0, outputs=["y"])
    values = [g.declare(name, 64) for name in ("x", "total", "y", "next")]
    path = g.save(tmp_path / "sum.onnx", values[:2], values[2:])
    earlier, x = children(), np.ones(64, np.float32)
    model = tenon.load(path, carry={"next": "total"}, isolate=True, **NPU)
    assert [model.run(x)[0][0] for _ in range(2)] == [2, 4]
    kill_backend("npu", earlier)
    for _ in range(2):
        with pytest.raises(tenon.DeviceError, match='the state "total" was lost'):
            model.run(x)
    assert model.run(x, total=2 * x)[0][0] == 6
    assert model.run(x)[0][0] == 8


def test_silero_hears_speech_in_a_stream():
    path = corpus() / "models/silero_vad_16k.onnx"
    sound, _ = soundfile.read(corpus() / "inputs/yes_1000ms.wav", dtype="float32")
    model, peer = tenon.load(path, carry={"stateN": "state"}), peer_session(path)
    state, heard = np.zeros((2, 1, 128), np.float32), []
    for chunk in np.lib.stride_tricks.sliding_window_view(sound, 576)[::512, None]:
        expected, state = peer.run(None, {"input": chunk, "state": state})
        heard += model.run(chunk)
        np.testing.assert_allclose(heard[-1], expected, atol=1e-4)
    assert np.min(heard) < 0.5 < np.max(heard)
