"""`tenon info`, `tenon run` and `tenon bench`."""

import json
import os
import re

import numpy as np
import onnx_models
import pytest
from corpus_cases import load_outputs, relative_error
from harness import corpus, run_model, tenon
from onnx import helper, numpy_helper
from onnx.helper import make_node

from .support import identity, refusal, save_array, save_model, subtraction


@pytest.fixture
def a(tmp_path):
    return save_array(tmp_path / "a.npy", np.float32([5, 7]))


@pytest.fixture
def b(tmp_path):
    return save_array(tmp_path / "b.npy", np.float32([1, 2]))


def test_info_describes_the_model(tmp_path):
    model = subtraction(tmp_path, ["batch", 3])
    info = json.loads(tenon("info", model, "--json").stdout)
    declared = {"type": "f32", "shape": [-1, 3], "symbols": ["batch", None]}
    assert info["inputs"] == [{"name": name} | declared for name in "ab"]
    assert [output["name"] for output in info["outputs"]] == ["y"]
    assert (info["format"], info["file_bytes"]) == ("onnx", model.stat().st_size)
    assert info["ops"] == {"Sub": 1}
    assert '1 "b": ?x3 f32' in tenon("info", model).stdout


def test_a_tensors_name_cannot_steer_the_terminal(tmp_path):
    name, x = "\033[2J\nforged", np.float32([1])
    model = onnx_models.save_model(
        tmp_path, [make_node("Neg", ["x"], [name])], {"x": x}, {}, [name]
    )
    assert '"?[2J?forged"' in tenon("info", model).stdout
    assert '"?[2J?forged"' in tenon("run", model, "-i", save_array(tmp_path / "x.npy", x)).stdout


@pytest.mark.parametrize("name", [b"caf\xe9.", b"\xed\xa0\x80..", b"\xc0\x80...", b'"\\\n\xf0\x9f'])
def test_a_name_that_is_not_utf8_keeps_the_json_valid(name, tmp_path):
    model = identity(tmp_path, [2], name="XXXXX")
    model.write_bytes(model.read_bytes().replace(b"XXXXX", name))
    shown = json.loads(tenon("info", model, "--json").stdout)["inputs"][0]["name"]
    assert "\ufffd" in shown
    assert shown.replace("\ufffd", "") == name.decode(errors="ignore")


def test_inputs_bind_by_name_and_then_in_order(a, b, tmp_path):
    model = subtraction(tmp_path)
    for inputs in ([a, b], [f"b={b}", f"a={a}"], [b, f"a={a}"], [f"b={b}", a]):
        tenon("run", model, *(f"--input={value}" for value in inputs), "-o", tmp_path)
        np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), [4, 5])


def test_paths_may_hold_spaces_accents_and_equals_signs(tmp_path):
    directory = tmp_path / "lr=0.1 café"
    directory.mkdir()
    x = save_array(directory / "entrée 1.npy", np.float32([1, 2]))
    tenon("run", identity(directory, [2]), "-i", x, "-o", f"{directory}/new//déjà vu/")
    np.testing.assert_array_equal(np.load(directory / "new" / "déjà vu" / "output_0.npy"), [1, 2])


def test_the_summary_counts_nan_apart(tmp_path):
    x = save_array(tmp_path / "x.npy", np.float32([1, np.nan, 4]))
    arguments = ("run", identity(tmp_path, [3]), "-i", x)
    text = tenon(*arguments, cwd=tmp_path).stdout
    assert text == 'output 0 "y": 3 f32, min 1, max 4, mean 2.5, 1 NaN\n'
    assert not (tmp_path / "output_0.npy").exists()
    (output,) = json.loads(tenon(*arguments, "--json").stdout)["outputs"]
    assert (output["min"], output["max"], output["mean"], output["nans"]) == (1, 4, 2.5, 1)


