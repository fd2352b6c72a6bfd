"""The neon backend, cross-built and run under qemu. An AArch64 host tests it natively."""

import json
import os
import platform
import shutil

import pytest
from corpus_cases import load_outputs, numbered_files, relative_error
from harness import ROOT, corpus, require, run_model, tenon

AARCH64 = (ROOT / "scripts" / "aarch64",)

pytestmark = pytest.mark.skipif(platform.machine() == "aarch64", reason="neon runs natively here")


@pytest.fixture(autouse=True)
def cross_toolchain():
    for program in ("aarch64-linux-gnu-gcc", "qemu-aarch64"):
        require(shutil.which(program), f"{program}, which scripts/aarch64 installs")


@pytest.mark.parametrize("core", ["cortex-a53", "max"])
@pytest.mark.parametrize("name", ["resnet8_fp32.tflite", "mnist.onnx"])
def test_model_matches_the_corpus_on_neon(name, core, tmp_path, monkeypatch):
    monkeypatch.setenv("QEMU_CPU", core)
    directory = corpus() / "expected" / name
    inputs = numbered_files(directory, "input")
    options = ["--backend", "neon", "--strict"]
    actual = run_model(corpus() / "models" / name, inputs, tmp_path, *options, command=AARCH64)
    assert relative_error(name, actual, load_outputs(directory)) <= 1


def test_the_script_leaves_standard_output_to_the_command():
    environment = os.environ | {"QEMU_CPU": "cortex-a53"}
    registry = json.loads(tenon("backends", "--json", command=AARCH64, env=environment).stdout)
    assert {"neon", "ref"} <= {entry["id"] for entry in registry["backends"] if entry["devices"]}
    assert {"onnx", "tflite"} <= {entry["id"] for entry in registry["readers"]}
