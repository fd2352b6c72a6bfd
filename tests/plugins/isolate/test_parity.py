"""A backend behaves through isolation as it does without."""

import json
import re

import numpy as np
import pytest
from conformance_runs import conform
from harness import BUILD, HOST_BACKEND, corpus, run_model, tenon
from onnx import helper

from ...system.plans.support import (
    NPU,
    dispatches,
    node,
    plan_of,
    plugin,
    sandwich,
    save_graph,
    save_input,
    totals,
)

SAMPLE = BUILD / "lib" / "tenon-examples" / "libtenon-sample.so"
ON_NPU = ["--backend", "npu"]


def both_ways(model, inputs, directory, *options):
    direct = run_model(model, inputs, directory, *options)
    isolated = run_model(model, inputs, directory, *options, "--isolate")
    assert len(isolated) == len(direct) > 0
    for ours, theirs in zip(isolated, direct, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    return isolated


@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("mobilenet_v2_224_int8.tflite", (1, 224, 224, 3), np.uint8),
        ("ultraface_rfb_320.onnx", (1, 3, 240, 320), np.float32),
        ("mnist_lstm_fp32.tflite", (1, 28, 28), np.float32),
    ],
)
def test_a_model_gives_the_same_bits(name, shape, dtype, tmp_path):
    x = np.random.default_rng(0).uniform(0, 8, shape).astype(dtype)
    both_ways(corpus() / "models" / name, [x], tmp_path, "--backend", HOST_BACKEND, "--strict")


@pytest.mark.parametrize("unified", [0, 1])
def test_a_device_keeps_its_memory_groups_and_estimates(unified, tmp_path):
    model = sandwich(tmp_path)
    x, path = save_input(tmp_path)
    options = [*plugin(NPU, unified=unified), *ON_NPU]
    (y,) = both_ways(model, [path], tmp_path, *options)
    np.testing.assert_allclose(y, np.sin(2 * x) ** 2, atol=1e-5)
    direct, isolated = plan_of(model, *options), plan_of(model, *options, "--isolate")
    assert dispatches(isolated) == ["npu", HOST_BACKEND, "npu"]
    for ours, theirs in zip(isolated.values(), direct.values(), strict=True):
        for key in ("workload", "estimated_us", "supported"):
            assert ours[key] == theirs[key]
    assert (totals(isolated)["transfer_bytes"] == 0) == bool(unified)


def test_a_custom_op_has_its_shape_rule_in_the_child(tmp_path):
    x, path = save_input(tmp_path)

    def clipping(limit):
        clip = helper.make_node("SoftClip", ["x"], ["y"], domain="npu", limit=limit)
        return save_graph(tmp_path / "clip.onnx", [clip], x.shape)

    (y,) = both_ways(clipping(0.5), [path], tmp_path, *plugin(NPU))
    np.testing.assert_allclose(y, 0.5 * np.tanh(2 * x), atol=1e-5)
    result = tenon("run", clipping(-1.0), "-i", path, *plugin(NPU), "--isolate", status=1)
    assert "needs a positive float attribute" in result.stderr


def test_a_wrong_option_is_named():
    result = tenon("plan", "demo", *plugin(NPU, speed=9), *ON_NPU, "--isolate", status=1)
    assert 'has no option "speed"' in result.stderr


def test_the_cache_is_the_same_one(tmp_path):
    options = [sandwich(tmp_path), *plugin(NPU), *ON_NPU, "--cache", tmp_path / "cache"]

    def entries():
        return {path: path.stat().st_ino for path in (tmp_path / "cache").rglob("*")}

    plan_of(*options, "--isolate")
    made = entries()
    assert made
    plan_of(*options)
    plan_of(*options, "--isolate")
    assert entries() == made


def test_tuning_is_measured_saved_and_loaded(tmp_path):
    weights = {"w": np.ones((4, 4, 3, 3), np.float32)}
    model = save_graph(tmp_path / "m.onnx", [node("Conv", ["x", "w"], "y")], (1, 4, 8, 8), weights)
    file = tmp_path / "npu.tuning"
    options = [*plugin(NPU), *ON_NPU, "--tuning", file, "--isolate"]
    tenon("tune", model, "--level", "rapid", *options)
    assert json.loads(tenon("tuning", "show", file, "--json").stdout)["entries"]
    saved = file.read_text()
    file.write_text(re.sub(r"burst=\d+", "burst=99", saved))
    assert "ignores the row" in tenon("plan", model, *options).stderr


def test_a_profile_has_the_time_of_each_step_in_the_child(tmp_path):
    trace = tmp_path / "trace.json"
    options = ["--backend", HOST_BACKEND, "--isolate", "--profile", trace]
    tenon("demo", "-o", tmp_path, *options)
    slices = [event for event in json.loads(trace.read_text())["traceEvents"] if "dur" in event]
    assert sum(event["dur"] > 0 for event in slices if event["tid"] == 2) > 5


def test_bad_input_is_no_failure_of_the_backend(tmp_path):
    nodes = [node("Cast", ["x"], "i", to=6), node("Gather", ["table", "i"], "look-up")]
    model = save_graph(tmp_path / "m.onnx", nodes, (2,), {"table": np.ones(4, np.float32)})
    np.save(tmp_path / "x.npy", np.float32([0, 9]))
    options = ["--backend", HOST_BACKEND, "--isolate"]
    result = tenon("run", model, "-i", tmp_path / "x.npy", *options, status=1)
    assert 'node "look-up"' in result.stderr
    assert "falling back" not in result.stderr


@pytest.mark.parametrize(
    ("backend", "cases"),
    [
        (SAMPLE, "elementwise_binary/f32_add*"),
        (HOST_BACKEND, "@(convolution2d/i8*_1|graph/f32*conv*_1|debug/qi8*|contract/bad_indices)"),
        (NPU, "contract/@(artifact_cache|extension_tuning|load_cycles)"),
    ],
    ids=["sample", "host", "npu"],
)
def test_a_sample_of_the_conformance_suite(backend, cases):
    assert conform(backend, "--isolate", "--filter", cases)["passed"] > 0


@pytest.mark.long
@pytest.mark.parametrize("backend", [SAMPLE, HOST_BACKEND], ids=["sample", "host"])
def test_the_whole_conformance_suite(backend):
    isolated = conform(backend, "--isolate", "--level", "standard")
    print({key: isolated[key] for key in ("passed", "failed", "unsupported")})
    assert isolated["passed"] > 0
