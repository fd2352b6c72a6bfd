"""Elementwise layers and conversions, against NumPy."""

import math

import numpy as np

from .binding import DTYPES, Tensor
from .case import (
    FLOATS,
    INTEGERS,
    KINDS,
    NUMBERS,
    QUANTIZED,
    REALS,
    case,
    constant,
    desc,
    given,
    holding,
    like,
    numbers,
    raw,
    sample,
    sigmoid,
)

erf = np.vectorize(math.erf)
SPECIALS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, -0.5, 1.5, 2.5, 1.0, -1.0, 100.0, -100.0]
ANY, POSITIVE, UNIT = (-3, 4), (0.3, 5), (-0.9, 0.9)
UNARY = {
    "abs": (np.abs, ANY),
    "neg": (np.negative, ANY),
    "sign": (np.sign, ANY),
    "ceil": (np.ceil, ANY),
    "floor": (np.floor, ANY),
    "round": (np.round, ANY),
    "exp": (np.exp, ANY),
    "log": (np.log, POSITIVE),
    "sqrt": (np.sqrt, POSITIVE),
    "rsqrt": (lambda x: 1 / np.sqrt(x), POSITIVE),
    "reciprocal": (np.reciprocal, POSITIVE),
    "sigmoid": (sigmoid, ANY),
    "tanh": (np.tanh, ANY),
    "erf": (erf, ANY),
    "sin": (np.sin, ANY),
    "cos": (np.cos, ANY),
    "tan": (np.tan, UNIT),
    "asin": (np.arcsin, UNIT),
    "acos": (np.arccos, UNIT),
    "atan": (np.arctan, ANY),
    "sinh": (np.sinh, ANY),
    "cosh": (np.cosh, ANY),
    "asinh": (np.arcsinh, ANY),
    "acosh": (np.arccosh, (1.1, 5)),
    "atanh": (np.arctanh, UNIT),
    "expm1": (np.expm1, ANY),
    "log1p": (np.log1p, POSITIVE),
}
ALPHA, BETA = 0.375, 0.25
ACTIVATIONS = {
    "linear": lambda x: ALPHA * x + BETA,
    "leaky_relu": lambda x: np.where(x < 0, ALPHA * x, x),
    "elu": lambda x: np.where(x < 0, ALPHA * (np.exp(x) - 1), x),
    "softplus": lambda x: np.logaddexp(0, x),
    "square": np.square,
    "hard_sigmoid": lambda x: np.clip(ALPHA * x + BETA, 0, 1),
    "hard_swish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "gelu": lambda x: x * (1 + erf(x / np.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2,
    "swish": lambda x: x * sigmoid(x),
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "floor_div": lambda a, b: np.floor(np.float32(a / b)),
    "mod": np.fmod,
    "floor_mod": np.mod,
    "max": np.maximum,
    "min": np.minimum,
    "pow": np.power,
    "squared_difference": lambda a, b: (a - b) * (a - b),
    "atan2": np.arctan2,
}
BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
BROADCASTS = {
    "broadcasting": ((2, 1, 5), (3, 1)),
    "rank0": ((), ()),
    "rank8": ((2, 1, 2, 1, 2, 1, 2, 1), (1, 2, 1, 2, 1, 2, 1, 2)),
    "empty": ((2, 0, 3), (3,)),
}


def kind_of(op, name):
    return desc(op, kind=f"{op}_{name}".upper())


def unary():
    for name, (function, (low, high)) in UNARY.items():
        layers = ["floor"] if name == "floor" else ["elementwise_unary"]
        if name in ("sigmoid", "tanh", "abs", "sqrt"):
            layers.append("activation")
        exact = INTEGERS if name in ("abs", "neg", "sign", "floor") else []
        inputs = {kind: sample(kind, 3, 37, low=low, high=high) for kind in REALS + exact}
        for kind, x in (inputs | {"specials": given("f32", SPECIALS)}).items():
            values = function(numbers(x))
            y = holding(kind, values) if kind in QUANTIZED else like(x, values)
            for layer in layers:
                yield case(layer, f"{name}-{kind}", "UNARY", [x], y, kind_of("unary", name))
    for kind in ["bool", *INTEGERS]:
        x = sample(kind, 4, 5)
        yield case("logical_unary", f"not-{kind}", "UNARY", [x], ~x.data, kind_of("unary", "not"))


