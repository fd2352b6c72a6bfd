"""The corpus of trained models: its cases, and what counts as a match."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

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

# Their outputs' types do not show which tolerance applies.
CLASS_INDEX_MODELS = {"deeplabv3_dm05_uint8.tflite"}
DEQUANTIZED_MODELS = {"ssd_mobilenet_v1_uint8.tflite"}


def numbered_files(directory: Path, stem: str) -> list[Path]:
    """STEM_0.npy, STEM_1.npy and so on, in that order."""
    count = len(list(directory.glob(f"{stem}_*.npy")))
    return [directory / f"{stem}_{index}.npy" for index in range(count)]


def load_outputs(directory: Path) -> list[Array]:
    return [np.load(path) for path in numbered_files(directory, "output")]


def tolerance(model: str, expected: Array) -> float:
    if not np.issubdtype(expected.dtype, np.floating):
        return 1
    if model in DEQUANTIZED_MODELS:
        return 0.01
    magnitude = float(np.abs(expected).max())
    return 1e-2 * magnitude if expected.dtype == np.float16 else 2e-4 * magnitude + 1e-5


def output_error(model: str, actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return np.inf
    if model in CLASS_INDEX_MODELS:
        return float(np.mean(actual != expected)) / 0.005
    largest = np.abs(actual.astype(np.float64) - expected).max()
    return np.inf if np.isnan(largest) else float(largest) / tolerance(model, expected)


def relative_error(model: str, actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """The worst error as a multiple of its tolerance: up to 1 is a match.

    For a quantized output that is the number of steps. A wrong count, shape or type, or a NaN,
    gives infinity.
    """
    if len(actual) != len(expected):
        return np.inf
    return max(output_error(model, *pair) for pair in zip(actual, expected, strict=True))
