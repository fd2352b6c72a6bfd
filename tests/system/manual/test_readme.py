"""The README's commands and its program, taken from the page."""

import os
import re
import shlex

import numpy as np
import onnx.parser
import pytest
from harness import BUILD, ROOT
from manual_pages import code_blocks, run_script
from PIL import Image

SET_UP, *USAGE = code_blocks("README.md")

# Its scores are a picture's mean red, green and blue, each plus a quarter.
MODEL = """
<ir_version: 8, opset_import: ["": 13]>
colours (float[1, 3, 224, 224] picture) => (float[1, 3] scores) <float quarter = {0.25}> {
    means = ReduceMean <axes = [2, 3], keepdims = 0> (picture)
    scores = Add(means, quarter)
}
"""


def test_the_first_command_runs_the_demo_and_ci_runs_the_second(tmp_path):
    run, test = (line.split("#")[0].strip() for line in SET_UP[1].splitlines())
    # That one runs this test, so it cannot be run from here.
    assert re.search(rf"^ +{test}\b", (ROOT / ".ci/run").read_text(), re.MULTILINE)
    if BUILD.resolve() != (ROOT / "build").resolve():
        pytest.skip("scripts/run would make another build")
    assert "conv2d" in run_script(f"{shlex.quote(str(ROOT))}/{run}", tmp_path, os.environ)
    assert np.load(tmp_path / "output_0.npy").size == 80 * 3000
    Image.open(tmp_path / "spectrogram.png").verify()


def test_the_rest_works_in_one_shell(tmp_path):
    (tmp_path / "build").symlink_to(BUILD.resolve())
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "model.onnx")
    Image.new("RGB", (32, 32), (10, 200, 90)).save(tmp_path / "cat.png")
    (tmp_path / "labels.txt").write_text("red\ngreen\nblue\n")
    (program,) = (text for language, text in USAGE if language != "sh")
    (tmp_path / "app.c").write_text(program)
    script = "".join(text for language, text in USAGE if language == "sh")

    output = run_script(script, tmp_path, {"HOME": str(tmp_path), "PATH": os.environ["PATH"]})
    assert (tmp_path / "tenon/share/man/man1/tenon.1").is_file()
    assert re.findall(r"\b(?:red|green|blue)\b", output) == ["green", "blue", "red"]
    assert '"median_ms"' in output
    assert "<table" in (tmp_path / "plan.html").read_text()
    assert re.search(r"acme: [1-9]\d* passed .*, 0 failed", output)
    assert output.endswith("the first score is 0.25\n")


def test_the_headline_figures_are_those_of_their_pages():
    text = (ROOT / "README.md").read_text()
    rows = re.findall(r"^\| \[.*?\]\(([\w/.]+).*\|(.*\d\.\d.*)\|$", text, re.MULTILINE)
    assert rows
    for page, figures in rows:
        stated = re.findall(r"\d+\.\d+", (ROOT / page).read_text())
        assert set(re.findall(r"\d+\.\d+", figures)) <= set(stated), page
