"""Trained models give the outputs of TensorFlow's and ONNX Runtime's reference kernels."""

import numpy as np
import pytest
from corpus_cases import CASES, load_outputs, numbered_files, relative_error
from harness import HOST_BACKEND, corpus, run_model


@pytest.mark.parametrize("backend", ["ref", HOST_BACKEND])
@pytest.mark.parametrize("case", CASES)
def test_model_matches_the_corpus(case, backend, tmp_path):
    name = case.split("/")[0]
    directory = corpus() / "expected" / case
    inputs = numbered_files(directory, "input")
    options = ["--backend", backend, "--strict"]
    actual = run_model(corpus() / "models" / name, inputs, tmp_path, *options)
    expected = load_outputs(directory)
    assert [(a.shape, a.dtype) for a in actual] == [(e.shape, e.dtype) for e in expected]
    assert relative_error(name, actual, expected) <= 1


def test_every_case_of_the_corpus_is_listed():
    root = corpus() / "expected"
    assert {str(path.parent.relative_to(root)) for path in root.rglob("output_0.npy")} == set(CASES)


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (np.float32([1, 0.0003]), np.float32([1, 0])),
        (np.float32([1, np.nan]), np.float32([1, 0])),
        (np.float32([[1, 0]]), np.float32([1, 0])),
        (np.float16([1, 0.011]), np.float16([1, 0])),
        (np.uint8([0]), np.uint8([255])),
        (np.int8([3]), np.int8([5])),
    ],
)
def test_an_output_just_past_its_tolerance_is_no_match(actual, expected):
    assert relative_error("model", [expected], [expected]) == 0
    assert relative_error("model", [actual], [expected]) > 1
