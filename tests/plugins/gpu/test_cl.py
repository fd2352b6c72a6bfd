"""What cl asks of the OpenCL driver, and what happens when that fails."""

import json
import os
from collections import Counter

import numpy as np
import pytest
from encoders import Encoder
from gpu_runs import calls_in, require_device, spied, strictly_on
from harness import corpus, tenon
from onnx import helper
from onnx_models import save_model

X = np.float32([[-1, 0, 2, 3]])


@pytest.fixture
def doubling(tmp_path):
    """The arguments that compute X + X into `tmp_path`."""
    model = save_model(tmp_path, [helper.make_node("Add", ["x", "x"], ["y"])], {"x": X}, {}, ["y"])
    np.save(tmp_path / "x.npy", X)
    return ["run", model, "-i", tmp_path / "x.npy", "-o", tmp_path]


@pytest.mark.parametrize(("imports", "manner"), [(0, "copied"), (1, "in place")])
def test_a_mobilenet_run_is_one_upload_one_download_and_one_wait(imports, manner, tmp_path):
    model = corpus() / "models" / "mobilenet_v1_0.25_224_fp32.tflite"
    log = tmp_path / "calls"
    counts = []
    for runs in (1, 2):
        tenon(
            "bench", model, "--runs", runs, *strictly_on("cl", f"import={imports}"), env=spied(log)
        )
        counts.append(Counter(calls_in(log)))
    one_run = counts[1] - counts[0]
    dispatches = sum(count for call, count in one_run.items() if call.startswith("dispatch"))
    others = {call: count for call, count in one_run.items() if not call.startswith("dispatch")}
    assert others == {f"upload {manner}": 1, f"download {manner}": 1, "wait": 1}
    # 14 full and 13 depthwise convolutions, the pooling, the classifier and the softmax.
    assert 27 <= dispatches <= 30


def test_a_second_process_compiles_nothing(tmp_path):
    model = corpus() / "models" / "mnist.onnx"
    picture = corpus() / "expected" / "mnist.onnx" / "input_0.npy"
    log = tmp_path / "calls"
    results = []
    for _ in range(2):
        options = [*strictly_on("cl"), "--cache", tmp_path / "cache"]
        output = tenon("run", model, "-i", picture, *options, env=spied(log)).stdout
        results.append((calls_in(log).count("compile"), output))
    assert results[0][0] > 0
    assert results[1] == (0, results[0][1])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("", "refused binary"),
        ("", "hollow binary"),
        ("no binary", ""),
        ("adreno", "adreno, updated"),
    ],
)
def test_a_program_without_a_fit_binary_is_built_anew(first, second, doubling, tmp_path):
    log = tmp_path / "calls"
    for fault in (first, second):
        tenon(*doubling, *strictly_on("cl"), "--cache", tmp_path / "cache", env=spied(log, fault))
        assert calls_in(log).count("compile") == 1
        assert np.load(tmp_path / "output_0.npy").tolist() == [[-2, 0, 4, 6]]


