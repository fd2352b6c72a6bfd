"""Small ONNX models of 8-bit layers with seeded weights."""

import numpy as np
from language_models import Graph
from onnx import TensorProto

SCALE, ZERO = np.float32(0.05), np.uint8(121)


class Layers(Graph):
    """Of u8 activations, which all have one scale."""

    def __init__(self):
        super().__init__()
        self.feeds, self.outputs = {}, []

    def input(self, *shape):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = self.rng.integers(0, 256, shape, np.uint8)
        return name

    def output(self, name, element=TensorProto.UINT8):
        self.outputs.append(self.declare(name, element=element))
        self.outputs[-1].type.tensor_type.ClearField("shape")

    def convolution(self, x, shape, has_zero_points=False, **attributes):
        scales = self.rng.uniform(0.5, 1, shape[0]) / 90 / np.sqrt(np.prod(shape[1:]))
        if has_zero_points:
            weights = self.rng.integers(0, 256, shape, np.uint8)
            zeros = self.rng.integers(110, 146, shape[0], np.uint8)
        else:
            weights, zeros = self.rng.integers(-127, 128, shape, np.int8), np.zeros(shape[0], "i1")
        bias = self.rng.integers(-9000, 9000, shape[0], np.int32)
        operands = x, SCALE, ZERO, weights, scales, zeros, SCALE, ZERO, bias
        return self.QLinearConv(*operands, pads=[shape[2] // 2] * 4, **attributes)

    def expansion(self, x, depth, channels, taps=3, stride=1, has_zero_points=False):
        """A pointwise convolution, and a depthwise one."""
        wide = self.convolution(x, (channels, depth, 1, 1), has_zero_points)
        window = {"group": channels, "strides": [stride] * 2}
        return self.convolution(wide, (channels, 1, taps, taps), has_zero_points, **window)

    def add(self, result, other, order=1):
        """`other` is read with a scale of its own, and comes first if the order is -1."""
        a, b = [(result, SCALE, ZERO), (other, np.float32(0.04), np.uint8(99))][::order]
        return self.QLinearAdd(*a, *b, np.float32(0.09), ZERO, domain="com.microsoft")

    def write(self, directory, shapes=()):
        sizes = {name: x.shape for name, x in self.feeds.items()} | dict(shapes)
        inputs = [self.declare(n, *shape, element=TensorProto.UINT8) for n, shape in sizes.items()]
        np.savez(directory / "inputs.npz", **self.feeds)
        return self.save(directory / "model.onnx", inputs, self.outputs)


def small_expansion(directory):
    """The command's arguments that run one."""
    g = Layers()
    g.output(g.expansion(g.input(1, 16, 8, 5), 16, 12))
    return ["run", g.write(directory), "-i", directory / "inputs.npz"]
