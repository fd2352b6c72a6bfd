"""Files that release 1.0 wrote keep opening, whole. tests/core/store.c opens its cache entry."""

import json
import struct

import numpy as np
import pytest
from harness import BUILD, run_model, tenon

from .builds import FROZEN, RELEASE, compile_with

SAMPLES = RELEASE / "formats"
GRAPH = SAMPLES / "model.tngraph"
FAULTY = BUILD / "tests" / "system" / "plans" / "libtenon-proxy-faulty.so"


@pytest.fixture(scope="module")
def with_plugin(tmp_path_factory):
    path = tmp_path_factory.mktemp("frozen") / "libtenon-frozen.so"
    return ["--plugin", compile_with(FROZEN, path, "-shared", "-fPIC", RELEASE / "plugin.c")]


def test_the_graph_computes_what_it_did(with_plugin, tmp_path):
    """A convolution, quantized per channel and clamped to 0 and 6; then 3 times its real value."""
    x = np.array([[[[3, 2], [-1, 9]]]], np.int8)
    real = np.clip((x - 1) * 0.5 @ (np.array([[1, 2], [3, -1]]) * [[1], [2]]).T, 0, 6)
    codes, y = run_model(GRAPH, [x], tmp_path, *with_plugin, "--backend", "frozen,ref")
    assert codes.tolist() == (real / 0.5 - 3).tolist()
    assert y.tolist() == (3 * real).tolist()


def test_the_plan_is_shown_with_all_its_members():
    stored = json.loads((SAMPLES / "plan.json").read_text())
    shown = json.loads(tenon("plan", "--from", SAMPLES / "plan.json", "--json").stdout)
    assert list(shown) == list(stored)
    for key, entry in stored.items():
        assert {member: shown[key][member] for member in entry} == entry


def test_the_plan_pins_its_nodes(with_plugin):
    plan = tenon("plan", GRAPH, *with_plugin, "--plan", SAMPLES / "plan.json", "--json").stdout
    assert [entry["dispatch"] for entry in json.loads(plan).values()] == ["ref", "ref", "frozen"]


def test_the_tuning_file_keeps_its_rows_and_comment_through_a_rewrite(tmp_path):
    tenon("tuning", "merge", SAMPLES / "rows.tuning", "-o", tmp_path / "new")
    rows = json.loads(tenon("tuning", "show", tmp_path / "new", "--json").stdout)["entries"]
    fields = ("plugin", "device", "key", "measured", "parameters")
    assert [tuple(row[field] for field in fields) for row in rows] == [
        ("npu", "Simulated NPU", "conv_8x8x4_3x3x3_g1", True, {"burst": "8"}),
        ("cl", 'Café "GPU"', "gemm_64", False, {"lws": "8,4,1", "tile": "4x8"}),
        ("@cltuner", "", "pooling_layer_f16_valhall_MP2", True, {"lws": "2,4,1"}),
    ]
    assert "# Kept from release 1.0.\n" in (tmp_path / "new").read_text()


@pytest.mark.parametrize(("backend", "passed"), [("ref", 1), (FAULTY, 0)])
def test_the_reproducer_replays_with_the_option_that_plants_its_fault(backend, passed):
    result = tenon(
        "conform", backend, "--case", SAMPLES / "step.tncase", "--json", status=1 - passed
    )
    report = json.loads(result.stdout)
    assert (report["passed"], report["failed"]) == (passed, 1 - passed)


@pytest.mark.parametrize(
    ("name", "version", "later", "command"),
    [
        ("model.tngraph", b"H\0" + struct.pack("<I", 1), b"H\0" + struct.pack("<I", 99), ["info"]),
        (
            "step.tncase",
            b"\n" + struct.pack("<I", 1),
            b"\n" + struct.pack("<I", 99),
            ["conform", "ref", "--case"],
        ),
        ("plan.json", b'"version": 1', b'"version": 99', ["plan", "--from"]),
        ("rows.tuning", b"tenon-tuning 1", b"tenon-tuning 99", ["tuning", "show"]),
    ],
)
def test_a_later_version_is_refused_by_its_number(name, version, later, command, tmp_path):
    (tmp_path / name).write_bytes((SAMPLES / name).read_bytes().replace(version, later, 1))
    error = tenon(*command, name, status=1, cwd=tmp_path).stderr
    assert " 99" in error
    assert "Update Tenon" in error
