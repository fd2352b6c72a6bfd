"""f16 and bf16 models, whose intermediate values may be beyond their own type."""

import json

import numpy as np
import onnx
import pytest
from gpu_runs import DRIVERS, on_each_gpu, strictly_on
from harness import HOST_BACKEND, ROOT, corpus, run_model
from onnx import TensorProto, helper
from onnxruntime.transformers.float16 import convert_float_to_float16

from .support import floats, graph_of, ints, model_of, node, peer_outputs, real, run, save

F16, F32 = TensorProto.FLOAT16, TensorProto.FLOAT
BFLOAT16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)
LARGE = (300 + 20 * real(1, 2, 4, 4)).astype("f2")
CONSTANTS = {
    "w": np.full((2, 2, 3, 3), 200, "f2"),
    "m": np.full((4, 4), 200, "f2"),
    "small": np.float16(1e-3),
    "most": np.float16(60000),
    "two": np.float16(2),
    "flat": ints(8, 4),
    "same": ints(1, 2, 4, 4),
    "last": ints(-1),
    "picks": ints(3, 0, 1, 1),
}


def around(middle):
    """`middle` leads from a square that f16 cannot hold, `a`, to `b`."""
    return [node("Mul", "x x", "a"), *middle, node("Div", "b x")]


def shrunk(*nodes):
    return [*nodes, node("Mul", "a small")]


OVERFLOWING = {
    "sum of squares": [
        node("Mul", "x x", "a"),
        node("ReduceSum", "a last", "s"),
        node("Sqrt", "s", "r"),
        node("Div", "x r"),
    ],
    "power": [node("Pow", "x two", "a"), node("ReduceMean", "a last", "s"), node("Sqrt", "s")],
    "convolution": shrunk(node("Conv", "x w", "a")),
    "product": shrunk(node("MatMul", "x m", "a")),
    "alpha": [node("Reshape", "x flat", "r"), node("Gemm", "r m", alpha=1e-3)],
    "mean": [node("Mean", "most most x")],
    "softmax": [node("MatMul", "x m", "a"), node("Softmax", "a")],
    "reshape": around([node("Reshape", "a same", "b")]),
    "gather": around([node("Gather", "a picks", "b", axis=3)]),
    "maximum": around([node("Max", "a x", "b")]),
    "cast there and back": around([node("Cast", "a", "c", to=F32), node("Cast", "c", "b", to=F16)]),
    "cast to integers": [node("Mul", "x x", "a"), node("Cast", "a", to=TensorProto.INT32)],
}


@pytest.mark.parametrize("backend", ["ref", HOST_BACKEND])
@pytest.mark.parametrize("name", OVERFLOWING)
def test_a_result_that_fits_does_not_overflow_on_its_way(name, backend, tmp_path):
    model = model_of(OVERFLOWING[name], {"x": LARGE}, CONSTANTS)
    (expected,) = peer_outputs(model, {"x": LARGE})
    (actual,) = run_model(save(model, tmp_path), [LARGE], tmp_path, "--backend", backend)
    assert np.isfinite(expected).all() and actual.dtype == expected.dtype
    np.testing.assert_allclose(actual, expected, rtol=1e-3)


def test_a_value_stays_unrounded_through_moves_and_loops(tmp_path):
    operands = {"i": np.int64(0), "go": np.bool_(True), "v": LARGE}
    body = graph_of([node("Add", "v v", "next")], operands, outputs="go next")
    moves = [node("Transpose", "a", "t"), node("Transpose", "t", "u")]
    nodes = around([*moves, node("Loop", "twice - u", "b", body=body)])
    model = model_of(nodes, {"x": LARGE}, {"twice": np.int64(2)})
    np.testing.assert_array_equal(run(model, {"x": LARGE}, tmp_path)[0], 4 * LARGE)


def test_a_loop_rounds_its_results_once(tmp_path):
    """In f16, 2048 + 1 is 2048."""
    x = np.full(2, 2048, np.float16)
    operands = {"i": np.int64(0), "go": np.bool_(True), "v": x}
    nodes = [node("Add", "v one", "next"), node("Neg", "next", "row")]
    loop = node("Loop", "n - x", "y rows", body=graph_of(nodes, operands, outputs="go next row"))
    inputs = {"x": x, "n": np.array(8)}
    y, rows = run(
        model_of([loop], inputs, {"one": np.float16(1)}, outputs="y rows"), inputs, tmp_path
    )
    assert y.dtype == rows.dtype == np.float16
    np.testing.assert_array_equal(y, [2056, 2056])
    np.testing.assert_array_equal(rows[:, 0], -np.arange(2049, 2057).astype(np.float16))


@pytest.mark.parametrize(("op", "operands"), [("Compress", "square keep"), ("Unique", "square")])
def test_a_value_stays_unrounded_where_data_selects_it(op, operands, tmp_path):
    inputs = {"x": np.array([300, 700, 1000], "f2"), "keep": np.ones(3, bool)}
    nodes = [node("Mul", "x x", "square"), node(op, operands, "kept"), node("Sqrt", "kept")]
    (y,) = run(model_of(nodes, inputs), inputs, tmp_path)
    assert y.dtype == np.float16
    np.testing.assert_array_equal(y, inputs["x"])


def test_bf16_is_rounded_once(tmp_path):
    x = real(16).astype(BFLOAT16)
    nodes = [node("Add", "x large", "a"), node("Sub", "a large")]
    model = model_of(nodes, {"x": x}, {"large": np.array(64, BFLOAT16)})
    np.testing.assert_array_equal(run(model, {"x": x}, tmp_path)[0].view(BFLOAT16), x)


