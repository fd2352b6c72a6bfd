"""Quantized ops beyond the conformance suite's sizes and values, against ref bit for bit."""

from contextlib import ExitStack

import numpy as np
import pytest
from conformance_runs import conform
from corpus_cases import numbered_files
from gpu_runs import DRIVERS, on_each_gpu, require_device, spied, strictly_on
from harness import corpus, run_model, tenon

from ...system.layers.binding import ENUMS, Node, Tensor, open_installed_runtime, run_with

RANDOM = np.random.default_rng(8)
long = pytest.mark.long


@pytest.fixture(scope="module", params=DRIVERS)
def device(request):
    """Runs a node on a device without 64-bit integers, or on ref."""
    backend = request.param
    require_device(backend)
    with ExitStack() as stack:
        runtime = open_installed_runtime(stack)

        def run(node, *settings, on=backend):
            own = [f"{on}.{setting}" for setting in ("int64=0", *settings) if on != "ref"]
            return run_with(runtime, node, own, on)

        yield run


def assert_is_reference(device, node, *settings, lowered=False):
    actual, (expected,) = device(node, *settings), device(node, on="ref").outputs
    assert len(np.unique(expected)) > 1
    np.testing.assert_array_equal(actual.outputs[0], expected)
    assert (actual.steps != [ENUMS[f"OP_{node.op}"]]) == lowered


def integers(shape, dtype):
    limits = np.iinfo(dtype)
    return RANDOM.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def codes(shape, dtype=np.int8, scale=0.01, zero_point=3, **more):
    return Tensor(integers(shape, dtype), scale, zero_point, **more)


def result(shape, dtype=np.int8, scale=0.01, zero_point=5):
    return [Tensor(np.zeros(shape, dtype), scale, zero_point)]


def any_floats(count):
    """Of every significand, and with quotients and roots that are normal."""
    significands = RANDOM.integers(1 << 23, 1 << 24, count)
    return np.ldexp(significands, RANDOM.integers(-80, 30, count)).astype(np.float32)


def test_division_and_square_root_round_correctly(device):
    a, b = any_floats(1 << 20), -any_floats(1 << 20)
    divide = Node("BINARY", [Tensor(a), Tensor(b)], [Tensor(a)], ("binary", {"kind": "BINARY_DIV"}))
    np.testing.assert_array_equal(device(divide).outputs[0], a / b)
    root = Node("UNARY", [Tensor(a)], [Tensor(a)], ("unary", {"kind": "UNARY_SQRT"}))
    np.testing.assert_array_equal(device(root).outputs[0], np.sqrt(a))


def test_fixed_point_scaling_holds_for_every_exponent_and_extreme(device):
    mantissas = [0.5, -0.5, 0.75, 1 - 2.0**-31, -1 + 2.0**-31, *RANDOM.uniform(0.5, 1, 3)]
    multipliers = [np.ldexp(m, exponent) for exponent in range(-33, 33) for m in mantissas]
    powers = [sign * (1 << bits) + off for sign in (1, -1) for bits in range(31) for off in (-1, 0)]
    values = np.array([*powers, -(2**31), 2**31 - 1, *integers(130, np.int32)], np.int32)
    x = Tensor(np.repeat(values[:, None], len(multipliers), axis=1))
    assert_is_reference(device, Node("RESCALE", [x], [x], multipliers=multipliers))


def layer(op, x, weights, shape, desc=None, rounding="FIXED"):
    """With a bias, and an output scale that spreads the sums over the codes."""
    terms = weights.data.size // shape[-1]
    bias = Tensor(RANDOM.integers(-9000, 9000, shape[-1], np.int32), constant=True)
    y = result(shape, x.data.dtype, 0.01 * np.sqrt(terms) * (1 + terms / 5000))
    return Node(op, [x, weights, bias], y, desc, rounding=rounding)


@pytest.mark.parametrize("depth, lowered", [(220_001, False), (300_000, True)])
def test_sums_longer_than_a_loop_may_run_are_right(device, depth, lowered):
    weights = codes((9, depth), zero_point=0, constant=True)
    node = layer("FULLY_CONNECTED", codes((2, depth)), weights, (2, 9))
    assert_is_reference(device, node, lowered=lowered)


def test_products_of_i64_wrap_without_that_type(device):
    a, b = integers((3, 70_000), np.int64), integers((70_000, 5), np.int64)
    node = Node("MATMUL", [Tensor(a), Tensor(b)], [Tensor(a @ b)], ("matmul", {}))
    np.testing.assert_array_equal(device(node).outputs[0], a @ b)


