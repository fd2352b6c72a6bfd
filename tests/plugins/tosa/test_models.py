"""Whole models on tosa, and the files that it keeps of them."""

import json

import numpy as np
import pytest
from corpus_cases import CASES, load_outputs, numbered_files, relative_error
from harness import corpus, run_model, tenon
from onnx import TensorProto
from onnx.helper import make_node
from onnx_models import save_model

from .support import STRICT, decode, installed, operators_of, option, run_tool, validate

IN_CI = ["resnet8_fp32.tflite", "resnet8_int8.tflite"]
# These have an op that TOSA lacks, so a part of them runs elsewhere.
IN_PART = ["ssd_mobilenet_v1_uint8.tflite"]


@pytest.mark.parametrize(
    "case", [c if c in IN_CI else pytest.param(c, marks=pytest.mark.long) for c in CASES]
)
def test_a_model_matches_the_corpus(case, tmp_path):
    name = case.partition("/")[0]
    model = corpus() / "models" / name
    expected = corpus() / "expected" / case
    inputs = numbered_files(expected, "input")
    placement = ("--backend", "tosa") if name in IN_PART else STRICT
    kept = tmp_path / "kept"
    outputs = run_model(model, inputs, tmp_path, *placement, *installed(), *option("keep", kept))
    assert relative_error(name, outputs, load_outputs(expected)) <= 1
    files = validate(kept)
    assert files >= 1 if name in IN_PART else files == 1
    if "int8" in name and name not in IN_PART:
        exact = run_model(model, inputs, tmp_path, "--backend", "ref")
        np.testing.assert_array_equal(outputs[0], exact[0])


def test_a_kept_file_runs_without_tenon(tmp_path):
    name = "resnet8_int8.tflite"
    expected = corpus() / "expected" / name
    keep = option("keep", tmp_path)
    notice = tenon("plan", corpus() / "models" / name, *STRICT, *keep, env={"PATH": ""}).stderr
    (file,) = tmp_path.iterdir()
    assert f'wrote {file}; input_0 is 1x32x32x3 i8 "input_1_int8"; output_0 is 1x10 i8' in notice

    graph = decode(file)
    assert graph["version"] == {"_major": 1, "_minor": 0, "_patch": 0, "_draft": False}
    assert [operator["op"] for operator in operators_of(graph)].count("CONV2D") == 10
    files = {"ifm_file": [str(expected / "input_0.npy")], "ofm_file": ["output_0.npy"]}
    names = {"tosa_file": file.name, "ifm_name": ["input_0"], "ofm_name": ["output_0"]}
    (tmp_path / "desc.json").write_text(json.dumps(files | names))
    run_tool("tosa_reference_model", "--test_desc", tmp_path / "desc.json")
    assert relative_error(name, load_outputs(tmp_path), load_outputs(expected)) <= 1


def test_names_stay_text(tmp_path):
    name = 'a "b", \\c %s%n ../$(d) é\n'
    x = np.array([-1, 2], np.float32)
    relu = make_node("Relu", [name], [name + "y"], name=name)
    model = save_model(tmp_path, [relu], {name: x}, {}, [name + "y"])
    kept = tmp_path / "a folder; $(x) 'y' %s"
    (y,) = run_model(model, [x], tmp_path, *STRICT, *installed(), *option("keep", kept))
    assert y.tolist() == [0, 2]
    assert validate(kept) == 1
    (file,) = kept.iterdir()
    assert operators_of(decode(file))[0]["location"]["text"] == name


def run_nodes(directory, nodes, inputs, constants=None):
    model = save_model(directory, nodes, inputs, constants or {}, ["y"])
    return run_model(model, list(inputs.values()), directory, *STRICT, *installed())[0]


def test_quotients_are_rounded_correctly(tmp_path):
    random = np.random.default_rng(0)
    whole = np.arange(1, 1001)
    a = np.concatenate([7 * whole, random.normal(size=50000), [1e-40, 3e38, 1, -0.0]])
    b = np.concatenate([whole, random.normal(size=50000), [1e-42, 2e38, 0, 3]])
    inputs = {"a": a.astype(np.float32), "b": b.astype(np.float32)}
    y = run_nodes(tmp_path, [make_node("Div", ["a", "b"], ["y"])], inputs)
    with np.errstate(divide="ignore"):
        expected = inputs["a"] / inputs["b"]
    np.testing.assert_array_equal(y.view(np.uint32), expected.view(np.uint32))


WHOLE = np.arange(1, 201, dtype=np.float32)


@pytest.mark.parametrize(
    ("op", "operands", "expected"),
    [
        ("Sqrt", [WHOLE**2], WHOLE),
        (
            "Sqrt",
            [np.float32([0, np.inf, -1, 3e38])],
            np.sqrt(np.float32([0, np.inf, np.nan, 3e38])),
        ),
        ("Pow", [WHOLE**2, np.float32([0.5])], WHOLE),
        ("Pow", [-WHOLE, np.float32([3])], -WHOLE * WHOLE * WHOLE),
        ("Pow", [np.float32([2]), WHOLE[:127]], np.ldexp(np.float32(2), np.arange(127))),
        ("ReduceMean", [np.ones(41, np.float32)], [1]),
    ],
)
def test_whole_results_are_exact(op, operands, expected, tmp_path):
    inputs = dict(zip("ab", operands, strict=False))
    y = run_nodes(tmp_path, [make_node(op, list(inputs), ["y"])], inputs)
    np.testing.assert_array_equal(y, expected)


