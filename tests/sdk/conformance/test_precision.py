"""Declared precision: in the suite, in placement, in the list of backends and in `tenon diff`."""

import json

import numpy as np
import pytest
from conformance_runs import COARSE, coarse, conform
from harness import tenon
from onnx import helper
from onnx_models import save_model

DENSE = ("--filter", "fully_connected/f32_*", "--level", "quick", "--threads", 1)


@pytest.fixture
def model(tmp_path):
    rng = np.random.default_rng(0)
    weights = {"w": rng.normal(0, 3, (40, 300)).astype(np.float32)}
    node = helper.make_node("Gemm", ["x", "w"], ["y"], name="dense", transB=1)
    return save_model(tmp_path, [node], {"x": np.zeros((8, 300), np.float32)}, weights, ["y"])


@pytest.mark.parametrize(
    "way", ["tf32", "bf16", "half", "half accumulators", "bf16 accumulators", "no_nan"]
)
def test_less_precision_passes_only_where_it_is_declared(way):
    assert conform(COARSE, *DENSE, env=coarse(way, way))["passed"] > 20
    assert conform(COARSE, *DENSE, env=coarse(way), status=1)["failed"]


@pytest.mark.parametrize(
    ("does", "says"),
    [
        ("bf16", "tf32"),
        ("bf16", "half"),
        ("bf16 accumulators", "bf16"),
        ("half accumulators", "half"),
        ("tf32", "no_nan"),
        ("bf16 no_nan", "bf16"),
        ("bf16 drops_last_term", "bf16"),
        ("tf32 drops_last_term", "tf32"),
    ],
)
def test_declaration_excuses_nothing_else(does, says):
    assert conform(COARSE, *DENSE, env=coarse(does, says), status=1)["failed"]


def test_declaration_holds_for_the_ops_that_really_run():
    assert conform(COARSE, *DENSE, env=coarse("tf32 lowers", "tf32"))["lowered"]
    assert conform(COARSE, *DENSE, env=coarse("tf32 lowers", "tf32 only_dense"), status=1)["failed"]


def test_contract_holds_with_a_declaration_through_isolation_too():
    checks = ("--filter", "contract/@(*_fully_connected|struct_sizes)", "--level", "quick")
    assert conform(COARSE, *checks, env=coarse("bf16", "bf16"))["passed"] >= 6
    assert conform(COARSE, *DENSE, "--isolate", env=coarse("bf16", "bf16"))["passed"] > 20


def test_allowing_bf16_covers_a_backend_that_declares_nothing():
    assert conform(COARSE, *DENSE, "--bf16", env=coarse("bf16"))["passed"] > 20


@pytest.mark.parametrize("isolation", [[], ["--isolate"]], ids=["here", "isolated"])
@pytest.mark.parametrize(
    ("says", "allowing", "reason"),
    [
        ("tf32", "--fast-math --fp16 --bf16", "computed in tf32; allow fast math"),
        ("bf16", "--bf16", "computed in bf16; allow bf16"),
        ("half accumulators", "--fp16", "computed in f16; allow fp16"),
        ("no_nan", "--fast-math", "drops NaN; allow fast math"),
    ],
)
def test_default_placement_needs_the_users_consent(model, says, allowing, reason, isolation):
    for option in ("--threads=1", "--fast-math", "--fp16", "--bf16", "--backend=coarse"):
        arguments = ("plan", model, "--plugin", COARSE, "--json", option, *isolation)
        plan = json.loads(tenon(*arguments, env=coarse(says=says)).stdout)
        [node] = [entry for entry in plan.values() if entry.get("source") == ["dense"]]
        consents = option in allowing or option == "--backend=coarse"
        assert (node["dispatch"] == "coarse") == consents, option
        assert consents or reason in node["declined"]["coarse"]


def test_list_of_backends_shows_the_declarations():
    environment = coarse(says="bf16 no_nan only_dense")
    listing = json.loads(tenon("backends", "--plugin", COARSE, "--json", env=environment).stdout)
    found = {backend["id"]: backend["precisions"] for backend in listing["backends"]}
    words = "bf16 with f32 accumulators; does not propagate NaN"
    assert found["ref"] == []
    assert found["coarse"] == [
        {
            "ops": ["fully_connected"],
            "format": "bf16",
            "accumulators": "f32",
            "propagates_nan": False,
            "description": words,
        }
    ]
    text = tenon("backends", "--plugin", COARSE, env=environment).stdout
    assert f"precision of fully_connected: {words}" in text


@pytest.mark.parametrize(
    ("does", "says", "status"),
    [
        ("bf16", "bf16", 0),
        ("tf32", "tf32", 0),
        ("tf32", "", 1),
        ("tf32 drops_last_term", "tf32", 1),
    ],
)
def test_diff_allows_for_a_declaration_and_no_more(model, does, says, status, tmp_path):
    arguments = ("diff", model, "--plugin", COARSE, "--backend", "coarse")
    result = tenon(*arguments, env=coarse(does, says), status=status, cwd=tmp_path)
    assert ("coarse departs from ref" in result.stderr) == bool(status)
