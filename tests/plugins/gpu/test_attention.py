"""Attention takes in the nodes around it, and gives what ONNX Runtime gives."""

import importlib
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import encoders
import gpu_runs
import numpy as np
import pytest
import vulkan_runs
from conformance_runs import conform
from encoders import Encoder
from harness import BUILD, tenon
from language_models import peer_session

RANDOM = np.random.default_rng(0)
# Between them they have each kernel, in both languages.
DEVICES = [("cl", ""), ("cl", "nvidia"), ("vulkan", ""), ("vulkan", "nvidia")]
on_each_device = pytest.mark.parametrize(("backend", "family"), DEVICES)


@pytest.fixture
def library(monkeypatch: pytest.MonkeyPatch) -> ModuleType:
    monkeypatch.syspath_prepend(BUILD / "python")
    return importlib.import_module("tenon")


def load(
    library: ModuleType, path: Path, backend: str = "vulkan", family: str = "nvidia", **more: Any
) -> Any:
    gpu_runs.require_device(backend)
    options = {f"{backend}.family": family} if family else {}
    return library.load(path, backend, strict=True, options=options, **more)


def floats(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape, np.float32)


def assert_matches(model: Any, path: Path, feed: dict[str, np.ndarray]) -> None:
    for actual, expected in zip(model.run(feed), peer_session(path).run(None, feed), strict=True):
        np.testing.assert_allclose(actual, expected, 0, 2e-5)


def workloads_of(model: Any) -> list[str]:
    """In the order of the run, without the reshapes that the core skips."""
    steps = {node.step: node.workload for node in model.plan().nodes if node.op != "reshape"}
    return [steps[step] for step in sorted(steps)]


def dispatches_of_a_run(
    path: Path, feed: dict[str, np.ndarray], backend: str, family: str, directory: Path
) -> int:
    """The driver's count for a whole process, less that for packing the weights."""
    log = directory / "calls"
    spied = gpu_runs.spied(log) if backend == "cl" else vulkan_runs.spied(directory)
    options = gpu_runs.strictly_on(backend, *([f"family={family}"] if family else []))
    np.savez(directory / "feed.npz", allow_pickle=False, **feed)
    counts = []
    for command in (["plan"], ["run", "-o", directory / "results"]):
        tenon(*command, path, "-i", directory / "feed.npz", *options, env=spied)
        counts.append(sum(call.startswith("dispatch") for call in gpu_runs.calls_in(log)))
    (expected,) = peer_session(path).run(None, feed)
    np.testing.assert_allclose(np.load(directory / "results/output_0.npy"), expected, 0, 1e-4)
    return counts[1] - counts[0]


@on_each_device
def test_bert_is_seven_dispatches_a_layer(
    backend: str, family: str, library: ModuleType, tmp_path: Path
) -> None:
    path = encoders.bert(tmp_path / "bert.onnx", 2, 128, layers=12)
    # The second text is all padding.
    mask = np.int64([np.arange(128) < 100, np.zeros(128)])
    feed = {"ids": RANDOM.integers(0, 100, (2, 128)), "mask": mask}
    assert len({node.step for node in load(library, path, backend, family).plan().nodes}) <= 100
    assert 12 * 7 <= dispatches_of_a_run(path, feed, backend, family, tmp_path) <= 12 * 7 + 8


@pytest.mark.parametrize("backend", ["cl", "vulkan"])
def test_an_f16_model_fuses_as_its_f32_twin_does(
    backend: str, library: ModuleType, tmp_path: Path
) -> None:
    wide, narrow = (
        encoders.bert(tmp_path / f"{dtype.__name__}.onnx", 2, 32, layers=2, dtype=dtype)
        for dtype in (np.float32, np.float16)
    )
    twin, model = (load(library, path, backend, fp16=True) for path in (wide, narrow))
    # Casts behind the table of words and before the output are all that is added.
    assert len(workloads_of(model)) <= len(workloads_of(twin)) + 2
    mask = np.int64([np.arange(32) < 20, np.ones(32)])
    feed = {"ids": RANDOM.integers(0, 100, (2, 32)), "mask": mask}
    (actual,), (expected,) = model.run(feed), peer_session(narrow).run(None, feed)
    assert actual.dtype == np.float16
    np.testing.assert_allclose(actual, expected, 0, 10 * 2.0**-11 * abs(expected).max())


def test_a_narrow_layer_is_estimated_at_about_its_seven_dispatches(
    library: ModuleType, tmp_path: Path
) -> None:
    dispatch_us = 3
    plans = (load(library, encoders.bert(tmp_path / f"{n}.onnx", 1, 8, n)).plan() for n in (1, 2))
    one, two = (sum(node.estimated_us for node in plan.nodes) for plan in plans)
    assert 7 * dispatch_us <= two - one <= 1.5 * 7 * dispatch_us


