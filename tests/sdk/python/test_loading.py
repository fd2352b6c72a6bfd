"""The options of `load`, plans, notices and exceptions."""

import inspect
import json
import logging
import re
import sys

import harness
import numpy as np
import pytest
from conformance_runs import COARSE
from harness import BUILD, HOST_BACKEND, ROOT, corpus

import tenon

X = np.float32([1, 2, 3, 4])
NPU = BUILD / "lib/tenon-examples/libtenon-npu.so"


def test_every_run_option_of_the_command_is_a_documented_keyword():
    section = (ROOT / "docs/cli.md").read_text().split("## Choosing how to run")[1].split("##")[0]
    options = {name.replace("-", "_") for name in re.findall(r"^\| `--([\w-]+)", section, re.M)}
    keywords = inspect.signature(tenon.load).parameters
    assert len(options) > 10
    assert [name for name in options if name not in keywords and name + "s" not in keywords] == []
    manual = (ROOT / "docs/python.md").read_text()
    assert [name for name in keywords if f"`{name}`" not in manual] == []


def test_the_module_runs_the_command():
    result = harness.tenon("--version", command=[sys.executable, "-m", "tenon"])
    assert tenon.__version__ in result.stdout


def test_a_model_from_memory_does_not_depend_on_the_callers_buffer(adder):
    contents = bytearray(adder.read_bytes())
    model = tenon.load(contents)
    contents[:] = bytes(len(contents))
    np.testing.assert_array_equal(model.run(X, X)[0], 2 * X)


def test_the_plan_is_the_commands():
    path = corpus() / "models/resnet8_fp32.tflite"
    plan = tenon.load(path, ["npu", "ref"], [NPU], threads=1).plan()
    options = ["--backend", "npu,ref", "--plugin", NPU, "--threads", 1]
    entries = list(json.loads(harness.tenon("plan", path, "--json", *options).stdout).values())
    assert {node.backend for node in plan.nodes} == {"npu", "ref"}
    for node, entry in zip(plan.nodes, entries, strict=True):
        assert [node.name, *node.absorbed] == entry["source"]
        assert (node.backend, list(node.supported)) == (entry["dispatch"], entry["supported"])
        for key in ("op", "occurrence", "partition", "step", "lowered", "declined"):
            assert getattr(node, key) == entry[key]
        assert (node.workload or "(no work)") == entry["workload"]
        assert node.estimated_us == pytest.approx(entry["estimated_us"], rel=1e-3, abs=1e-3)
    totals = entries[0]["totals"]
    for key in ("partitions", "transfer_bytes", "peak_bytes", "estimated_us"):
        assert getattr(plan, key) == pytest.approx(totals[key], rel=1e-3)
    assert [op.op for op in plan.missing_ops] == [op["op"] for op in totals["missing_ops"]]
    assert len(str(plan).splitlines()) == len(entries) + 2


def test_a_plan_of_symbolic_sizes_is_for_the_last_inputs_or_else_ones(caplog):
    model = tenon.load(corpus() / "models/ppocr_v3_det.onnx")
    least = model.plan()
    assert "taken as 1" in caplog.text
    small, large = (model.plan(np.empty((1, 3, size, size), np.float32)) for size in (32, 64))
    assert least.estimated_us < small.estimated_us < large.estimated_us == model.plan().estimated_us


def test_nodes_are_pinned_by_a_mapping_or_a_file(adder, tmp_path):
    file = tmp_path / "plan.json"
    file.write_text(harness.tenon("plan", adder, "--json", "--backend", "ref").stdout)
    assert tenon.load(adder).plan().nodes[0].backend == HOST_BACKEND
    for plan in (file, {"only": "ref"}, {("only", 0): "ref"}):
        (node,) = tenon.load(adder, plan=plan).plan().nodes
        assert (node.backend, node.pinned) == ("ref", True)


@pytest.mark.parametrize(
    "text", ["", "[]", '{"a": 1}', '{"a": {"source": [], "dispatch": "ref"}}', "[" * 100000]
)
def test_a_broken_plan_file_is_named(text, adder, tmp_path):
    (tmp_path / "plan.json").write_text(text)
    with pytest.raises(tenon.InvalidError, match=r"plan\.json"):
        tenon.load(adder, plan=tmp_path / "plan.json")


def test_a_fallback_is_logged_or_with_strict_raised(one_node, brittle, caplog):
    path = one_node("Mul", a=X, b=X)
    assert tenon.load(path, **brittle).plan().nodes[0].fallback
    ((logger, level, text),) = caplog.record_tuples
    assert (logger, level, "it only adds" in text) == ("tenon", logging.WARNING, True)
    with pytest.raises(tenon.UnsupportedError, match="it only adds"):
        tenon.load(path, **brittle, strict=True)


