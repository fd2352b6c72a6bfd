"""The neon backend, cross-built and run under qemu. An AArch64 host tests it natively."""

import json
import os

import pytest
from corpus_cases import load_outputs, numbered_files, relative_error
from harness import corpus, emulated_tenon, run_model, tenon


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


def test_the_script_leaves_standard_output_to_the_command():
    environment = os.environ | {"QEMU_CPU": "cortex-a53"}
    registry = json.loads(
        tenon("backends", "--json", command=emulated_tenon(), env=environment).stdout
    )
    assert {"neon", "ref"} <= {entry["id"] for entry in registry["backends"] if entry["devices"]}
    assert {"onnx", "tflite"} <= {entry["id"] for entry in registry["readers"]}
