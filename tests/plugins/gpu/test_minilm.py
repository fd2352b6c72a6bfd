"""A public transformer on the GPU backends."""

import numpy as np
import onnxruntime
import pytest
from gpu_runs import on_each_gpu, strictly_on
from harness import run_model
from huggingface_hub import hf_hub_download


def download():
    try:
        return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except OSError as error:
        pytest.skip(f"needs the Hugging Face hub: {error}")


@pytest.mark.long
@on_each_gpu
def test_minilm_runs_on_the_device(backend, tmp_path):
    path = download()
    inputs = {
        "input_ids": np.random.default_rng(0).integers(1000, 20000, (1, 32)),
        "attention_mask": np.int64([np.arange(32) < 27]),
        "token_type_ids": np.zeros((1, 32), np.int64),
    }
    (expected,) = onnxruntime.InferenceSession(path).run(None, inputs)
    (actual,) = run_model(path, inputs.values(), tmp_path, *strictly_on(backend))
    np.testing.assert_allclose(actual, expected, atol=2e-4 * abs(expected).max())


@pytest.mark.long
@on_each_gpu
def test_with_f16_activations_every_token_stays_close_to_f32(backend, tmp_path):
    """The second text is padded, and the third is nothing but padding."""
    path = download()
    inputs = {
        "input_ids": np.random.default_rng(0).integers(1000, 20000, (3, 32)),
        "attention_mask": np.int64([np.arange(32) < length for length in (32, 11, 0)]),
        "token_type_ids": np.zeros((3, 32), np.int64),
    }
    (expected,) = onnxruntime.InferenceSession(path).run(None, inputs)
    options = ["--fp16", *strictly_on(backend, "family=nvidia")]
    (actual,) = run_model(path, inputs.values(), tmp_path, *options)
    errors = np.linalg.norm(actual - expected, axis=2) / np.linalg.norm(expected, axis=2)
    print(errors.max(1))
    assert errors.max() < 0.01