def test_an_isolated_crash_or_hang_is_survived(adder, brittle, caplog, monkeypatch):
    monkeypatch.setenv("BRITTLE_FAULT", "run:crash")
    np.testing.assert_array_equal(tenon.load(adder, **brittle, isolate=True).run(X, X)[0], 2 * X)
    assert "SIGSEGV" in caplog.text
    monkeypatch.setenv("BRITTLE_FAULT", "run:hang")
    with pytest.raises(tenon.DeviceError, match="hung for 2 s"):
        tenon.load(adder, **brittle, isolate=True, isolate_timeout=2, strict=True).run(X, X)


def test_fast_math_reaches_the_backend(tmp_path):
    path = corpus() / "models/mobilenet_v2_224_uint8.tflite"
    x = np.load(corpus() / "expected" / path.name / "input_0.npy")
    (expected,) = harness.run_model(path, [x], tmp_path, "--fast-math")
    np.testing.assert_array_equal(tenon.load(path, fast_math=True).run(x)[0], expected)
    assert (tenon.load(path).run(x)[0] != expected).any()


def test_bf16_lets_default_placement_use_a_backend_that_declares_it(one_node, monkeypatch):
    monkeypatch.setenv("COARSE_SAYS", "bf16")
    matrix = np.zeros((4, 4), np.float32)
    path = one_node("Gemm", {"transB": 1}, a=matrix, b=matrix)
    for bf16 in (False, True):
        nodes = tenon.load(path, plugins=COARSE, bf16=bf16).plan().nodes
        assert any(node.backend == "coarse" for node in nodes) == bf16


def test_what_backends_compile_is_cached_unless_that_is_turned_off(adder, user_cache):
    def hits(**options):
        npu = BUILD / "lib" / "tenon-examples" / "libtenon-npu.so"
        return tenon.load(adder, "npu", [npu], **options).statistics().artifact_hits

    assert hits(no_cache=True) == 0 and not user_cache.exists()
    assert [hits(), hits(), hits(no_cache=True)] == [0, 1, 0]


def test_measured_timings_are_kept_in_the_cache(adder, tmp_path):
    tenon.load(adder, cache=tmp_path / "unmeasured")
    tenon.load(adder, measure=True, cache=tmp_path / "measured")
    assert not list(tmp_path.glob("unmeasured/*"))
    assert list(tmp_path.glob("measured/*"))


def test_the_memory_budget_covers_weights_and_results(one_node):
    with pytest.raises(MemoryError, match="budget"):
        tenon.load(corpus() / "models/mobilenet_v2_224_uint8.tflite", memory_budget="512K")
    model = tenon.load(one_node("Expand", x=X, shape=np.zeros(2, np.int64)), memory_budget="8M")
    assert model.run(X, [1000, 4])[0].shape == (1000, 4)
    with pytest.raises(tenon.OutOfMemoryError, match="budget"):
        model.run(X, [1000000, 4])


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"backends": ["acme"]}, tenon.NotFoundError, "acme"),
        ({"backends": "ref", "device": 7}, tenon.NotFoundError, "7"),
        ({"backends": "a\0b"}, ValueError, "null"),
        ({"plugins": "libabsent.so"}, tenon.InvalidError, "libabsent.so"),
        ({"plugins": ""}, tenon.InvalidError, "path is empty"),
        ({"cache": ""}, tenon.InvalidError, "path is empty"),
        ({"cache": False}, TypeError, "give no_cache=True"),
        ({"cache": "kept", "no_cache": True}, tenon.InvalidError, "cannot be used together"),
        ({"options": {"ref.colour": "red"}}, tenon.Error, "colour"),
        ({"signature": "other"}, tenon.Error, "signature"),
        ({"plan": {"absent": "ref"}}, tenon.Error, "absent"),
        ({"tuning": __file__}, tenon.InvalidError, "test_loading.py"),
        ({"tuning": "absent.csv"}, FileNotFoundError, "absent.csv"),
        ({"threads": 0}, tenon.InvalidError, "threads"),
        ({"threads": 5000}, tenon.InvalidError, "5000 threads"),
        ({"threads": 2**32 + 1}, tenon.InvalidError, "threads"),
        ({"threads": 1.5}, TypeError, "integer"),
        ({"memory_budget": "lots"}, tenon.InvalidError, "512M"),
        ({"memory_budget": -1}, tenon.InvalidError, "memory_budget"),
        ({"isolate_timeout": float("nan")}, tenon.InvalidError, "isolate_timeout"),
    ],
)
def test_a_wrong_option_is_named(options, error, cause, adder):
    with pytest.raises(error, match=cause):
        tenon.load(adder, **options)


def test_what_is_no_model_is_refused(adder, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.onnx"):
        tenon.load(tmp_path / "absent.onnx")
    for source in (b"", adder.read_bytes()[:-9], __file__, tmp_path):
        with pytest.raises(tenon.Error):
            tenon.load(source)
    with pytest.raises(TypeError, match="not int"):
        tenon.load(5)


def test_each_status_has_an_exception_of_its_own():
    header = (ROOT / "core/include/tenon/status.h").read_text()
    statuses = re.findall(r"^    TN_\w+ = ([1-9]\d*),", header, re.M)
    errors = {type(tenon._errors.from_status(int(status), "")) for status in statuses}
    assert len(errors - {tenon.Error}) == len(statuses) >= 8