def activations():
    for name, function in ACTIVATIONS.items():
        settings = desc("activation", kind=f"ACTIVATION_{name.upper()}", alpha=ALPHA, beta=BETA)
        for kind in REALS:
            x = sample(kind, 3, 37, low=-5, high=4)
            y = holding(kind, function(x.real))
            yield case("activation", f"{name}-{kind}", "ACTIVATION", [x], y, settings)
        x = given("f32", [np.nan, 0, 200, -200, 1e-20])
        y = like(x, function(x.real))
        yield case("activation", f"{name}-extremes", "ACTIVATION", [x], y, settings)
    for name, bounds in (("relu", (0, np.inf)), ("bounded_relu", (1, 3))):
        for kind in (each for each in NUMBERS if each != "u64"):
            x = sample(kind, 41)
            values = np.clip(numbers(x), bounds[0], None if name == "relu" else bounds[1])
            yield case("activation", f"{name}-{kind}", "CLAMP", [x], like(x, values), clamp=bounds)
        x = given("f32", SPECIALS)
        y = like(x, np.clip(x.real, *bounds))
        yield case("activation", f"{name}-specials", "CLAMP", [x], y, clamp=bounds)


def binary_case(name, label, a, b, y, layer="elementwise_binary", **settings):
    return case(layer, f"{name}-{label}", "BINARY", [a, b], y, kind_of("binary", name), **settings)


def real_binary():
    for name, function in BINARY.items():
        for kind in REALS:
            a = sample(kind, 5, 19, low=0.2 if name == "pow" else -3)
            b = sample(kind, 19, **(dict(low=0.5) if "div" in name or "mod" in name else {}))
            y = holding(kind, function(a.real, b.real))
            yield binary_case(name, kind, a, b, y, rounding="FLOAT_EVEN")
        a, b = given("f32", np.c_[SPECIALS]), given("f32", SPECIALS)
        yield binary_case(name, "specials", a, b, like(a, function(a.real, b.real)))
    for label, shapes in BROADCASTS.items():
        a, b = (sample("f32", *shape) for shape in shapes)
        y = like(a, np.clip(a.real - b.real, -1, 2))
        yield binary_case("sub", label, a, b, y, clamp=(-1, 2))


def integer_rules(bits):
    """On Python's integers, which do not overflow."""

    def divide(a, b):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0

    def power(a, b):
        return pow(a, abs(b), 1 << bits) if b >= 0 or abs(a) == 1 else 0

    return {
        "add": lambda a, b: a + b,
        "sub": lambda a, b: a - b,
        "mul": lambda a, b: a * b,
        "div": divide,
        "floor_div": lambda a, b: a // b if b else 0,
        "mod": lambda a, b: a - divide(a, b) * b if b else 0,
        "floor_mod": lambda a, b: a % b if b else 0,
        "max": max,
        "min": min,
        "pow": power,
        "squared_difference": lambda a, b: (a - b) ** 2,
        "shift_left": lambda a, b: a << b if 0 <= b < bits else 0,
        "shift_right": lambda a, b: a >> (b if 0 <= b < bits else bits),
    }


def integer_binary():
    for kind in INTEGERS:
        limits = np.iinfo(DTYPES[kind])
        edges = [limits.min, limits.max, limits.bits - 1, limits.bits, -7, -2, -1, 0, 1, 2, 3, 100]
        values = [value for value in edges if value >= limits.min]
        a, b = given(kind, [[value] for value in values]), given(kind, values)
        for name, rule in integer_rules(limits.bits).items():
            wrapped = np.array([[rule(p, q) % 2**64 for q in values] for p in values], np.uint64)
            yield binary_case(name, kind, a, b, like(a, wrapped))
    for kind in ["bool", *INTEGERS]:
        a, b = sample(kind, 6, 1), sample(kind, 7)
        for name, function in BITWISE.items():
            yield binary_case(name, kind, a, b, function(a.data, b.data), "logical_binary")


def comparisons():
    pairs = {kind: sample(kind, 9) for kind in KINDS} | {"specials": given("f32", SPECIALS)}
    pairs["i64-neighbours"] = given("i64", [2**62, 2**62 + 1, -(2**62) - 1, -(2**62)])
    for name in COMPARISONS:
        for label, b in pairs.items():
            a = raw(b, b.data[:, None])
            if b.quantized:
                a.scale = b.scale * np.float32(2)
            y = getattr(np, name)(numbers(a), numbers(b))
            variant = f"{name}-broadcasting-{label}"
            yield case("comparison", variant, "COMPARE", [a, b], y, kind_of("compare", name))


