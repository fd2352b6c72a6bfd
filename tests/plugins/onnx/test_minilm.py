"""A public transformer with symbolic shapes, at several lengths in one context."""

import json
from contextlib import ExitStack

import numpy as np
import onnx
import pytest
from gpu_runs import on_each_gpu, strictly_on
from harness import run_model, tenon
from huggingface_hub import hf_hub_download
from onnxruntime.transformers import optimizer

from ...system.layers.binding import Session
from .ort_tools import (
    assert_near,
    assert_optimised_agrees,
    assert_quantized_agrees,
    optimised,
    quantized,
)
from .support import graph_of, peer_outputs, save


def download(name):
    try:
        return hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}")
    except OSError as error:
        pytest.skip(f"needs the Hugging Face hub: {error}")


def vectorised_backend():
    backends = json.loads(tenon("backends", "--json").stdout)["backends"]
    usable = [each["id"] for each in backends if each["id"] in ("avx", "neon") and each["devices"]]
    return usable[0] if usable else pytest.skip("needs a CPU that avx or neon runs on")


def sentence(length, seed):
    """Random words between [CLS] and [SEP]; the last two places are padding."""
    words = np.random.default_rng(seed).integers(2000, 20000, length - 4)
    ids = np.array([[101, *words, 102, 0, 0]])
    mask = (ids != 0).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def cosine(a, b):
    assert a.shape == b.shape
    return np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def run_three_lengths(path):
    """Returns each run's inputs and output, after checking that the runs shared their work."""
    runs, counts = [], []
    with ExitStack() as stack:
        session = Session(stack, path, vectorised_backend())
        for seed, length in enumerate([7, 128, 7]):
            inputs = sentence(length, seed)
            runs.append((inputs, session.first_output(inputs.values())))
            counts.append(session.statistics())
    assert [each.specialisations for each in counts] == [1, 1, 1]
    assert counts[0].packs == counts[1].packs == counts[2].packs
    return runs, counts[0].packs


def test_f32_agrees_at_each_length():
    path = download("model.onnx")
    runs, packs = run_three_lengths(path)
    assert packs >= 36  # Six layers of six products.
    for inputs, actual in runs:
        assert cosine(actual, peer_outputs(path, inputs)[0]) >= 0.999


def test_quantized_is_nearer_to_its_peer_than_to_the_float_model():
    """With dynamic quantization, one value that rounds the other way moves every later scale. So
    ONNX Runtime's own optimization levels fall to a cosine of 0.991 at 128 tokens, and
    0.999 is asked of each layer, in the next test.
    """
    path, float_path = download("model_quantized.onnx"), download("model.onnx")
    for inputs, actual in run_three_lengths(path)[0]:
        expected = peer_outputs(path, inputs)[0]
        print(f"{actual.shape[1]} tokens: cosine {cosine(actual, expected):.5f}")
        assert cosine(actual, expected) > cosine(peer_outputs(float_path, inputs)[0], expected)


@pytest.mark.long
def test_quantized_stays_near_its_peer_on_ten_inputs():
    path = download("model_quantized.onnx")
    with ExitStack() as stack:
        session = Session(stack, path, vectorised_backend())
        sentences = [sentence(128, seed) for seed in range(10)]
        cosines = [
            cosine(session.first_output(inputs.values()), peer_outputs(path, inputs)[0])
            for inputs in sentences
        ]
    print(f"128 tokens: cosines from {min(cosines):.3f} to {max(cosines):.3f}")
    assert min(cosines) >= 0.98


@pytest.mark.parametrize("length", [7, 128])
def test_each_quantized_layer_agrees_on_the_same_input(length, tmp_path):
    model = onnx.load(download("model_quantized.onnx"))
    graph = model.graph
    layers = ["/embeddings", *(f"/encoder/layer.{index}/output" for index in range(5))]
    cuts = [f"{layer}/LayerNorm/Add_1_output_0" for layer in layers]
    graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, cuts))
    inputs = sentence(length, 1)
    expected = peer_outputs(model, inputs)
    given = {f"given{name}": value for name, value in zip(cuts, expected[1:], strict=True)}
    graph.input.extend(graph_of([], given).input)
    for node in graph.node:
        node.input[:] = [f"given{name}" if name in cuts else name for name in node.input]
    options = ["--backend", vectorised_backend()]
    outputs = run_model(save(model, tmp_path), (inputs | given).values(), tmp_path, *options)
    cosines = [cosine(*pair) for pair in zip(outputs, expected, strict=True)]
    print(f"{length} tokens: the lowest cosine of a layer is {min(cosines):.5f}")
    assert min(cosines) >= 0.999


@pytest.mark.long
@on_each_gpu
def test_quantized_runs_wholly_on_a_gpu(backend, tmp_path):
    """The bound leaves room for a value that rounds the other way, as explained above."""
    path, inputs = download("model_quantized.onnx"), sentence(16, 1).values()
    (actual,) = run_model(path, inputs, tmp_path, *strictly_on(backend))
    (expected,) = run_model(path, inputs, tmp_path, "--backend", vectorised_backend())
    assert cosine(actual, expected) >= 0.99


def through_the_transformer_optimiser(path, directory):
    target = str(directory / "fused.onnx")
    optimizer.optimize_model(path, "bert", 12, 384, opt_level=0).save_model_to_file(target)
    return onnx.load(target)


def unchanged(path, directory):
    return onnx.load(path)


def through_the_session(path, directory):
    return optimised(onnx.load(path), directory)


@pytest.mark.long
@pytest.mark.parametrize(
    "optimise, recipe",
    [
        (through_the_session, None),
        (through_the_session, "dynamic-u8-i8"),
        (through_the_transformer_optimiser, None),
        (through_the_transformer_optimiser, "dynamic-u8-i8"),
        (through_the_transformer_optimiser, "dynamic-u8-u8-channels"),
        (through_the_transformer_optimiser, "QDQ-u8-i8"),
        (unchanged, "QDQ-u8-i8"),
        (unchanged, "QOperator-u8-u8"),
    ],
)
def test_after_an_optimiser_and_a_quantizer(optimise, recipe, tmp_path):
    model, inputs = optimise(download("model.onnx"), tmp_path), sentence(16, 1)
    options = "--backend", vectorised_backend()
    real = peer_outputs(model, inputs)
    if recipe:
        model = quantized(model, inputs, tmp_path, recipe)
        assert_quantized_agrees(model, inputs, real, tmp_path, *options)
        assert_optimised_agrees(model, inputs, real, tmp_path, *options)
    else:
        (actual,) = run_model(save(model, tmp_path), inputs.values(), tmp_path, *options)
        assert_near("the output", actual, real[0], actual.dtype)
    print(sorted({node.op_type for node in model.graph.node if node.domain}))
