"""What the reader cannot run, and damaged files, get one message that names the cause."""

import json

import pytest
from harness import BUILD, tenon

from .case import BOOL, F32, TANH, case, const, out, rand, weights
from .cases import CASES
from .cases_stateful import handle, loop
from .generator import Op, Subgraph, describe, model_bytes, options, serialise, table


def test_all_unknown_ops_are_named_at_once_with_their_nodes(saved):
    x = rand(F32, 4)
    names = ["HASHTABLE", "RELU", "SKIP_GRAM", "HASHTABLE", "FlexErf"]
    ops = [Op(name, [x], [out().but(name=f"n{index}")]) for index, name in enumerate(names)]
    ops.append(Op("IF", [const([1], BOOL)], [out()], options("If", thenSubgraphIndex=1)))
    model = describe(
        Subgraph(ops), Subgraph([Op("LSH_PROJECTION", [x], [out().but(name="inner")])])
    )
    model.operatorCodes.append(table("OperatorCode", deprecatedBuiltinCode=127, builtinCode=999))
    model.subgraphs[0].operators.append(table("Operator", opcodeIndex=len(model.operatorCodes) - 1))
    assert (
        'HASHTABLE (node "n0" and 1 more), SKIP_GRAM (node "n2"), custom op FlexErf (node "n4"), '
        'builtin 999 (node "operator 6"), LSH_PROJECTION (node "inner")'
    ) in tenon("plan", saved(serialise(model)), status=1).stderr


def test_info_shows_a_model_that_cannot_run(saved):
    x = rand(F32, 4)
    first, second, third = out(), out(), out()
    ops = [
        Op("FlexErf", [x], [first]),
        Op("LSH_PROJECTION", [first], [second]),
        Op("ADD", [second, const([1, 2]).but(dtype="string", name="words")], [third]),
        Op("MUL", [third, rand(F32, 2, 3).but(dtype="string", name="text")], [out()]),
    ]
    info = json.loads(tenon("info", saved(serialise(describe(Subgraph(ops)))), "--json").stdout)
    assert list(info["ops"]) == ["FlexErf", "LSH_PROJECTION", "ADD", "MUL"]
    assert (info["inputs"][1]["type"], info["inputs"][1]["shape"]) == ("unknown", [2, 3])
    reasons = {entry["op"]: entry["reason"] for entry in info["unsupported"]}
    assert set(reasons) == {None, *info["ops"]}
    assert '"words" has type STRING' in reasons["ADD"] and '"text"' in reasons[None]


def one_op(name, inputs, settings=None, output=None):
    return case(name, "", inputs, (output or out()).but(name="culprit"), settings).subgraphs


def dense(kernel, x=None, **settings):
    inputs = [x or rand(F32, 1, 4), kernel, None]
    return one_op("FULLY_CONNECTED", inputs, options("FullyConnected", **settings))


def unset_variable():
    resource, find = handle("memory")
    return [Subgraph([find, Op("READ_VARIABLE", [resource], [out().but(name="culprit")])])]


class SoftmaxOptionsT:
    """As a later schema might write them: with a field after beta."""

    def Pack(self, builder):
        builder.StartObject(2)
        builder.PrependFloat32Slot(0, 1, 0)
        builder.PrependInt32Slot(1, 7, 0)
        return builder.EndObject()