def mixtures():
    for kind in KINDS:
        condition, a = sample("bool", 3, 1, 4), sample(kind, 5, 4)
        b = raw(a, a.data[0, 0])
        y = raw(a, np.where(condition.data, a.data, b.data))
        yield case("select", kind, "SELECT", [condition, a, b], y)
    for kind in NUMBERS:
        x, slope = sample(kind, 2, 3, 5), sample(kind, 5, low=-0.5, high=1)
        y = holding(kind, np.where(numbers(x) < 0, numbers(x) * numbers(slope), numbers(x)))
        yield case("prelu", kind, "PRELU", [x, slope], y)
        inputs = [sample(kind, *shape) for shape in ((3, 5), (3, 1), (2, 1, 5), (5,))]
        a, b, mul, add = map(numbers, inputs)
        y = (a + b) * mul + add
        yield case("fused", kind, "ADD_MUL_ADD", inputs, holding(kind, y))
        if kind == "u64":  # It takes no clamp.
            continue
        outputs = [holding(kind, np.maximum(y, 0)), holding(kind, a + b)]
        variant = f"activation-second_output-{kind}"
        yield case("fused", variant, "ADD_MUL_ADD", inputs, outputs, clamp=(0, np.inf))


def casts():
    for source in [*FLOATS, *INTEGERS, "bool"]:
        for target in [*FLOATS, *INTEGERS, "bool"]:
            x = sample(source, 23, low=0, high=127)
            yield case("cast", f"{source}-{target}", "CAST", [x], x.data.astype(DTYPES[target]))
    x = given("f32", [np.nan, np.inf, -np.inf, 1e30, -1e30, 2.9, -0.9])
    for kind in INTEGERS:
        low, high = np.iinfo(DTYPES[kind]).min, np.iinfo(DTYPES[kind]).max
        y = given(kind, [0, high, low, high, low, 2, 0])
        yield case("cast", f"saturating-{kind}", "CAST", [x], y)
    x = sample("qi8", 9)
    yield case("cast", "ignores_quantization", "CAST", [x], x.data.astype(np.float32))
    # Each is just above a tie, where rounding twice would go down.
    x, y = given("i64", [2**60 + 2**36 + 1]), given("f32", [2.0**60 + 2.0**37])
    yield case("cast", "rounds_once-i64-f32", "CAST", [x], y, steps=0)
    x, y = given("i32", [2**30 + 2**22 + 1]), given("bf16", [2.0**30 + 2.0**23])
    yield case("cast", "rounds_once-i32-bf16", "CAST", [x], y, steps=0)
    x, y = given("u64", [2**63 + 2**39 + 1]), given("f32", [2.0**63 + 2.0**40])
    yield case("cast", "rounds_once-u64-f32", "CAST", [x], y, steps=0)
    x, y = given("f64", [1 + 2.0**-11 + 2.0**-40]), given("f16", [1 + 2.0**-10])
    yield case("cast", "rounds_once-f64-f16", "CAST", [x], y, steps=0)
    x = given("u64", [2**53 + 1, 2**53 + 3, 2**63 + 2**10 + 1, 2**64 - 2**11])
    y = given("f64", [float(value) for value in x.data.tolist()])
    yield case("cast", "large-u64-f64", "CAST", [x], y, steps=0)
    yield case("cast", "large-f64-u64", "CAST", [y], given("u64", list(map(int, y.data))))


def half_conversions():
    for kind in ("f16", "bf16"):
        every = np.arange(2**16, dtype=np.uint16).view(DTYPES[kind])
        wide = every.astype(np.float32)
        yield case("convert_fp16_to_fp32", kind, "CAST", [every], wide, steps=0)
        ties = wide[:-1] / 2 + wide[1:] / 2
        x = np.concatenate([wide, ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties)])
        x = np.append(x, np.float32([65519.996, 65520, 1e38]))
        yield case("convert_fp32_to_fp16", kind, "CAST", [x], x.astype(DTYPES[kind]), steps=0)


def tables():
    for kind, entries in (("u8", "f32"), ("qi8", "qu8"), ("qi16", "i32")):
        x = sample(kind, 3, 17)
        table = sample(entries, 256**x.data.itemsize)
        y = raw(table, table.data[x.data.astype(np.int64) - np.iinfo(x.data.dtype).min])
        yield case("table", f"{kind}-{entries}", "TABLE", [x, constant(table)], y)
    every = np.arange(-(2**15), 2**15, dtype=np.int16)
    for name, function in (("sigmoid", sigmoid), ("tanh", np.tanh)):
        for bits in (9, 12, 15):
            x = Tensor(every, 2.0**-bits)
            y = like(Tensor(every, 2.0**-15), function(x.real))
            # The last steps of the approximation have 13 fraction bits, and round three times.
            settings = kind_of("unary", f"fixed_{name}")
            yield case("table", f"fixed_{name}-{bits}", "UNARY", [x], y, settings, steps=16)


GENERATORS = [
    unary,
    activations,
    real_binary,
    integer_binary,
    comparisons,
    mixtures,
    casts,
    half_conversions,
    tables,
]
