"""Ops that exporters spell out become one node with the same result."""

import json
from collections import Counter

import numpy as np
import pytest
from gpu_runs import require_device
from harness import BUILD, HOST_BACKEND, run_model, tenon
from onnx import TensorProto

from .support import ints, model_of, node, peer_outputs, real, save

SAMPLE = ("--plugin", BUILD / "lib/tenon-examples/libtenon-sample.so", "--backend", "sample")
HOST = ("--backend", HOST_BACKEND)
NUMBERS = {
    "zero": 0,
    "half": 0.5,
    "one": 1,
    "two": 2,
    "three": 3,
    "root_two": 2**0.5,
    "cubic": 0.044715,
    "slope": (2 / np.pi) ** 0.5,
    "epsilon": 0.01,
    "scale": 0.6,
    "minus_infinity": -np.inf,
    "penalty": -1e4,
}
B, H, S, T, D = 2, 4, 5, 9, 8
SHAPES = {
    "last": ints(-1),
    "third": ints(2),
    "start": ints(0),
    "middle": ints(D // 2),
    "end": ints(2**62),
    "second": ints(1),
    "every_other": ints(2),
    "q_heads": ints(B, H, S, D),
    "merged_q": ints(B * H, S, D),
    "merged_k": ints(B * H, T, D),
    "merged_scores": ints(B * H, S, T),
    "split_scores": ints(B, H, S, T),
    "split_y": ints(B, H, S, D),
    "repeated": ints(B, 2, H // 2, T, D),
    "all_heads": ints(B, H, T, D),
}
# The first query sees no key.
SEEN = (real(B, 1, S, T) > -0.5) & (np.arange(S) > 0)[:, None]
INPUTS = {
    "x": real(2, 4, 9),
    "q": real(B, S, H, D),
    "k": real(B, T, H, D),
    "v": real(B, T, H, D, seed=1),
    "few_k": real(B, 2, T, D),
    "few_v": real(B, 2, T, D, seed=1),
    "seen": SEEN,
    "hidden": ~SEEN,
    "mask": np.where(SEEN, 0, -np.inf),
    "bias": real(H, S, T),
    "positions": real(B, S, T, H),
    "cos": np.cos(real(B, 1, S, D)),
    "sin": np.sin(real(B, 1, S, D)),
    "half_cos": np.cos(real(B, 1, S, D // 2)),
    "half_sin": np.sin(real(B, 1, S, D // 2)),
}
ATTRIBUTES = {
    "Heads": ("Transpose", {"perm": [0, 2, 1, 3]}),
    "Keys": ("Transpose", {"perm": [0, 2, 3, 1]}),
    "First": ("Transpose", {"perm": [0, 3, 1, 2]}),
    "Turn": ("Transpose", {"perm": [0, 1, 3, 2]}),
    "Turn3": ("Transpose", {"perm": [0, 2, 1]}),
    "Join": ("Concat", {"axis": -1}),
    "Halve": ("Split", {"axis": -1, "num_outputs": 2}),
    "ToDouble": ("Cast", {"to": TensorProto.DOUBLE}),
    "ToFloat": ("Cast", {"to": TensorProto.FLOAT}),
}

HEADS = "qh = Heads q; kt = Keys k; vh = Heads v;"
SCORES = HEADS + "p = MatMul qh kt; s = Mul p scale;"
MIX = "o = MatMul w vh; y = Heads o"
SOFTMAX = "w = Softmax m;" + MIX
ATTENTION = {
    "plain": SCORES + "w = Softmax s;" + MIX,
    "bert": HEADS + "p = MatMul qh kt; s = Div p root_two; m = Add s mask;" + SOFTMAX,
    "split scale and guard": HEADS
    + """qs = Mul qh scale; ks = Mul kt scale; s = MatMul qs ks; m = Add s mask;
    raw = Softmax m; bad = IsNaN raw; w = Where bad zero raw;"""
    + MIX,
    "masked_fill": SCORES + "m = Where hidden minus_infinity s;" + SOFTMAX,
    "gpt-2": SCORES + "f = Where seen s penalty; m = Add bias f;" + SOFTMAX,
    "t5": SCORES + "b = First positions; m = Add s b;" + SOFTMAX,
    "capped": SCORES + "t = Tanh s; m = Mul t three;" + SOFTMAX,
    "merged heads": """qh = Heads q; kh = Heads k; vh = Heads v; q3 = Reshape qh merged_q;
    k3 = Reshape kh merged_k; v3 = Reshape vh merged_k; kt = Turn3 k3; p = MatMul q3 kt;
    s = Reshape p split_scores; m = Add s mask; m3 = Reshape m merged_scores; w = Softmax m3;
    o3 = MatMul w v3; o = Reshape o3 split_y; y = Heads o""",
    "repeated heads": """qh = Heads q; k5 = Unsqueeze few_k third; v5 = Unsqueeze few_v third;
    kr = Expand k5 repeated; vr = Expand v5 repeated; kh = Reshape kr all_heads;
    vh = Reshape vr all_heads; kt = Turn kh; ks = Mul kt scale; s = MatMul qh ks; m = Add s mask;"""
    + SOFTMAX,
}
CENTRED = "mean = ReduceMean x last; d = Sub x mean;"
VARIANCE = "squares = Pow d two; var = ReduceMean squares last; sum = Add var epsilon;"
LAYER_NORM = CENTRED + VARIANCE + "root = Sqrt sum; n = Div d root; g = Mul n gamma; y = Add g beta"
GELU = "u = Div x root_two; e = Erf u; f = Add e one; g = Mul x f; y = Mul g half"
ROTARY = """h = Heads q; a = Slice h start middle last; b = Slice h middle end last; n = Neg b;
t = Join n a; along = Mul h cos; across = Mul t sin; y = Add along across"""
INTERLEAVED = """h = Heads q; a = Slice h start end last every_other;
b = Slice h second end last every_other; n = Neg b; n1 = Unsqueeze n last; a1 = Unsqueeze a last;
pairs = Join n1 a1; t = Reshape pairs q_heads; along = Mul h cos; across = Mul t sin;
y = Add along across"""
JOINED = """h = Heads q; a,b = Halve h; ac = Mul a half_cos; bs = Mul half_sin b; left = Sub ac bs;
bc = Mul b half_cos; as = Mul a half_sin; right = Add as bc; y = Join left right"""
FLAX = """mean = ReduceMean x last; xx = Mul x x; moment = ReduceMean xx last; mm = Mul mean mean;
raw = Sub moment mm; var = Max zero raw; sum = Add var epsilon; root = Sqrt sum;
r = Reciprocal root; f = Mul r gamma; d = Sub x mean; g = Mul d f; y = Add g beta"""
THROUGH_F64 = (
    CENTRED
    + """w = ToDouble d; squares = Pow w two_f64; var = ReduceMean squares last;
    sum = Add var epsilon_f64; root = Sqrt sum; n = Div w root; back = CastLike n x;
    g = Mul back gamma; y = Add g beta"""
)
FORMS = {
    "rotary": ("rotary", ROTARY),
    "interleaved rotary": ("rotary", INTERLEAVED),
    "rotary by halves": ("rotary", JOINED),
    "flax": ("layer_norm", FLAX),
    **{name: ("attention", text) for name, text in ATTENTION.items()},
    "layer norm": ("layer_norm", LAYER_NORM),
    "centred twice": ("layer_norm", "e = Sub x mean;" + LAYER_NORM.replace("Div d", "Div e")),
    "keras": (
        "layer_norm",
        CENTRED
        + VARIANCE
        + """root = Sqrt sum; r = Reciprocal root; f = Mul r gamma; a = Mul x f;
        b = Mul mean f; c = Sub beta b; y = Add a c""",
    ),
    "llama": (
        "rms_norm",
        """w = ToFloat x; squares = Pow w two_f32; var = ReduceMean squares last;
        sum = Add var epsilon_f32; root = Sqrt sum; r = Reciprocal root; n = Mul w r;
        back = CastLike n x; y = Mul gamma back""",
    ),
    "gelu": ("activation", GELU),
    "gelu by tanh": (
        "activation",
        """h = Mul x half; cube = Pow x three; c = Mul cube cubic; a = Add x c; u = Mul a slope;
        t = Tanh u; f = Add t one; y = Mul h f""",
    ),
}


def spelt(text, dtype=np.float32, outputs="y", given=INPUTS):
    """A model of statements such as "y = Add a b", whose node is named "y"; and its inputs."""
    nodes = []
    for statement in text.split(";"):
        name, _, op, *operands = statement.split()
        op, attributes = ATTRIBUTES.get(op, (op, {}))
        nodes.append(node(op, " ".join(operands), name.replace(",", " "), name=name, **attributes))
    read = {name for each in nodes for name in each.input}
    inputs = {
        name: x if x.dtype == bool else x.astype(dtype) for name, x in given.items() if name in read
    }
    constants = {name: dtype(number) for name, number in NUMBERS.items()} | SHAPES
    constants |= {"gamma": real(9).astype(dtype), "beta": real(9, seed=1).astype(dtype)}
    constants |= {"two_f32": np.float32(2), "epsilon_f32": np.float32(0.01)}
    constants |= {"two_f64": np.float64(2), "epsilon_f64": np.float64(0.01)}
    constants = {name: value for name, value in constants.items() if name in read}
    return model_of(nodes, inputs, constants, outputs), inputs


def planned(path, *options):
    return list(json.loads(tenon("plan", path, "--json", *options).stdout).values())


def checked_plan(model, inputs, directory, *options):
    """The plan's nodes, once the outputs, with any NaN, are those of ONNX Runtime."""
    path = save(model, directory)
    outputs = run_model(path, inputs.values(), directory, *options)
    for actual, expected in zip(outputs, peer_outputs(model, inputs), strict=True):
        tolerance = 2e-3 if expected.dtype == np.float16 else 1e-5
        np.testing.assert_allclose(actual, expected, tolerance, tolerance)
    return planned(path, *options)


def ops_of(plan):
    return Counter(entry["op"] for entry in plan)


def pinning(directory, plan):
    path = directory / "plan.json"
    path.write_text(json.dumps({f"{number}_node": entry for number, entry in enumerate(plan)}))
    return "--plan", path


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("form", FORMS)
def test_a_form_becomes_one_node(form, dtype, tmp_path):
    composite, text = FORMS[form]
    ops = ops_of(checked_plan(*spelt(text, dtype), tmp_path, *HOST))
    assert ops[composite] == 1
    assert set(ops) <= {composite, "transpose", "reshape", "cast", "concat"}


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_only_a_norm_of_halves_leaves_f64(dtype, tmp_path):
    ops = ops_of(checked_plan(*spelt(THROUGH_F64, dtype), tmp_path))
    assert ops["layer_norm"] == (dtype == np.float16)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_onnx_s_rotary_embedding_is_one_step_on_the_host(interleaved, tmp_path):
    inputs = {"x": real(B, H, S, D), "cos": real(B, S, 3), "sin": real(B, S, 3, seed=1)}
    rotary = node(
        "RotaryEmbedding", "x cos sin", "y", interleaved=interleaved, rotary_embedding_dim=6
    )
    plan = checked_plan(model_of([rotary], inputs, {}, "y", opset=23), inputs, tmp_path, *HOST)
    assert ops_of(plan)["rotary"] == 1


@pytest.mark.parametrize(
    "options",
    [("--backend", "ref"), ("--backend", "ref", "--option", "ref.primitives=1")],
    ids=["ref", "lowered"],
)
@pytest.mark.parametrize("form", ["bert", "split scale and guard", "masked_fill", "gpt-2"])
def test_attention_keeps_its_rows_of_nan_and_of_masked_keys(form, options, tmp_path):
    model, inputs = spelt(ATTENTION[form])
    inputs["q"][1, 2, 0, 0] = np.nan
    for each in (options, HOST):
        assert ops_of(checked_plan(model, inputs, tmp_path, *each))["attention"] == 1


@pytest.mark.parametrize("form", ["bert", "split scale and guard", "masked_fill"])
def test_a_gpu_has_no_more_steps_than_for_the_nodes_apart(form, tmp_path):
    require_device("vulkan")
    model, inputs = spelt(ATTENTION[form])
    gpu = ("--backend", "vulkan", "--strict")
    assert ops_of(checked_plan(model, inputs, tmp_path, *gpu))["attention"] == 1
    path = tmp_path / "model.onnx"
    pin = pinning(tmp_path, [{"source": ["m"], "dispatch": "vulkan"}])

    def steps(*options):
        trace = tmp_path / "trace.json"
        run_model(path, inputs.values(), tmp_path, *gpu, *options, "--profile", trace)
        return sum(event["ph"] == "X" for event in json.loads(trace.read_text())["traceEvents"])

    assert steps() <= steps(*pin)


def test_the_host_runs_attention_with_its_transposes_as_one_step(tmp_path):
    plan = checked_plan(*spelt(ATTENTION["split scale and guard"]), tmp_path, *HOST)
    assert len({entry["step"] for entry in plan}) == 1


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("keys", ["Keys k", "Identity turned"])
def test_long_attention_of_halves_holds_no_operand_in_f32(keys, threads, tmp_path):
    given = {name: real(1, 99, 8, 19, seed=seed) for seed, name in enumerate("qkv")}
    given |= {"turned": real(1, 8, 19, 99), "mask": real(99)}
    text = ATTENTION["split scale and guard"].replace("Keys k", keys)
    model, inputs = spelt(text, np.float16, given=given)
    plan = checked_plan(model, inputs, tmp_path, *HOST, "--threads", threads)
    assert plan[0]["totals"]["peak_bytes"] < threads * given["q"].nbytes


@pytest.mark.parametrize(
    ("form", "inner"), [("bert", "w"), ("gpt-2", "s"), ("gelu", "e"), ("layer norm", "root")]
)
def test_an_inner_value_that_is_read_elsewhere_keeps_its_nodes(form, inner, tmp_path):
    composite, text = FORMS[form]
    assert composite not in ops_of(checked_plan(*spelt(text, outputs=f"y {inner}"), tmp_path))


@pytest.mark.parametrize(
    "text",
    [
        GELU.replace("root_two", "two"),
        LAYER_NORM.replace("squares last", "squares third").replace("Pow d two", "Pow d three"),
        ATTENTION["split scale and guard"].replace("bad zero", "bad one"),
        ROTARY.replace("Neg b", "Neg a").replace("Join n a", "Join n b"),
        INTERLEAVED.replace("Neg b", "Neg a").replace("Unsqueeze a", "Unsqueeze b"),
        JOINED.replace("Mul b half_cos", "Mul b half_sin"),
        FLAX.replace("Max zero", "Max one"),
    ],
    ids=["gelu", "norm", "attention", "rotary", "interleaved", "halves", "flax"],
)
def test_a_near_miss_is_left_alone(text, tmp_path):
    ops = ops_of(checked_plan(*spelt(text), tmp_path))
    assert not {"activation", "attention", "layer_norm", "rms_norm", "rotary"} & set(ops)


@pytest.mark.parametrize(("form", "inner"), [("bert", "w"), ("gelu", "e"), ("layer norm", "root")])
def test_a_pin_on_an_inner_node_undoes_the_pattern(form, inner, tmp_path):
    composite, text = FORMS[form]
    pin = pinning(tmp_path, [{"source": [inner], "dispatch": "ref"}])
    plan = checked_plan(*spelt(text), tmp_path, *pin)
    assert composite not in ops_of(plan)
    assert [entry["dispatch"] for entry in plan if entry["source"][0] == inner] == ["ref"]


@pytest.mark.parametrize("form", ["split scale and guard", "merged heads", "gelu", "layer norm"])
def test_a_saved_plan_pins_the_composite(form, tmp_path):
    model, inputs = spelt(FORMS[form][1])
    saved = [entry | {"dispatch": "ref"} for entry in planned(save(model, tmp_path))]
    plan = checked_plan(model, inputs, tmp_path, *pinning(tmp_path, saved))
    assert ops_of(plan) == ops_of(saved)
    assert {entry["dispatch"] for entry in plan} == {"ref"}


@pytest.mark.parametrize("form", ["bert", "gelu", "layer norm"])
def test_a_preferred_backend_keeps_the_part_that_it_takes(form, tmp_path):
    text = FORMS[form][1]
    plan = checked_plan(*spelt(text), tmp_path, *SAMPLE)
    assert sum(entry["dispatch"] == "sample" for entry in plan) == text.count("= Add")


def test_a_preferred_backend_that_takes_no_part_leaves_the_pattern(tmp_path):
    assert "attention" in ops_of(checked_plan(*spelt(ATTENTION["plain"]), tmp_path, *SAMPLE))
