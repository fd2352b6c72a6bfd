"""The language benchmark runs, and notices wrong logits. No time is judged here."""

import json
import os
import re
import sys

from gpu_runs import require_device
from harness import BUILD, ROOT, tenon

SCRIPT = ROOT / "tests" / "bench" / "language.py"
# Runs the script with a Tenon whose logits are a tenth too large.
DISTORTED = """
import runpy, sys, tenon
run = tenon.Model.run
tenon.Model.run = lambda model, feeds: [1.1 * y for y in run(model, feeds)]
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def benchmark(*arguments, python_options=(), status):
    return tenon(
        *("tiny", "--threads", 1, "--rounds", 1, "--tokens", 8, "--prompt", 20, "--context", 40),
        *arguments,
        command=(sys.executable, "-B", *python_options, SCRIPT),
        env=os.environ | {"PYTHONPATH": str(BUILD / "python")},
        status=status,
    ).stdout


def test_every_kind_of_work_is_reported(tmp_path):
    text = benchmark("--json", tmp_path / "report.json", status=0)
    rows = json.loads((tmp_path / "report.json").read_text())["results"]
    works = ["decoding", "peak MB", "prompt of 20", "context of 40", "error, per mille"]
    assert [row["work"] for row in rows] == [*works, "without carry"]
    for peer in ("llama.cpp", "GenAI"):
        assert (peer in rows[0]) != (f"{peer} is skipped" in text)


def test_wrong_logits_fail_the_run():
    assert "WRONG OUTPUT" in benchmark(python_options=("-c", DISTORTED), status=1)


def decode_on_a_gpu(*python_options, status):
    require_device("vulkan")
    return tenon(
        *("vulkan", "--size", "tiny", "--prompt", 9, "--tokens", 3),
        command=(sys.executable, "-B", *python_options, SCRIPT.with_name("gpu_decoding.py")),
        env=os.environ | {"PYTHONPATH": str(BUILD / "python")},
        status=status,
    )


def test_decoding_on_a_gpu_is_reported():
    assert re.fullmatch(
        r"vulkan: prompt [\d,]+, decoding [\d,]+\n", decode_on_a_gpu(status=0).stdout
    )


def test_wrong_logits_on_a_gpu_fail_the_run():
    # Only the reference's single run is of all 12 tokens.
    distorted = DISTORTED.replace("1.1 * y", "y * (1 + 0.01 * (y.shape[1] < 12))")
    assert "logits of vulkan are off" in decode_on_a_gpu("-c", distorted, status=1).stderr