def test_a_vision_transformer_is_as_lean(tmp_path: Path) -> None:
    path = encoders.vision_transformer(tmp_path / "vit.onnx", 1, 197, layers=3)
    feed = {"x": floats(1, 197, 16)}
    assert dispatches_of_a_run(path, feed, "vulkan", "nvidia", tmp_path) == 3 * 7 + 1


def test_a_batch_of_pictures_has_no_copy_around_attention(
    library: ModuleType, tmp_path: Path
) -> None:
    path = encoders.vision_transformer(tmp_path / "vit.onnx", 3, 21, layers=1)
    model = load(library, path)
    assert_matches(model, path, {"x": floats(3, 21, 16)})
    names = workloads_of(model)
    (at,) = (i for i, name in enumerate(names) if "attention" in name)
    assert "gemm" in names[at - 1]
    assert "gemm" in names[at + 1]


def attend(g: Encoder, q: str, k: str, v: str) -> str:
    """Of operands that are split into heads."""
    scores = g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), g.head**-0.5)
    return g.join_heads(g.MatMul(g.Softmax(scores), v))


def attend_to(g: Encoder, *operands: str) -> list[str]:
    return [attend(g, *(g.split_heads(each) for each in operands))]


def three_products(g: Encoder) -> list[str]:
    return attend_to(g, g.linear("x"), g.linear("x"), g.linear("x"))


def scaled_queries_and_keys_without_a_bias(g: Encoder) -> list[str]:
    return attend_to(g, g.Mul(g.linear("x"), 0.3), g.dense("x", g.width, g.width), g.linear("x"))


def keys_and_values_of_another_input(g: Encoder) -> list[str]:
    return attend_to(g, g.linear("x"), g.linear("other"), g.linear("other"))


def layers_on_matrices(g: Encoder) -> list[str]:
    def layer() -> str:
        weights = g.rng.normal(0, g.width**-0.5, (g.width, g.width))
        y = g.Gemm(g.Reshape("x", [-1, g.width]), weights, g.rng.normal(size=g.width), transB=1)
        return g.Reshape(y, [2, -1, g.width])

    return attend_to(g, layer(), layer(), layer())


def a_split_product(g: Encoder) -> list[str]:
    g.Split(g.linear("x", 3 * g.width), axis=2, num_outputs=3, outputs=["q", "k", "v"])
    return attend_to(g, "q", "k", "v")


def slices_at_odd_places(g: Encoder) -> list[str]:
    packed = g.linear("x", 2 * g.width)
    return attend_to(g, *(g.Slice(packed, [at], [at + g.width], [2]) for at in (1, 6, 3)))


def reversed_keys(g: Encoder) -> list[str]:
    return attend_to(g, "x", g.Slice("other", [-1], [-1000], [1], [-1]), "other")


def keys_that_are_an_output(g: Encoder) -> list[str]:
    q, k, v = (g.split_heads(g.linear("x")) for _ in range(3))
    return [attend(g, q, k, v), k]


def heads_in_the_last_axis(g: Encoder) -> list[str]:
    turned = g.Transpose(g.Reshape("x", [0, 0, g.head, -1]), perm=[0, 3, 1, 2])
    return [attend(g, turned, g.split_heads("other"), g.split_heads("other"))]


# Each form, with its workloads, and whether the one that attends has a product too.
FORMS: list[tuple[Callable[[Encoder], Sequence[str]], int, bool]] = [
    (three_products, 1, True),
    (scaled_queries_and_keys_without_a_bias, 1, True),
    (keys_and_values_of_another_input, 2, True),
    (layers_on_matrices, 1, True),
    (a_split_product, 2, False),
    (slices_at_odd_places, 2, False),
    (reversed_keys, 2, False),
    (keys_that_are_an_output, 3, True),
    (heads_in_the_last_axis, 2, False),
]


def write_form(g: Encoder, form: Callable[[Encoder], Sequence[str]], directory: Path) -> Path:
    inputs = [g.declare("x", 2, "queries", g.width), g.declare("other", 2, "keys", g.width)]
    return g.write(directory / "model.onnx", inputs, *form(g))


@pytest.mark.parametrize(("form", "count", "joins"), FORMS, ids=[row[0].__name__ for row in FORMS])
def test_each_form_follows_new_lengths(
    form: Callable[[Encoder], Sequence[str]],
    count: int,
    joins: bool,
    library: ModuleType,
    tmp_path: Path,
) -> None:
    path = write_form(Encoder(), form, tmp_path)
    model = load(library, path, max_specialisations=1)
    for queries, keys in [(20, 70), (37, 5), (3, 130)]:
        assert_matches(model, path, {"x": floats(2, queries, 16), "other": floats(2, keys, 16)})
        names = workloads_of(model)
        assert len(names) == count
        assert any("+attention" in name for name in names) == joins
    assert model.statistics().resizes == 2