def test_rounding_keeps_the_sign_of_zero(tmp_path):
    x = np.float32([-0.5, -0.3, -0.0, 0, 0.3, -1.5, 2.5, -3e38, np.inf])
    y = run_nodes(tmp_path, [make_node("Round", ["x"], ["y"])], {"x": x})
    np.testing.assert_array_equal(y.view(np.uint32), np.rint(x).view(np.uint32))


SCORES = np.random.default_rng(0).normal(size=(3, 5, 4)).astype(np.float32)
BEST = SCORES.argmax(1, keepdims=True)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "expected"),
    [
        ("Identity", [], {}, BEST),
        ("Transpose", [], {"perm": [2, 1, 0]}, BEST.T),
        ("Concat", ["best"], {"axis": 1}, np.concatenate([BEST, BEST], 1)),
        ("Cast", [], {"to": TensorProto.FLOAT}, BEST.astype(np.float32)),
        ("Equal", ["two"], {}, BEST == 2),
    ],
)
def test_positions_stay_in_the_graph(op, operands, attributes, expected, tmp_path):
    nodes = [
        make_node("ArgMax", ["x"], ["best"], axis=1, keepdims=1),
        make_node(op, ["best", *operands], ["y"], **attributes),
    ]
    y = run_nodes(tmp_path, nodes, {"x": SCORES}, {"two": np.array(2)})
    np.testing.assert_array_equal(y, expected, strict=True)


@pytest.mark.parametrize("is_constant", [False, True])
def test_an_i64_that_may_not_fit_is_left_to_another_backend(is_constant, tmp_path):
    wide = {"wide": np.full((1, 1, 4), 2**40)}
    nodes = [
        make_node("ArgMax", ["x"], ["best"], axis=1),
        make_node("Concat", ["best", "wide"], ["joined"], axis=0),
        make_node("Transpose", ["joined"], ["y"]),
    ]
    inputs, constants = ({"x": SCORES}, wide) if is_constant else ({"x": SCORES} | wide, {})
    model = save_model(tmp_path, nodes, inputs, constants, ["y"])
    (y,) = run_model(model, list(inputs.values()), tmp_path, "--backend", "tosa", *installed())
    np.testing.assert_array_equal(y, np.concatenate([BEST, wide["wide"]]).T)


@pytest.mark.parametrize("flags", [[], ["--isolate"]])
def test_a_node_that_is_handed_back_has_its_reason(flags, tmp_path):
    wide = {"wide": np.full((2, 4), 2**40)}
    model = save_model(tmp_path, [make_node("Transpose", ["wide"], ["y"])], wide, {}, ["y"])
    options = ["--backend", "tosa", "--strict", *installed(), *flags]
    assert "may not fit i32" in tenon("plan", model, *options, status=1).stderr


def test_a_product_that_overflows_wraps(tmp_path):
    x = np.full((1, 40000), 255, np.uint8)
    product = make_node("MatMulInteger", ["x", "w"], ["y"])
    y = run_nodes(tmp_path, [product], {"x": x}, {"w": x.T.copy()})
    assert y.item() == 255 * 255 * 40000 - 2**32


def test_more_operands_than_one_operator_takes_are_joined(tmp_path):
    inputs = {f"x{i}": np.full(2, i, np.float32) for i in range(70)}
    constants = {f"c{i}": np.full(1, -i, np.float32) for i in range(70)}
    inputs["x1"] = np.zeros(0, np.float32)
    concat = make_node("Concat", [*inputs, *constants], ["y"], axis=0)
    y = run_nodes(tmp_path, [concat], inputs, constants)
    np.testing.assert_array_equal(y, np.concatenate([*inputs.values(), *constants.values()]))


def test_a_declined_node_has_its_reason_and_splits_the_partition(tmp_path):
    x = np.array([0.25, -0.5], np.float32)
    steps = [("Neg", "x", "a"), ("Atan", "a", "b"), ("Abs", "b", "y")]
    nodes = [make_node(op, [source], [result]) for op, source, result in steps]
    model = save_model(tmp_path, nodes, {"x": x}, {}, ["y"])
    refused = tenon("plan", model, *STRICT, *installed(), status=1)
    assert "TOSA has sin, cos and tanh" in refused.stderr
    kept = tmp_path / "kept"
    (y,) = run_model(model, [x], tmp_path, "--backend", "tosa", *installed(), *option("keep", kept))
    np.testing.assert_allclose(y, np.abs(np.arctan(x)), rtol=1e-6)
    assert validate(kept) == 2
