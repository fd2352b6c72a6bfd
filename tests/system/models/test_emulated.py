"""The neon backend, cross-built and run under qemu. An AArch64 host tests it natively."""

import json
import os

import numpy as np
import pytest
from corpus_cases import load_outputs, numbered_files, relative_error
from harness import corpus, emulated_tenon, run_model, tenon
from language_models import Peer, save_grouped_decoder


@pytest.mark.parametrize("core", ["cortex-a53", "max"])
@pytest.mark.parametrize("name", ["resnet8_fp32.tflite", "mnist.onnx"])
def test_model_matches_the_corpus_on_neon(name, core, tmp_path, monkeypatch):
    monkeypatch.setenv("QEMU_CPU", core)
    directory = corpus() / "expected" / name
    inputs = numbered_files(directory, "input")
    options = ["--backend", "neon", "--strict"]
    actual = run_model(
        corpus() / "models" / name, inputs, tmp_path, *options, command=emulated_tenon()
    )
    assert relative_error(name, actual, load_outputs(directory)) <= 1


@pytest.mark.parametrize("core", ["cortex-a53", "max"])
def test_a_model_of_4_bits_decodes_on_neon(core, tmp_path, monkeypatch):
    monkeypatch.setenv("QEMU_CPU", core)
    model = save_grouped_decoder(tmp_path / "decoder.onnx")
    options = "--prompt", 126, "--tokens", 4, "--runs", 1, "--backend", "neon", "--strict"
    tenon("bench", model, *options, "-o", tmp_path, command=emulated_tenon())
    expected = Peer(model).step([np.arange(130) % 32])[:, -1:]
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), expected, atol=1e-4)


def test_the_script_leaves_standard_output_to_the_command():
    environment = os.environ | {"QEMU_CPU": "cortex-a53"}
    registry = json.loads(
        tenon("backends", "--json", command=emulated_tenon(), env=environment).stdout
    )
    assert {"neon", "ref"} <= {entry["id"] for entry in registry["backends"] if entry["devices"]}
    assert {"onnx", "tflite"} <= {entry["id"] for entry in registry["readers"]}
