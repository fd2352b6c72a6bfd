"""A missing, small, full or lost device gives a reason, and leaves the process sound."""

import numpy as np
import pytest
from conformance_runs import conform
from gpu_runs import calls_in, strictly_on
from harness import tenon
from vulkan_runs import X, doubling, findings, spied, validated

TIMEOUT, OUT_OF_HOST_MEMORY, OUT_OF_DEVICE_MEMORY, DEVICE_LOST = 2, -1, -2, -4

REASONS = {
    "no driver": "no Vulkan driver is installed",
    "old": "has Vulkan 1.0; 1.1 is needed",
    "budget 0": "the Vulkan device is out of memory",
    f"vkQueueSubmit 1 {DEVICE_LOST}": "the Vulkan device was lost",
    f"vkWaitForFences 1 {DEVICE_LOST}": "the Vulkan device was lost",
    "vkCreateComputePipelines 1 -13": "cannot compile the kernel chain",
}

FALLIBLE = [
    *["vkCreateDevice", "vkCreateDescriptorSetLayout", "vkCreatePipelineLayout"],
    *["vkCreateShaderModule", "vkCreatePipelineCache", "vkCreateComputePipelines"],
    *["vkCreateBuffer", "vkAllocateMemory", "vkBindBufferMemory", "vkMapMemory"],
    *["vkCreateCommandPool", "vkCreateFence", "vkBeginCommandBuffer", "vkCreateDescriptorPool"],
    *["vkCreateBufferView", "vkAllocateDescriptorSets", "vkEndCommandBuffer", "vkQueueSubmit"],
    "vkWaitForFences",
]


@pytest.mark.parametrize("fault", REASONS)
def test_a_failing_driver_gives_its_reason_and_the_cpu_the_answer(fault, tmp_path):
    environment = spied(tmp_path, fault)
    if fault == "no driver":
        environment["VK_ICD_FILENAMES"] = environment["VK_DRIVER_FILES"] = str(tmp_path / "no.json")
    arguments = [*doubling(tmp_path), "--backend", "vulkan"]
    assert REASONS[fault] in tenon(*arguments, "--strict", env=environment, status=1).stderr
    assert not (tmp_path / "output_0.npy").exists()
    assert REASONS[fault] in tenon(*arguments, env=environment).stderr
    assert np.array_equal(np.load(tmp_path / "output_0.npy"), 2 * X)


@pytest.mark.parametrize("function", FALLIBLE)
def test_a_failed_call_leaks_no_object(function, tmp_path):
    arguments = [*doubling(tmp_path), *strictly_on("vulkan", "import=0")]
    # The first of each memory call is the trial of importing, which may fail unnoticed.
    call = 2 if function.endswith(("Memory", "CreateBuffer", "BufferView")) else 1
    environment = validated(tmp_path, f"{function} {call} {OUT_OF_HOST_MEMORY}")
    refusal = tenon(*arguments, "--cache", tmp_path / "cache", env=environment, status=1)
    assert "the Vulkan driver is out of host memory" in refusal.stderr
    assert findings(tmp_path) == []


def test_a_lost_device_is_reopened_for_the_next_model(tmp_path):
    environment = validated(tmp_path, f"vkQueueSubmit 1 {DEVICE_LOST}")
    report = conform("vulkan", "--filter", "floor/f32_*", env=environment, status=1)
    assert report["failed"] == 1 and report["passed"] >= 3
    assert calls_in(tmp_path / "calls").count("vkCreateDevice") == 2
    assert findings(tmp_path) == []


def test_a_wait_that_times_out_goes_on(tmp_path):
    environment = spied(tmp_path, f"vkWaitForFences 1 {TIMEOUT}")
    tenon(*doubling(tmp_path), *strictly_on("vulkan"), env=environment)
    assert np.array_equal(np.load(tmp_path / "output_0.npy"), 2 * X)


def test_scarce_memory_is_taken_in_smaller_blocks(tmp_path):
    arguments = [*doubling(tmp_path), *strictly_on("vulkan", "import=0")]
    tenon(*arguments, env=spied(tmp_path, "budget 100000"))
    assert np.array_equal(np.load(tmp_path / "output_0.npy"), 2 * X)


@pytest.mark.parametrize("fault", [f"vkAllocateMemory 1 {OUT_OF_DEVICE_MEMORY}", "incoherent"])
def test_a_driver_that_cannot_import_coherently_gets_copies(fault, tmp_path):
    tenon(*doubling(tmp_path), *strictly_on("vulkan"), env=spied(tmp_path, fault))
    assert calls_in(tmp_path / "calls").count(f"copy {X.nbytes}") == 2
    assert np.array_equal(np.load(tmp_path / "output_0.npy"), 2 * X)


def test_a_tensor_beyond_the_storage_range_is_declined(tmp_path):
    environment = spied(tmp_path, "modest")
    fitting = np.arange(2**18, dtype=np.float32)
    tenon(*doubling(tmp_path, fitting), *strictly_on("vulkan"), env=environment)
    assert np.array_equal(np.load(tmp_path / "output_0.npy"), 2 * fitting)
    arguments = doubling(tmp_path, np.append(fitting, np.float32(0)))
    assert str(2**20) in tenon(*arguments, *strictly_on("vulkan"), env=environment, status=1).stderr
