"""The corpus's ONNX models run, and agree, after ONNX Runtime's optimiser and its quantizers."""

import numpy as np
import onnx
import pytest
from corpus_cases import CASES, numbered_files
from harness import HOST_BACKEND, corpus, run_model
from onnx import numpy_helper

from .ort_tools import (
    assert_near,
    assert_optimised_agrees,
    assert_quantized_agrees,
    optimised,
    quantized,
)
from .support import peer_outputs, save

MODELS = [name.removesuffix(".onnx") for name in CASES if name.endswith(".onnx")]
HOST = ("--backend", HOST_BACKEND, "--threads", 1)
RECIPES = [
    "QDQ-i8-i8",
    "QDQ-u8-i8-channels",
    "QDQ-u8-u8",
    "QDQ-i8-i8-channels-contrib",
    "QDQ-u16-u8",
    "QDQ-u16-i8-channels-contrib",
    "QDQ-i16-i16-channels",
    "QDQ-u16-u16-contrib",
    "QOperator-u8-u8",
    "QOperator-u8-i8-channels",
    "QOperator-i8-i8",
    "dynamic-u8-u8",
    "dynamic-u8-i8",
    "dynamic-u8-i8-channels",
]
QUICK = {
    ("mnist", "QDQ-i8-i8"),
    ("mnist", "QDQ-u16-u16-contrib"),
    ("mnist", "QOperator-u8-i8-channels"),
    ("mnist", "dynamic-u8-i8"),
    ("silero_vad_16k", "dynamic-u8-u8"),
}


def load(name):
    model = onnx.load(corpus() / "models" / f"{name}.onnx")
    constants = {each.name for each in model.graph.initializer}
    names = [each.name for each in model.graph.input if each.name not in constants]
    files = numbered_files(corpus() / "expected" / f"{name}.onnx", "input")
    return model, dict(zip(names, map(np.load, files), strict=True))


def widened(model, inputs):
    """An f16 model and its inputs in f32."""
    graph = model.graph
    for tensor in graph.initializer:
        values = numpy_helper.to_array(tensor).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for info in [*graph.input, *graph.output]:
        info.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return model, {name: value.astype(np.float32) for name, value in inputs.items()}


def prepared(name, recipe, directory):
    """As the quantizers need it: one import of an opset with the recipe's ops, and weights that
    are initializers. Only QDQ has an f16 form that ONNX Runtime can run.
    """
    model, inputs = load(name)
    is_half = name.endswith("fp16") and recipe.startswith("QDQ")
    if name.endswith("fp16") and not is_half:
        model, inputs = widened(model, inputs)
    opset = 21 if is_half or ("16" in recipe and "contrib" not in recipe) else 13
    del model.opset_import[1:]
    if model.opset_import[0].version < opset:
        model = onnx.version_converter.convert_version(model, opset)
    declared = [each for each in model.graph.input if each.name in inputs]
    model.graph.ClearField("value_info")
    model.graph.ClearField("input")
    model.graph.input.extend(declared)
    model.ir_version = 10
    # That fusion leaves a bias of rank 2, on which the quantizers fail.
    return model if is_half else optimised(model, directory, "BASIC", ["MatMulAddFusion"]), inputs


@pytest.mark.parametrize("name", MODELS)
def test_after_the_extended_optimisation(name, tmp_path):
    model, inputs = load(name)
    model = optimised(model, tmp_path)
    outputs = run_model(save(model, tmp_path), inputs.values(), tmp_path, *HOST)
    for actual, expected in zip(outputs, peer_outputs(model, inputs), strict=True):
        assert_near(name, actual, expected, expected.dtype)


@pytest.mark.parametrize(
    "name, recipe",
    [
        pytest.param(name, recipe, marks=[] if (name, recipe) in QUICK else [pytest.mark.long])
        for name in MODELS
        for recipe in RECIPES
    ],
)
def test_after_a_quantizer_and_the_optimiser(name, recipe, tmp_path):
    model, inputs = prepared(name, recipe, tmp_path)
    real = peer_outputs(model, inputs)
    # The quantizer gives an f16 softmax an f32 scale, which is invalid.
    ops = sorted({node.op_type for node in model.graph.node} - {"Softmax", "Flatten", "Reshape"})
    is_half = real[0].dtype == np.float16
    options = {"op_types_to_quantize": ops} if is_half else {}
    model = quantized(model, inputs, tmp_path, recipe, **options)
    assert_quantized_agrees(model, inputs, real, tmp_path, *HOST)
    # The optimiser fails on 8-bit values with f16 scales, which its QLinear ops do not take.
    if not is_half or "16" in recipe:
        assert_optimised_agrees(model, inputs, real, tmp_path, *HOST)