CUSTOM = table("QuantizationParameters", detailsType=1, details=table("CustomQuantization"))
REFUSALS = {
    "FULLY_CONNECTED: weights_format 1": dense(weights(F32, 4, 4), weightsFormat=1),
    "FULLY_CONNECTED: fused_activation_function TANH": dense(
        weights(F32, 4, 4), fusedActivationFunction=TANH
    ),
    "has 60 of its 64 bytes": dense(weights(F32, 4, 4).but(stored=bytes(60))),
    "has 3 scales": dense(weights("i8", 4, 4).but(scale=[1, 1, 1])),
    "has scale -1": dense(weights("i8", 4, 4).but(scale=-1)),
    "custom or multi-axis": dense(weights("i8", 4, 4).but(fields={"quantization": CUSTOM})),
    "external_buffer": dense(weights(F32, 4, 4).but(fields={"externalBuffer": 1})),
    "has type STRING": one_op("ADD", [rand(F32, 2), const([1, 2]).but(dtype="string")]),
    "CONV_2D: a window of 1 has stride 0": one_op(
        "CONV_2D", [rand(F32, 1, 2, 2, 1), weights(F32, 1, 1, 1, 1)], options("Conv2D")
    ),
    "RESIZE_BILINEAR: align_corners and half_pixel_centers": one_op(
        "RESIZE_BILINEAR",
        [rand(F32, 1, 2, 2, 1), const([4, 4])],
        options("ResizeBilinear", alignCorners=True, halfPixelCenters=True),
    ),
    "field 1, which is newer than": one_op("SOFTMAX", [rand(F32, 2)], SoftmaxOptionsT()),
    "has type COMPLEX64": one_op("NEG", [const([1j], "complex64")]),
    "ADD: input 1 is missing": one_op("ADD", [rand(F32, 2)]),
    "MEAN: there is no axis 2 in rank 2": one_op("MEAN", [rand(F32, 2, 2), const([2])]),
    "BITCAST: the last axis must have the 2 parts": one_op("BITCAST", [rand("int16", 3)]),
    "REDUCE_MAX: its input and output must have one scale": one_op(
        "REDUCE_MAX", [rand("i8", 4), const([0])], output=out("i8", -9, 9)
    ),
    "IF: subgraph 0 calls itself": one_op("IF", [const([1], BOOL)], options("If")),
    'variable "/memory" is read before it has a value': unset_variable(),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_the_cause_and_the_node(cause, saved):
    message = tenon("bench", saved(model_bytes(*REFUSALS[cause])), status=1).stderr
    assert cause in message and "culprit" in message


def test_an_initialiser_that_never_ends_is_refused(saved):
    main, *called = loop(1, step=0)
    main.ops[0].inputs[1] = const([1, 2, 3], F32)
    once = Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=3))
    entry = Subgraph([once, Op("NEG", [rand(F32, 2)], [out()])])
    content = model_bytes(entry, *called, Subgraph(main.ops, outputs=[]))
    result = tenon("bench", saved(content), status=1, timeout=120)
    assert "WHILE: loops and calls unroll to more than" in result.stderr


def test_info_shows_a_model_whose_loop_cannot_run(saved):
    subgraphs = loop(5)
    subgraphs[2].ops[1] = Op("FlexErf", subgraphs[2].ops[1].inputs, subgraphs[2].ops[1].outputs)
    path = saved(model_bytes(*subgraphs))
    info = json.loads(tenon("info", path, "--json").stdout)
    assert list(info["ops"]) == ["WHILE"]
    assert [entry["op"] for entry in info["unsupported"]] == ["FlexErf"]
    assert "FlexErf" in tenon("info", path).stdout


def test_a_truncated_file_says_so(saved):
    content = model_bytes(*dense(weights(F32, 4, 4)))
    for size in (8, len(content) // 2, len(content) - 8):
        assert "truncated or damaged" in tenon("info", saved(content[:size]), status=1).stderr


def test_damaged_files_run_or_are_refused_with_a_message(saved):
    # The last case of each op, and those with storage or options that have a parser of their own.
    chosen = {case.subgraphs[0].ops[-1].name: case for case in CASES if "all-" not in case.name}
    chosen |= {case.name: case for case in CASES if "DENSIFY" in case.name or "int4" in case.name}
    paths = [saved(model_bytes(*case.subgraphs), case.name) for case in chosen.values()]
    rounds, driver = 150, (BUILD / "tests/bin/tflite-driver",)
    result = tenon("damage", rounds, *paths, command=driver, timeout=600)
    ran, refused = map(int, result.stdout.split())
    assert ran + refused == 2 * rounds * len(paths)
    assert ran > len(paths) and refused > rounds * len(paths)


@pytest.mark.parametrize(
    ("shape", "cause"), [((-2, -3), "a negative size"), ((-(2**30),) * 3, "too many elements")]
)
def test_a_constant_with_negative_sizes_is_refused(shape, cause, saved):
    constant = const([1] * 6, F32).but(shape=shape, stored=bytes(24))
    content = model_bytes(Subgraph([Op("ADD", [rand(F32, 1), constant], [out()])]))
    assert cause in tenon("bench", saved(content), status=1).stderr
