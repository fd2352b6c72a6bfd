"""A public transformer on the GPU backends."""

import numpy as np
import onnxruntime
import pytest
from gpu_runs import on_each_gpu, strictly_on
from harness import run_model
from huggingface_hub import hf_hub_download


@pytest.mark.long
@on_each_gpu
def test_minilm_runs_on_the_device(backend, tmp_path):
    try:
        path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except OSError as error:
        pytest.skip(f"needs the Hugging Face hub: {error}")
    inputs = {
        "input_ids": np.random.default_rng(0).integers(1000, 20000, (1, 32)),
        "attention_mask": np.int64([np.arange(32) < 27]),
        "token_type_ids": np.zeros((1, 32), np.int64),
    }
    (expected,) = onnxruntime.InferenceSession(path).run(None, inputs)
    (actual,) = run_model(path, inputs.values(), tmp_path, *strictly_on(backend))
    np.testing.assert_allclose(actual, expected, atol=2e-4 * abs(expected).max())
