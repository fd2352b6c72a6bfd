"""Every layer on the reference backend, directly and through its lowering."""

from contextlib import ExitStack

import ml_dtypes
import numpy as np
import pytest

from . import (
    cases_elementwise,
    cases_empty,
    cases_matrix,
    cases_movement,
    cases_quantized,
    cases_recurrent,
    cases_reduction,
    cases_sampling,
    cases_selection,
    cases_spatial,
)
from .binding import ENUMS, Node, TenonError, open_runtime, run
from .case import NEAREST, desc, given, sample

MODULES = [
    cases_elementwise,
    cases_empty,
    cases_matrix,
    cases_movement,
    cases_quantized,
    cases_recurrent,
    cases_reduction,
    cases_sampling,
    cases_selection,
    cases_spatial,
]
with np.errstate(all="ignore"):
    CASES = [case for module in MODULES for cases in module.GENERATORS for case in cases()]

# Arm NN's layers, each with the variants that must have a case.
LSTM_OPTIONS = "cifg peephole projection layer_norm"
PLAIN_LAYERS = """
    arg_min_max batch_mat_mul batch_normalization batch_to_space_nd broadcast_to cast
    channel_shuffle concat constant convert_fp16_to_fp32 convert_fp32_to_fp16 convolution3d debug
    depth_to_space depthwise_convolution2d dequantize fill floor fully_connected gather gather_nd
    instance_normalization l2_normalization log_softmax mean permute prelu quantize quantized_lstm
    rank reshape reverse_v2 shape slice softmax space_to_batch_nd space_to_depth splitter stack
    strided_slice tile transpose transpose_convolution2d
"""
LAYERS = dict.fromkeys(PLAIN_LAYERS.split(), "") | {
    "activation": "sigmoid tanh linear relu bounded_relu softplus leaky_relu abs sqrt square elu "
    "hard_swish gelu",
    "comparison": "equal not_equal less less_equal greater greater_equal broadcasting",
    "convolution2d": "stride dilation groups asymmetric_padding",
    "detection_post_process": "anchor_decoding fast per_class zero_padded",
    "elementwise_binary": "add sub mul div floor_div max min pow squared_difference broadcasting",
    "elementwise_unary": "abs ceil exp log neg rsqrt sin sqrt",
    "fake_quantization": "codes real",
    "fused": "activation second_output",
    "logical_binary": "and or",
    "logical_unary": "not",
    "lstm": LSTM_OPTIONS,
    "normalization": "across within",
    "pad": "constant reflect symmetric",
    "pooling2d": "max average l2",
    "pooling3d": "max average l2",
    "q_lstm": LSTM_OPTIONS,
    "reduce": "sum mean max min product",
    "resize": "nearest bilinear align_corners half_pixel",
    "scatter_nd": "update add sub mul max min",
    "unidirectional_sequence_lstm": "float int8 time_major batch_major",
}
WITHOUT_LOWERING = {ENUMS[f"OP_{name}"] for name in ("DEBUG", "NON_MAX_SUPPRESSION", "UNIQUE")}


@pytest.fixture(scope="module")
def runtime():
    with ExitStack() as stack:
        yield open_runtime(stack)


def has_more_than_f32(values):
    return not np.array_equal(values, values.astype(np.float32), equal_nan=True)


def assert_matches(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.data.dtype, expected.data.shape)
    steps = expected.steps
    if expected.unrounded is not None:
        np.testing.assert_allclose(actual, expected.unrounded, rtol=0, atol=steps or NEAREST)
    elif steps:
        np.testing.assert_allclose(actual, expected.data.astype(np.int64), rtol=0, atol=steps)
    elif actual.dtype.kind in "iub":
        np.testing.assert_array_equal(actual, expected.data)
    else:
        # One unit in the last place of a 16-bit float; for f32, the error of a short f32 sum.
        rtol = max(float(ml_dtypes.finfo(actual.dtype).eps), 1e-5)
        tolerance = dict(rtol=0, atol=0) if steps == 0 else dict(rtol=rtol, atol=1e-5)
        # ONNX Runtime is asked in f32. Where the oracle has more digits, f64 must have them too.
        if actual.dtype == np.float64 and steps != 0 and has_more_than_f32(expected.data):
            tolerance = dict(rtol=1e-12, atol=1e-12)
        with np.errstate(invalid="ignore"):
            np.testing.assert_allclose(actual.astype(np.float64), expected.real, **tolerance)


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.layer}/{case.variant}")
def test_layer_and_its_lowering_give_the_expected_value(runtime, case):
    direct = run(runtime, case.node)
    for actual, expected in zip(direct.outputs, case.node.outputs, strict=True):
        assert_matches(actual, expected)

    lowered = run(runtime, case.node, primitives=1)
    assert all(op < ENUMS["OP_CLAMP"] or op in WITHOUT_LOWERING for op in lowered.steps)
    for index, expected in enumerate(case.node.outputs):
        assert_matches(lowered.outputs[index], expected)
        if expected.quantized:
            np.testing.assert_array_equal(lowered.outputs[index], direct.outputs[index])


def test_all_63_layers_and_their_variants_have_cases():
    assert len(LAYERS) == 63
    for layer, variants in LAYERS.items():
        words = {word for case in CASES if case.layer == layer for word in case.variant.split("-")}
        assert words, layer
        assert set(variants.split()) <= words, layer


def test_every_op_has_a_case():
    ops = {name.removeprefix("OP_") for name in ENUMS if name.startswith("OP_")}
    assert {case.node.op for case in CASES} == ops - {"CUSTOM"}


def test_debug_reports_name_data_and_real_range(runtime):
    floats, codes = given("f32", [[2, np.nan], [-3, 1]]), sample("qi8", 2, 5)
    for x in (floats, codes):
        [(name, data, low, high)] = run(runtime, Node("DEBUG", [x], [x])).reports
        assert (name, low, high) == ("layer", np.nanmin(x.real), np.nanmax(x.real))
        np.testing.assert_array_equal(data, x.data)


@pytest.mark.parametrize("primitives", [0, 1])
@pytest.mark.parametrize("index", [3, -4, 2**32, -(2**63), 2**63 - 1])
@pytest.mark.parametrize("op", ["GATHER", "GATHER_ND", "GATHER_ELEMENTS", "SCATTER_ND"])
def test_an_index_outside_its_axis_fails_the_run(runtime, op, index, primitives):
    x, indices = sample("f32", 3, 3), given("i64", [[0, index]])
    node = Node(op, [x, indices], [sample("f32")], desc("gather", axis=1))
    if op == "SCATTER_ND":
        node = Node(op, [x, indices, sample("f32", 1)], [x], desc("scatter"))
    with pytest.raises(TenonError, match="index .* is outside axis"):
        run(runtime, node, primitives)


def test_a_large_convolution_is_right_on_several_threads(runtime):
    case = cases_spatial.convolution("convolution2d", "plain", "f32", outputs=70, size=(30, 30))
    assert_matches(run(runtime, case.node, threads=3).outputs[0], case.node.outputs[0])


def test_a_bad_option_value_is_refused_by_name(runtime):
    with pytest.raises(TenonError, match="primitives"):
        run(runtime, CASES[0].node, primitives=2)
