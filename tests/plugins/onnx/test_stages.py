"""Sizes, branches and loops that data decides. One loaded model meets many values."""

import threading

import gpu_runs
import numpy as np
import onnx.parser
import pytest

import tenon

from .staged_models import GRAPHS, model_of
from .support import ints, real, save
from .test_symbolic_sizes import assert_same, peer_for


def load(body, directory, **options):
    return tenon.load(save(model_of(body), directory), threads=1, **options)


def series(seeds):
    return [real(seed % 5 + 1, 3, seed=seed) for seed in seeds]


def compare(model, peer, inputs):
    for x in inputs:
        assert_same(model.run(x), peer.run(None, {"x": x}), 0, x)


@pytest.mark.parametrize("name", GRAPHS)
def test_new_values_agree_and_build_no_graph(name, tmp_path):
    model, peer = load(GRAPHS[name], tmp_path), peer_for(model_of(GRAPHS[name]))
    compare(model, peer, series(range(60)))
    before = model.statistics().specialisations
    compare(model, peer, [real(rows, 3, seed=rows) for rows in range(6, 10)])
    assert model.statistics().specialisations <= before + 1


@pytest.mark.parametrize("backend", ["ref", "cl", "vulkan"])
def test_other_backends_agree(backend, tmp_path):
    if backend != "ref":
        gpu_runs.require_device(backend)
    for name in GRAPHS if backend == "ref" else ("while", "slice and then a shape"):
        model = load(GRAPHS[name], tmp_path, backends=[backend])
        compare(model, peer_for(model_of(GRAPHS[name])), series([1, 2, 3]))


def test_a_loop_over_no_rows_collects_none(tmp_path):
    body = """
        rows = Shape <end = 1> (x)
        y = Loop (rows, yes) <body = b (int64 i, bool c) => (bool more, float[] row) {
            more = Identity (c)
            row = Gather (x, i) }>"""
    compare(load(body, tmp_path), peer_for(model_of(body)), [real(0, 3), real(2, 3)])


def test_a_loop_of_no_turns_needs_no_body_that_suits_its_operands(tmp_path):
    body = """
        rows = Shape <end = 1> (x)
        y = Loop (rows, yes) <body = b (int64 i, bool c) => (bool more, int64[] row) {
            more = Identity (c)
            row = ArgMax (x) }>"""
    model = load(body, tmp_path)
    for rows in (2, 3):
        (y,) = model.run(real(0, 3))
        assert (y.dtype, y.shape) == (np.int64, (0,))
        compare(model, peer_for(model_of(body)), [real(rows, 3)])


EMPTY_PARTS = {
    "rows of no turns": """
        rows = Loop (count, yes) <body = b (int64 i, bool c) => (bool more, float[N, 3] row) {
            more = Identity (c)
            row = Neg (x) }>
        whole = Unsqueeze (x, first)
        y = Concat <axis = 0> (rows, whole, rows)""",
    "another axis": "y = Concat <axis = -1> (square, x)",
    "sequence": "s = SequenceConstruct (square, x, square)  y = ConcatFromSequence <axis = 0> (s)",
    "sequence indexed by data": """
        s = SequenceConstruct (x, square)
        position = Min (count, one)
        t = SequenceInsert (s, square, position)
        y = ConcatFromSequence <axis = 0> (t)""",
    "loop": """
        y = Loop (two, yes, x) <body = b (int64 i, bool c, float[] v) => (bool more, float[] w) {
            more = Identity (c)
            w = Concat <axis = 0> (v, square) }>""",
}


@pytest.mark.parametrize("name", EMPTY_PARTS)
def test_an_empty_part_of_a_concatenation_may_have_other_sizes(name, tmp_path):
    body = f"""
        count = ReduceSum <keepdims = 0> (flags)
        sides = Constant <value = int64[2] {{1, 1}}> ()
        shape = Mul (count, sides)
        square = ConstantOfShape (shape)
        {EMPTY_PARTS[name]}"""
    inputs = [np.full((rows, 3), -1, "f4") for rows in (3, 3, 2, 3)]
    inputs[1][0] = 1
    compare(load(body, tmp_path), peer_for(model_of(body)), inputs)


def test_a_long_loop_is_not_unrolled(tmp_path):
    model, x = load(GRAPHS["scan"], tmp_path), real(20_000, 3) / 2
    compare(model, peer_for(model_of(GRAPHS["scan"])), [x])
    assert model.statistics().workloads < 40


def test_a_loop_that_never_ends_can_be_cancelled(tmp_path):
    body = """
        y = Loop (, yes, x) <body = b (int64 i, bool c, float[] v) => (bool more, float[] w) {
            w = Abs (v)
            least = ReduceMin <keepdims = 0> (w)
            more = Greater (least, nought) }>"""
    context = load(body, tmp_path).context()
    timer = threading.Timer(0.05, context.cancel)
    timer.start()
    with pytest.raises(tenon.CancelledError):
        context.run(np.ones((1, 3), "f4"))
    timer.join()
    assert context.run(np.array([[-1, 0, 2]], "f4"))[0].tolist() == [[1, 0, 2]]


@pytest.mark.parametrize(
    ("body", "wrong", "message"),
    [
        ("y = ConstantOfShape (sizes)", 1e6, "limit|too large|memory"),
        ("y = ConstantOfShape (sizes)", -2, "at least 0"),
        ("s = SequenceConstruct (x, x)  y = SequenceAt (s, size)", 2, "inside the sequence"),
        ("s = SequenceConstruct (x, x)  y = SequenceAt (s, size)", -3, "inside the sequence"),
    ],
)
def test_a_wrong_value_fails_only_its_run(body, wrong, message, tmp_path):
    body = f"all = Cast <to = 7> (x) sizes = Gather (all, zero) size = Gather (sizes, zero) {body}"
    model = load(body, tmp_path)
    for _ in range(2):
        with pytest.raises(tenon.Error, match=message):
            model.run(np.full((1, 3), wrong, "f4"))
        compare(model, peer_for(model_of(body)), [np.ones((1, 3), "f4")])


def test_a_branch_that_a_given_integer_decides_needs_no_stages(tmp_path):
    proto = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 18]>
        test (float[N, 3] x, int64[1] rate) => (y) <int64[1] high = {16000}> {
            is_high = Equal (rate, high)
            y = If (is_high) <
                then_branch = a () => (float[] r) { s = Shape (x)  r = ConstantOfShape (s) },
                else_branch = b () => (float[] r) { r = Neg (x) }> }""")
    model, x = tenon.load(save(proto, tmp_path)), real(2, 3)
    np.testing.assert_array_equal(model.run(x, ints(16000))[0], np.zeros((2, 3)))
    assert model.statistics().specialisations == 1
    np.testing.assert_array_equal(model.run(x, ints(8000))[0], -x)