@pytest.mark.long
@on_each_device
@pytest.mark.parametrize("head", [6, 32, 64, 80, 128, 192])
@pytest.mark.parametrize("heads", [1, 24])
def test_heads_of_each_size(
    heads: int, head: int, backend: str, family: str, library: ModuleType, tmp_path: Path
) -> None:
    g = Encoder(heads, head)
    path = write_form(g, lambda g: attend_to(g, "x", "other", "other"), tmp_path)
    model = load(library, path, backend, family)
    assert_matches(model, path, {"x": floats(2, 125, g.width), "other": floats(2, 150, g.width)})
    (name,) = workloads_of(model)
    assert name.startswith("attention_")


def test_weights_take_the_place_of_the_queries_in_small_shared_memory(
    library: ModuleType, tmp_path: Path
) -> None:
    """lavapipe has 32 KiB. With 48, that happens to the tile of 64 queries."""
    g = Encoder(32, 64)
    path = write_form(g, lambda g: attend_to(g, "x", "other", "other"), tmp_path)
    model = load(library, path)
    assert_matches(model, path, {"x": floats(2, 32, g.width), "other": floats(2, 70, g.width)})
    assert workloads_of(model) == ["attention_32x64"]


def test_a_joint_product_can_be_tuned(tmp_path: Path) -> None:
    path = write_form(Encoder(), three_products, tmp_path)
    feed = {"x": floats(2, 20, 16), "other": floats(2, 2, 16)}
    np.savez(tmp_path / "feed.npz", allow_pickle=False, **feed)
    options = ["-i", tmp_path / "feed.npz", *gpu_runs.strictly_on("vulkan")]
    tenon("tune", path, "--level", "rapid", "--tuning", tmp_path / "rows", *options)
    assert "2x20x16,c16x48,c48/2x20x48" in (tmp_path / "rows").read_text()
    tenon("run", path, "--tuning", tmp_path / "rows", "-o", tmp_path / "results", *options)
    (expected,) = peer_session(path).run(None, feed)
    np.testing.assert_allclose(np.load(tmp_path / "results/output_0.npy"), expected, 0, 2e-5)


def test_a_chain_leaves_a_reshape_that_comes_to_change_the_rows(
    library: ModuleType, tmp_path: Path
) -> None:
    g = Encoder()
    y = g.Add(g.Reshape(g.MatMul("x", "w"), g.Shape("other")), "bias")
    shapes = {"x": ("m", 5), "w": (5, "n"), "other": (1, "rows", "c"), "bias": ("c",)}
    path = g.write(tmp_path / "model.onnx", [g.declare(n, *s) for n, s in shapes.items()], y)
    model = load(library, path, max_specialisations=1)
    for rows, columns, workloads in [(6, 4, 1), (3, 8, 2)]:
        feed = {"x": floats(6, 5), "w": floats(5, 4), "other": floats(1, rows, columns)}
        assert_matches(model, path, feed | {"bias": floats(columns)})
        assert len(workloads_of(model)) == workloads


on_both_matrices = pytest.mark.parametrize("emulated", [False, True], ids=["8x8x8", "16x16x16"])
WITH_MATRICES = ["family=nvidia", "texels=0"]


@on_both_matrices
@pytest.mark.parametrize(
    ("head", "tokens"),
    [(24, 70), *(pytest.param(head, 132, marks=pytest.mark.long) for head in (6, 64, 80, 112))],
)
def test_attention_takes_matrices_with_fp16(
    head: int, tokens: int, emulated: bool, tmp_path: Path
) -> None:
    path = encoders.bert(tmp_path / "bert.onnx", 2, tokens, 1, head)
    mask = np.int64([np.arange(tokens) < tokens - 9, np.zeros(tokens)])
    feed = {"ids": RANDOM.integers(0, 100, (2, tokens)), "mask": mask}
    np.savez(tmp_path / "feed.npz", allow_pickle=False, **feed)
    options = ["--fp16", "-o", tmp_path, *gpu_runs.strictly_on("vulkan", *WITH_MATRICES)]
    environment = vulkan_runs.with_matrices(tmp_path, emulated)
    tenon("run", path, "-i", tmp_path / "feed.npz", *options, env=environment)
    assert vulkan_runs.findings(tmp_path)[:3] == []
    assert "kernel attention_matrix " in (tmp_path / "calls").read_text()
    (expected,) = peer_session(path).run(None, feed)
    # The results reach 4, where a step of f16 is 0.004.
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), expected, 0, 0.01)


@on_both_matrices
@pytest.mark.parametrize(
    "cases",
    ["f16_@(filled_2|window_1)", pytest.param("@(f16_*_[1-3]|f32_*_1)", marks=pytest.mark.long)],
)
def test_attention_on_matrices_conforms(cases: str, emulated: bool, tmp_path: Path) -> None:
    options = ["--filter", f"attention/{cases}", "--level", "quick", "--fp16", "--timeout", 300]
    options += gpu_runs.own_options("vulkan", WITH_MATRICES)
    report = conform("vulkan", *options, env=vulkan_runs.with_matrices(tmp_path, emulated))
    assert report["passed"] > 0 and report["unsupported"] == 0
    assert vulkan_runs.findings(tmp_path)[:3] == []
    assert "kernel attention_matrix " in (tmp_path / "calls").read_text()
