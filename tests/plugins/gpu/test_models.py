"""Trained models on the GPU backends."""

import json

import pytest
from corpus_cases import CASES, load_outputs, numbered_files, relative_error
from gpu_runs import on_each_gpu, require_device, strictly_on
from harness import HOST_BACKEND, corpus, run_model, tenon

# Compiling a model's kernels takes most of a test's time.
QUICK = {"mobilenet_v1_0.25_224_fp32.tflite", "resnet8_int8.tflite", "mnist_lstm_fp32.tflite"}
SSD = "ssd_mobilenet_v1_uint8.tflite"


def assert_matches(case, tmp_path, options):
    name = case.split("/")[0]
    directory = corpus() / "expected" / case
    inputs = numbered_files(directory, "input")
    actual = run_model(corpus() / "models" / name, inputs, tmp_path, *options)
    assert relative_error(name, actual, load_outputs(directory)) <= 1


def plan_of(name, *options):
    return json.loads(tenon("plan", corpus() / "models" / name, "--json", *options).stdout)


@on_each_gpu
@pytest.mark.parametrize(
    "case",
    [c if c in QUICK else pytest.param(c, marks=pytest.mark.long) for c in CASES if c != SSD],
)
def test_model_matches_the_corpus(case, backend, tmp_path):
    assert_matches(case, tmp_path, strictly_on(backend))


@pytest.mark.long
@on_each_gpu
def test_only_the_post_processing_of_ssd_leaves_the_device(backend, tmp_path):
    require_device(backend)
    plan = plan_of(SSD, "--backend", backend)
    elsewhere = [node["op"] for node in plan.values() if node["dispatch"] != backend]
    assert elsewhere == ["detection_post_process"]
    assert_matches(SSD, tmp_path, ["--backend", backend])


@pytest.mark.parametrize("imports", [0, 1])
def test_a_model_split_over_three_backends_matches(imports, tmp_path):
    name = "mobilenet_v1_0.25_224_fp32.tflite"
    backends = ["vulkan", "cl", HOST_BACKEND]
    options = ["--backend", ",".join(backends)]
    for backend in backends[:2]:
        require_device(backend)
        options += ["--option", f"{backend}.import={imports}"]
    plan = plan_of(name, "--backend", HOST_BACKEND)
    wanted = [backends[index // 2 % 3] for index in range(len(plan))]
    for node, backend in zip(plan.values(), wanted, strict=True):
        node["dispatch"] = backend
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    options += ["--strict", "--plan", tmp_path / "plan.json"]
    assert [node["dispatch"] for node in plan_of(name, *options).values()] == wanted
    assert_matches(name, tmp_path, options)


@on_each_gpu
def test_a_profile_has_the_times_of_the_device(backend, tmp_path):
    trace = tmp_path / "trace.json"
    assert_matches("resnet8_int8.tflite", tmp_path, [*strictly_on(backend), "--profile", trace])
    events = json.loads(trace.read_text())["traceEvents"]
    (track,) = [
        e["tid"] for e in events if e["name"] == "thread_name" and "device" in e["args"]["name"]
    ]
    on_device = [event for event in events if event["ph"] == "X" and event["tid"] == track]
    assert len(on_device) >= 10
    assert sum(event["dur"] for event in on_device) > 0
    starts = [event["ts"] for event in on_device]
    assert starts == sorted(starts)
