"""The dialect's own functions and f16 conversions, over all of f32's range, against NumPy."""

import math

import numpy as np
import pytest
from gpu_runs import strictly_on
from harness import run_model
from onnx import TensorProto, helper
from onnx_models import save_model

# Each with the steps of error that OpenCL allows it.
UNARY = {
    "Exp": (np.exp, 3),
    "Log": (np.log, 3),
    "Sqrt": (np.sqrt, 0.5),
    "Tanh": (np.tanh, 5),
    "Erf": (np.vectorize(math.erf), 16),
    "Sin": (np.sin, 4),
    "Cos": (np.cos, 4),
    "Tan": (np.tan, 5),
    "Asin": (np.arcsin, 4),
    "Acos": (np.arccos, 4),
    "Atan": (np.arctan, 5),
    "Sinh": (np.sinh, 4),
    "Cosh": (np.cosh, 4),
    "Asinh": (np.arcsinh, 4),
    "Acosh": (np.arccosh, 4),
    "Atanh": (np.arctanh, 5),
}
TINY = float(np.finfo(np.float32).smallest_normal)
SPECIAL = np.float32([0, 1, 0.5, 2, 3, np.pi, np.pi / 2, 88.7, 89.4, 3.4e38, TINY, np.inf, np.nan])
SPECIAL = np.concatenate([SPECIAL, -SPECIAL])


def samples(seed):
    """Normal numbers of every size, and many where the functions bend."""
    random = np.random.default_rng(seed)
    count = 20000
    sizes = random.integers(0x00800000, 0x7F800000, count, np.uint32).view(np.float32)
    near_one = 1 + random.normal(size=count) * 10 ** random.uniform(-7, 0, count)
    usual = random.uniform(0, 1, count) * random.choice([1, 5, 100], count)
    return np.float32(np.concatenate([sizes, near_one, usual]) * random.choice([-1, 1], 3 * count))


def run(directory, nodes, inputs, *settings):
    model = save_model(directory, nodes, inputs, {}, [node.output[0] for node in nodes])
    return run_model(model, inputs.values(), directory, *strictly_on("vulkan", *settings))


def steps_off(actual, function, *operands):
    """The worst error, and its operands. A device may flush a subnormal result."""
    with np.errstate(all="ignore"):
        exact = function(*(np.float64(x) for x in operands))
        rounded = np.float32(exact)
        step = np.where(abs(exact) < TINY, TINY, np.spacing(np.minimum(abs(rounded), 3e38)))
        errors = np.nan_to_num(abs(actual - exact) / step, nan=np.inf)
    errors[(actual == rounded) | (np.isnan(actual) & np.isnan(exact))] = 0
    worst = errors.argmax()
    return errors[worst], [x[worst] for x in operands]


def test_functions_of_one_operand_are_as_exact_as_opencl_asks(tmp_path):
    x = np.concatenate([SPECIAL, samples(0)])
    results = run(tmp_path, [helper.make_node(op, ["x"], [op]) for op in UNARY], {"x": x})
    found = {op: steps_off(y, UNARY[op][0], x) for op, y in zip(UNARY, results, strict=True)}
    print(found)
    assert {op: worst for op, worst in found.items() if worst[0] > UNARY[op][1]} == {}


def test_powers_remainders_and_quotients(tmp_path):
    base, power = samples(1), samples(2)
    # Exponents that keep the power in range, where the logarithm's error counts most.
    with np.errstate(all="ignore"):
        fitting = np.float32(np.resize(np.linspace(-87, 88, 999), base.size) / np.log(abs(base)))
    a = np.concatenate([SPECIAL.repeat(SPECIAL.size), base, abs(base), base])
    b = np.concatenate([np.tile(SPECIAL, SPECIAL.size), power[::-1], fitting, np.round(fitting)])
    nodes = [
        helper.make_node("Pow", ["a", "b"], ["power"]),
        helper.make_node("Mod", ["a", "b"], ["remainder"], fmod=1),
        helper.make_node("Div", ["a", "b"], ["quotient"]),
    ]
    results = run(tmp_path, nodes, {"a": a, "b": b})
    for y, function, allowed in zip(
        results, [np.power, np.fmod, np.divide], [16, 0, 1], strict=True
    ):
        error, operands = steps_off(y, function, a, b)
        print(function.__name__, error)
        assert error <= allowed, (function.__name__, operands)


@pytest.mark.parametrize("small_storage", [0, 1])
def test_every_f16_widens_exactly_and_every_tie_rounds_to_even(small_storage, tmp_path):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        ties = (np.float32(halves[:-1]) + np.float32(halves[1:])) / 2
        ties = np.append(ties, np.float32([65520, -65520, 1e10]))
        floats = np.concatenate([ties, np.nextafter(ties, -np.inf), np.nextafter(ties, np.inf)])
        expected = np.float16(floats)
    nodes = [
        helper.make_node("Cast", ["halves"], ["wide"], to=TensorProto.FLOAT),
        helper.make_node("Cast", ["floats"], ["narrow"], to=TensorProto.FLOAT16),
    ]
    inputs = {"halves": halves, "floats": floats}
    wide, narrow = run(tmp_path, nodes, inputs, f"small_storage={small_storage}")
    np.testing.assert_array_equal(wide, np.float32(halves))
    np.testing.assert_array_equal(narrow, expected)
