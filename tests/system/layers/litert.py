"""LiteRT's reference kernels as an oracle, on models from the TFLite tests' generator."""

from dataclasses import dataclass

import numpy as np

from ...plugins.tflite import generator, oracle
from ...plugins.tflite.generator import options
from .binding import Tensor
from .case import raw

__all__ = ["Variable", "litert_op", "options"]


@dataclass
class Variable(Tensor):
    """Recurrent state, which LiteRT starts at real zero."""


def _described(tensor, role):
    if role == "input" and isinstance(tensor, Variable):
        role = "variable"
    return generator.Tensor(
        tensor.data.dtype.name,
        () if role == "computed" else tensor.data.shape,
        tensor.data,
        "constant" if tensor.constant else role,
        tensor.scale if tensor.quantized else None,
        tensor.zero_point,
    )


def litert_op(name, inputs, outputs, settings=None, intermediates=()):
    """The results of one op, in the types of `outputs`, and then its variables' new values."""
    op = generator.Op(
        name,
        [tensor and _described(tensor, "input") for tensor in inputs],
        [_described(tensor, "computed") for tensor in outputs],
        settings,
        [_described(tensor, "computed") for tensor in intermediates],
    )
    graph = generator.Subgraph([op])
    interpreter = oracle.reference(generator.model_bytes(graph))
    results = oracle.invoke(interpreter, [np.asarray(tensor.data) for tensor in graph.inputs])
    variables = [tensor for tensor in inputs if isinstance(tensor, Variable)]
    # The generator numbers the model's inputs first, and then the op's other operands.
    others = [tensor for tensor in op.inputs if tensor and tensor.role != "input"]
    for index, tensor in enumerate(others, len(graph.inputs)):
        if tensor.role == "variable":
            results.append(interpreter.get_tensor(index))
    return list(map(raw, outputs + variables, results))
