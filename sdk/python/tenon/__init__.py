"""Runs TFLite and ONNX models on NumPy arrays, on backends that load as plugins.

model = tenon.load("mobilenet.tflite")
(scores,) = model.run(picture)
"""

from pathlib import Path as _Path

from tenon._errors import (
    CancelledError,
    DeviceError,
    Error,
    FileError,
    InvalidError,
    NeedsInputError,
    NotFoundError,
    OutOfMemoryError,
    UnsupportedError,
)
from tenon._model import Context, Model, load
from tenon._native import VERSION as __version__
from tenon._plan import Fallback, MissingOp, Node, Plan, Statistics
from tenon._tensors import Quantization, TensorInfo

PREFIX = _Path(__file__).parent
"""The installation inside the package, with the SDK: `bin`, `include`, `lib` and `share`."""

__all__ = [
    "PREFIX",
    "CancelledError",
    "Context",
    "DeviceError",
    "Error",
    "Fallback",
    "FileError",
    "InvalidError",
    "MissingOp",
    "Model",
    "NeedsInputError",
    "Node",
    "NotFoundError",
    "OutOfMemoryError",
    "Plan",
    "Quantization",
    "Statistics",
    "TensorInfo",
    "UnsupportedError",
    "__version__",
    "load",
]
