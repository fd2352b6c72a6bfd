"""Reading tuning files through the command, and models that are quick to tune."""

import json

import numpy as np
from harness import tenon
from onnx import helper, numpy_helper

from ...sdk.cli.support import save_model


def entries(path):
    return json.loads(tenon("tuning", "show", path, "--json").stdout)["entries"]


def write(path, text):
    path.write_bytes(text.encode())
    return path


def convolutions(path, channels, size=8, batch=1, between="Identity"):
    """A chain of 3x3 convolutions, from each of `channels` to the next, with an op after each."""
    random = np.random.default_rng(1)
    nodes, weights = [], []
    for index in range(1, len(channels)):
        shape = (channels[index], channels[index - 1], 3, 3)
        values = random.normal(0, 0.1, shape).astype(np.float32)
        weights.append(numpy_helper.from_array(values, f"w{index}"))
        inputs = [f"t{index - 1}", f"w{index}"]
        nodes.append(helper.make_node("Conv", inputs, [f"c{index}"], pads=[1, 1, 1, 1]))
        nodes.append(helper.make_node(between, [f"c{index}"], [f"t{index}"]))
    first = {"t0": (np.float32, (batch, channels[0], size, size))}
    last = {f"t{len(weights)}": (np.float32, (batch, channels[-1], size, size))}
    return save_model(path, nodes, first, last, weights)
