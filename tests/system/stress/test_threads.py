"""Eight threads get the answers of one. CI also runs this under ThreadSanitizer."""

from pathlib import Path

import pytest
from gpu_runs import on_each_gpu, require_device
from harness import HOST_BACKEND

from .models import on, plugins, stress

BACKENDS = ["ref", HOST_BACKEND, "npu"]


@pytest.fixture(autouse=True)
def without_reports_of_the_loader(monkeypatch):
    suppressions = Path(__file__).with_name("tsan.suppressions")
    monkeypatch.setenv("TSAN_OPTIONS", f'suppressions="{suppressions}"', prepend=":")


@pytest.mark.parametrize("backend", BACKENDS)
def test_one_compiled_model(backend, networks):
    options = ["--mode", "compiled", "--count", 48, "--threads", 2]
    stress("threads", *on(backend), *options, *networks.values())


@pytest.mark.parametrize("shared", ["model", "runtime", "nothing"])
@pytest.mark.parametrize("backend", BACKENDS[1:])
def test_less_in_common(backend, shared, networks, tmp_path):
    options = ["--mode", shared, "--count", 24, "--cache", tmp_path]
    stress("threads", *on(backend), *options, *networks.values())


def test_measuring_while_others_run(networks):
    options = ["--mode", "compiled", "--count", 12, "--measure", "--option", "npu.unified=1"]
    stress("threads", *plugins("npu"), *options, networks["cnn.onnx"])


def test_through_isolation(networks):
    options = ["--mode", "compiled", "--count", 24, "--isolate"]
    stress("threads", *on("npu"), *options, networks["cnn.onnx"])


@pytest.mark.long
@on_each_gpu
@pytest.mark.parametrize("shared", ["compiled", "runtime", "nothing"])
def test_on_a_gpu(backend, shared, networks):
    require_device(backend)
    stress("threads", *on(backend), "--mode", shared, "--count", 24, networks["cnn.onnx"])
