"""The TFLite reader's cases, with every axis symbolic: one loaded model runs many shapes."""

import json
import re

import numpy as np
import pytest
from harness import ROOT

import tenon

from ...plugins.tflite.cases import CASES
from ...plugins.tflite.generator import describe, model_bytes, serialise
from ...plugins.tflite.oracle import assert_agree, invoke_resized
from ...plugins.tflite.recorded import RECORD
from ...plugins.tflite.test_random import RANDOM_OPS

SMALL_CASES = [case for case in CASES if 1 < max(map(np.size, case.inputs), default=0) <= 2048]
RECORDED = json.loads(RECORD.read_text())
TABLE = (ROOT / "plugins/tflite/ops/builtins.c").read_text()
SYMBOLIC = set(re.findall(r'"(\w+)".* SYMBOLIC\},$', TABLE, re.MULTILINE))
NUMERIC = set(re.findall(r'^ +\{\w+, "(\w+)"', TABLE, re.MULTILINE)) - SYMBOLIC
# Their shapes are fixed in the cases. test_tflite_shape_arithmetic.py varies them.
SHAPED = {
    *("ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE", "VAR_HANDLE"),
    *("BROADCAST_ARGS", "BROADCAST_TO", "FILL", "RANGE"),
    *("CONV_3D_TRANSPOSE", "Convolution2DTransposeBias", "TRANSPOSE_CONV"),
}
# test_tflite_stages.py varies their sizes. LiteRT is no oracle for random numbers, nor for the
# equal scores that repeating an input makes.
STAGED = {*RANDOM_OPS, "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"}
# Their state fixes the batch, and their weights the rest.
FIXED = {"RNN", "SVDF"}
# Cases whose graph does depend on a size: that of a group, a transform or a slice that is cut off.
GUARDED = r"CONV_2D-(.*groups|int4)|RFFT2D|STRIDED_SLICE-(beyond|offset-from-the-end)"
# New sizes for which LiteRT crashes, reads outside a tensor or is otherwise no oracle, by case.
UNSOUND = {
    r"DILATE|REVERSE_|(MEAN|SUM).*-[iu](8|16)-": {0},
    r"MATRIX_SET_DIAG|STRIDED_SLICE-offset": {0, 1},
    # From four elements on, it no longer passes over NaN.
    r"ARG_M..-special-1": {4, 9},
}


def load_symbolic(case):
    model = describe(*case.subgraphs)
    for index in model.subgraphs[0].inputs:
        tensor = model.subgraphs[0].tensors[index]
        tensor.shapeSignature = [-1] * len(tensor.shape)
    return tenon.load(serialise(model))


def changes(case):
    """Each size of the inputs, with new values for all the axes that have it."""
    unsound = {n for name, sizes in UNSOUND.items() if re.match(name, case.name) for n in sizes}
    for size in sorted({size for x in case.inputs for size in x.shape} - {1}):
        yield from ((size, new) for new in (size + 6, size + 1, 1, 0) if new not in unsound)


def rebuilds(case):
    """Compares the shapes that both runtimes take. Says for each if it needed a new graph."""
    model = load_symbolic(case)
    model.run(*case.inputs)
    oracle = model_bytes(*(case.oracle or case.subgraphs))
    for old, new in changes(case):
        inputs = [np.resize(x, [new if n == old else n for n in x.shape]) for x in case.inputs]
        before = model.statistics().specialisations
        model.reset()
        try:
            outputs = model.run(*inputs)
            expected = invoke_resized(oracle, inputs, case.default_kernels)
        except (tenon.Error, RuntimeError, ValueError):
            continue
        assert_agree(outputs, expected, case.steps or case.name in RECORDED)
        yield new, model.statistics().specialisations > before


def cases_of(op):
    own = [case for case in SMALL_CASES if case.name.startswith(f"{op}-")]
    return own or [
        case for case in SMALL_CASES if op in (each.name for each in case.subgraphs[0].ops)
    ]


@pytest.mark.parametrize("op", sorted(SYMBOLIC - SHAPED - STAGED))
def test_an_op_that_takes_symbols_grows_without_a_new_graph(op):
    results = [(case.name, *result) for case in cases_of(op) for result in rebuilds(case)]
    assert any(size > 1 and not rebuilt for _, size, rebuilt in results)
    rebuilt = [(name, size) for name, size, rebuilt in results if rebuilt and size > 1]
    assert [(name, size) for name, size in rebuilt if not re.match(GUARDED, name)] == []


@pytest.mark.parametrize("op", sorted(NUMERIC - FIXED))
def test_an_op_that_needs_numbers_gets_a_graph_for_each_shape(op):
    assert {rebuilt for case in cases_of(op) for _, rebuilt in rebuilds(case)} == {True}
