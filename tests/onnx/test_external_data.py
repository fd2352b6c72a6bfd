import os

import numpy as np
import pytest
from onnx import TensorProto

from .support import model_of, node, real, refusal, run

INPUTS = {"x": real(3, 100)}
WEIGHTS = real(3, 100, seed=1)


@pytest.fixture
def folder(tmp_path):
    """The model's folder. There are weights in it, below it, beside it and above it."""
    for name in ["model/below", "model2"]:
        (tmp_path / name).mkdir(parents=True)
    for name in ["model/w.bin", "model/below/w.bin", "model2/w.bin", "w.bin"]:
        (tmp_path / name).write_bytes(b"odd" + WEIGHTS.tobytes())
    (tmp_path / "model/inward").symlink_to("below/w.bin")
    (tmp_path / "model/outward").symlink_to("../w.bin")
    (tmp_path / "model/door").symlink_to("../model2")
    os.mkfifo(tmp_path / "model/pipe")
    return tmp_path / "model"


def model_with(**entries):
    model = model_of([node("Add", "x w")], INPUTS)
    tensor = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=WEIGHTS.shape)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in ({"offset": 3} | entries).items():
        tensor.external_data.add(key=key, value=str(value))
    return model


@pytest.mark.parametrize("location", ["w.bin", "below/w.bin", "below/../w.bin", "inward"])
def test_data_below_the_folder_is_read_at_any_offset(location, folder):
    (y,) = run(model_with(location=location, length=WEIGHTS.nbytes), INPUTS, folder)
    np.testing.assert_array_equal(y, INPUTS["x"] + WEIGHTS)


@pytest.mark.parametrize(
    "location", ["../w.bin", "../model2/w.bin", "outward", "door/w.bin", "{folder}/w.bin"]
)
def test_data_elsewhere_is_refused(location, folder):
    model = model_with(location=location.format(folder=folder))
    assert "is not below the model's folder" in refusal(model, folder)


@pytest.mark.parametrize(
    "entries, words",
    [
        ({"location": "gone.bin"}, '"gone.bin" beside the model: No such file'),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "below"}, "not a regular file"),
        ({"location": "w.bin", "offset": 4}, "is truncated"),
        ({"location": "w.bin", "offset": -1}, "is truncated"),
        ({"location": "w.bin", "offset": "three"}, "needs a location, an offset"),
        ({"location": "w.bin", "length": 8}, "a length of 1200"),
        ({}, "needs a location"),
    ],
)
def test_faulty_data_is_explained(entries, words, folder):
    assert words in refusal(model_with(**entries), folder)
