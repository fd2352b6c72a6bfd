"""Sizes, branches and loops that data decides. One loaded model meets many values."""

import threading

import gpu_runs
import numpy as np
import onnx.parser
import pytest

import tenon

from .support import ints, real, save
from .test_symbolic_sizes import assert_same, peer_for

# Each takes x, which is float[N, 3], and gives y.
GRAPHS = {
    "range": """
        count = ReduceSum <keepdims = 0> (flags)
        steps = Range (zero, count, one)
        y = Mul (steps, count)""",
    "float range": """
        count = ReduceSum <keepdims = 0> (flags)
        limit = Cast <to = 1> (count)
        y = Range (nought, limit, unit)""",
    "slice and then a shape": """
        count = ReduceSum <keepdims = 0> (flags)
        ends = Unsqueeze (count, first)
        flat = Reshape (x, any)
        kept = Slice (flat, first, ends)
        size = Shape (kept)
        rows = Shape <end = 1> (x)
        shape = Concat <axis = 0> (rows, size)
        y = Expand (kept, shape)""",
    "top k": """
        column = ReduceSum <keepdims = 0> (flags, first)
        k = ReduceMax (column)
        y, where = TopK <axis = 0> (x, k)""",
    "two cuts": """
        column = ReduceSum <keepdims = 0> (flags, first)
        repeats = ReduceMax (column)
        tiled = Tile (column, repeats)
        total = ReduceSum (tiled)
        y = ConstantOfShape <value = float[1] {2}> (total)""",
    "if": """
        sum = ReduceSum <keepdims = 0> (x)
        positive = Greater (sum, nought)
        y = If (positive) <
            then_branch = a () => (float[] r) { r = Transpose (x) },
            else_branch = b () => (float[] r) { r = ReduceMax <keepdims = 0> (x) }>""",
    "cut in a branch that shapes decide": """
        rows = Size (x)
        few = Less (rows, ten)
        y = If (few) <
            then_branch = a () => (int64[] r) {
                count = ReduceSum <keepdims = 0> (flags)
                r = Range (zero, count, one) },
            else_branch = b () => (int64[] r) { r = Identity (flags) }>""",
    "while": """
        start = Abs (x)
        last, y = Loop (, yes, start) <body = b (int64 i, bool c, float[] v) =>
                (bool more, float[] w, float[] each) {
            w = Add (v, v)
            each = ReduceMin <keepdims = 0> (w)
            more = Less (each, hundred) }>""",
    "no turns": """
        count = ReduceMin <keepdims = 0> (flags)
        y = Loop (count, yes) <body = b (int64 i, bool c) => (bool more, float[3] row) {
            more = Identity (c)
            row = Gather (x, i) }>""",
    "no turns, and no declared shape": """
        count = ReduceMin <keepdims = 0> (flags)
        y = Loop (count, yes) <body = b (int64 i, bool c) => (bool more, float[] row) {
            more = Identity (c)
            row = Gather (x, i) }>""",
    "growing and swapping": """
        count = ReduceSum <keepdims = 0> (flags)
        y, other = Loop (count, yes, x, x) <body = b (int64 i, bool c, float[] p, float[] q) =>
                (bool more, float[] next_p, float[] next_q) {
            more = Identity (c)
            end = Unsqueeze (i, first)
            head = Slice (x, first, end)
            next_p = Identity (q)
            next_q = Concat <axis = 0> (p, head) }>""",
    "loops in a loop": """
        counts = ReduceSum <keepdims = 0> (flags, any)
        rows = Shape <end = 1> (x)
        y = Loop (rows, yes, nought) <body = b (int64 i, bool c, float[] sum) =>
                (bool more, float[] total) {
            more = Identity (c)
            count = Gather (counts, i)
            row = Gather (x, i)
            inner = Loop (count, yes, sum) <body = d (int64 j, bool e, float[] s) =>
                    (bool again, float[] t) {
                again = Identity (e)
                element = Gather (row, j)
                t = Add (s, element) }>
            total = Sub (inner, sum) }>""",
    "scan": """
        start = Constant <value = float[3] {1, 2, 3}> ()
        turned = Transpose (x)
        last, y = Scan (start, x, turned) <num_scan_inputs = 2, scan_input_axes = [0, -1],
                scan_input_directions = [0, 1], scan_output_axes = [1],
                scan_output_directions = [1],
                body = b (float[3] s, float[3] p, float[3] q) => (float[3] t, float[3] out) {
            product = Mul (s, p)
            t = Add (product, q)
            out = Tanh (t) }>""",
    "sequence through a loop": """
        count = ReduceSum <keepdims = 0> (flags)
        empty = SequenceEmpty <dtype = 7> ()
        filled = Loop (count, yes, empty) <body = b (int64 i, bool c, seq(int64[]) s) =>
                (bool more, seq(int64[]) t) {
            more = Identity (c)
            item = Range (zero, i, one)
            middle = Div (i, two)
            t = SequenceInsert (s, item, middle) }>
        flat = Reshape (flags, any)
        all = SequenceInsert (filled, flat)
        y = ConcatFromSequence <axis = 0> (all)""",
    "sequence indexed by data": """
        turned = Transpose (x)
        sum = ReduceSum <keepdims = 0> (x)
        items = SequenceConstruct (x, sum, turned)
        flags_of_first_row = Gather (flags, zero)
        gone = Gather (flags_of_first_row, zero)
        rest = SequenceErase (items, gone)
        length = SequenceLength (rest)
        flag = Gather (flags_of_first_row, one)
        position = Sub (flag, length)
        y = SequenceAt (rest, position)""",
    "sequence from a branch": """
        sum = ReduceSum <keepdims = 0> (x)
        positive = Greater (sum, nought)
        items = If (positive) <
            then_branch = a () => (seq(float[]) r) { r = SequenceConstruct (x) },
            else_branch = b () => (seq(float[]) r) { n = Neg (x)  r = SequenceConstruct (n, x) }>
        y = ConcatFromSequence <axis = -1, new_axis = 1> (items)""",
    "optional": """
        sum = ReduceSum <keepdims = 0> (x)
        positive = Greater (sum, nought)
        maybe = If (positive) <
            then_branch = a () => (optional(float[]) r) { r = Optional (x) },
            else_branch = b () => (optional(float[]) r) { r = Optional <type = float[1, 3]> () }>
        has = OptionalHasElement (maybe)
        y = If (has) <
            then_branch = a () => (float[] r) { r = OptionalGetElement (maybe) },
            else_branch = b () => (float[] r) { r = Neg (x) }>""",
    "function": """
        first_count = local.Count <drop = 0> (flags)
        y = local.Count <drop = 0> (first_count)""",
}
FUNCTION = """
    <domain: "local", opset_import: ["": 18]>
    Count <drop> (v) => (r) {
        count = ReduceSum <keepdims: int = @drop> (v)
        z = Constant <value = int64 {0}> ()
        o = Constant <value = int64 {1}> ()
        r = Range (z, count, o) }"""


def model_of(body):
    return onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 18, "local": 1]>
        test (float[N, 3] x) => (y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}, int64 ten = {{10}},
         int64[1] first = {{0}}, int64[1] any = {{-1}}, bool yes = {{1}},
         float nought = {{0}}, float unit = {{1}}, float hundred = {{100}}> {{
            is_positive = Greater (x, nought)
            flags = Cast <to = 7> (is_positive)
            {body}
        }} {FUNCTION}""")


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
