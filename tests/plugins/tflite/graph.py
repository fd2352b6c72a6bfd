"""Builds a subgraph op by op."""

from .case import F32, I32, SAME, const, like, out, rand, weights
from .generator import Op, Tensor, options


class Graph:
    def __init__(self, *shape):
        self.ops = []
        self.x = rand(F32, *(abs(size) for size in shape)).but(signature=shape)

    def __call__(self, name, *operands, settings=None, result=None):
        """The result has the type of the first operand, unless it is given."""
        inputs = [x if isinstance(x, Tensor) else const(x) for x in operands]
        self.ops.append(Op(name, inputs, [result or like(inputs[0])], settings))
        return self.ops[-1].outputs[0]

    def shape(self, x):
        return self("SHAPE", x, settings=options("Shape", outType=2), result=out(I32))

    def part(self, x, begin, end, steps=None, **masks):
        steps = steps or [1] * len(begin)
        return self(
            "STRIDED_SLICE", x, begin, end, steps, settings=options("StridedSlice", **masks)
        )

    def size(self, x, axis):
        return self.part(self.shape(x), [axis], [axis + 1], shrinkAxisMask=1)

    def pack(self, *parts):
        return self("PACK", *parts, settings=options("Pack", valuesCount=len(parts)))

    def convolve(self, x, window, stride, padding=SAME):
        settings = options("Conv2D", padding=padding, strideH=stride, strideW=stride)
        return self(
            "CONV_2D", x, weights(F32, 3, window, window, 3), weights(F32, 3), settings=settings
        )
