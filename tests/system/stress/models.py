"""Small networks with a symbolic size, as files, and how to run the stress programs on them."""

import subprocess

import numpy as np
from harness import BUILD, HOST_BACKEND

from ...plugins.onnx.support import model_of, node, real
from ...plugins.tflite.case import (
    F32,
    RELU6,
    SAME,
    bias_for,
    collect,
    const,
    like,
    out,
    rand,
    weights,
)
from ...plugins.tflite.generator import Op, Subgraph, model_bytes, options


def onnx_file(nodes, x, constants, outputs="y", axis=0):
    model = model_of(nodes, {"x": x}, constants, outputs)
    model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = "n"
    return model.SerializeToString()


def onnx_cnn():
    """With weights that must be folded, and a shape that is computed."""
    norm = {"scale": real(8), "shift": real(8, seed=1), "variance": 1 + real(8, seed=2) ** 2}
    constants = {"w": real(8, 4, 3, 3) / 6, "m": real(10, 8), "flat": np.array([-1]), **norm}
    nodes = [
        node("Conv", "x w", "c", pads=[1] * 4),
        node("BatchNormalization", "c scale shift shift variance", "b"),
        node("Relu", "b", "r"),
        node("Mul", "r c", "s"),
        node("GlobalAveragePool", "s", "p"),
        node("Shape", "p", "batch", end=1),
        node("Concat", "batch flat", "shape", axis=0),
        node("Reshape", "p shape", "f"),
        node("Gemm", "f m", "g", transB=1),
        node("Softmax", "g"),
    ]
    return onnx_file(nodes, real(1, 4, 1, 6), constants, "y s", axis=2)


def onnx_sequence():
    constants = {"w": real(1, 16, 3), "r": real(1, 16, 4), "m": real(4, 5), "gain": real(5)}
    nodes = [
        node("LSTM", "x w r", "h", hidden_size=4),
        node("MatMul", "h m", "p"),
        node("LayerNormalization", "p gain"),
    ]
    return onnx_file(nodes, real(1, 2, 3), constants)


def tflite_cnn(kind):
    x = rand(kind, 1, 1, 4, 3).but(signature=(1, -1, 4, 3))
    wide, deep, total, scores = (out(kind, -7, 8) for _ in range(4))
    mean = like(total)
    kernel, filters, matrix = (
        weights(kind, *shape) for shape in [(8, 3, 3, 3), (1, 3, 3, 8), (5, 8)]
    )
    window = dict(padding=SAME, strideH=1, strideW=1, fusedActivationFunction=RELU6)
    ops = [
        Op("CONV_2D", [x, kernel, bias_for(x, kernel, 8)], [wide], options("Conv2D", **window)),
        Op(
            "DEPTHWISE_CONV_2D",
            [wide, filters, bias_for(wide, filters, 8)],
            [deep],
            options("DepthwiseConv2D", **window),
        ),
        Op("ADD", [wide, deep], [total], options("Add")),
        Op("MEAN", [total, const([1, 2])], [mean], options("Reducer")),
        Op("FULLY_CONNECTED", [mean, matrix, None], [scores], options("FullyConnected")),
    ]
    return model_bytes(Subgraph(ops, outputs=[scores, total]))


def tflite_files():
    yield from (("float.tflite", tflite_cnn(F32)), ("int8.tflite", tflite_cnn("i8")))


def onnx_tiny():
    """One kernel on a GPU."""
    return onnx_file([node("Add", "x c")], real(1, 4), {"c": real(4)})


def write(directory, files):
    directory.mkdir(exist_ok=True)
    paths = {name: directory / name.replace("/", "-") for name, _ in files}
    for name, content in files:
        paths[name].write_bytes(content)
    return paths


def write_networks(directory):
    files = [("cnn.onnx", onnx_cnn()), ("sequence.onnx", onnx_sequence())]
    return write(directory, files + collect(tflite_files))


def plugin_path(name):
    folder = "tenon-examples" if name == "npu" else "tenon"
    return BUILD / "lib" / folder / f"libtenon-{name}.so"


def plugins(*backends):
    """The options that load the readers, the CPU backends and `backends`, and nothing else."""
    names = dict.fromkeys(["onnx", "tflite", "ref", HOST_BACKEND, *backends])
    return [word for name in names for word in ("--plugin", plugin_path(name))]


def on(backend):
    """Strict, so that a backend that fails is not stood in for."""
    order = ",".join(dict.fromkeys([backend, "ref"]))
    return [*plugins(backend), "--backend", order, "--strict"]


def stress(program, *arguments, env=None):
    command = [BUILD / "tests" / "bin" / f"stress_{program}", *arguments]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=env)
    assert result.returncode == 0, result.stderr[-6000:]
    return result.stdout
