"""Transfers and waits on a discrete GPU, which the spies make of lavapipe and PoCL."""

import itertools
import json

import gpu_runs
import numpy as np
import pytest
import vulkan_runs
from gpu_runs import calls_in, on_each_gpu, strictly_on
from harness import tenon
from onnx import helper
from onnx_models import save_model

from . import transfers

MIB = 1 << 20
SLAB, RING = 2 * MIB, 8 * MIB
# In floats. The first goes round the ring, and the second ends exactly with a slab.
LARGE = [RING // 4 + SLAB // 4 + 1001, SLAB // 4 - 1024, 3, 70001]
DEVICE_LOST = -4
RUNNING = {
    "cl": {"upload pinned", "upload copied", "download pinned", "dispatch", "wait"},
    "vulkan": {"vkQueueSubmit", "on queue", "vkGetFenceStatus", "vkWaitForFences"},
}


def discrete(backend, directory, fault=""):
    if backend == "vulkan":
        return vulkan_runs.validated(directory, f"discrete {fault}".strip())
    return gpu_runs.spied(directory / "calls", f"discrete, {fault}".strip(", "))


def assert_clean(backend, directory):
    assert backend == "cl" or vulkan_runs.findings(directory)[:3] == []


def negating(directory, counts):
    inputs = {f"x{i}": np.empty(count, np.float32) for i, count in enumerate(counts)}
    nodes = [helper.make_node("Neg", [name], [f"minus_{name}"]) for name in inputs]
    return save_model(directory, nodes, inputs, {}, [node.output[0] for node in nodes])


def runs_of(backend, counts, directory, fault="", threads=1, contexts=1):
    """The calls of each run of transfers.py."""
    environment = discrete(backend, directory, fault)
    model = negating(directory, counts)
    gpu_runs.run_program(transfers, environment, model, backend, str(threads), str(contexts))
    assert_clean(backend, directory)
    calls = calls_in(directory / "calls")
    marks = [at for at, call in enumerate(calls) if call == transfers.STEP]
    return [calls[first + 1 : end] for first, end in itertools.pairwise(marks)][::2]


def staging_in(calls):
    """The bytes of staging memory after each change."""
    return [int(call.split()[1]) for call in calls if call.startswith("staging")]


@on_each_gpu
@pytest.mark.parametrize("threads", [1, 3])
def test_large_tensors_cross_through_bounded_memory_that_is_made_once(backend, threads, tmp_path):
    first, *later = runs_of(backend, LARGE, tmp_path, threads=threads)
    assert SLAB < max(staging_in(first)) <= RING
    for calls in later:
        # Only the three floats go to cl as they are.
        assert calls.count("upload copied") <= 1
        assert [call for call in calls if not call.startswith(tuple(RUNNING[backend]))] == []
        # Each slab is on its way while the next is filled.
        starts = sum(call == "vkQueueSubmit" or call.endswith("pinned") for call in calls)
        assert starts >= 2 * 4 * sum(LARGE) // SLAB


@on_each_gpu
def test_more_outputs_than_a_slab_lists_all_arrive(backend, tmp_path):
    assert len(runs_of(backend, [5] * 140, tmp_path)) == transfers.TURNS


def test_a_driver_that_pins_little_gets_one_small_slab(tmp_path):
    first, *_ = runs_of("cl", [200001], tmp_path, "little pinned")
    assert staging_in(first) == [256 * 1024]


@on_each_gpu
def test_weights_need_one_queue_and_one_slab_which_the_first_context_takes(backend, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.random((1, 1500), np.float32)
    constants = {name: rng.random((1, 1500), np.float32) for name in "abc"}
    constants["w"] = rng.random((1500, 1500), np.float32)
    rows = [("Add", "xa", "p"), ("MatMul", "pw", "q"), ("Sub", "qb", "r"), ("Mul", "rc", "y")]
    model = save_model(tmp_path, [helper.make_node(*row) for row in rows], {"x": x}, constants, "y")
    np.save(tmp_path / "x.npy", x)
    arguments = ["run", model, "-i", tmp_path / "x.npy", "-o", tmp_path]
    tenon(*arguments, *strictly_on(backend, "fuse=0"), env=discrete(backend, tmp_path))
    assert_clean(backend, tmp_path)
    a, b, c, w = constants.values()
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), ((x + a) @ w - b) * c, 1e-4)
    calls = calls_in(tmp_path / "calls")
    assert calls.count("queue") + calls.count("vkCreateCommandPool") == 1
    # vulkan's smallest block has room for two.
    assert max(staging_in(calls)) <= 2 * SLAB < w.nbytes
    assert staging_in(calls)[-1] == 0


@pytest.fixture
def negation(tmp_path):
    """The arguments that negate more than a ring of floats into `tmp_path`."""
    np.save(tmp_path / "x.npy", np.arange(LARGE[0], dtype=np.float32))
    return ["run", negating(tmp_path, LARGE[:1]), "-i", tmp_path / "x.npy", "-o", tmp_path]


def assert_negated(directory):
    assert np.array_equal(np.load(directory / "output_0.npy"), -np.load(directory / "x.npy"))


@pytest.mark.parametrize(
    ("backend", "fault", "reason"),
    [
        ("cl", "aborted", "a kernel failed"),
        # During the upload, and then during the download.
        ("vulkan", f"vkQueueSubmit 2 {DEVICE_LOST}", "was lost"),
        ("vulkan", "vkBeginCommandBuffer 3 -1", "out of host memory"),
        ("vulkan", f"vkGetFenceStatus 7 {DEVICE_LOST}", "was lost"),
    ],
)
def test_a_failure_between_slabs_falls_back(backend, fault, reason, negation, tmp_path):
    environment = discrete(backend, tmp_path, fault)
    assert reason in tenon(*negation, "--backend", backend, env=environment).stderr
    assert_clean(backend, tmp_path)
    assert_negated(tmp_path)


@on_each_gpu
def test_a_profile_times_the_steps_of_several_submissions_in_order(backend, negation, tmp_path):
    trace = tmp_path / "trace.json"
    tenon(*negation, *strictly_on(backend), "--profile", trace, env=discrete(backend, tmp_path))
    assert_clean(backend, tmp_path)
    assert_negated(tmp_path)
    events = json.loads(trace.read_text())["traceEvents"]
    (track,) = [
        e["tid"] for e in events if e["name"] == "thread_name" and "device" in e["args"]["name"]
    ]
    steps = [e for e in events if e["ph"] == "X" and e["tid"] == track]
    assert len(steps) == 3 and all(step["dur"] > 0 for step in steps)
    assert all(a["ts"] + a["dur"] <= b["ts"] + 0.01 for a, b in itertools.pairwise(steps))


def test_each_context_has_a_vulkan_queue_of_its_own(tmp_path):
    runs = runs_of("vulkan", [5], tmp_path, contexts=3)
    queues = [{call for call in calls if call.startswith("on queue")} for calls in runs]
    assert queues[:3] == [{f"on queue {i}"} for i in range(3)] == queues[3:6]


def test_work_that_was_slow_is_not_polled_for_again(tmp_path):
    first, *later = runs_of("vulkan", [5], tmp_path, "slow")
    assert "vkGetFenceStatus" in first
    assert later == [["vkQueueSubmit", "on queue 0", "vkWaitForFences"]] * 2
