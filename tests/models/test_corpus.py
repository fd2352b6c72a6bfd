"""Trained models give the outputs of TensorFlow's and ONNX Runtime's reference kernels."""

import numpy as np
import pytest
from corpus_cases import load_outputs, numbered_files, relative_error
from harness import HOST_BACKEND, corpus, run_model

CASES = [
    "ad01_int8.tflite",
    "blazeface_fp16.tflite",
    "deeplabv3_dm05_uint8.tflite",
    "kws_dscnn_int8.tflite",
    "kws_dscnn_int8.tflite/unsaturated",
    "magika_v3_3.onnx",
    "micro_speech_int8.tflite",
    "micro_speech_int8.tflite/unsaturated",
    "mnist.onnx",
    "mnist_lstm_fp32.tflite",
    "mnist_lstm_fp32.tflite/unsaturated",
    "mnist_lstm_int8.tflite",
    "mnist_lstm_int8.tflite/unsaturated",
    "mobilenet_v1_0.25_224_fp32.tflite",
    "mobilenet_v2_224_int8.tflite",
    "mobilenet_v2_224_uint8.tflite",
    "ppocr_v3_det.onnx",
    "resnet8_fp32.tflite",
    "resnet8_int8.tflite",
    "silero_vad_16k.onnx",
    "squeezenet_fp16.onnx",
    "ssd_mobilenet_v1_uint8.tflite",
    "super_resolution.onnx",
    "ultraface_rfb_320.onnx",
    "vww_96_int8.tflite",
    "yunet_n_320.onnx",
]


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
