"""Small models and files for testing the command line."""

import struct
import wave
import zlib

import numpy as np
import onnx
from harness import run_model, tenon
from onnx import helper
from PIL import Image

RGB = np.random.default_rng(0).integers(0, 256, (6, 5, 3), np.uint8)


def save_model(path, nodes, inputs, outputs, initializers=()):
    """`inputs` and `outputs` map each name to its NumPy type and shape."""

    def declare(values):
        return [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(t)), shape)
            for name, (t, shape) in values.items()
        ]

    graph = helper.make_graph(nodes, "test", declare(inputs), declare(outputs), initializers)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def identity(directory, shape, dtype=np.float32, name="x"):
    """A model whose output shows what the command made of an input file."""
    node = helper.make_node("Identity", [name], ["y"])
    value = (dtype, shape)
    return save_model(directory / "identity.onnx", [node], {name: value}, {"y": value})


def subtraction(directory, shape=(2,)):
    node = helper.make_node("Sub", ["a", "b"], ["y"], name="difference")
    value = (np.float32, shape)
    return save_model(directory / "sub.onnx", [node], {"a": value, "b": value}, {"y": value})


def save_array(path, array):
    np.save(path, array)
    return path


def save_picture(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def save_png(path, size, depth, colour_type, rows):
    """For the kinds that Pillow does not write. Each row starts with its filter's number."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">2I5B", *size, depth, colour_type, 0, 0, 0)
    chunks = map(chunk, [header, b"IDAT" + zlib.compress(rows), b"IEND"])
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    return path


def save_wave(path, samples, rate):
    """Writes [frames] or [frames, channels] as 16-bit PCM, and returns what was stored."""
    pcm = np.round(np.asarray(samples) * 32767).astype("<i2")
    with wave.open(str(path), "wb") as file:
        file.setnchannels(pcm.shape[1] if pcm.ndim == 2 else 1)
        file.setsampwidth(2)
        file.setframerate(rate)
        file.writeframes(pcm.tobytes())
    return pcm / 32768


def refusal(*arguments, status=1, **options):
    """The one line with which the command refuses."""
    result = tenon(*arguments, status=status, errors="replace", **options)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert line.startswith("tenon: ")
    return line


def read(path, shape, dtype=np.float32, *options):
    """What the command makes of a file, for an input of that shape and type."""
    (y,) = run_model(identity(path.parent, shape, dtype), [path], path.parent, *options)
    return y


def refused(path, shape, dtype=np.float32, *options):
    line = refusal("run", identity(path.parent, shape, dtype), "-i", path, *options)
    assert path.name in line
    return line


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
