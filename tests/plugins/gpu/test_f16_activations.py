"""With --fp16, a GPU stores activations as f16, and what f16 cannot hold as f32."""

import importlib
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from corpus_cases import load_outputs, numbered_files
from gpu_runs import require_device, strictly_on
from harness import BUILD, HOST_BACKEND, corpus, run_model, tenon

from .varying_sizes import F32, I64, Graph, reals

Feed = dict[str, np.ndarray]
Steps = list[tuple[str, str]]


def convolution(g: Graph, x: str, inputs: int, outputs: int, size: int = 1, groups: int = 1) -> str:
    terms = inputs // groups * size * size
    weights = reals(outputs, inputs // groups, size, size) / np.float32(np.sqrt(terms))
    return g.Conv(x, weights, reals(outputs) / 4, pads=[size // 2] * 4, group=groups)


def dense(g: Graph, x: str, inputs: int, outputs: int) -> str:
    product = g.MatMul(x, reals(inputs, outputs) / np.float32(np.sqrt(inputs)))
    return g.Add(product, reals(outputs) / 4)


def number(value: float) -> np.ndarray:
    return np.array(value, np.float32)


def classifier(*sizes: int | str) -> bytes:
    """Residuals, a depthwise layer, a gate, pooling, padding, resizing and a concatenation."""
    g = Graph(x=(F32, [sizes[0], 3, *sizes[1:]]))
    x = g.MaxPool(g.Relu(convolution(g, "x", 3, 16, 3)), kernel_shape=[2, 2], strides=[2, 2])
    x = g.Relu(g.Add(x, convolution(g, g.Relu(convolution(g, x, 16, 16, 3, 16)), 16, 16)))
    x = g.Mul(x, g.Sigmoid(convolution(g, g.GlobalAveragePool(x), 16, 16)))
    x = g.Pad(x, np.int64([0, 0, 1, 0, 0, 0, 0, 1]), number(0.75))
    x = g.Resize(g.Concat(x, convolution(g, x, 16, 6), axis=1), "", np.float32([1, 1, 2, 2]))
    x = g.GlobalAveragePool(g.Relu(convolution(g, x, 22, 24, 3)))
    return g.model(dense(g, g.Flatten(x), 24, 10))


def encoder(masked: float) -> bytes:
    """A layer of BERT, whose padding mask is added as `masked`."""
    g = Graph(ids=(I64, [2, 20]), mask=(I64, [2, 20]))
    hidden = g.Sub(number(1), g.Cast(g.Unsqueeze("mask", np.int64([1, 2])), to=F32))
    x = g.LayerNormalization(g.Add(g.Gather(reals(50, 32), "ids"), reals(20, 32)), reals(32))
    q, k, v = (g.Reshape(dense(g, x, 32, 32), np.int64([2, 20, 2, 16])) for _ in range(3))
    scores = g.MatMul(g.Transpose(q, perm=[0, 2, 1, 3]), g.Transpose(k, perm=[0, 2, 3, 1]))
    weights = g.Softmax(g.Add(g.Div(scores, number(4)), g.Mul(hidden, number(masked))))
    mixed = g.Transpose(g.MatMul(weights, g.Transpose(v, perm=[0, 2, 1, 3])), perm=[0, 2, 1, 3])
    x = g.Add(x, dense(g, g.Reshape(mixed, np.int64([2, 20, 32])), 32, 32))
    x = g.LayerNormalization(x, reals(32), reals(32))
    x = g.Add(x, dense(g, g.Gelu(dense(g, x, 32, 64)), 64, 32))
    return g.model(g.LayerNormalization(x, reals(32), reals(32)))


def assert_close(actual: list[np.ndarray], expected: list[np.ndarray]) -> None:
    """Within ten roundings to f16 of the largest element."""
    for y, wanted in zip(actual, expected, strict=True):
        assert np.isfinite(y).all()
        np.testing.assert_allclose(y, wanted, 0, 10 * 2.0**-11 * abs(wanted).max())


def checked_steps(data: bytes, feed: Feed, directory: Path, options: list[str]) -> Steps:
    """Compares a run with ONNX Runtime's. Gives each kernel's name, and the type that it writes."""
    model, trace = directory / "model.onnx", directory / "trace.json"
    model.write_bytes(data)
    actual = run_model(model, feed.values(), directory, "--profile", trace, *options)
    assert_close(actual, onnxruntime.InferenceSession(data).run(None, feed))
    events = [
        e for e in json.loads(trace.read_text())["traceEvents"] if "shapes" in e.get("args", {})
    ]
    steps = {e["args"]["step"]: (e["name"], e["args"]["shapes"].rpartition(" ")[2]) for e in events}
    return [step for step in steps.values() if step[0] not in ("upload", "download", "sync")]


def as_gpu(backend: str, *settings: str) -> list[str]:
    return ["--fp16", *strictly_on(backend, "family=nvidia", "import=0", *settings)]


@pytest.mark.parametrize(
    ("backend", "settings"),
    [("vulkan", ["texels=0"]), ("vulkan", ["fuse=0", "algorithm=winograd"]), ("cl", [])],
)
def test_only_the_ends_of_a_classifier_are_f32(
    backend: str, settings: list[str], tmp_path: Path
) -> None:
    data, feed = classifier(2, 12, 10), {"x": reals(2, 3, 12, 10)}
    steps = checked_steps(data, feed, tmp_path, as_gpu(backend, *settings))
    types = "".join({"f32": "W", "f16": "n"}[written] for _, written in steps)
    assert set(types.strip("W")) == {"n"}
    assert types.count("W") <= 3, steps


def test_narrowing_adds_no_kernel_and_can_be_turned_off(tmp_path: Path) -> None:
    data, feed = classifier(1, 12, 10), {"x": reals(1, 3, 12, 10)}
    narrow = checked_steps(data, feed, tmp_path, as_gpu("vulkan"))
    wide = checked_steps(data, feed, tmp_path, as_gpu("vulkan", "f16_activations=0"))
    assert {written for _, written in wide} == {"f32"}
    assert len(narrow) == len(wide)


@pytest.mark.parametrize("options", [["--fp16"], ["--option", "vulkan.family=nvidia"]])
def test_it_takes_both_the_flag_and_a_gpu(options: list[str], tmp_path: Path) -> None:
    g = Graph(x=(F32, [4, 8]))
    data = g.model(dense(g, g.Relu(dense(g, "x", 8, 8)), 8, 8))
    steps = checked_steps(data, {"x": reals(4, 8)}, tmp_path, strictly_on("vulkan") + options)
    assert "f16" not in {written for _, written in steps}


def test_concatenations_and_reshapes_stay_views(tmp_path: Path) -> None:
    g = Graph(x=(F32, [16, 8]))
    whole = g.Concat(dense(g, "x", 8, 16), dense(g, "x", 8, 16), axis=0)
    data = g.model(dense(g, g.Reshape(whole, np.int64([8, 64])), 64, 4))
    steps = checked_steps(data, {"x": reals(16, 8)}, tmp_path, as_gpu("vulkan"))
    assert [written for _, written in steps] == ["f16", "f16", "f32"]


@pytest.mark.parametrize("backend", ["vulkan", pytest.param("cl", marks=pytest.mark.long)])
@pytest.mark.parametrize("masked", [-3.4e38, -1e12])
def test_padding_masks_hold_also_over_a_whole_row(
    masked: float, backend: str, tmp_path: Path
) -> None:
    mask = np.int64([np.arange(20) < 13, np.zeros(20)])
    feed = {"ids": np.int64(np.arange(40).reshape(2, 20)), "mask": mask}
    steps = checked_steps(encoder(masked), feed, tmp_path, as_gpu(backend))
    assert [written for _, written in steps].count("f16") >= 7


def positions(g: Graph, x: str) -> str:
    """Whole numbers past 2,048, whose differences count."""
    numbers = g.Add(g.Cast(g.ArgMax(x, axis=1), to=F32), number(200))
    return g.Sin(g.Mul(g.Mul(numbers, number(201)), np.ones(16, np.float32)))


def spelt_out_norm(g: Graph, x: str) -> str:
    x = g.Mul(x, number(250))
    return g.Div(x, g.Sqrt(g.ReduceSum(g.Mul(x, x), np.int64([1]))))


def constant_mask(g: Graph, x: str) -> str:
    """It is too large for the backend to look at, and hides whole rows."""
    scores = g.Reshape(g.Add(x, np.float32(np.tri(24, 16, -3) - 1) * 1e12), np.int64([4, 6, 16]))
    return g.Reshape(g.Softmax(g.Max(scores, number(-1e30))), np.int64([24, 16]))


def large_factor(g: Graph, x: str) -> str:
    return g.LayerNormalization(g.Mul(x, number(1e6)), reals(16))


def exponential(g: Graph, x: str) -> str:
    return g.Log(g.Exp(g.Add(x, number(40))))


@pytest.mark.parametrize(
    "middle", [positions, spelt_out_norm, constant_mask, large_factor, exponential]
)
def test_what_f16_cannot_hold_stays_f32(middle, tmp_path: Path) -> None:
    g = Graph(x=(F32, [24, 16]))
    data = g.model(dense(g, middle(g, g.MatMul("x", np.eye(16, dtype=np.float32))), 16, 4))
    feed = {"x": np.float32(np.float16(reals(24, 16)))}
    checked_steps(data, feed, tmp_path, as_gpu("vulkan", "fuse=0"))


def test_resized_workloads_follow(monkeypatch: pytest.MonkeyPatch) -> None:
    require_device("vulkan")
    monkeypatch.syspath_prepend(BUILD / "python")
    data = classifier("batch", "height", "width")
    peer = onnxruntime.InferenceSession(data)
    model = importlib.import_module("tenon").load(
        data,
        "vulkan",
        strict=True,
        fp16=True,
        max_specialisations=1,
        options={"vulkan.family": "nvidia"},
    )
    for batch, height, width in [(2, 8, 8), (3, 10, 14), (2, 21, 6), (2, 8, 8)]:
        feed = {"x": reals(batch, 3, height, width)}
        assert_close(model.run(feed), peer.run(None, feed))


def test_what_another_backend_reads_stays_f32(tmp_path: Path) -> None:
    data, feed = classifier(1, 12, 10), {"x": reals(1, 3, 12, 10)}
    (tmp_path / "model.onnx").write_bytes(data)
    plan = json.loads(tenon("plan", tmp_path / "model.onnx", "--json", *as_gpu("vulkan")).stdout)
    for node in plan.values():
        node["dispatch"] = HOST_BACKEND if node["op"] == "depthwise_conv2d" else "vulkan"
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    options = [
        "--fp16",
        "--backend",
        f"vulkan,{HOST_BACKEND}",
        "--plan",
        str(tmp_path / "plan.json"),
    ]
    steps = checked_steps(data, feed, tmp_path, [*options, "--option", "vulkan.family=nvidia"])
    assert "f16" in {written for _, written in steps}


def test_diff_finds_no_departure(tmp_path: Path) -> None:
    (tmp_path / "model.onnx").write_bytes(classifier(1, 12, 10))
    tenon("diff", tmp_path / "model.onnx", "-o", tmp_path / "case", *as_gpu("vulkan"))


TRAINED = [
    "blazeface_fp16.tflite",
    "magika_v3_3.onnx",
    "mnist.onnx",
    "mnist_lstm_fp32.tflite",
    "mobilenet_v1_0.25_224_fp32.tflite",
    "ppocr_v3_det.onnx",
    "resnet8_fp32.tflite",
    "squeezenet_fp16.onnx",
    "super_resolution.onnx",
    "ultraface_rfb_320.onnx",
    "yunet_n_320.onnx",
]


@pytest.mark.long
@pytest.mark.parametrize("name", TRAINED)
def test_trained_models_stay_close_to_f32(name: str, tmp_path: Path) -> None:
    directory = corpus() / "expected" / name
    directory = directory if numbered_files(directory, "input") else min(directory.iterdir())
    inputs = numbered_files(directory, "input")
    actual = run_model(corpus() / "models" / name, inputs, tmp_path, *as_gpu("vulkan"))
    for y, wanted in zip(actual, load_outputs(directory), strict=True):
        error = np.linalg.norm(np.float64(y) - wanted) / np.linalg.norm(np.float64(wanted))
        print(name, error)
        assert error < 0.02
