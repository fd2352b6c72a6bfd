"""The validation layers, synchronization included, have nothing to say."""

import numpy as np
import pytest
from conformance_runs import conform
from corpus_cases import load_outputs, numbered_files, relative_error
from gpu_runs import calls_in, own_options, strictly_on
from harness import ROOT, corpus, tenon
from vulkan_runs import findings, running, validated

FEW = "@(floor|cast|gather|softmax|fully_connected)/@(f16|qi8|qi8c)_[a-lp]*_1"
FIRST_CASES = "!(graph)/@(f32|f16|qi8|qi8c|qi16|i32|i64|bool)_*_1"
CAPABILITIES = {"f16": 9, "i64": 11, "subgroups": 63, "8-bit storage": 4448, "dot": 6019}

# Together these reach every kernel, and every optional feature: cases, then options.
SAMPLES = {
    """activation/f32_gelu_1 arg_min_max/f32_max_1 batch_mat_mul/qi16_plain_1 cast/f32_to_u8_special
    cumsum/f32_plain_1 depthwise_convolution2d/@(f32|qi8c)_valid_1 elementwise_binary/f32_pow_1
    elementwise_binary/@(qi8|i64)_add_1 fully_connected/@(f32|qi8)_vector_1 gather/f32_plain_1
    normalization/f32_across_channels_1 pad/f32_edge_1 pooling2d/@(f32|qi8)_average_2x2_1
    pooling2d/qi8_max_2x2_1 quantize/qi8_to_qu8_1 reduce/@(f32|i32)_max_1 resize/f32_nearest_1
    resize/@(f16|qi8)_bilinear_1 scatter_nd/f32_add_1 select/f32_plain_1 table/*_plain_1
    softmax/@(f32|qi8)_any_axis_1 top_k/f32_largest_1 transpose/f32_@(layout|plain)_1""": [],
    """convolution2d/f32_1x1_deep_1 fully_connected/qi8_batched_1 reduce/f32_sum_all_axes_large
    softmax/f32_last_axis_large""": ["family=nvidia", "algorithm=shared", "texels=0"],
    "fully_connected/f16_batched_1": ["family=mali", "algorithm=reshaped"],
    "convolution2d/f32_3x3_1": ["family=mali", "algorithm=winograd"],
    "convolution2d/f32_9x9_1": ["family=mali", "algorithm=fft"],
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
    calls = calls_in(tmp_path / "calls")
    for cases, settings in SAMPLES.items():
        pattern = f"@({'|'.join(cases.split())})"
        calls += check(
            pattern, tmp_path, *settings, flags=["--fp16"] if "f16_batched" in cases else []
        )
    ran = {call.split()[1] for call in calls if call.startswith("kernel")}
    kernels = {path.stem for path in (ROOT / "plugins" / "gpu" / "kernels").glob("*.gpu")}
    assert not kernels - ran, f"SAMPLES needs cases for {sorted(kernels - ran)}"
    assert {f"capability {number}" for number in CAPABILITIES.values()} <= set(calls)


def test_a_modest_discrete_gpu_conforms_and_is_clean(tmp_path):
    """Staging that is not coherent, split dispatches, and stores of small types by atomics."""
    assert_within_the_modest_limits(check(FEW, tmp_path, fault="modest"))


@pytest.mark.long
@pytest.mark.parametrize("settings", [[], ["family=nvidia", "import=0", "texels=0"]], ids=" ".join)
def test_every_layer_is_clean(settings, tmp_path):
    check(FIRST_CASES, tmp_path, *settings, flags=["--fp16"] if settings else [])


@pytest.mark.long
def test_every_layer_conforms_on_a_modest_discrete_gpu(tmp_path):
    assert_within_the_modest_limits(check(FIRST_CASES, tmp_path, fault="modest"))
