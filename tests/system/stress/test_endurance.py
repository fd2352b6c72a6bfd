"""The process does not grow, as the kernel and malloc see it."""

import json
import os
import re

import pytest
from gpu_runs import on_each_gpu, require_device
from harness import BUILD, HOST_BACKEND

from .models import on, stress

# A sanitizer holds freed memory back, and reports leaks itself.
IS_SANITIZED = re.search(r"TENON_SANITIZE:STRING=\w", (BUILD / "CMakeCache.txt").read_text())

# Less than malloc's smallest block in each of 1,000 cycles, and than a page in every tenth.
FLAT = {"malloc_bytes": 16_000, "resident_kib": 400, "address_kib": 400, "mappings": 0}


def assert_flat(model, mode, count, *options):
    count //= 10 if IS_SANITIZED else 1
    # Blocks in a thread's cache would count as being in use.
    env = os.environ | {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    report = stress("endurance", model, "--mode", mode, "--count", count, *options, env=env)
    growth = json.loads(report)
    print(growth)
    limits = {"descriptors": 0, "threads": 0} | ({} if IS_SANITIZED else FLAT)
    assert all(growth[name] <= limit for name, limit in limits.items()), growth


@pytest.mark.long
def test_a_thousand_cycles_with_a_queue_and_shared_memory(networks):
    assert_flat(networks["cnn.onnx"], "cycles", 1000, *on("npu"), "--option", "npu.unified=1")


def test_a_thousand_cycles_of_loading_and_unloading(networks):
    assert_flat(networks["int8.tflite"], "cycles", 1000, *on(HOST_BACKEND), "--threads", 2)


@pytest.mark.parametrize("name", ["cnn.onnx", "int8.tflite"])
def test_a_hundred_thousand_runs(name, networks):
    assert_flat(networks[name], "runs", 100_000, *on(HOST_BACKEND))


@pytest.mark.long
@pytest.mark.parametrize("isolation", [[], ["--isolate"]])
def test_a_hundred_thousand_runs_on_a_queue(isolation, tiny):
    assert_flat(tiny, "runs", 100_000, *on("npu"), *isolation)


@pytest.mark.long
def test_a_thousand_cycles_through_isolation(tiny):
    assert_flat(tiny, "cycles", 1000, *on("npu"), "--isolate")


@pytest.mark.long
@on_each_gpu
def test_a_hundred_thousand_runs_on_a_gpu(backend, tiny):
    require_device(backend)
    assert_flat(tiny, "runs", 100_000, *on(backend))
