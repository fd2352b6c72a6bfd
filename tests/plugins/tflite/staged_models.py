"""Models in which data decides a size, a branch or the end of a loop. Each takes f32 [N, 3]."""

import numpy as np

from .case import BOOL, F32, I32, I64, collect, const, like, out, weights
from .cases_stateful import handle
from .generator import Op, Subgraph, Tensor, model_bytes, options
from .graph import Graph


class Function(Graph):
    """A subgraph of a model. All of them are in `subgraphs`, where the entry is first."""

    def __init__(self, subgraphs):
        super().__init__(-1, 3)
        self.subgraphs = subgraphs

    def many(self, name, operands, results, settings=None):
        self.ops.append(Op(name, list(operands), results, settings))
        return results

    def define(self, make, arguments):
        """Adds the subgraph whose results are `make(g, *parameters)`. Returns its index too."""
        g, parameters = Function(self.subgraphs), [*map(declared, arguments)]
        results = list(make(g, *parameters))
        self.subgraphs.append(Subgraph(g.ops, parameters, results))
        return len(self.subgraphs) - 1, results

    def branch(self, condition, then, otherwise, *arguments):
        first, results = self.define(then, arguments)
        second, _ = self.define(otherwise, arguments)
        settings = options("If", thenSubgraphIndex=first, elseSubgraphIndex=second)
        return self.many("IF", [condition, *arguments], [*map(declared, results)], settings)

    def loop(self, goes_on, body, *values):
        test, _ = self.define(lambda g, *now: [goes_on(g, *now)], values)
        turn, _ = self.define(body, values)
        settings = options("While", condSubgraphIndex=test, bodySubgraphIndex=turn)
        return self.many("WHILE", values, [*map(declared, values)], settings)

    def repeat(self, count, body, *values):
        """`body` takes the number of the turn before the values."""

        def turn(g, i, n, *now):
            return [g("ADD", i, 1), n, *body(g, i, *now)]

        return self.loop(lambda g, i, n, *_: g.less(i, n), turn, const(0), count, *values)[2:]

    def less(self, a, b):
        return self("LESS", a, b, result=out(BOOL))

    def flat(self, x):
        return self("RESHAPE", x, [-1])

    def total(self, x):
        return self("SUM", self.flat(x), [0], settings=options("Reducer"))

    def flags(self, x):
        return self("CAST", self.less(const(0, F32), x), result=out(I32))

    def count(self, x):
        """How many elements are positive."""
        return self.total(self.flags(x))

    def is_positive(self, x):
        return self.less(const(0, F32), self.total(x))

    def variable(self, name):
        resource, find = handle(name)
        self.ops.append(find)
        return resource

    def read(self, resource):
        return self("READ_VARIABLE", resource, result=out())

    def assign(self, resource, value):
        self.many("ASSIGN_VARIABLE", [resource, value], [])

    def start_variables(self, **values):
        def assign_all(g):
            for name, value in values.items():
                g.assign(g.variable(name), const(value, F32))
            return []

        index, _ = self.define(assign_all, [])
        self.many("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=index))


def declared(tensor):
    return like(tensor).but(shape=tensor.shape, signature=tensor.signature)


def slices(g):
    flat, count = g.flat(g.x), g.count(g.x)
    head = g("SLICE", flat, [0], g.pack(count))
    return [head, g.part(flat, g.pack(g("NEG", count)), [1000], [2]), g.shape(head)]


def reshaped(g):
    count = g("ADD", g.count(g.x), 1)
    return [g("RESHAPE", g("TILE", g.x, g.pack(count, 1)), g.pack(count, -1))]


def ranges(g):
    count = g.count(g.x)
    limit = g("ADD", g("ABS", g.total(g.x)), const(1, F32))
    return [g("RANGE", 0, count, 1), g("RANGE", const(0.5, F32), limit, const(0.25, F32))]


def strided(g):
    flat, step = g.flat(g.x), g.pack(g("ADD", g.count(g.x), 1))
    return [g.part(flat, [0], [0], each, beginMask=1, endMask=1) for each in (step, g("NEG", step))]


def stepped_range(g):
    count = g.count(g.x)
    return [g("RANGE", 0, 40, g("ADD", count, 1)), g("RANGE", 30, count, g("SUB", -1, count))]


def top_k(g):
    return g.many("TOPK_V2", [g.flat(g.x), g.count(g.x)], [out(), out(I32)])


def filled(g):
    shape = g.pack(g.count(g.x), 3)
    row = g("GATHER", g.x, 0, settings=options("Gather"))
    return [g("FILL", shape, g.total(g.x), result=out()), g("BROADCAST_TO", row, shape)]


def padded(g):
    count = g.count(g.x)
    return [g("PAD", g.x, g.pack(g.pack(count, 1), g.pack(0, count)))]


def resized(g):
    picture, size = g("RESHAPE", g.x, [1, -1, 3, 1]), g.pack(g("ADD", g.count(g.x), 2), 5)
    return [
        g("RESIZE_BILINEAR", picture, size, settings=options("ResizeBilinear")),
        g("RESIZE_NEAREST_NEIGHBOR", picture, size, settings=options("ResizeNearestNeighbor")),
    ]


def split_and_one_hot(g):
    count = g.count(g.x)
    sizes, settings = g.pack(count, -1), options("SplitV", numSplits=2)
    parts = g.many("SPLIT_V", [g.flat(g.x), sizes, const(0)], [out(), out()], settings)
    operands = [g.flags(g.x), g("ADD", count, 1), const(1, F32), const(0, F32)]
    return [*parts, g("ONE_HOT", *operands, settings=options("OneHot", axis=-1), result=out())]


def segments(g):
    ids = g("CUMSUM", g.flags(g.flat(g.x)), 0, settings=options("Cumsum", exclusive=True))
    return [g("SEGMENT_SUM", g.flat(g.x), ids)]


def masked(g):
    places = g("WHERE", g.less(g.x, const(0, F32)), result=out(I64))
    return [places, g("EXP", g("GATHER_ND", g.x, places))]


def distinct(g):
    rounded = g("CAST", g.flat(g.x), result=out(I32))
    values, inverse = g.many("UNIQUE", [rounded], [out(I32), out(I32)], options("Unique"))
    return [g("MUL", values, values), inverse]


def detections(g):
    joined = g("CONCATENATION", g.x, g.x, settings=options("Concatenation", axis=1))
    boxes, scores = (
        g.part(joined, [0, 0], [1000, 4]),
        g("SUM", g.x, [1], settings=options("Reducer")),
    )
    operands = [boxes, scores, g.count(g.x), const(0.1, F32), const(-1, F32)]
    chosen, count = g.many("NON_MAX_SUPPRESSION_V4", operands, [out(I32), out(I32)])
    kept = g("GATHER", scores, g("SLICE", chosen, [0], g.pack(count)), settings=options("Gather"))
    results = [out(I32), out(), out(I32)]
    return [kept, *g.many("NON_MAX_SUPPRESSION_V5", [*operands, const(0.5, F32)], results)]


def quantized_slice(g):
    codes = g("QUANTIZE", g.flat(g.x), result=out("i8"))
    head = g("SLICE", codes, [0], g.pack(g.count(g.x)))
    return [head, g("DEQUANTIZE", head, result=out())]


def branches(g):
    def turned(g, x):
        return [g("TRANSPOSE", x, [1, 0]), const([1, 2])]

    return g.branch(g.is_positive(g.x), turned, lambda g, x: [g.flat(x), g.shape(x)], g.x)


def cut_in_a_branch_that_shapes_decide(g):
    few = g.less(g.size(g.x, 0), 3)
    return g.branch(
        few, lambda g, x: [g("RANGE", 0, g.count(x), 1)], lambda g, x: [g.flags(g.flat(x))], g.x
    )


def doubling(g):
    start = g("ADD", g("ABS", g.x), const(0.5, F32))
    return g.loop(
        lambda g, x: g.less(g.total(x), const(50, F32)), lambda g, x: [g("ADD", x, x)], start
    )


def recurrent_cell(g):
    def step(g, i, x, state, kernel):
        row = g("SLICE", x, g.pack(i, 0), [1, 3])
        mixed = g("FULLY_CONNECTED", state, kernel, settings=options("FullyConnected"))
        return [x, g("TANH", g("ADD", mixed, row)), kernel]

    state = const(np.zeros((1, 3)), F32)
    return g.repeat(g.size(g.x, 0), step, g.x, state, weights(F32, 3, 3))[1:2]


def growing_and_swapping(g):
    def step(g, i, p, q):
        last = g.pack(g("CAST", i, result=out()))
        return [g("NEG", q), g("CONCATENATION", p, last, settings=options("Concatenation"))]

    return g.repeat(g.count(g.x), step, g.flat(g.x), g("ABS", g.flat(g.x)))


def branch_in_loops(g):
    def element(g, j, row, total):
        value = g("GATHER", row, j, settings=options("Gather"))
        ops = [lambda g, a, b, name=name: [g(name, a, b)] for name in ("ADD", "MUL")]
        return [row, *g.branch(g.is_positive(value), *ops, total, value)]

    def each_row(g, i, x, total):
        row = g("GATHER", x, i, settings=options("Gather"))
        return [x, g.repeat(g.count(row), element, row, total)[1]]

    return g.repeat(g.size(g.x, 0), each_row, g.x, const(1, F32))[1:]


def loop_in_a_branch(g):
    def halved(g, x):
        return g.repeat(g.count(x), lambda g, i, y: [g("MUL", y, const(0.5, F32))], x)

    return g.branch(g.is_positive(g.x), halved, lambda g, x: [g("NEG", x)], g.x)


def add_to(g, resource, amount):
    g.assign(resource, g("ADD", g("MUL", g.read(resource), const(0.5, F32)), amount))


def variable_in_a_loop(g):
    def step(g, i, x):
        add_to(g, g.variable("total"), g("MUL", g.total(x), g.read(g.variable("factor"))))
        return [x]

    g.start_variables(total=1, factor=0.25)
    before = g.read(g.variable("total"))
    g.repeat(g.count(g.x), step, g.x)
    return [before, g.read(g.variable("total"))]


def variable_in_a_branch(g):
    def add(g, x):
        add_to(g, g.variable("total"), g.total(x))
        return [g("NEG", x)]

    g.start_variables(total=1)
    by_data = g.branch(g.is_positive(g.x), add, lambda g, x: [g("ABS", x)], g.x)
    by_shape = g.branch(g.less(g.size(g.x, 0), 3), add, lambda g, x: [g("ABS", x)], g.x)
    return [*by_data, *by_shape, g.read(g.variable("total"))]


def variable_that_ends_a_loop(g):
    def step(g, turns):
        level = g.variable("level")
        g.assign(level, g("SUB", g.read(level), const(1, F32)))
        return [g("ADD", turns, 1)]

    g.start_variables(level=2)
    level = g.variable("level")
    g.assign(level, g("ADD", g.read(level), g.total(g("ABS", g.x))))
    return g.loop(lambda g, _: g.is_positive(g.read(g.variable("level"))), step, const(0))


def variable_that_a_branch_in_a_loop_only_reads(g):
    def grow(g, x):
        add_to(g, g.variable("total"), g.read(g.variable("amount")))
        return [x]

    def early(g, x, i):
        return g.branch(g.less(i, 2), grow, lambda g, x: [g("NEG", x)], x)

    def step(g, i, x):
        return g.branch(g.is_positive(x), early, lambda g, x, _: [g("ABS", x)], *early(g, x, i), i)

    g.start_variables(total=1, amount=3)
    # The first run has no turns.
    turns = g("CAST", g.less(const(3, F32), g.read(g.variable("amount"))), result=out(I32))
    (y,) = g.repeat(g("MUL", turns, g.count(g.x)), step, g.x)
    add_to(g, g.variable("amount"), const(2, F32))
    return [y, g.read(g.variable("total"))]


def handle_through_a_loop(g):
    def step(g, i, resource):
        add_to(g, resource, g("CAST", i, result=out()))
        return [resource]

    g.start_variables(total=1)
    g.repeat(g.count(g.x), step, g.variable("total"))
    return [g.read(g.variable("total"))]


def variable_tensor_in_a_loop(g):
    def step(g, i, x, _):
        row = g("SLICE", x, g.pack(i, 0), [1, 3], result=Tensor(F32, (1, 3)))
        cell = [weights(F32, 3, 3), weights(F32, 3, 3), weights(F32, 3)]
        state, settings = Tensor(F32, (1, 3), role="variable"), options("RNN")
        return [x, g("RNN", row, *cell, state, settings=settings, result=Tensor(F32, (1, 3)))]

    return g.repeat(g.size(g.x, 0), step, g.x, const(np.zeros((1, 3)), F32))[1:]


SIZED = [
    slices,
    reshaped,
    ranges,
    strided,
    stepped_range,
    top_k,
    filled,
    padded,
    resized,
    split_and_one_hot,
    segments,
    masked,
    distinct,
    detections,
    quantized_slice,
]
REGIONS = [
    branches,
    cut_in_a_branch_that_shapes_decide,
    doubling,
    recurrent_cell,
    growing_and_swapping,
    branch_in_loops,
    loop_in_a_branch,
]
STATEFUL = [
    variable_in_a_loop,
    variable_in_a_branch,
    variable_that_ends_a_loop,
    variable_that_a_branch_in_a_loop_only_reads,
    handle_through_a_loop,
]
MODELS = [*SIZED, *REGIONS, *STATEFUL, variable_tensor_in_a_loop]


def content_of(make):
    """The file of the model whose outputs are `make(g)`."""

    def subgraphs():
        g = Function([None])
        outputs = list(make(g))
        return [Subgraph(g.ops, [g.x], outputs), *g.subgraphs[1:]]

    return model_bytes(*collect(subgraphs))