@pytest.mark.parametrize(
    "text",
    [
        b"ant\nb\xc3\xa9e\n\ncat",
        b"ant\r\nb\xc3\xa9e\r\n\r\ncat\r\n",
        b"ant\rb\xc3\xa9e\r\rcat\r",
        b"\xef\xbb\xbfant \n b\xc3\xa9e\n\ncat\n\n\n",
    ],
)
def test_labels_name_the_best_classes(text, tmp_path):
    (tmp_path / "labels.txt").write_bytes(text)
    x = save_array(tmp_path / "x.npy", np.float32([[0.25, 0.125, 0, 0.5]]))
    arguments = ("run", identity(tmp_path, [1, 4]), "-i", x, "--labels", tmp_path / "labels.txt")
    classes = json.loads(tenon(*arguments, "--json").stdout)["classes"]
    ranking = [(entry["index"], entry["label"], entry["score"]) for entry in classes]
    assert ranking == [(3, "cat", 0.5), (0, "ant", 0.25), (1, "bée", 0.125), (2, "", 0)]
    assert tenon(*arguments).stdout.startswith("   0.5000  cat (class 3)\n")


@pytest.mark.parametrize(
    ("text", "words"),
    [(b"a\nb\nc\n", "holds 3 labels"), (b"\n", "no labels"), ("a\nb".encode("utf-16"), "UTF-16")],
)
def test_labels_that_do_not_fit_are_refused(text, words, a, tmp_path):
    (tmp_path / "labels.txt").write_bytes(text)
    model = identity(tmp_path, [2])
    assert words in refusal("run", model, "-i", a, "--labels", tmp_path / "labels.txt")


@pytest.mark.parametrize("name", ["mobilenet_v1_0.25_224_fp32", "mobilenet_v2_224_uint8"])
def test_mobilenet_sees_a_cat(name):
    inputs = corpus() / "inputs"
    result = tenon(
        *("run", corpus() / "models" / f"{name}.tflite", "-i", inputs / "chelsea.png"),
        *("--labels", inputs / "imagenet_labels.txt"),
        *(("--pixels", "-1..1") if name.endswith("fp32") else ()),
    )
    assert re.search(r"\bcat\b", result.stdout.splitlines()[0])


@pytest.mark.parametrize("command", ["info", "run", "bench"])
def test_a_missing_foreign_or_truncated_model_is_refused(command, tmp_path):
    whole = subtraction(tmp_path).read_bytes()
    files = {
        "empty.onnx": b"",
        "foreign.onnx": b"GIF89a" + bytes(100),
        "truncated.onnx": whole[: len(whole) // 2],
        "truncated.tflite": b"\x1c\0\0\0TFL3" + bytes(8),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
        assert name in refusal(command, tmp_path / name)
    assert re.search("missing.onnx.*No such file", refusal(command, tmp_path / "missing.onnx"))
    assert str(tmp_path) in refusal(command, tmp_path)


def test_all_unknown_ops_are_named_at_once(a, tmp_path):
    nodes = [helper.make_node("Frobnicate", ["x"], ["t"]), helper.make_node("Quux", ["t"], ["y"])]
    value = (np.float32, [2])
    model = save_model(tmp_path / "m.onnx", nodes, {"x": value}, {"y": value})
    assert re.search("Frobnicate.*Quux", refusal("run", model, "-i", a))


@pytest.mark.parametrize(
    ("array", "held"),
    [
        (np.zeros((1, 3, 4, 4), np.uint8), "1x3x4x4 u8"),
        (np.zeros((4, 4, 3), np.uint8), "4x4x3 u8"),
        (np.zeros((1, 4, 4, 1), np.float32), "1x4x4x1 f32"),
        (np.float64(1), "scalar f64"),
    ],
)
def test_a_wrong_shape_is_named_beside_the_right_one(array, held, tmp_path):
    model = identity(tmp_path, [1, 4, 4, 3], np.uint8, "image")
    save_array(tmp_path / "photo.npy", array)
    line = refusal("run", model, "-i", "photo.npy", cwd=tmp_path)
    assert line == f'tenon: input "image" needs 1x4x4x3 u8; photo.npy holds {held}.'


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-i a.npy", 'input "b" (2 f32) is missing'),
        ("-i a.npy -i b.npy -i a.npy", "one too many"),
        ("-i a=a.npy -i a=b.npy", 'input "a" is given twice'),
        ("-i c=a.npy", 'no input "c"; it has "a", "b"'),
        ("-i missing.npy", "missing.npy: No such file"),
        ("-i .", "Is a directory"),
        ("-i sub.onnx", "sub.onnx is not a .npy or .pb tensor"),
        ("--shape c=2", 'no input "c"'),
        ("--shape a=3", "--shape a=3 does not fit"),
        ("--backend nonesuch", "nonesuch"),
        ("--backend ref --device nonesuch", "nonesuch"),
        ("--backend ref --option ref.nonesuch=1", "nonesuch"),
        ("--signature nonesuch", "signature"),
        ("--tuning missing.json", "missing.json: No such file"),
        ("-i a.npy -i b.npy -o a.npy", "cannot write a.npy/output_0.npy"),
        ("-i a.npy -i b.npy -o a.npy/below", "cannot create the directory a.npy/below"),
    ],
)
@pytest.mark.usefixtures("a", "b")
def test_a_run_that_cannot_be_done_says_why(arguments, words, tmp_path):
    assert words in refusal("run", subtraction(tmp_path), *arguments.split(), cwd=tmp_path)


