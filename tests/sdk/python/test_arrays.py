"""What goes into a model, and what comes out."""

import gc
import sys
import tracemalloc
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from corpus_cases import load_outputs, numbered_files, tolerance
from harness import corpus
from onnx import TensorProto

import tenon

X = np.float32([1, 2, 3, 4])
TYPES = ["f4", "f2", ml_dtypes.bfloat16, "i8", "i4", "i2", "i1", "u1", "?", "f8", "u2", "u4", "u8"]


def symbolic(*shape, dtype=np.float32):
    return SimpleNamespace(dtype=np.dtype(dtype), shape=shape)


@pytest.mark.parametrize(
    "name", ["resnet8_int8.tflite", "ssd_mobilenet_v1_uint8.tflite", "silero_vad_16k.onnx"]
)
def test_trained_models_match_the_corpus(name):
    case = corpus() / "expected" / name
    model = tenon.load(corpus() / "models" / name)
    outputs = model.run(*map(np.load, numbered_files(case, "input")))
    for output, expected in zip(outputs, load_outputs(case), strict=True):
        assert (output.shape, output.dtype) == (expected.shape, expected.dtype)
        assert np.abs(output.astype(float) - expected).max() <= tolerance(name, expected)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_goes_in_and_comes_out(dtype, one_node):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    model = tenon.load(one_node("Transpose", x=x))
    assert model.inputs == (tenon.TensorInfo("x", (2, 3), x.dtype, None),)
    np.testing.assert_array_equal(model.run(x)[0], x.T, strict=True)


def test_inputs_go_by_order_by_name_or_in_a_mapping(one_node):
    model = tenon.load(one_node("Sub", **{"self": X, "b:0": X}))
    for (result,) in [
        model.run(3 * X, X),
        model.run(3 * X, **{"b:0": X}),
        model.run(**{"b:0": X, "self": 3 * X}),
        model.run({"b:0": X, "self": 3 * X}),
    ]:
        np.testing.assert_array_equal(result, 2 * X)


@pytest.mark.parametrize(
    ("values", "named", "cause"),
    [
        ([], {}, 'input "a" is missing; the model takes "a", "b"'),
        ([X], {"c": X}, 'there is no input "c"'),
        ([X], {"a": X, "b": X}, 'input "a" was given twice'),
        ([X, X, X], {}, "3 inputs were given"),
        ([X, X[:3]], {}, 'input "b" needs 4 f32; it was given 3 f32'),
        ([X, X.reshape([1] * 8 + [4])], {}, "it was given 9 axes"),
        ([X, X.astype("u1")], {}, 'input "b" needs float32; it was given uint8'),
        ([X, None], {}, "it was given object"),
        ([X, [1e300] * 4], {}, r"1e\+300, which does not fit"),
        ([X, [2**24 + 1] * 4], {}, "16777217, which does not fit"),
    ],
)
def test_a_wrong_call_says_what_is_wrong_and_does_no_harm(values, named, cause, adder):
    model = tenon.load(adder)
    with pytest.raises(tenon.InvalidError, match=cause):
        model.run(*values, **named)
    np.testing.assert_array_equal(model.run(X, X)[0], 2 * X)


def test_any_layout_and_numpys_own_types_are_taken(adder):
    model = tenon.load(adder)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1)
    read_only = np.frombuffer(X.tobytes(), np.float32)
    for value in [
        unaligned,
        read_only,
        X.repeat(2)[::2],
        X.astype(">f4"),
        [1, 2, 3, 4],
        X.tolist(),
    ]:
        np.testing.assert_array_equal(model.run(X, value)[0], 2 * X, strict=True)


@pytest.mark.parametrize("value", [[256], [-1], [0.5], [np.nan], np.uint64([2**64 - 1])])
@pytest.mark.parametrize("dtype", ["u1", "?"])
def test_a_conversion_never_changes_an_integer(value, dtype, one_node):
    model = tenon.load(one_node("Identity", x=np.zeros(1, dtype)))
    assert model.run([1])[0] == 1
    with pytest.raises(tenon.InvalidError):
        model.run(value)


@pytest.mark.parametrize("given", TYPES)
@pytest.mark.parametrize("dtype", ["i8", "u8", "i1"])
def test_an_integer_input_takes_any_type_whose_values_it_holds(given, dtype, one_node):
    x = np.array([0, 1, 100]).astype(given)
    (y,) = tenon.load(one_node("Identity", x=np.zeros(3, dtype))).run(x)
    np.testing.assert_array_equal(y, x.astype(dtype), strict=True)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (np.int32([-1]), "u8"),
        (np.uint8([128]), "i1"),
        (np.float16([-np.inf]), "i4"),
        (np.float32([2**31]), "i4"),
        (np.float32([2**64]), "u8"),
        (np.array(["1"]), "i8"),
    ],
)
def test_an_integer_input_refuses_a_value_just_outside_its_type(value, dtype, one_node):
    with pytest.raises(tenon.InvalidError):
        tenon.load(one_node("Identity", x=np.zeros(1, dtype))).run(value)