def convolution(op, x, weights, stride=1, dilation=1, groups=1, rounding="FIXED"):
    """Padded so that the output has the input's size, over the stride."""
    pads = tuple(dilation * (taps // 2) for taps in weights.data.shape[1:3])
    batch, height, width, _ = x.data.shape
    channels = weights.data.shape[3 if op == "DEPTHWISE_CONV2D" else 0]
    shape = (batch, -(-height // stride), -(-width // stride), channels)
    fields = dict(strides=(stride,) * 2, dilations=(dilation,) * 2, pad_before=pads, pad_after=pads)
    return layer(op, x, weights, shape, ("conv", fields | {"groups": groups}), rounding)


def filters(shape, axis):
    """u8, with a scale and a zero point for each channel."""
    scales = RANDOM.uniform(0.005, 0.02, shape[axis])
    return codes(shape, np.uint8, scales, RANDOM.integers(110, 146, shape[axis]), axis=axis)


@pytest.mark.parametrize(
    "taps, stride, dilation",
    [(3, 1, 4), pytest.param(3, 2, 1, marks=long), pytest.param(5, 1, 2, marks=long)]
    + [pytest.param(5, 2, 1, marks=long), pytest.param(3, 2, 2, marks=long)],
)
def test_depthwise_tiles_that_share_their_inputs(device, taps, stride, dilation):
    x, weights = codes((2, 21, 39, 24)), filters((1, taps, taps, 24), 3)
    assert_is_reference(device, convolution("DEPTHWISE_CONV2D", x, weights, stride, dilation))


@long
@pytest.mark.parametrize("settings", [[], ["family=nvidia"], ["family=mali", "dot=0"]], ids=str)
@pytest.mark.parametrize("rounding", ["FIXED", "FLOAT_EVEN"])
@pytest.mark.parametrize("taps, depth, groups", [(1, 144, 1), (3, 32, 2), (3, 3, 1)])
def test_the_tiles_of_large_convolutions(device, taps, depth, groups, rounding, settings):
    x, weights = codes((2, 41, 43, depth * groups)), filters((40, taps, taps, depth), 0)
    node = convolution("CONV2D", x, weights, groups=groups, rounding=rounding)
    assert_is_reference(device, node, *settings)


@pytest.mark.parametrize(
    "shape, axes", [((2, 700, 700, 3), (1, 2)), ((900, 3, 1100), (0, 2)), ((5, 70_001), (1,))]
)
def test_long_means(device, shape, axes):
    x = codes(shape, np.uint8, zero_point=120)
    kept = [size for axis, size in enumerate(shape) if axis not in axes]
    desc = ("reduce", {"kind": "REDUCE_MEAN", "axes": sum(1 << axis for axis in axes)})
    assert_is_reference(device, Node("REDUCE", [x], result(kept, np.int16, 5e-6), desc))


def test_a_global_average_over_a_large_picture(device):
    x = codes((1, 301, 299, 12))
    x.data //= np.arange(1, 13, dtype=np.int8)
    x.data += np.arange(12, dtype=np.int8)
    window = dict(window=(301, 299), strides=(1, 1), dilations=(1, 1))
    desc = ("pool", window | {"kind": "POOL_AVERAGE"})
    assert_is_reference(device, Node("POOL2D", [x], result((1, 1, 1, 12), zero_point=3), desc))


@pytest.mark.parametrize("op, scale", [("SOFTMAX", 2.0**-29), ("LOG_SOFTMAX", 2.0**-11)])
def test_a_softmax_over_a_large_vocabulary(device, op, scale):
    x, desc = codes((3, 150_001)), ("softmax", {"axis": 1, "beta": 1.0})
    assert_is_reference(device, Node(op, [x], result(x.data.shape, np.int16, scale), desc))


def test_a_classifiers_mean_and_softmax_as_a_real_gpu_runs_them(device):
    desc = ("reduce", {"kind": "REDUCE_MEAN", "axes": 0b110})
    mean = Node("REDUCE", [codes((2, 7, 7, 40))], result((2, 40), scale=0.002), desc)
    assert_is_reference(device, mean, "family=nvidia")
    x, desc = codes((3, 1001)), ("softmax", {"axis": 1, "beta": 1.0})
    softmax = Node("SOFTMAX", [x], result(x.data.shape, np.int16, 2.0**-22), desc)
    assert_is_reference(device, softmax, "family=nvidia")


def test_a_softmax_runs_in_the_groups_that_its_kernel_allows(tmp_path):
    environment = spied(tmp_path / "calls", "many registers")
    cases = "softmax/qi8_last_axis_@(1|large)"
    conform("cl", "--filter", cases, "--option", "cl.family=mali", env=environment)
    assert "dispatch tenon_code_softmax" in (tmp_path / "calls").read_text()


@long
@on_each_gpu
@pytest.mark.parametrize("family", ["cpu-vector", "generic"])
@pytest.mark.parametrize("rows, vectors, pixels", [(3, 3, 5), (8, 1, 8), (1, 4, 1)])
def test_tiles_from_a_tuning_file(backend, family, rows, vectors, pixels, tmp_path):
    name = "kws_dscnn_int8.tflite"
    lanes = 8 if (backend, family) == ("cl", "cpu-vector") else 4
    columns = vectors * lanes
    path = tmp_path / "tiles"
    path.write_text(
        f"tenon-tuning 1\n"
        f"{backend} {family} conv2d/i8 unmeasured algorithm=implicit "
        f"tile={rows},{columns},{lanes},1\n"
        f"{backend} {family} depthwise_conv2d/i8 unmeasured algorithm=direct "
        f"tile={pixels},{lanes},{lanes}\n"
    )
    model = corpus() / "models" / name
    inputs = numbered_files(corpus() / "expected" / name / "unsaturated", "input")
    options = [*strictly_on(backend, f"family={family}"), "--tuning", path]
    plan = tenon("plan", model, "--json", *options).stdout
    assert f"integer_gemm_{rows}x{columns}" in plan
    assert f"integer_depthwise_{pixels}x{lanes}" in plan
    expected = run_model(model, inputs, tmp_path, "--backend", "ref")
    np.testing.assert_array_equal(run_model(model, inputs, tmp_path, *options), expected)