def test_a_full_disk_is_an_error(a, tmp_path):
    model = identity(tmp_path, [2])
    os.symlink("/dev/full", tmp_path / "output_0.npy")
    assert "No space left" in refusal("run", model, "-i", a, "-o", tmp_path)
    assert "No space left" in refusal("bench", model, "--runs", 1, "--profile", "/dev/full")


def test_the_run_options_reach_a_run(a, b, tmp_path):
    options = [
        "--backend",
        "ref",
        "--strict",
        "--device",
        "0",
        "--threads",
        "3",
        "--fast-math",
        "--fp16",
    ]
    (y,) = run_model(subtraction(tmp_path), [a, b], tmp_path, *options)
    np.testing.assert_array_equal(y, [4, 5])


def test_bench_reports_its_figures_and_writes_what_it_timed(a, b, tmp_path):
    arguments = ("-i", a, "-i", b, "--runs", 7, "-o", tmp_path, "--json")
    report = json.loads(tenon("bench", subtraction(tmp_path), *arguments).stdout)
    assert report["runs"] == 7
    assert 0 <= report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert report["load_ms"] > 0 and report["first_run_ms"] > 0
    assert 0 < report["start_rss_mb"] <= report["peak_rss_mb"]
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), [4, 5])


def test_bench_makes_missing_inputs_in_the_shape_given(tmp_path):
    model = identity(tmp_path, ["batch", 50])
    assert "taken as 1x50 f32" in tenon("bench", model, "--runs", 1).stderr
    tenon("bench", model, "--runs", 1, "--shape", "x=4x50", "-o", tmp_path)
    y = np.load(tmp_path / "output_0.npy")
    assert y.shape == (4, 50)
    assert -1 <= y.min() < -0.5 and 0.5 < y.max() <= 1
    huge = f"x={2**62}x50"
    assert "too large" in refusal("bench", model, "--shape", huge)


def test_profile_writes_a_trace_and_a_table(tmp_path):
    weights = numpy_helper.from_array(np.ones((128, 256), np.float32), "w")
    node = helper.make_node("MatMul", ["x", "w"], ["y"], name='the "product"')
    inputs, outputs = {"x": (np.float32, [64, 128])}, {"y": (np.float32, [64, 256])}
    model = save_model(tmp_path / "m.onnx", [node], inputs, outputs, [weights])
    result = tenon("bench", model, "--runs", 3, "--profile", tmp_path / "trace.json")

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    runs = [event for event in events if event["args"].get("node") == 'the "product"']
    assert len(runs) == 3
    assert runs[0]["ts"] + runs[0]["dur"] <= runs[1]["ts"]
    (row,) = (line for line in result.stderr.splitlines() if "64x128, " in line)
    median_us, _, gflops = map(float, row.split()[1:4])
    assert median_us == pytest.approx(sorted(event["dur"] for event in runs)[1], abs=0.06)
    assert gflops == pytest.approx(2 * 64 * 128 * 256 / median_us / 1e3, rel=0.01, abs=0.06)


def test_bench_starts_each_run_from_fresh_state(tmp_path):
    name = "mnist_lstm_fp32.tflite"
    case = corpus() / "expected" / name / "unsaturated"
    arguments = ("-i", case / "input_0.npy", "--runs", 3, "-o", tmp_path)
    tenon("bench", corpus() / "models" / name, *arguments)
    assert relative_error(name, load_outputs(tmp_path), load_outputs(case)) <= 1
