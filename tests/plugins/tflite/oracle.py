"""LiteRT's reference kernels, and how results are compared with theirs."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def unallocated(content, default_kernels):
    kernels = OpResolverType.BUILTIN_REF
    if default_kernels:
        kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(model_content=content, experimental_op_resolver_type=kernels)


def reference(content, default_kernels=False):
    interpreter = unallocated(content, default_kernels)
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter, inputs):
    for details, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], value)
    interpreter.invoke()
    return [read_output(interpreter, details) for details in interpreter.get_output_details()]


def invoke_resized(content, inputs, default_kernels=False):
    """Runs a new interpreter on inputs of other shapes than the model declares."""
    interpreter = unallocated(content, default_kernels)
    for details, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.resize_tensor_input(details["index"], value.shape)
    interpreter.allocate_tensors()
    return invoke(interpreter, inputs)


def read_output(interpreter, details):
    if 0 in details["shape"]:
        return np.zeros(details["shape"], details["dtype"])
    return np.asarray(interpreter.get_tensor(details["index"]))


def assert_agree(outputs, expected, steps=0):
    """Integers agree to `steps`; floats to f32's error over the short sums of these cases."""
    assert [(a.dtype, a.shape) for a in outputs] == [(a.dtype, a.shape) for a in expected]
    for actual, wanted in zip(outputs, expected, strict=True):
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5)
        elif not steps:
            np.testing.assert_array_equal(actual, wanted)
        else:
            np.testing.assert_allclose(actual.astype(np.int64), wanted, rtol=0, atol=steps)
