"""What vulkan asks of the driver, counted from outside the plugin."""

from collections import Counter

import numpy as np
import pytest
from gpu_runs import calls_in, strictly_on
from harness import corpus, tenon
from vulkan_runs import X, doubling, running, spied

WAITS = {"vkWaitForFences", "vkQueueWaitIdle", "vkDeviceWaitIdle"}
FAILED = -3


def calls_of(arguments, directory, *settings, fault=""):
    tenon(*arguments, *strictly_on("vulkan", *settings), env=spied(directory, fault))
    return calls_in(directory / "calls")


def test_a_mobilenet_run_is_one_submit_and_one_wait_of_one_recording(tmp_path):
    model = corpus() / "models" / "mobilenet_v1_0.25_224_fp32.tflite"
    calls = calls_of(["bench", model, "--runs", 3], tmp_path, "import=0")
    last_recording = calls[len(calls) - 1 - calls[::-1].index("vkBeginCommandBuffer") :]
    end = last_recording.index("vkEndCommandBuffer") + 1
    # The first run, and the timed ones. Nothing is recorded, created or allocated between them.
    runs = [call for call in last_recording[end:] if call != "vkDestroyPipeline"]
    assert runs == ["vkQueueSubmit", "vkWaitForFences"] * 4
    # 14 full and 13 depthwise convolutions, the pooling, the classifier and the softmax.
    assert 30 <= sum(call.startswith("dispatch") for call in last_recording) <= 32
    copies = [call for call in last_recording if call.startswith("copy")]
    assert copies == [f"copy {224 * 224 * 3 * 4}", f"copy {1001 * 4}"]
    # Some 60 buffers share these.
    assert calls.count("vkAllocateMemory") <= 6


@pytest.mark.parametrize(("imports", "copies"), [(0, 2), (1, 0)])
def test_imported_memory_is_not_copied(imports, copies, tmp_path):
    calls = calls_of(doubling(tmp_path), tmp_path, f"import={imports}")
    assert sum(call.startswith("copy") for call in calls) == copies
    assert sum(call in WAITS for call in calls) == 1
    assert np.array_equal(np.load(tmp_path / "output_0.npy"), 2 * X)


def test_only_dependent_work_has_a_barrier(tmp_path):
    nodes = [("Abs", "x", "a"), ("Neg", "x", "b"), ("Mul", "ab", "c")]
    calls = calls_of(running(tmp_path, nodes, "abc"), tmp_path, "fuse=0")
    order = [call.split()[0] for call in calls if call.startswith(("dispatch", "barrier"))]
    assert order == ["dispatch", "dispatch", "barrier", "dispatch", "barrier"]
    assert np.array_equal(np.load(tmp_path / "output_2.npy"), abs(X) * -X)


def test_only_a_barrier_beside_a_copy_holds_for_copies(tmp_path):
    """The download of a comes after the barrier between the shaders, and still needs its own."""
    nodes = [("Abs", "x", "a"), ("Neg", "a", "b")]
    calls = calls_of(running(tmp_path, nodes, "ab"), tmp_path, "fuse=0", "import=0")
    work = [call for call in calls if call.startswith(("dispatch", "barrier", "copy"))]
    copy, dispatch = f"copy {X.nbytes}", "dispatch 1 1 1"
    middle = [dispatch, "barrier of shaders", dispatch]
    assert work == [copy, "barrier", *middle, "barrier", copy, copy, "barrier"]


def test_a_second_process_gets_its_pipelines_from_the_cache(tmp_path):
    arguments = [*doubling(tmp_path), "--cache", tmp_path / "cache"]
    given = [
        [int(call.split()[1]) for call in calls_of(arguments, tmp_path) if call.startswith("cache")]
        for _ in range(2)
    ]
    assert given[0] == [0]
    # lavapipe's data is no more than the header that every driver writes.
    assert len(given[1]) == 1 and given[1][0] >= 32
    assert np.array_equal(np.load(tmp_path / "output_0.npy"), 2 * X)


@pytest.mark.parametrize(
    ("fault", "caches"), [("other_device", 0), (f"vkCreatePipelineCache 1 {FAILED}", 1)]
)
def test_stored_data_that_does_not_suit_the_driver_is_passed_over(fault, caches, tmp_path):
    arguments = [*doubling(tmp_path), "--cache", tmp_path / "cache"]
    calls_of(arguments, tmp_path)
    (tmp_path / "output_0.npy").unlink()
    assert calls_of(arguments, tmp_path, fault=fault).count("vkCreatePipelineCache") == caches
    assert np.array_equal(np.load(tmp_path / "output_0.npy"), 2 * X)


def test_small_launches_share_a_pipeline_whatever_the_shape_of_their_groups(tmp_path):
    def cache_given(shape):
        x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        arguments = [*running(tmp_path, [("Transpose", "x", "y")], "y", x), "--cache", tmp_path]
        calls = calls_of(arguments, tmp_path)
        assert np.array_equal(np.load(tmp_path / "output_0.npy"), x.T)
        return [call for call in calls if call.startswith("cache")]

    assert cache_given((127, 3, 2)) == ["cache 0"]
    (given,) = cache_given((2, 3, 127))
    assert given != "cache 0"


def test_only_lavapipe_reads_texels_unasked(tmp_path):
    """The modest GPU has Mesa's vendor id too. Two views fill the bindings that are not read."""
    views = [
        calls_of(doubling(tmp_path), tmp_path, fault=fault).count("vkCreateBufferView")
        for fault in ("", "modest")
    ]
    assert views[0] > views[1] == 2


def test_models_in_one_runtime_share_the_device_and_its_pipelines(tmp_path):
    tenon("conform", "vulkan", "--filter", "floor/f32_*", "--level", "quick", env=spied(tmp_path))
    calls = Counter(calls_in(tmp_path / "calls"))
    assert calls["vkCreateDevice"] == 1
    assert 0 < calls["vkCreateComputePipelines"] < calls["vkQueueSubmit"] / 2


def test_the_driver_sees_only_the_code_that_the_constants_select(tmp_path):
    def size_for(op):
        calls = calls_of(running(tmp_path, [(op, "x", "y")], "y"), tmp_path)
        (size,) = [int(call.split()[2]) for call in calls if call.startswith("kernel chain")]
        return size

    assert size_for("Abs") + 2000 < size_for("Erf")
