"""The benchmark of changing shapes runs, and notices wrong outputs. No time is judged here."""

import json
import os
import sys

import pytest
from decoders import save_decoder
from harness import BUILD, ROOT, tenon

SCRIPT = ROOT / "tests" / "bench" / "shapes.py"
# Runs the script with a Tenon whose logits are a tenth too large once it has a cache.
DISTORTED = """
import runpy, sys, tenon
run = tenon.Model.run
def distorted(model, feeds):
    logits, *caches = run(model, feeds)
    return [logits * (1.1 if feeds["past_key_values.0.key"].size else 1), *caches]
tenon.Model.run = distorted
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def benchmark(directory, *python_options, status):
    save_decoder(directory / "model.onnx")
    tenon(
        *("decoder", "--decoder", directory, "--threads", 1, "--rounds", 1, "--calls", 6),
        *("--json", directory / "report.json"),
        command=(sys.executable, "-B", *python_options, SCRIPT),
        env=os.environ | {"PYTHONPATH": str(BUILD / "python"), "TENON_BUILD": str(directory)},
        status=status,
    )
    return json.loads((directory / "report.json").read_text())["results"]


def test_a_decoder_is_timed_in_f32_and_int8(tmp_path):
    rows = benchmark(tmp_path, status=0)
    assert [row["work"].split()[-1] for row in rows] == ["f32", "int8"]
    for row in rows:
        assert row["correct"]
        assert row["ratio"] == pytest.approx(row["tenon_ms"] / row["peer_ms"])
        assert row["new_over_repeated"] > 0


def test_wrong_outputs_fail_the_benchmark(tmp_path):
    assert [row["correct"] for row in benchmark(tmp_path, "-c", DISTORTED, status=1)] == [False] * 2
