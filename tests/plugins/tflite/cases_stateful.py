"""Cases of the recurrent ops, variables and control flow. Each is also run over several steps."""

from .case import (
    BOOL,
    F32,
    I32,
    NONE,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    RNG,
    TANH,
    Case,
    bias_for,
    case,
    collect,
    const,
    dynamic_range,
    given,
    holding,
    like,
    out,
    rand,
    variable,
    weights,
)
from .generator import Op, Subgraph, Tensor, options

BATCH, STEPS, DEPTH, UNITS = 2, 3, 5, 8
LSTM_FORMS = {
    "plain": set(),
    "cifg": {"cifg"},
    "peephole": {"peephole"},
    "projection": {"projection"},
    "norm": {"norm"},
    "all": {"cifg", "peephole", "projection", "norm"},
}


def sequence(kind, time_major, depth=DEPTH):
    return rand(kind, *((STEPS, BATCH) if time_major else (BATCH, STEPS)), depth, low=-1, high=1.2)


def width_of(form):
    # TFLite's integer kernel applies only as many peepholes as it has outputs.
    return 6 if "projection" in form and "peephole" not in form else UNITS


def per_gate(form, make):
    return [None if gate == 0 and "cifg" in form else make() for gate in range(4)]


def lstm_weights(form, kind=F32, depth=DEPTH, integer=False):
    """The 17 inputs from the input weights to the projection's bias."""

    def bias(count=UNITS):
        if integer:
            return const(RNG.integers(-3000, 3000, count)).but(scale=1e-5)
        return weights(F32, count)

    peepholes = [None] * 3
    if "peephole" in form:
        peepholes = per_gate(form, lambda: weights("i16" if integer else kind, UNITS))[:3]
    projection = [None] * 2
    if "projection" in form:
        projection = [weights(kind, width_of(form), UNITS), bias(width_of(form))]
    return [
        *per_gate(form, lambda: weights(kind, UNITS, depth)),
        *per_gate(form, lambda: weights(kind, UNITS, width_of(form))),
        *peepholes,
        *per_gate(form, bias),
        *projection,
    ]


def lstm_state(form):
    return [variable(out(), BATCH, width_of(form)), variable(out(), BATCH, UNITS)]


def layer_norms(form, kind=F32):
    return per_gate(form, lambda: weights(kind, UNITS, limit=1)) if "norm" in form else [None] * 4


def float_lstms():
    for label, form in LSTM_FORMS.items():
        cell = dict(fusedActivationFunction=TANH)
        if label == "all":
            cell |= dict(cellClip=0.4, projClip=0.3)
        rest = [*lstm_weights(form), *lstm_state(form), *layer_norms(form)]
        yield case("LSTM", label, [rand(F32, BATCH, DEPTH), *rest], out(), options("LSTM", **cell))
        for time_major in (False, True):
            settings = options("UnidirectionalSequenceLSTM", timeMajor=time_major, **cell)
            inputs = [sequence(F32, time_major), *rest]
            yield case(
                "UNIDIRECTIONAL_SEQUENCE_LSTM", f"{label}-{time_major}", inputs, out(), settings
            )
    form = LSTM_FORMS["peephole"]
    for activation in (RELU, RELU6):
        inputs = [rand(F32, BATCH, DEPTH), *lstm_weights(form), *lstm_state(form)]
        settings = options("LSTM", fusedActivationFunction=activation)
        yield case("LSTM", f"activation-{activation}", inputs, out(), settings)
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
    inputs = [sequence(F32, False), *lstm_weights(form, "i8"), *lstm_state(form)]
    yield dynamic_range("UNIDIRECTIONAL_SEQUENCE_LSTM", "i8", inputs, out(), settings)
    inputs = [sequence(F32, False), *lstm_weights(form), *lstm_state(form)]
    inputs[5:9] = [weights(F32, UNITS) for _ in range(4)]
    settings = options(
        "UnidirectionalSequenceLSTM", fusedActivationFunction=TANH, diagonalRecurrentTensors=True
    )
    yield case("UNIDIRECTIONAL_SEQUENCE_LSTM", "diagonal", inputs, out(), settings)


