"""Where the manual says that a kernel of LiteRT is wrong, it is, and Tenon is right.

The right values come from NumPy, or from LiteRT itself on an equivalent model.
"""

import numpy as np
import pytest
from harness import run_model

from .case import (
    BOOL,
    F32,
    I32,
    I64,
    RNG,
    TANH,
    VALID,
    case,
    collect,
    const,
    fixed,
    given,
    holding,
    like,
    out,
    packed,
    rand,
    variable,
    weights,
)
from .cases_stateful import (
    BATCH,
    DEPTH,
    UNITS,
    lstm_state,
    lstm_weights,
    rnn_operands,
    sequence,
)
from .generator import Tensor, model_bytes, options
from .oracle import assert_agree, invoke, reference


def real(tensor):
    if tensor.scale is None:
        return tensor.data
    shape = [-1 if axis == tensor.axis else 1 for axis in range(tensor.data.ndim)]
    return (tensor.data.astype(np.float64) - tensor.zero_point) * np.reshape(tensor.scale, shape)


def departure(name, label, inputs, y, right, settings=None):
    """`right` gives the real result from the real inputs. A quantized one may be a step from it."""
    with np.errstate(all="ignore"):
        expected = holding(y, right(*(real(tensor) for tensor in inputs))).data
    return case(name, label, inputs, y, settings, steps=y.scale is not None), [expected]


def scales():
    yield departure("NEG", "i8", [rand("i8", 20)], out("i8", -5, 5), np.negative)
    pair = [rand("i16", 200), rand("i16", 200, low=-9, high=9)]
    yield departure("LESS", "i16", pair, out(BOOL), np.less)
    settings = options("Concatenation")
    yield departure("CONCATENATION", "i16", pair, like(pair[1]), np.append, settings)
    yield departure("STABLEHLO_ADD", "i16", pair, out("i16", -14, 14), np.add)
    product = [rand("i16", 50), rand("i16", 50)]
    yield departure("MUL", "narrowing", product, out("i8", -15, 25), np.multiply, options("Mul"))
    coarse = [given(np.arange(-20, 20), "int8").but(scale=scale) for scale in (3, 2)]
    yield departure("LESS", "coarse", coarse, out(BOOL), np.less)
    plain = [given([5, -3], "int8"), given([6, 7], "int8")]
    yield departure("MUL", "plain", plain, out("int8"), np.multiply, options("Mul"))
    inputs = [rand("i8", 3, 8), weights("i8", 8, 5, axis=1)]
    yield departure(
        "BATCH_MATMUL", "channels", inputs, out("i8"), np.matmul, options("BatchMatMul")
    )
    inputs = [rand("i8", 3, 8), weights("i8", 5, 8, axis=0).but(zero_point=40)]
    y, settings = out("i8", -12, 12), options("FullyConnected")
    yield departure("FULLY_CONNECTED", "zero-point", inputs, y, lambda x, w: x @ w.T, settings)
    codes = out("i8", -3, 5)
    inputs = [holding(codes, [-codes.scale]), holding(codes, [4])]
    yield departure("DIV", "i8", inputs, out("i8"), np.divide, options("Div"))
    inputs = [rand("i8", 2, 0), const([1])]
    yield departure("SUM", "empty", inputs, codes, lambda x, _: x.sum(1), options("Reducer"))


def widths():
    def look_up(ids, table):
        return table[ids]

    ids = given([1, 2])
    yield departure("EMBEDDING_LOOKUP", "i16", [ids, weights("i16", 3, 4)], out(), look_up)
    odd = packed("int4", np.arange(-7, 8).reshape(3, 5)).but(scale=0.5)
    yield departure("EMBEDDING_LOOKUP", "odd-rows", [ids, odd], out(), look_up)
    inputs = [rand("i16", 1, 3, 3, 4), fixed(rand("i16", 1, 1, 4, low=0.2, high=0.9))]
    yield departure("PRELU", "i16", inputs, out("i16"), lambda x, a: np.where(x < 0, a * x, x))
    diagonal = [rand("float16", 3)]
    yield departure("MATRIX_DIAG", "f16", diagonal, out("float16"), np.diag)


