"""neon under qemu, on a part of the suite. `scripts/aarch64 conform neon` runs all of it."""

from conformance_runs import assert_layer_table_is_current, conform
from harness import emulated_tenon


def test_first_case_of_every_variant_passes_as_the_table_of_layers_says():
    assert_layer_table_is_current("neon", emulated_tenon())


def test_oldest_core_passes_another_f32_and_8_bit_case_of_most_variants(monkeypatch):
    monkeypatch.setenv("QEMU_CPU", "cortex-a53")
    report = conform("neon", "--filter", "*/[fq][3iu][28]*_1", command=emulated_tenon())
    assert report["passed"] > 500
    assert report["unsupported"] == 0


def test_contract_holds_for_convolution():
    cases = "--filter", "contract/*[egs]_convolution2d", "--level", "quick"
    assert conform("neon", *cases, command=emulated_tenon())["passed"] >= 16


def test_indices_outside_their_axis_fail_the_run():
    report = conform("neon", "--filter", "contract/bad_indices", command=emulated_tenon())
    assert report["passed"] == 1
