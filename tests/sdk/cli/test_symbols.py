"""The names of symbolic sizes, and `--shape` with one."""

import html
import json

import numpy as np
import pytest
from harness import tenon
from onnx import helper
from PIL import Image

from .support import RGB, identity, save_array, save_model


def copies(directory, **shapes):
    """A model whose outputs are its inputs."""
    nodes = [helper.make_node("Identity", [name], [f"{name}_out"]) for name in shapes]
    inputs = {name: (np.float32, shape) for name, shape in shapes.items()}
    outputs = {f"{name}_out": value for name, value in inputs.items()}
    return save_model(directory / "copies.onnx", nodes, inputs, outputs)


@pytest.fixture
def model(tmp_path):
    return copies(tmp_path, a=["batch", "length"], b=["length", 3, "batch"], c=[None, "batch"])


def made_up(model, *options):
    """The inputs' shapes in `tenon bench`, and its notices."""
    result = tenon("bench", model, "--runs", 1, "-o", model.parent / "out", *options)
    return [np.load(path).shape for path in sorted(model.parent.glob("out/*.npy"))], result.stderr


def zeros(model, *shape):
    return save_array(model.parent / f"{shape}.npy", np.zeros(shape, np.float32))


def test_info_names_the_sizes(model):
    text = tenon("info", model).stdout
    assert '"a": ?x? f32 (batch, length)\n' in text
    assert '"b_out": ?x3x? f32 (length, batch)\n' in text
    assert '"c": ?x? f32 (?, batch)\n' in text
    info = json.loads(tenon("info", model, "--json").stdout)
    for tensors in info["inputs"], info["outputs"]:
        assert tensors[1]["shape"] == [-1, 3, -1]
        assert [t["symbols"] for t in tensors[1:]] == [["length", None, "batch"], [None, "batch"]]


def test_an_empty_name_or_a_question_mark_is_no_name(tmp_path):
    assert '"x": ?x?x2 f32\n' in tenon("info", identity(tmp_path, ["?", "", 2])).stdout


def test_a_name_cannot_steer_the_terminal(tmp_path):
    model = identity(tmp_path, ["\x1b[2Jn"])
    assert "(?[2Jn)" in tenon("info", model).stdout
    assert "(?[2Jn)" in tenon("bench", model, "--runs", 1).stderr


def test_a_symbol_is_set_for_all_inputs(model):
    shapes, notices = made_up(model, "--shape", "batch=2", "--shape", "length=0")
    assert shapes == [(2, 0), (0, 3, 2), (1, 2)]
    assert notices.count("taken as") == 1


def test_the_notice_names_the_sizes_that_are_missing(model):
    assert '"a", 2x? f32 (length), is taken as 2x1' in made_up(model, "--shape", "batch=2")[1]


def test_noise_takes_its_sizes_from_a_file_before_another_inputs_shape(model):
    given = ["-i", f"c={zeros(model, 7, 2)}", "--shape", "a=4x5"]
    assert made_up(model, *given)[0] == [(4, 5), (5, 3, 2), (7, 2)]


def test_an_inputs_shape_wins_over_a_symbols_size(model):
    given = ["--shape", "a=4x5", "--shape", "batch=2"]
    assert made_up(model, *given)[0] == [(4, 5), (5, 3, 2), (1, 2)]


def test_an_inputs_name_wins_over_a_symbols(tmp_path):
    model = copies(tmp_path, n=["m"], x=["n"])
    assert made_up(model, "--shape", "n=4")[0] == [(4,), (1,)]


def test_a_symbols_name_may_be_an_expression(tmp_path):
    model = identity(tmp_path, ["past + 1", "a=b"])
    assert made_up(model, "--shape", "past + 1=4", "--shape", "a=b=2")[0] == [(4, 2)]


def test_two_sizes_for_one_name_are_no_refusal(model):
    given = ["-i", zeros(model, 2, 5), "-i", zeros(model, 6, 3, 4), "--shape", "batch=2"]
    shapes, notices = made_up(model, *given)
    assert shapes == [(2, 5), (6, 3, 4), (1, 2)]
    assert 'input "b" keeps its file\'s size of 4 for "batch", not 2' in notices


def test_a_picture_is_fitted_to_a_symbols_size(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "x.png")
    model = identity(tmp_path, ["side", "side", 3], np.uint8)
    assert made_up(model, "-i", tmp_path / "x.png", "--shape", "side=8")[0] == [(8, 8, 3)]


def test_errors_name_the_sizes(model):
    def refusal(*options):
        return tenon("run", model, *options, status=1).stderr

    assert "(?x? f32 (batch, length)) is missing" in refusal()
    assert "needs ?x? f32 (batch, length); " in refusal("-i", zeros(model, 2))
    assert "needs ?x? f32 (batch, length); " in refusal("--shape", "a=2")
    assert 'Their symbols are "batch", "length".' in refusal("--shape", "bach=2")
    assert '"batch" is one size' in refusal("--shape", "batch=2x2")


def test_a_plan_names_the_sizes_in_every_form(tmp_path):
    nodes = [helper.make_node("Add", ["a", "b"], ["y"]), helper.make_node("Mul", ["y", "c"], ["z"])]
    shapes = {"a": ["<n>", 3], "b": ["<n>", 3], "c": [None, "width"]}
    inputs = {name: (np.float32, shape) for name, shape in shapes.items()}
    model = save_model(tmp_path / "sum.onnx", nodes, inputs, {"z": (np.float32, None)})
    command = ["plan", model, "--shape", "<n>=5", "--shape", "width=3"]
    saved = tmp_path / "plan.json"
    saved.write_text(tenon(*command, "--json").stdout)
    first = next(iter(json.loads(saved.read_text()).values()))
    assert (first["version"], first["totals"]["symbols"]) == (1, {"<n>": 5, "width": 3})
    planned = {"name": "c", "type": "f32", "shape": [1, 3], "symbols": [None, "width"]}
    assert first["totals"]["inputs"][2] == planned
    lines = "input a and 1 more: [<n>=5, 3] f32\ninput c: [1, width=3] f32\n"
    assert lines in tenon(*command).stdout
    assert lines in tenon("plan", "--from", saved).stdout
    tenon(*command, "--html", tmp_path / "plan.html")
    page = (tmp_path / "plan.html").read_text()
    assert "<n>" not in page and "[<n>=5, 3] f32" in html.unescape(page)