@pytest.mark.parametrize("op", ["Identity", "Transpose", "Round", "IsInf", "Neg", "Sqrt"])
def test_a_cast_to_f16_rounds_unless_arithmetic_reads_it(op, tmp_path):
    inputs = {"x": floats(2.5001, 300.1, 70000)}
    nodes = [
        node("Cast", "x", "h", to=F16),
        node(op, "h", "g"),
        node("Cast", "g", to=F32),
        node("Cast", "x", "k", to=F16),
        node("Cast", "k", "z", to=F32),
    ]
    model = model_of(nodes, inputs, outputs="y z")
    expected = peer_outputs(model, inputs)
    np.testing.assert_allclose(run(model, inputs, tmp_path), expected, rtol=1e-6)


@pytest.mark.parametrize(
    "op, types, outputs",
    [
        ("LayerNormalization", "f2 f2", "y mean inverse"),
        ("SimplifiedLayerNormalization", "f2 f4", "y"),
        ("SimplifiedLayerNormalization", "f4 f2", "y"),
        ("Pow", "f4 f2", "y"),
        ("Pow", "f2 f4", "y"),
    ],
)
def test_outputs_keep_their_declared_types(op, types, outputs, tmp_path):
    inputs = {name: abs(real(4)).astype(t) for name, t in zip("xs", types.split(), strict=True)}
    model = model_of([node(op, "x s", outputs)], inputs, outputs=outputs, opset=17)
    pairs = zip(run(model, inputs, tmp_path), peer_outputs(model, inputs), strict=True)
    for actual, expected in pairs:
        assert actual.dtype == expected.dtype
        np.testing.assert_allclose(actual, expected, rtol=2e-3)


def test_a_table_and_a_cache_stay_in_f16(tmp_path):
    inputs = {"ids": ints(3, 1), "past": real(5, 8).astype("f2")}
    nodes = [
        node("Gather", "table ids", "rows"),
        node("Neg", "rows", "new"),
        node("Concat", "past new", axis=0),
    ]
    model = model_of(nodes, inputs, {"table": real(64, 8).astype("f2")})
    trace = tmp_path / "trace.json"
    actual = run(model, inputs, tmp_path, "--profile", trace)
    np.testing.assert_array_equal(actual, peer_outputs(model, inputs))
    events = [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
    moves = [e["args"]["shapes"] for e in events if "gather" in e["name"] or "concat" in e["name"]]
    assert moves and not any("f32" in shapes for shapes in moves)


@pytest.mark.parametrize("op, gates", [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_a_recurrent_layer_takes_f16_weights(op, gates, tmp_path):
    inputs = {"x": real(3, 2, 5).astype("f2")}
    shapes = {"w": (2, 4 * gates, 5), "r": (2, 4 * gates, 4), "b": (2, 8 * gates)}
    weights = {name: real(*shape).astype("f2") for name, shape in shapes.items()}
    layer = node(op, "x w r b", hidden_size=4, direction="bidirectional")
    model = model_of([layer], inputs, weights)
    np.testing.assert_allclose(run(model, inputs, tmp_path), peer_outputs(model, inputs), atol=1e-3)


@on_each_gpu
@pytest.mark.parametrize("algorithm", ["auto", "implicit", "reshaped", "shared"])
def test_a_gpu_multiplies_f16_weights_by_unrounded_values(algorithm, backend, tmp_path):
    inputs = {"x": (300 + 20 * real(4, 32)).astype("f2")}
    nodes = [node("Mul", "x x", "a"), node("MatMul", "a w", "b"), node("Cast", "b", to=F32)]
    model = model_of(nodes, inputs, {"w": abs(real(32, 32)).astype("f2")})
    options = strictly_on(backend, "family=mali", f"algorithm={algorithm}")
    actual = run_model(save(model, tmp_path), inputs.values(), tmp_path, *options)
    np.testing.assert_allclose(actual, peer_outputs(model, inputs), rtol=1e-5)


def magika_features(path):
    """The first and last 1,024 bytes, without white space at the ends, and padded with 256."""
    data = path.read_bytes()
    first, last = list(data.lstrip()[:1024]), list(data.rstrip()[-1024:])
    return first + [256] * (2048 - len(first) - len(last)) + last


def varied_files():
    sources = "README.md CMakeLists.txt pyproject.toml scripts/test tests/support/harness.py"
    inputs = "chelsea.png grace_hopper.bmp yes_1000ms.wav magika_config.json coco_labels.txt"
    return [
        *(ROOT / name for name in sources.split()),
        *(corpus() / "inputs" / name for name in inputs.split()),
        ROOT / "plugins/onnx/emit.c",
        corpus() / "models/mnist.onnx",
    ]


@pytest.mark.parametrize("keep_io_types", [False, True])
@pytest.mark.parametrize("backend", ["ref", HOST_BACKEND, "cl", "vulkan"])
def test_magika_in_f16_gives_the_classes_of_f32(backend, keep_io_types, tmp_path):
    original = corpus() / "models" / "magika_v3_3.onnx"
    x = np.array([magika_features(path) for path in varied_files()], np.int32)
    (expected,) = peer_outputs(str(original), {"bytes": x})
    assert len(set(expected.argmax(1))) >= 10
    model = convert_float_to_float16(onnx.load(original), keep_io_types=keep_io_types)
    options = strictly_on(backend) if backend in DRIVERS else ["--backend", backend]
    (actual,) = run_model(save(model, tmp_path), [x], tmp_path, *options)
    assert actual.dtype == ("f4" if keep_io_types else "f2")
    np.testing.assert_array_equal(actual.argmax(1), expected.argmax(1))
    np.testing.assert_allclose(actual, expected, atol=1e-2)
