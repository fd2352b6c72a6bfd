"""The validation layers, synchronization included, have nothing to say."""

from itertools import accumulate

import numpy as np
import pytest
from conformance_runs import conform
from corpus_cases import load_outputs, numbered_files, relative_error
from gpu_runs import KERNEL_SAMPLES, calls_in, kernel_files, own_options, strictly_on
from harness import corpus, tenon
from language_models import gated_token
from quantized_layers import small_expansion
from vulkan_runs import findings, running, validated

FEW = "@(floor|cast|gather|softmax|fully_connected)/@(f16|qi8|qi8c)_[a-lp]*_1"
FIRST_CASES = "!(graph)/@(f32|f16|qi8|qi8c|qi16|i32|i64|bool)_*_1"
CAPABILITIES = {"f16": 9, "i64": 11, "subgroups": 63, "8-bit storage": 4448, "dot": 6019}

# With these, every optional feature is reached too.
SAMPLES = {
    cases: [*settings, "texels=0"] if "family=nvidia" in settings else settings
    for cases, settings in KERNEL_SAMPLES.items()
}


def check(cases, directory, *settings, flags=(), fault=""):
    """Returns the calls."""
    options = ["--filter", cases, "--timeout", 300, *flags, *own_options("vulkan", settings)]
    assert conform("vulkan", *options, env=validated(directory, fault))["passed"] > 0
    assert findings(directory)[:3] == []
    return calls_in(directory / "calls")


def assert_within_the_modest_limits(calls):
    groups = [int(n) for call in calls if call.startswith("dispatch") for n in call.split()[1:]]
    assert max(groups) == 3


def test_a_missing_barrier_is_reported(tmp_path):
    arguments = running(tmp_path, [("Abs", "x", "a"), ("Mul", "ax", "b")], "ab")
    tenon(*arguments, *strictly_on("vulkan", "fuse=0"), env=validated(tmp_path, "no_barriers"))
    assert any("SYNC-HAZARD" in line for line in findings(tmp_path))


@pytest.mark.parametrize("imports", [0, 1])
def test_a_profiled_model_is_clean(imports, tmp_path):
    name = "mnist.onnx"
    expected = corpus() / "expected" / name
    arguments = [corpus() / "models" / name, "-i", *numbered_files(expected, "input")]
    arguments += ["--runs", 2, "-o", tmp_path, *strictly_on("vulkan", f"import={imports}")]
    # A profile puts barriers everywhere, so one of the two goes without.
    arguments += ["--profile", tmp_path / "trace.json"] * imports
    tenon("bench", *arguments, env=validated(tmp_path))
    assert findings(tmp_path)[:3] == []
    assert relative_error(name, load_outputs(tmp_path), load_outputs(expected)) <= 1


def test_a_sample_of_every_kernel_is_clean(tmp_path):
    # No case has a sum that is long enough to be split.
    ones = np.ones((2, 8192), np.float32)
    product = running(tmp_path, [("Transpose", "x", "t"), ("MatMul", "xt", "y")], "y", ones)
    tenon(*product, *strictly_on("vulkan", "family=generic"), env=validated(tmp_path))
    assert findings(tmp_path)[:3] == []
    assert np.load(tmp_path / "output_0.npy").tolist() == [[8192, 8192]] * 2
    # Nor has any the nodes of these groups.
    for model in (gated_token, small_expansion):
        tenon(*model(tmp_path), *strictly_on("vulkan", "family=nvidia"), env=validated(tmp_path))
        assert findings(tmp_path)[:3] == []
    calls = calls_in(tmp_path / "calls")
    for cases, settings in SAMPLES.items():
        pattern = f"@({'|'.join(cases.split())})"
        flags = ["--level", "standard", *["--fp16"] * ("f16_batched" in cases)]
        calls += check(pattern, tmp_path, *settings, flags=flags)
    ran = {call.split()[1] for call in calls if call.startswith("kernel")}
    kernels = {path.stem for path in kernel_files()}
    assert not kernels - ran, f"SAMPLES needs cases for {sorted(kernels - ran)}"
    assert {f"capability {number}" for number in CAPABILITIES.values()} <= set(calls)


def test_a_modest_discrete_gpu_conforms_and_is_clean(tmp_path):
    """Staging that is not coherent, split dispatches, and stores of small types by atomics."""
    assert_within_the_modest_limits(check(FEW, tmp_path, fault="modest"))


@pytest.mark.long
@pytest.mark.parametrize("settings", [[], ["family=nvidia", "import=0", "texels=0"]], ids=" ".join)
def test_every_layer_is_clean(settings, tmp_path):
    calls = check(FIRST_CASES, tmp_path, *settings, flags=["--fp16"] if settings else [])
    # The idle pipelines that a runtime keeps, and those of one case.
    made = [(call == "vkCreateComputePipelines") - (call == "vkDestroyPipeline") for call in calls]
    assert max(accumulate(made)) <= 128 + 64 < made.count(1)


@pytest.mark.long
def test_every_layer_conforms_on_a_modest_discrete_gpu(tmp_path):
    assert_within_the_modest_limits(check(FIRST_CASES, tmp_path, fault="modest"))
