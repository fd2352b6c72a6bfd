"""Each allocation fails in turn, from loading a file to running it."""

import pytest
from gpu_runs import on_each_gpu, require_device
from harness import HOST_BACKEND, corpus

from ...fuzz.seeds import onnx_seeds, tflite_seeds
from ...plugins.tflite.staged_models import content_of, masked, variable_in_a_loop
from .models import on, plugins, stress, write

on_each_cpu = pytest.mark.parametrize("backend", ["ref", HOST_BACKEND])


def starve(models, *options, share=1):
    """At least `share` of the models must run at all, with the program's made-up inputs."""
    models = list(models)
    report = stress("allocations", *options, *models)
    counts = [int(line.split()[0]) for line in report.splitlines() if " allocations /" in line]
    print(f"{sum(counts)} allocations in {len(counts)} of {len(models)} models")
    assert len(counts) >= share * len(models) > 0, report
    assert min(counts) > 0


@on_each_cpu
def test_networks(backend, networks):
    starve(networks.values(), *on(backend), "--threads", 2)


def test_creating_the_runtime(tiny):
    starve([tiny], *on(HOST_BACKEND), "--mode", "runtime")


@pytest.mark.parametrize("mode", ["cold", "warm"])
def test_cached_programs(mode, networks, tmp_path):
    starve([networks["cnn.onnx"]], *on("npu"), "--cache", tmp_path, "--mode", mode)
    assert any(tmp_path.iterdir())


@pytest.mark.parametrize("mode", [pytest.param("cold", marks=pytest.mark.long), "warm"])
def test_cached_timings(mode, tiny, tmp_path):
    starve([tiny], *plugins(), "--measure", "--cache", tmp_path, "--mode", mode)
    assert any(tmp_path.iterdir())


def test_falling_back_hides_no_failed_allocation(networks):
    starve([networks["float.tflite"]], *plugins("npu"), "--backend", "npu")


@pytest.mark.parametrize("make", [masked, variable_in_a_loop], ids=lambda make: make.__name__)
def test_tflite_stages(make, tmp_path):
    starve(write(tmp_path, [("staged.tflite", content_of(make))]).values(), *on("ref"))


def test_isolation(tiny, tmp_path):
    starve([tiny], *on("npu"), "--isolate", "--cache", tmp_path, "--mode", "cold")


@on_each_gpu
def test_gpu(backend, tiny, tmp_path, monkeypatch):
    # Mesa writes its cache on a thread of its own, whose open file would count as a leak.
    monkeypatch.setenv("MESA_SHADER_CACHE_DISABLE", "true")
    require_device(backend)
    starve([tiny], *on(backend), "--cache", tmp_path)


@on_each_cpu
def test_corpus_models(backend):
    names = ["mnist.onnx", "micro_speech_int8.tflite"]
    starve([corpus() / "models" / name for name in names], *on(backend))


@pytest.mark.long
@on_each_cpu
@pytest.mark.parametrize("cases", [onnx_seeds, tflite_seeds])
def test_every_op_of_a_reader(cases, backend, tmp_path):
    small = [(name, content) for name, content in cases() if len(content) < 20000]
    starve(write(tmp_path, small).values(), *on(backend), share=0.5)


@pytest.mark.long
@on_each_gpu
def test_networks_on_a_gpu(backend, networks, tiny, tmp_path):
    require_device(backend)
    starve(networks.values(), *on(backend))
    for mode in ("cold", "runtime"):
        starve([tiny], *on(backend), "--cache", tmp_path, "--mode", mode)
