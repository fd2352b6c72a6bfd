"""tosa passes the conformance suite for what it claims, with files that the standard allows."""

import pytest
from conformance_runs import conform

from .support import installed, option, validate

# The layers that it must take in f32 and i8, whatever their options.
COVERED = (
    *("convolution2d", "convolution3d", "depthwise_convolution2d", "transpose_convolution2d"),
    *("batch_mat_mul", "fully_connected", "pooling2d", "resize"),
    *("activation", "comparison", "prelu", "softmax", "log_softmax", "quantize", "dequantize"),
    *("arg_min_max", "mean", "reduce", "gather", "pad"),
    *("broadcast_to", "concat", "reshape", "slice", "strided_slice", "transpose"),
)
# Here only a square root or a logarithm may move a quantized result.
MAY_BE_INEXACT = {
    "graph",
    "instance_normalization",
    "l2_normalization",
    "layer_norm",
    "log_softmax",
    "pooling2d",
    "pooling3d",
    "rms_norm",
}


def on_tosa(pattern, *options):
    return conform("tosa", *installed(), "--threads", 1, "--filter", pattern, *options)


def inexact_layers(report):
    return {name for name, layer in report["layers"].items() if layer["inexact"]}


def test_the_first_case_of_each_kind_passes_in_f32_and_i8():
    # A case of no terms has an empty operand, which TOSA cannot have.
    report = on_tosa("*/@(f32|qi8|qi8c)_!(*no_terms)_0")
    assert report["within_one_step"]
    assert inexact_layers(report) <= MAY_BE_INEXACT
    for name in COVERED:
        assert report["layers"][name]["unsupported"] == 0, name
    for name in [*COVERED, "elementwise_binary", "elementwise_unary"]:
        assert report["layers"][name]["passed"] > 0, name


def test_what_tosa_leaves_undefined_is_computed_as_the_reference_does():
    report = on_tosa("@(elementwise_*|cast|reduce|quantize)/@(f32|i32)_*special")
    assert report["passed"] > 50


def test_ties_and_zero_points_by_channel_are_exact():
    layers = "convolution2d|batch_mat_mul|mean|quantize|rescale|resize|softmax"
    report = on_tosa(f"@({layers})/qi8?(c)_*@(ties|ties_even|saturation|_5)")
    assert report["passed"] > 20
    assert (report["inexact"], report["unsupported"]) == (0, 0)


def test_the_contract_holds():
    checks = "struct_sizes|devices|reasons|unknown_*|bad_indices|extension_grouping"
    report = on_tosa(f"contract/@({checks}|@(rebinding|concurrent|failed_allocations)_softmax)")
    assert report["passed"] == 10


def test_the_official_validator_takes_the_files(tmp_path):
    layers = "gather|pad|pooling2d|resize|strided_slice|transpose_convolution2d|arg_min_max"
    report = on_tosa(f"@({layers})/qi8_?(*_)1", *option("keep", tmp_path))
    assert validate(tmp_path) == report["passed"] > 20


def test_i16_is_concatenated_as_the_validator_allows(tmp_path):
    report = on_tosa("@(concat|stack)/?(q)i16_*", *option("keep", tmp_path))
    assert validate(tmp_path) == report["passed"] > 0


@pytest.mark.long
def test_the_whole_suite_passes_with_valid_files(tmp_path):
    report = on_tosa("*", *option("keep", tmp_path), "--timeout", 300, "--level", "standard")
    print({key: report[key] for key in ("passed", "lowered", "inexact", "unsupported")})
    print({name: report["layers"][name]["inexact"] for name in inexact_layers(report)})
    files = validate(tmp_path)
    print(f"{files} valid files")
    assert files > 5000
    assert inexact_layers(report) <= MAY_BE_INEXACT