def integer_lstms():
    hidden = out("i8", -0.9, 1.1)
    for label, form in LSTM_FORMS.items():
        state = [
            variable(hidden, BATCH, width_of(form)),
            variable(Tensor("int16", scale=2**-12), BATCH, UNITS),
        ]
        rest = [*lstm_weights(form, "i8", integer=True), *state, *layer_norms(form, "i16")]
        inner = [Tensor("int16", scale=RNG.uniform(1e-4, 2e-4)) for _ in range(4)]
        inner.append(out("i8", -1, 0.9) if "projection" in form else like(hidden))
        cell = dict(fusedActivationFunction=TANH, cellClip=0.8 if label == "all" else 0)
        inputs, settings = [rand("i8", BATCH, DEPTH), *rest], options("LSTM", **cell)
        yield case("LSTM", f"i8-{label}", inputs, like(hidden), settings, intermediates=inner)
        time_major = label == "cifg"
        yield case(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            f"i8-{label}",
            [sequence("i8", time_major), *rest],
            like(hidden),
            options("UnidirectionalSequenceLSTM", timeMajor=time_major, **cell),
            intermediates=inner,
        )


def basic_lstms():
    settings = options("LSTM", fusedActivationFunction=TANH, kernelType=1)
    unit = Tensor("uint8", scale=1 / 128, zero_point=128)
    for kind, data, cell in ((F32, out(), out()), ("u8", unit, Tensor("int16", scale=2**-11))):
        x, hidden, memory = (
            holding(tensor, RNG.uniform(-1, 1, (BATCH, size)))
            for tensor, size in ((data, DEPTH), (data, UNITS), (cell, UNITS))
        )
        kernel = weights(kind, 4 * UNITS, DEPTH + UNITS)
        outputs = [like(data), like(cell), like(data), like(cell)]
        inputs = [x, hidden, kernel, bias_for(x, kernel, 4 * UNITS), memory]
        op = Op("LSTM", inputs, outputs, settings)
        yield Case(f"LSTM-basic-{kind}", [Subgraph([op], outputs=outputs[:2])])


def bidirectional_variants():
    """Layouts, merged outputs and auxiliary inputs. Batch-major is no oracle for the last two:
    TFLite's merged LSTM reads the wrong state there, and its stacked RNN the wrong input."""
    for time_major, merge, aux in (
        (0, 0, None),
        (1, 1, None),
        (1, 0, "weighted"),
        (1, 1, "stacked"),
    ):
        outputs = [out()] if merge else [out(), out()]
        common = dict(fusedActivationFunction=TANH, timeMajor=time_major, mergeOutputs=merge)
        aux_input = aux and sequence(F32, time_major)
        yield f"{time_major}{merge}-{aux}", sequence(F32, time_major), aux_input, outputs, common


def bidirectional():
    for label, x, aux, outputs, common in bidirectional_variants():
        weighted = "weighted" in label
        form = {"peephole"} if aux else {"projection"}
        inputs = [x, *lstm_weights(form), *lstm_weights(form), *lstm_state(form), *lstm_state(form)]
        inputs += [aux, *(weights(F32, UNITS, DEPTH) if weighted else None for _ in range(8))]
        settings = options("BidirectionalSequenceLSTM", **common)
        yield case("BIDIRECTIONAL_SEQUENCE_LSTM", label, inputs, outputs, settings)
        inputs = [x, *rnn_operands(), *rnn_operands()]
        inputs += [aux, *(weights(F32, UNITS, DEPTH) if weighted else None for _ in range(2))]
        settings = options("BidirectionalSequenceRNN", **common)
        yield case("BIDIRECTIONAL_SEQUENCE_RNN", label, inputs, outputs, settings)


def rnn_operands(kind=F32):
    matrices = [weights(kind, UNITS, DEPTH), weights(kind, UNITS, UNITS)]
    return [*matrices, weights(F32, UNITS), variable(out(), BATCH, UNITS)]


def rnns():
    x = rand(F32, BATCH, DEPTH)
    for activation in (NONE, RELU, RELU_N1_TO_1, TANH):
        settings = options("RNN", fusedActivationFunction=activation)
        yield case("RNN", activation, [x, *rnn_operands()], out(), settings)
    yield dynamic_range("RNN", "i8", [x, *rnn_operands("i8")], out(), settings)
    for time_major in (False, True):
        settings = options("SequenceRNN", timeMajor=time_major, fusedActivationFunction=RELU)
        inputs = [sequence(F32, time_major), *rnn_operands()]
        yield case("UNIDIRECTIONAL_SEQUENCE_RNN", time_major, inputs, out(), settings)