FAULTS = {
    "no platform": "there is no OpenCL platform",
    "no device": "no OpenCL platform has a device",
    "rounding": "does not round floats to nearest",
    "build": "does not build",
    "memory": "the device is out of memory",
    "run": "the device is out of resources",
    "aborted": "a kernel failed",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failing_driver_gives_its_reason_and_the_cpu_the_answer(fault, doubling, tmp_path):
    environment = spied(fault=fault)
    if fault == "no platform":
        (tmp_path / "vendors").mkdir()
        environment["OCL_ICD_VENDORS"] = str(tmp_path / "vendors")
    refusal = tenon(*doubling, "--backend", "cl", "--strict", env=environment, status=1)
    assert FAULTS[fault] in refusal.stderr
    assert not (tmp_path / "output_0.npy").exists()
    assert FAULTS[fault] in tenon(*doubling, "--backend", "cl", env=environment).stderr
    assert np.load(tmp_path / "output_0.npy").tolist() == [[-2, 0, 4, 6]]


def test_a_profile_needs_no_times_of_markers(doubling, tmp_path):
    trace = tmp_path / "trace.json"
    tenon(*doubling, *strictly_on("cl"), "--profile", trace, env=spied())
    events = json.loads(trace.read_text())["traceEvents"]
    (track,) = [
        e["tid"] for e in events if e["name"] == "thread_name" and "device" in e["args"]["name"]
    ]
    durations = [e["dur"] for e in events if e["ph"] == "X" and e["tid"] == track]
    assert min(durations) >= 0 and max(durations) > 0


@pytest.mark.parametrize("make", ["mali", "adreno"])
def test_a_driver_that_would_copy_the_arena_imports_nothing(make, doubling, tmp_path):
    tenon(*doubling, *strictly_on("cl"), env=spied(tmp_path / "calls", make))
    transfers = [call for call in calls_in(tmp_path / "calls") if "load" in call]
    assert transfers == ["upload copied", "download copied"]


def test_an_adreno_is_named_with_its_model():
    assert "QUALCOMM Adreno(TM) 730" in tenon("backends", env=spied(fault="adreno")).stdout


def test_256_bytes_of_arguments_are_enough(doubling, tmp_path):
    tenon(*doubling, *strictly_on("cl", "specialise=never"), env=spied(fault="few arguments"))
    assert np.load(tmp_path / "output_0.npy").tolist() == [[-2, 0, 4, 6]]


def test_a_driver_may_keep_its_own_copy_of_imported_memory(tmp_path):
    """The middle node runs on the host, so the arena changes hands twice."""
    rows = [("Abs", "x", "a"), ("Sin", "a", "b"), ("Sub", "bx", "y")]
    model = save_model(tmp_path, [helper.make_node(*row) for row in rows], {"x": X}, {}, ["y"])
    plan = json.loads(tenon("plan", model, "--json", *strictly_on("cl")).stdout)
    list(plan.values())[1]["dispatch"] = "ref"
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    np.save(tmp_path / "x.npy", X)
    options = ["--backend", "cl,ref", "--strict", "--plan", tmp_path / "plan.json"]
    environment = spied(tmp_path / "calls", "shadow")
    tenon("run", model, "-i", tmp_path / "x.npy", "-o", tmp_path, *options, env=environment)
    assert calls_in(tmp_path / "calls").count("download copied") == 2
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), np.sin(abs(X)) - X, rtol=1e-6)


@pytest.mark.parametrize(("fault", "has_teams"), [("registers", True), ("local memory", False)])
def test_a_kernel_that_cannot_run_in_large_groups_gets_smaller_ones(fault, has_teams, tmp_path):
    """So long a row would be shared by 256 work-items."""
    x = np.random.default_rng(0).standard_normal((1, 2000), np.float32)
    model = save_model(tmp_path, [helper.make_node("Softmax", "x", "y")], {"x": x}, {}, ["y"])
    np.save(tmp_path / "x.npy", x)
    arguments = ["run", model, "-i", tmp_path / "x.npy", "-o", tmp_path]
    tenon(*arguments, *strictly_on("cl", "family=nvidia"), env=spied(tmp_path / "calls", fault))
    assert any("teams" in call for call in calls_in(tmp_path / "calls")) == has_teams
    powers = np.exp(x)
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), powers / powers.sum(), rtol=1e-4)


def test_nvidia_keeps_some_of_the_local_memory_for_itself(tmp_path):
    """For these heads, the best tile takes exactly 48 KiB."""
    g = Encoder()
    sizes = {"q": (1, 1, 16, 216), "k": (1, 1, 216, 40), "v": (1, 1, 40, 228)}
    feed = {name: g.rng.uniform(-0.3, 0.3, size).astype("f") for name, size in sizes.items()}
    y = g.MatMul(g.Softmax(g.MatMul("q", "k")), "v")
    inputs = [g.declare(name, *size) for name, size in sizes.items()]
    model = g.write(tmp_path / "model.onnx", inputs, y)
    np.savez(tmp_path / "inputs.npz", **feed)
    arguments = ["run", model, "-i", tmp_path / "inputs.npz", "-o", tmp_path]
    tenon(*arguments, *strictly_on("cl"), env=spied(tmp_path / "calls", "nvidia"))
    assert "dispatch tenon_attention_tiles" in calls_in(tmp_path / "calls")
    powers = np.exp(feed["q"] @ feed["k"])
    expected = powers / powers.sum(-1, keepdims=True) @ feed["v"]
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), expected, 0, 1e-6)


def test_a_software_device_is_used_only_when_named():
    require_device("cl")
    listed = json.loads(tenon("backends", "--json").stdout)["backends"]
    (devices,) = [entry["devices"] for entry in listed if entry["id"] == "cl"]
    if os.environ.get("CI") is None and not all("pthread" in str(device) for device in devices):
        pytest.skip("needs a machine whose only OpenCL device is PoCL's")
    assert all(device["software"] for device in devices)
    # An option has the driver started, though the machine shows no GPU.
    plan = json.loads(tenon("plan", "demo", "--json", "--option", "cl.fuse=1").stdout)
    assert not [node for node in plan.values() if "cl" in node["supported"]]