def test_sizes_may_be_symbolic_or_zero(one_node):
    model = tenon.load(one_node("Neg", x=symbolic("n", 2)))
    assert model.inputs[0].shape == (None, 2)
    for rows in (3, 0, 1000, 3):
        x = np.arange(rows * 2, dtype=np.float32).reshape(rows, 2)
        np.testing.assert_array_equal(model.run(x)[0], -x, strict=True)


def test_a_scalar_stays_a_scalar(one_node):
    (result,) = tenon.load(one_node("Neg", x=np.float32(0))).run(1.5)
    assert (result.shape, result) == ((), -1.5)


def test_an_input_may_decide_a_shape(one_node):
    model = tenon.load(one_node("Reshape", x=X, shape=np.zeros(2, np.int64)))
    assert [model.run(X, shape)[0].shape for shape in ([4, 1], [2, 2])] == [(4, 1), (2, 2)]
    # The last run's value has gone with its array.
    with pytest.raises(tenon.NeedsInputError):
        model.plan()


def test_results_outlive_later_runs_and_the_model_and_can_be_fed_back(adder):
    model = tenon.load(adder)
    results = [X]
    for _ in range(4):
        results += model.run(results[-1], X)
    del model
    gc.collect()
    results[1] += 0
    np.testing.assert_array_equal(results, [n * X for n in range(1, 6)])


def test_numpy_copies_neither_input_nor_result(one_node):
    x = np.ones(1 << 18, np.float32)
    model = tenon.load(one_node("Neg", x=x))

    def bytes_allocated(value):
        tracemalloc.start()
        model.run(value)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert bytes_allocated(x) < x.nbytes / 10 < x.nbytes <= bytes_allocated(x[::-1])


def test_calls_leak_no_objects(adder):
    model = tenon.load(adder)

    def blocks_after(calls):
        for _ in range(calls):
            model.run(X, X)
            model.context().plan(X, X)
            with pytest.raises(tenon.InvalidError):
                model.run(X, X[:2])
        gc.collect()
        return sys.getallocatedblocks(), sys.getrefcount(X)

    before, after = blocks_after(200), blocks_after(1000)
    assert after[0] - before[0] < 500
    assert after[1] == before[1]


def test_a_cast_to_bf16_gives_ml_dtypes(one_node):
    (result,) = tenon.load(one_node("Cast", {"to": TensorProto.BFLOAT16}, x=X)).run(X)
    np.testing.assert_array_equal(result, X.astype(ml_dtypes.bfloat16), strict=True)


def test_quantization_is_described_as_litert_sees_it():
    from ai_edge_litert.interpreter import Interpreter

    path = corpus() / "models/resnet8_int8.tflite"
    model, peer = tenon.load(path), Interpreter(str(path))
    assert model.format == "tflite"
    details = peer.get_input_details() + peer.get_output_details()
    for info, seen in zip(model.inputs + model.outputs, details, strict=True):
        shape = tuple(size if size >= 0 else None for size in seen["shape_signature"])
        quantization = tenon.Quantization(*seen["quantization"])
        assert info == tenon.TensorInfo(seen["name"], shape, seen["dtype"], quantization)
    with pytest.raises(tenon.InvalidError, match="quantize"):
        model.run(np.zeros((1, 32, 32, 3)))


def test_quantize_rounds_and_saturates_along_an_axis():
    quantization = tenon.Quantization((0.5, 2.0), (1, -1), axis=0)
    info = tenon.TensorInfo("x", (2, 3), np.dtype("i1"), quantization)
    raw = info.quantize([[0.25, 0.75, 99], [-999, 4, 2.9]])
    np.testing.assert_array_equal(raw, np.int8([[1, 3, 127], [-128, 1, 0]]), strict=True)
    real = np.float32([[0, 1, 63], [-254, 4, 2]])
    np.testing.assert_array_equal(info.dequantize(raw), real, strict=True)


def test_quantize_gives_nan_the_zero_point():
    info = tenon.TensorInfo("x", (3,), np.dtype("i1"), tenon.Quantization(0.5, 7))
    np.testing.assert_array_equal(info.quantize([np.nan, np.inf, -np.inf]), [7, 127, -128])


@pytest.mark.parametrize("value", [-0.5, 300, np.float32(0.9), np.int8(-1)])
def test_quantize_never_changes_the_value_of_a_plain_integer(value):
    info = tenon.TensorInfo("x", (1,), np.dtype("u1"), None)
    np.testing.assert_array_equal(info.quantize(np.float32([200])), np.uint8([200]), strict=True)
    with pytest.raises(tenon.InvalidError, match="not quantized.*does not fit"):
        info.quantize(np.array([value]))