def svdfs():
    memory = 3
    for rank in (1, 2):
        filters = rank * UNITS
        settings = options("SVDF", rank=rank, fusedActivationFunction=RELU)
        matrices = [weights(F32, filters, DEPTH), weights(F32, filters, memory)]
        inputs = [rand(F32, BATCH, DEPTH), *matrices, weights(F32, UNITS) if rank == 2 else None]
        yield case(
            "SVDF", rank, [*inputs, variable(out(), BATCH, filters * memory)], out(), settings
        )
        state = variable(out("i16", -16, 16), BATCH, filters * memory)
        matrices = [weights("i8", filters, DEPTH), weights("i16", filters, memory)]
        inputs = [rand("i8", BATCH, DEPTH), *matrices, const(RNG.integers(-1e7, 1e7, UNITS)), state]
        yield case("SVDF", f"i8-{rank}", inputs, out("i8", -2, 2), settings)


def handle(name):
    resource = Tensor("resource")
    return resource, Op(
        "VAR_HANDLE", [], [resource], options("VarHandle", container="", sharedName=name)
    )


def resource_variables():
    """A running total, which an initialising subgraph starts at 1, 2, 3."""
    (total, find_total), (start, find_start) = handle("total"), handle("total")
    before, after, again = (Tensor(F32, (3,)) for _ in range(3))
    ops = [
        Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1)),
        find_total,
        Op("READ_VARIABLE", [total], [before]),
        Op("ADD", [before, rand(F32, 3)], [after], options("Add")),
        Op("ASSIGN_VARIABLE", [total, after], []),
        Op("READ_VARIABLE", [total], [again]),
    ]
    init = Subgraph([find_start, Op("ASSIGN_VARIABLE", [start, const([1, 2, 3], F32)], [])])
    yield Case("READ_VARIABLE-running-total", [Subgraph(ops, outputs=[before, again]), init])


def function(name):
    """A subgraph of one binary op on vectors of 3."""
    a, b, result = (Tensor(F32, (3,)) for _ in range(3))
    return Subgraph([Op(name, [a, b], [result], options(name.title()))], inputs=[a, b])


def loop(limit, step=1):
    """Multiplies a vector by -1.5 for each count below `limit`."""
    count, vector = Tensor(I32, (1,)), Tensor(F32, (3,))
    test = Op("LESS", [count, const([limit])], [Tensor(BOOL, (1,))])
    body = [
        Op("ADD", [count, const([step])], [count.but()], options("Add")),
        Op("MUL", [vector, const(-1.5, F32)], [vector.but()], options("Mul")),
    ]
    settings = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    main = Op("WHILE", [const([0]), rand(F32, 3)], [count.but(), vector.but()], settings)
    return [
        Subgraph([main]),
        Subgraph([test], [count, vector]),
        Subgraph(body, [count, vector], [op.outputs[0] for op in body]),
    ]


def control_flow():
    operands = [rand(F32, 3), rand(F32, 3)]
    branches = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    for label, condition in (("then", const([1], BOOL)), ("else-by-input", given([0], BOOL))):
        main = Subgraph([Op("IF", [condition, *operands], [Tensor(F32, (3,))], branches)])
        yield Case(f"IF-{label}", [main, function("ADD"), function("MUL")])
    for limit in (0, 5):
        yield Case(f"WHILE-{limit}", loop(limit))
    settings = options("StableHLOComposite", name="test.sub", decompositionSubgraphIndex=1)
    settings.compositeAttributes = [0]
    main = Subgraph([Op("STABLEHLO_COMPOSITE", operands, [Tensor(F32, (3,))], settings)])
    yield Case("STABLEHLO_COMPOSITE-sub", [main, function("SUB")])


CASES = collect(
    float_lstms,
    integer_lstms,
    basic_lstms,
    bidirectional,
    rnns,
    svdfs,
    resource_variables,
    control_flow,
)
