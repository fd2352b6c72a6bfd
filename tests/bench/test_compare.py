"""The comparison runs, and notices wrong outputs. No time is judged here."""

import json
import os
import shutil
import sys

import numpy as np
import pytest
from harness import ROOT, corpus, tenon

COMPARE = (sys.executable, "-B", ROOT / "tests" / "bench" / "compare.py")
BRIEFLY = ("--threads", 1, "--rounds", 1, "--seconds", 0)


def test_the_report_has_both_sides_and_their_ratio(tmp_path):
    tenon("chain", *BRIEFLY, "--json", tmp_path / "report.json", command=COMPARE)
    report = json.loads((tmp_path / "report.json").read_text())
    (row,) = report["results"]
    assert row["correct"]
    assert row["tenon"]["error"] == row["peer"]["error"] == 0
    assert row["ratio"] == pytest.approx(row["tenon"]["median_ms"] / row["peer"]["median_ms"])
    assert report["summaries"][0]["geometric_mean"] == pytest.approx(row["ratio"])


def test_a_wrong_output_fails_the_comparison(tmp_path):
    name = "blazeface_fp16.tflite"
    altered = tmp_path / "corpus" / "expected" / name
    altered.mkdir(parents=True)
    (tmp_path / "corpus" / "models").symlink_to(corpus() / "models")
    for path in (corpus() / "expected" / name).iterdir():
        shutil.copyfile(path, altered / path.name)
    np.save(altered / "output_1.npy", np.load(altered / "output_1.npy") * 1.01)
    environment = os.environ | {"TENON_SHARED": str(tmp_path)}
    result = tenon(name, *BRIEFLY, command=COMPARE, status=1, env=environment)
    assert "WRONG OUTPUT" in result.stdout


def test_a_filter_that_matches_nothing_is_wrong_usage():
    assert "resnet50" in tenon("nothing", command=COMPARE, status=2).stderr
