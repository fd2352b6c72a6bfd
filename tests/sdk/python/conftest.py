"""These tests import the package from the build tree."""

import os
import sys

import numpy as np
import pytest
from harness import BUILD, corpus
from onnx import helper
from onnx_models import save_model

sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = str(BUILD / "python")


@pytest.fixture
def one_node(tmp_path):
    """Saves a model of one node, with inputs like the arrays that are given by name."""

    def save(op, attributes=None, **inputs):
        node = helper.make_node(op, list(inputs), ["result"], name="only", **(attributes or {}))
        return save_model(tmp_path, [node], inputs, {}, ["result"])

    return save


@pytest.fixture
def adder(one_node):
    """a + b, of four f32 each."""
    return one_node("Add", a=np.zeros(4, np.float32), b=np.zeros(4, np.float32))


@pytest.fixture
def brittle():
    """The options that put additions on a backend which misbehaves as the environment says."""
    return {"backends": "brittle", "plugins": [BUILD / "tests/plugins/isolate/libtenon-brittle.so"]}


@pytest.fixture
def lstm():
    """A model with recurrent state, an input, and the output of a first run."""
    case = corpus() / "expected/mnist_lstm_fp32.tflite/unsaturated"
    arrays = [np.load(case / f"{stem}_0.npy") for stem in ("input", "output")]
    return corpus() / "models/mnist_lstm_fp32.tflite", *arrays
