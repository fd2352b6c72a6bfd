import os

import numpy as np
import pytest
from harness import run_model, tenon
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
        ({"location": "below"}, "it is a directory"),
        ({"location": "w.bin", "offset": 4}, "is truncated"),
        ({"location": "w.bin", "offset": -1}, "is truncated"),
        ({"location": "w.bin", "offset": "three"}, "needs a location, an offset"),
        ({"location": "w.bin", "length": 8}, "a length of 1200"),
        ({}, "needs a location"),
    ],
)
def test_faulty_data_is_explained(entries, words, folder):
    assert words in refusal(model_with(**entries), folder)


def hub_cache(root, location="model.onnx_data", shared=False):
    """The links to the model and its data in a snapshot of a Hugging Face cache."""
    blobs = root / "hub/models--acme--net/blobs"
    snapshot = root / "hub/models--acme--net/snapshots/0123/onnx"
    blobs.mkdir(parents=True)
    snapshot.mkdir(parents=True)
    contents = {
        "model.onnx": model_with(location=location).SerializeToString(),
        "model.onnx_data": b"odd" + WEIGHTS.tobytes(),
    }
    for number, (name, data) in enumerate(contents.items()):
        (snapshot / name).symlink_to(f"../../../blobs/etag{number}")
        if shared:
            (root / f"hub/blobs/0{number}").mkdir(parents=True)
            (root / "hub/blobs/.huggingface-shared-blobs").write_text("1")
            (blobs / f"etag{number}").symlink_to(f"../../blobs/0{number}/hash")
        (snapshot / name).write_bytes(data)
    return snapshot / "model.onnx", snapshot / "model.onnx_data"


def assert_runs(path, directory):
    (y,) = run_model(path, INPUTS.values(), directory, "--backend", "ref")
    np.testing.assert_array_equal(y, INPUTS["x"] + WEIGHTS)


@pytest.mark.parametrize("shared", [False, True])
def test_data_in_a_hugging_face_cache_is_read(shared, tmp_path):
    model, _ = hub_cache(tmp_path, shared=shared)
    assert_runs(model, tmp_path)
    (tmp_path / "mine.onnx").symlink_to(model)
    assert_runs(tmp_path / "mine.onnx", tmp_path)


def test_a_link_to_the_model_alone_finds_the_data_beside_it(folder, tmp_path):
    (folder / "model.onnx").write_bytes(model_with(location="below/w.bin").SerializeToString())
    (tmp_path / "mine.onnx").symlink_to("model/model.onnx")
    assert_runs(tmp_path / "mine.onnx", tmp_path)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("way_out", ["the snapshot's link", "the blob", "the location"])
def test_a_path_that_leaves_a_hugging_face_cache_is_refused(way_out, shared, tmp_path):
    location = "../../../blobs/etag1" if way_out == "the location" else "model.onnx_data"
    model, data = hub_cache(tmp_path, location, shared)
    if way_out != "the location":
        link = data if way_out == "the snapshot's link" else data.parent / data.readlink()
        data.resolve().rename(tmp_path / "private")
        link.unlink(missing_ok=True)
        link.symlink_to(tmp_path / "private")
    assert "is not below the model's folder" in tenon("info", model, status=1).stderr
