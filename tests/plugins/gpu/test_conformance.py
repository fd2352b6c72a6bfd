"""The conformance suite on the GPU backends: a sample by default, and all of it as a long suite."""

import re
from collections import Counter

import pytest
from conformance_runs import conform
from gpu_runs import on_each_gpu, own_options, require_device, spied

# These run on the host. Arm NN has none of them on OpenCL.
NOT_ON_DEVICE = {
    "adaptive_roi_align",
    "debug",
    "detection_post_process",
    "non_max_suppression",
    "unique",
}
HOST_TYPES = {"f64", "u16", "u32", "u64", "qu16"}
SAMPLE = "@(*/@(f32|qi8|qi8c|i32|bool)_*_1|contract/!(*_*_*))"
PRODUCTS = "@(*convolution*|batch_mat_mul|fully_connected)/*"
FLOAT_PRODUCTS = "@(*convolution*|batch_mat_mul|fully_connected)/@(f32|f16)_*"
LANGUAGE = "@(attention|block_matmul)/!(f64_*)"
FAMILIES = ["generic", "mali", "adreno", "intel", "amd", "nvidia"]
ALGORITHMS = ["implicit", "reshaped", "shared", "winograd", "fft", "direct"]


def assert_conforms(backend, cases, *flags, settings=(), **more):
    require_device(backend)
    options = [*flags, *own_options(backend, settings), "--timeout", 300]
    report = conform(backend, "--filter", cases, *options, **more)
    declined = Counter()
    for name, layer in report["layers"].items():
        types = layer["types"] if name not in NOT_ON_DEVICE else {}
        declined[name] = sum(types[each]["unsupported"] for each in types.keys() - HOST_TYPES)
    # These cases are named after their input's type, and give a qu16.
    listed = conform(backend, "--filter", cases, "--list", *options, status=0)["cases"]
    to_host_type = [name for name in listed if re.match("quantize/(?!qu16).*_to_qu16", name)]
    assert declined == Counter(quantize=len(to_host_type))
    print(backend, *flags, *settings, {key: report[key] for key in ("passed", "unsupported")})


@on_each_gpu
def test_a_sample_of_every_layer_conforms(backend):
    assert_conforms(backend, SAMPLE)


def test_rows_that_end_within_a_vector_do_not_hang_a_group():
    assert_conforms("cl", "attention/f32_@(stale_rows_1|causal_7)", settings=["family=nvidia"])


@pytest.mark.long
@on_each_gpu
@pytest.mark.parametrize("flags", [[], ["--fp16"], ["--fast-math"]], ids=" ".join)
def test_every_case_conforms(flags, backend):
    assert_conforms(backend, "*", "--level", "quick" if flags else "standard", *flags)


@pytest.mark.long
@on_each_gpu
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("flags", [[], ["--fast-math"]], ids=" ".join)
def test_each_forced_algorithm_conforms(flags, algorithm, backend):
    assert_conforms(backend, FLOAT_PRODUCTS, *flags, settings=[f"algorithm={algorithm}"])


@pytest.mark.long
@on_each_gpu
@pytest.mark.parametrize("family", FAMILIES)
def test_the_defaults_for_real_gpus_conform(family, backend):
    # Only the products differ between these families.
    cases = "*" if family == "nvidia" else PRODUCTS
    assert_conforms(backend, cases, settings=[f"family={family}", "import=0"])


@pytest.mark.long
@on_each_gpu
@pytest.mark.parametrize("family", ["nvidia", "mali"])
def test_fused_attention_and_tiled_blocks_conform(family, backend):
    assert_conforms(backend, LANGUAGE, settings=[f"family={family}", "algorithm=direct"])


@pytest.mark.long
def test_sums_in_f16_conform():
    """Only a real GPU's family has them, and of the software drivers only lavapipe can."""
    cases = "@(convolution2d|batch_mat_mul|fully_connected)/f32_*_1"
    assert_conforms("vulkan", cases, "--fp16", settings=["family=mali", "texels=0"])


@pytest.mark.long
def test_cl_conforms_with_the_constants_compiled_in():
    assert_conforms("cl", SAMPLE, settings=["specialise=always"])


@pytest.mark.long
def test_cl_conforms_on_a_device_with_small_groups_and_approximate_division():
    assert_conforms("cl", SAMPLE, settings=["family=nvidia"], env=spied(fault="modest"))
