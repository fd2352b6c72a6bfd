"""Archives of arrays, pipes, and the formats that are refused."""

import gzip
import io
import os
import pickle
import subprocess
import zipfile

import numpy as np
import pytest
import soundfile
from harness import TENON, tenon
from onnx import numpy_helper

from .support import (
    RGB,
    assert_same,
    identity,
    refusal,
    refused,
    save_array,
    save_picture,
    subtraction,
)

A, B = np.float32([5, 7]), np.float32([1, 4])


def difference(directory, *files):
    options = [word for file in files for word in ("-i", file)]
    result = tenon("run", subtraction(directory), *options, "-o", "out", cwd=directory)
    assert_same(np.load(directory / "out" / "output_0.npy"), A - B)
    return result.stderr


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_the_arrays_of_an_npz_go_by_name_or_in_order(save, tmp_path):
    for unnamed, named in [((), {"b": B, "a": A}), ((A, B), {}), ((B,), {"a": A})]:
        save(tmp_path / "x.npz", *unnamed, **named)
        assert difference(tmp_path, "x.npz") == ""


def test_an_npz_beside_other_files(tmp_path):
    np.savez(tmp_path / "a.npz", a=A, truth=np.array(["text"]))
    np.savez(tmp_path / "other.npz", anything=np.float64(B))
    save_array(tmp_path / "b.npy", B)
    assert "not used" in difference(tmp_path, "b.npy", "a.npz")
    assert "other.npz[anything]" in difference(tmp_path, "b=other.npz", "a=a.npz")


def test_unnamed_arrays_go_by_their_numbers(tmp_path):
    np.savez(tmp_path / "x.npz", arr_1=B, arr_0=A)
    difference(tmp_path, "x.npz")


@pytest.mark.parametrize(
    ("arrays", "prefix", "words"),
    [
        ({"p": A, "q": B}, "", 'holds "p", "q", and the model\'s inputs are "a", "b"'),
        ({"p": A, "q": B}, "a=", 'has no array "a"'),
        ({"a": A}, "", 'input "b" (2 f32) is missing'),
        ({"arr_0": A, "arr_1": A, "arr_2": A}, "", "x.npz[arr_2] is one too many"),
        ({"a": A, "b": np.zeros(3, np.float32)}, "", "x.npz[b] holds 3 f32"),
        ({"a": np.array([{}, {}])}, "", "elements of type"),
        ({}, "", "without arrays"),
    ],
)
def test_an_npz_that_does_not_fit_is_refused(arrays, prefix, words, tmp_path):
    np.savez(tmp_path / "x.npz", **arrays)
    assert words in refusal("run", subtraction(tmp_path), "-i", f"{prefix}x.npz", cwd=tmp_path)


def test_a_damaged_npz_is_refused(tmp_path):
    path = tmp_path / "x.npz"
    np.savez(path, x=A)
    whole = path.read_bytes()
    for data in (whole[:-5], whole[:100], whole.replace(A.tobytes(), B.tobytes()), b""):
        path.write_bytes(data)
        assert "truncated or damaged" in refused(path, [2])


def encode(kind, path):
    """Writes a file of that kind, and returns the array that it stands for."""
    samples = np.arange(-20000, 20000, dtype=np.float32) / 32768
    with open(path, "wb") as file:
        if kind in ("wav", "flac"):
            soundfile.write(file, np.int16(samples * 32768), 16000, format=kind)
        elif kind == "pb":
            file.write(numpy_helper.from_array(samples).SerializeToString())
        elif kind == "png":
            save_picture(file, RGB, format=kind)
        else:
            (np.save if kind == "npy" else np.savez_compressed)(file, samples)
    return RGB if kind == "png" else samples


@pytest.mark.parametrize("kind", ["wav", "flac", "png", "npy", "npz", "pb"])
@pytest.mark.parametrize(
    "script",
    ['cat x | "$@" /dev/stdin', '"$@" <(cat x)', 'cat x >fifo & "$@" x=fifo'],
)
def test_an_input_comes_through_a_pipe(script, kind, tmp_path):
    expected = encode(kind, tmp_path / "x")
    os.mkfifo(tmp_path / "fifo")
    command = [TENON, "run", identity(tmp_path, expected.shape, expected.dtype), "-o", "out", "-i"]
    subprocess.run(["bash", "-c", script, "-", *command], cwd=tmp_path, check=True, timeout=120)
    assert_same(np.load(tmp_path / "out" / "output_0.npy"), expected)


def test_labels_and_the_demos_audio_come_through_a_pipe(tmp_path):
    x = save_array(tmp_path / "x.npy", A)
    arguments = ("run", identity(tmp_path, [2]), "-i", x, "--labels", "/dev/stdin")
    assert "7.0000  high" in tenon(*arguments, input='["low", "high"]').stdout
    encode("wav", tmp_path / "x.wav")
    tenon("demo", "x.wav", "-o", "file", cwd=tmp_path)
    data = (tmp_path / "x.wav").read_bytes().decode("latin-1")
    tenon("demo", "/dev/stdin", "-o", "pipe", cwd=tmp_path, input=data, encoding="latin-1")
    assert_same(*(np.load(tmp_path / folder / "output_0.npy") for folder in ("file", "pipe")))


def zip_of(name):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(name, b"")
    return data.getvalue()


@pytest.mark.parametrize("kind", ["TIFF", "AVIF", "PDF", "PPM", "JPEG2000", "QOI"])
def test_other_pictures_are_refused_by_their_format(kind, tmp_path):
    path = save_picture(tmp_path / "misnamed.jpg", RGB, format=kind)
    line = refused(path, RGB.shape, np.uint8)
    assert kind in line.replace(" ", "") and "Convert it to PNG" in line


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("x", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        ("x", b"\0\0\0\x18ftypM4A \0\0\0\0M4A isom", "M4A"),
        ("x", b"\0\0\0\x18ftypisom\0\0\0\0isomavc1", "MP4"),
        ("x", b'<?xml version="1.0"?>\n<svg/>', "SVG"),
        ("x", b"\2" + bytes(7) + b'{"', "safetensors"),
        ("x", pickle.dumps(A), "pickle"),
        ("x", gzip.compress(b"1", mtime=0), "gzip"),
        ("x", zip_of("x/data.pkl"), "PyTorch"),
        ("x", zip_of("notes.txt"), "ZIP"),
        ("x", "1,2".encode("utf-16"), "UTF-16"),
        ("x", b"BMI,age,height\n21,30,180\n", "CSV"),
        ("x.csv", b"1,2\n", "a CSV table"),
        ("x", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("x.bin", A.tobytes(), "unknown format"),
        ("x", b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_by_their_format(name, data, words, tmp_path):
    (tmp_path / name).write_bytes(data)
    assert words in refused(tmp_path / name, [2])
