"""f64, u16, u32 and u64, and i64 beyond 2^53: no value passes through a type that cannot hold it.

The right values are ONNX Runtime's, or NumPy's for an op that it lacks in the type.
"""

import json

import numpy as np
import pytest
from gpu_runs import require_device
from harness import BUILD, HOST_BACKEND, run_model, tenon
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from ..tosa.support import installed
from .support import integers, model_of, node, peer_outputs, real, save

HOSTS = sorted({"ref", HOST_BACKEND})
UNSIGNED = ["uint16", "uint32", "uint64"]


def doubles(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(0.1, 0.9, shape)


def joined(calls, inputs, constants):
    """One model of independent nodes, each of which is given as (op, inputs, attributes)."""
    names = [f"{op.rpartition('.')[2]}{index}" for index, (op, *_) in enumerate(calls)]
    nodes = [
        node(op, operands, name, **dict(*attributes))
        for name, (op, operands, *attributes) in zip(names, calls, strict=True)
    ]
    for each in nodes:
        each.output.extend([f"{each.output[0]}_indices"] * (each.op_type == "TopK"))
    return model_of(nodes, inputs, constants, " ".join(n for e in nodes for n in e.output), 23)


def assert_exact(model, inputs, expected, directory, *options):
    outputs = run_model(save(model, directory), inputs.values(), directory, *options)
    for info, actual, wanted in zip(model.graph.output, outputs, expected, strict=True):
        if wanted.dtype == np.float64:
            floor = 1e-14 * min(np.abs(wanted).max(), 1)
            np.testing.assert_allclose(actual, wanted, 1e-12, floor, err_msg=info.name, strict=True)
        else:
            np.testing.assert_array_equal(actual, wanted, info.name, strict=True)


def numpy_outputs(model, inputs):
    with np.errstate(all="ignore"):
        return list(map(np.asarray, ReferenceEvaluator(model).run(None, inputs)))


MOVEMENT = [
    ("Transpose", "x"),
    ("Concat", "x y", {"axis": 1}),
    ("Slice", "x one two one"),
    ("Gather", "x one", {"axis": -1}),
    ("Tile", "x ones"),
    ("Expand", "x ones"),
]
ORDER = [(op, "x y") for op in ("Equal", "Less", "GreaterOrEqual")]
ARITHMETIC = [(op, "x y") for op in ("Add", "Sub", "Mul", "Div")] + [("Abs", "x"), ("Sign", "x")]
INDICES = {"one": np.int64([1]), "two": np.int64([2]), "ones": np.int64([2, 1, 1, 1])}


@pytest.mark.parametrize("backend", HOSTS)
def test_f64_agrees_with_onnx_runtime_to_its_last_digits(backend, tmp_path):
    x = doubles(1, 4, 5, 6)
    x[0, 0, 0, 1] = x[0, 0, 0, 0] = 0.95
    x[0, 0, 0, 1] += 1e-12
    inputs = {"x": x, "y": x + 1e-13, "m": doubles(6, 6), "grid": 3 * doubles(1, 3, 3, 2) - 1.5}
    constants = INDICES | {
        "low": np.float64(0.3),
        "high": np.float64(0.7),
        "tiny": np.float64(1e-60),
        "near_two": np.float64(2 + 1e-9),
        "step": np.float64(0.1),
        "three": np.int64(3),
        "seven": np.int64(7),
        "row": doubles(6),
        "channels": doubles(4),
        "w": doubles(6, 6, seed=1),
        "pads": np.int64([0, 0, 1, 0, 0, 0, 0, 2]),
        "theta": doubles(1, 2, 3),
        "size": np.int64([1, 1, 3, 7]),
    }
    unary = "Neg Ceil Floor Round Exp Log Sqrt Reciprocal Sin Cos Tanh Sigmoid Relu Softmax"
    reductions = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
    calls = MOVEMENT + ORDER + ARITHMETIC
    calls += [(op, "x") for op in [*unary.split(), "LogSoftmax", "LpNormalization", "IsNaN"]]
    calls += [(f"Reduce{op}", "x two") for op in reductions.split()]
    calls += [(op, "x y") for op in ("Max", "Min", "Pow", "Sum")]
    calls += [
        ("Mod", "x low", {"fmod": 1}),
        ("Pow", "x near_two"),
        ("Pow", "x three"),
        ("Clip", "x low high"),
        ("Pad", "x pads tiny"),
        ("Pad", "tiny_row pads tiny"),
        ("Range", "step high step"),
        ("Range", "tiny low step"),
        ("CumSum", "x three"),
        ("TopK", "x two"),
        ("ArgMax", "x", {"axis": 3}),
        ("MatMul", "x m"),
        ("Gemm", "m w row", {"alpha": 0.3, "beta": 0.7, "transB": 1}),
        ("Gemm", "m w row"),
        ("Einsum", "x m", {"equation": "abcd,de->aec"}),
        ("MaxPool", "x", {"kernel_shape": [2, 2]}),
        ("BatchNormalization", "x channels channels channels channels"),
        ("LayerNormalization", "x row row"),
        ("RMSNormalization", "x row"),
        ("GridSample", "x grid", {"padding_mode": "reflection"}),
        ("AffineGrid", "theta size"),
        ("DFT", "signal"),
        ("HannWindow", "seven", {"output_datatype": TensorProto.DOUBLE}),
        ("ConstantOfShape", "two", {"value": numpy_helper.from_array(np.float64([0.1]))}),
        ("Cast", "x", {"to": TensorProto.FLOAT}),
    ]
    inputs |= {"tiny_row": 1e-60 * doubles(1, 1, 1, 3), "signal": doubles(2, 8, 1)}
    model = joined(calls, inputs, constants)
    assert_exact(model, inputs, peer_outputs(model, inputs), tmp_path, "--backend", backend)


@pytest.mark.parametrize("backend", HOSTS)
def test_f64_agrees_with_numpy_where_onnx_runtime_has_only_f32(backend, tmp_path):
    inputs = {"x": doubles(1, 4, 5, 6) - 0.4}
    constants = {"w": doubles(3, 4, 2, 2), "b": doubles(3), "row": doubles(6)}
    constants |= {"channels": doubles(4), "scales": np.float32([1, 1, 3, 1.5])}
    functions = "Tan Asin Atan Sinh Atanh Softplus Softsign Elu Mish"
    calls = [(op, "x") for op in functions.split()]
    calls += [
        ("Conv", "x w b"),
        ("AveragePool", "x", {"kernel_shape": [3, 2]}),
        ("GlobalAveragePool", "x"),
        ("PRelu", "x row"),
        ("InstanceNormalization", "x channels channels"),
        ("Resize", "x - scales", {"mode": "linear"}),
        ("Shrink", "x", {"bias": 0.25, "lambd": 0.125}),
        ("Attention", "x x x"),
    ]
    model = joined(calls, inputs, constants)
    assert_exact(model, inputs, numpy_outputs(model, inputs), tmp_path, "--backend", backend)


def test_a_spelled_out_norm_keeps_its_f64_epsilon(tmp_path):
    inputs = {"x": 0.3 * doubles(2, 6)}
    nodes = [
        node("Mul", "x x", "squares"),
        node("ReduceMean", "squares last", "mean"),
        node("Add", "mean epsilon", "sum"),
        node("Sqrt", "sum", "root"),
        node("Div", "x root"),
    ]
    model = model_of(nodes, inputs, {"last": np.int64([-1]), "epsilon": np.float64(0.1)})
    assert_exact(model, inputs, peer_outputs(model, inputs), tmp_path)


@pytest.mark.parametrize("backend", HOSTS)
@pytest.mark.parametrize("dtype", [*UNSIGNED, "int64"])
def test_integers_are_exact_over_their_whole_range(dtype, backend, tmp_path):
    x, y = integers(dtype, 1, 4, 5, 6) | 1, integers(dtype, 1, 4, 5, 6, seed=1) | 1
    y[0, 0], y[0, 1] = x[0, 0] - 2, y[0, 1] % 1000 + 1
    x[0, 2, 0] = np.iinfo(dtype).max - np.array([3, 2, 0, 1, 5, 4], dtype)
    inputs = {"x": x, "y": y, "m": integers(dtype, 6, 2)}
    constants = INDICES | {"low": x.min() + 1, "high": x.max() - 1, "three": np.int64(3)}
    constants |= {"counts": np.arange(1, 16, 2, dtype)[:6], "pads": np.int64([0, 0, 0, 1] * 2)}
    calls = MOVEMENT + ORDER + ARITHMETIC
    calls += [(op, "x y") for op in ("Mod", "BitwiseAnd", "BitwiseXor", "Max", "Min")]
    calls += [(op, "x two") for op in ("ReduceMax", "ReduceMin", "TopK")]
    calls += [("BitwiseNot", "x"), ("ArgMax", "x", {"axis": 3}), ("Pad", "x pads high")]
    calls += [("Clip", "x low high"), ("MatMul", "x m")]
    calls += [("ConstantOfShape", "two", {"value": numpy_helper.from_array(x[0, 2, 0, :1])})]
    calls += [("Cast", "x", {"to": to}) for to in (1, 3, 6, 7, 9, 11, 12, 13)]
    if dtype != "int64":
        calls += [("BitShift", "x counts", {"direction": way}) for way in ("LEFT", "RIGHT")]
    model = joined(calls, inputs, constants)
    expected = numpy_outputs(model, inputs)
    # ONNX's reference divides through f64.
    quotients = np.sign(x) * np.sign(y) * (np.abs(x) // np.abs(y))
    expected[calls.index(("Div", "x y"))] = quotients
    assert_exact(model, inputs, expected, tmp_path, "--backend", backend)


def test_shrink_keeps_every_bit_of_an_i64(tmp_path):
    inputs = {"x": np.int64([2**60 + 5, -(2**60) - 5, 1])}
    model = model_of([node("Shrink", "x", bias=2.0, lambd=1.5)], inputs)
    assert_exact(model, inputs, [np.int64([2**60 + 3, -(2**60) - 3, 0])], tmp_path)


@pytest.mark.parametrize("dtype", ["float64", *UNSIGNED])
def test_a_constant_may_lie_in_its_typed_field(dtype, tmp_path):
    inputs = {"x": np.ones(300, dtype)}
    values = doubles(300) if dtype == "float64" else integers(dtype, 300)
    model = model_of([node("Mul", "x c")], inputs)
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    model.graph.initializer.append(helper.make_tensor("c", code, [300], values.tolist()))
    assert not model.graph.initializer[0].raw_data
    assert_exact(model, inputs, [values], tmp_path)


def mixed_model():
    """f32 arithmetic between inputs, steps and outputs of the other types."""
    inputs = {"x": np.round(4 * real(2, 8)), "d": doubles(2, 8), "u": integers("uint64", 2, 8)}
    nodes = [
        node("Add", "x x", "twice"),
        node("Cast", "twice", "wide", to=TensorProto.DOUBLE),
        node("Div", "wide d", "ratio"),
        node("Floor", "ratio", "whole"),
        node("Cast", "whole", "narrow", to=TensorProto.FLOAT),
        node("Abs", "narrow", "y"),
        node("Cast", "y", "small", to=TensorProto.UINT64),
        node("Sub", "u small", "less"),
        node("Cast", "less", "low", to=TensorProto.UINT16),
        node("Transpose", "low", "turned"),
    ]
    return model_of(nodes, inputs, outputs="y ratio less turned"), inputs


def options_for(backend):
    if backend == "tosa":
        return ["--backend", backend, *installed()]
    if backend == "isolated":
        return ["--backend", HOST_BACKEND, "--isolate"]
    if backend == "npu":
        return ["--backend", backend, "--plugin", BUILD / "lib/tenon-examples/libtenon-npu.so"]
    require_device(backend)
    return ["--backend", backend]


@pytest.mark.parametrize("backend", ["cl", "vulkan", "tosa", "npu", "isolated"])
def test_what_a_backend_is_not_offered_falls_back(backend, tmp_path):
    model, inputs = mixed_model()
    assert_exact(model, inputs, peer_outputs(model, inputs), tmp_path, *options_for(backend))


@pytest.mark.parametrize("backend", [HOST_BACKEND, "vulkan"])
def test_u16_activations_stay_on_the_backend_that_was_asked_for(backend, tmp_path):
    inputs = {"x": 3 * real(2, 50)}
    inputs["x"][0, :4] = [1e9, -1e9, 2.5 * 2**-13, -3.5 * 2**-13]
    nodes = [node("QuantizeLinear", "x s z", "q"), node("DequantizeLinear", "q s z")]
    model = model_of(nodes, inputs, {"s": np.float32(2**-13), "z": np.uint16(40001)})
    options = options_for(backend) if backend == "vulkan" else ["--backend", backend]
    assert_exact(model, inputs, peer_outputs(model, inputs), tmp_path, *options, "--strict")


def test_a_plan_says_why_a_plugin_of_1_0_did_not_get_a_node(tmp_path):
    path = save(mixed_model()[0], tmp_path)
    plan = json.loads(tenon("plan", path, "--json", *options_for("npu")).stdout)
    assert "binary uses a type that is newer than the plugin's ABI 1.0" in json.dumps(plan)