def extremes():
    inputs = [given([np.inf, 1], F32), given([0, 2], F32)]
    yield departure("ADD", "infinity", inputs, out(), np.add, options("Add"))
    pool = options("Pool2D", padding=VALID, strideH=1, strideW=1, filterHeight=1, filterWidth=2)
    nans = [given(np.full((1, 1, 2, 1), np.nan), F32)]
    yield departure("MAX_POOL_2D", "nan", nans, out(), lambda x: x.max(2, keepdims=True), pool)
    for name, right in (("ARG_MAX", np.nanargmax), ("ARG_MIN", np.nanargmin)):
        typed = options(name.title().replace("_", ""), outputType=2)
        for length in (4, 9):
            rows = np.where(RNG.random((100, length)) < 0.4, np.nan, RNG.random((100, length)))
            rows[:, -1] = 0.5
            inputs = [given(rows, F32), const(1)]
            yield departure(name, f"nan-{length}", inputs, out(I32), right, typed)
    yield departure("QUANTIZE", "huge", [given([1e30, np.inf], F32)], out("u8"), lambda x: x)
    yield departure("POW", "wraps", [given([3, 7]), given([21, 12])], out(I32), np.power)
    inputs = [given([1, 3]), given([32, 33])]
    yield departure("STABLEHLO_SHIFT_LEFT", "all-out", inputs, out(I32), np.left_shift)
    inputs = [given([2**32 + 1], I64), const(3), const(1, F32), const(0, F32)]
    settings = options("OneHot", axis=-1)
    yield departure("ONE_HOT", "huge", inputs, out(), lambda *_: np.zeros((1, 3)), settings)


def batch_major():
    """Each sequence on its own, laid out time-major, gives the right result."""
    x, aux = sequence(F32, False), sequence(F32, False)
    form = {"peephole"}
    lstm = [*lstm_weights(form), *lstm_weights(form), *lstm_state(form), *lstm_state(form)]
    rnn = [*rnn_operands(), *rnn_operands()]
    for kind, operands, merge in (
        ("LSTM", [x, *lstm, *[None] * 9], True),
        ("RNN", [x, *rnn, aux, None, None], False),
    ):

        def model(inputs, time_major, kind=kind, merge=merge):
            fields = dict(fusedActivationFunction=TANH, timeMajor=time_major, mergeOutputs=merge)
            settings = options(f"BidirectionalSequence{kind}", **fields)
            outputs = [out()] if merge else [out(), out()]
            return case(f"BIDIRECTIONAL_SEQUENCE_{kind}", "batch-major", inputs, outputs, settings)

        turned = [
            given(each.data.swapaxes(0, 1).copy(), F32) if each in (x, aux) else each
            for each in operands
        ]
        results = run_reference(model(turned, True))
        yield model(operands, False), [each.swapaxes(0, 1) for each in results]


def peepholes():
    """A projection that keeps the first cells gives what a square one with rows of zeros does."""
    kept, hidden = 3, out("i8", -0.9, 1.1)
    square = lstm_weights({"peephole", "projection"}, "i8", integer=True)
    square[8:11] = [each.but(scale=each.scale * 8) for each in square[8:11]]
    square[15].data[kept:] = square[16].data[kept:] = 0
    narrow = [*square]
    narrow[4:8] = [const(each.data[:, :kept], "int8").but(scale=each.scale) for each in square[4:8]]
    narrow[15:] = [
        const(each.data[:kept], each.dtype).but(scale=each.scale) for each in square[15:]
    ]
    x = rand("i8", BATCH, 4, DEPTH)

    def model(operands, width):
        cell = variable(Tensor("int16", scale=2**-12), BATCH, UNITS)
        inputs = [x, *operands, variable(hidden, BATCH, width), cell, *[None] * 4]
        inner = [*(Tensor("int16", scale=1e-4) for _ in range(4)), out("i8", -1, 0.9)]
        settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
        name = "UNIDIRECTIONAL_SEQUENCE_LSTM"
        return case(name, "peepholes", inputs, like(hidden), settings, intermediates=inner)

    yield model(narrow, kept), [run_reference(model(square, UNITS))[0][..., :kept]]


def run_reference(model):
    return invoke(reference(model_bytes(*model.subgraphs)), model.inputs)


DEPARTURES = collect(scales, widths, extremes, batch_major, peepholes)


@pytest.mark.parametrize(("model", "right"), DEPARTURES, ids=[each.name for each, _ in DEPARTURES])
def test_tenon_is_right_where_litert_is_not(model, right, saved, tmp_path):
    outputs = run_model(saved(model_bytes(*model.subgraphs)), model.inputs, tmp_path)
    assert_agree(outputs, right, model.steps)
    theirs = run_reference(model)
    with pytest.raises(AssertionError):
        assert_agree(theirs, right, model.steps)
