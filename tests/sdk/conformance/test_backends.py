"""The backends of this build pass the whole suite."""

import pytest
from conformance_runs import assert_layer_table_is_current, conform, is_sanitized
from harness import BUILD, HOST_BACKEND, require

PRESENT = [
    name for name in ("ref", "avx", "neon") if (BUILD / f"lib/tenon/libtenon-{name}.so").exists()
]


@pytest.mark.parametrize("backend", PRESENT)
def test_backend_passes_with_nothing_unsupported(backend):
    # A run at the standard level has ref compute every case too.
    report = conform(
        backend, "--level", "quick" if backend == "ref" or is_sanitized() else "standard"
    )
    assert report["passed"] >= 5000
    assert sum(report["new_sizes"].values()) >= 1500
    assert (
        backend == "ref" or report["new_sizes"]["resized"] > 20 * report["new_sizes"]["replanned"]
    )
    assert (report["unsupported"], report["inexact"]) == (0, 0)


@pytest.mark.long
@pytest.mark.parametrize(
    "options",
    [
        ["--level", "deep"],
        ["--level", "standard", "--seed", 1, "--fast-math"],
        ["--level", "standard", "--seed", 2, "--option", "avx.isa=avx2"],
    ],
    ids=["deep", "fast_math", "avx2"],
)
def test_host_backend_passes_at_length(options):
    require(HOST_BACKEND == "avx" or "--option" not in options, "the avx backend")
    assert conform(HOST_BACKEND, *options)["unsupported"] == 0


@pytest.mark.parametrize("level", ["quick", pytest.param("standard", marks=pytest.mark.long)])
def test_lowerings_match_the_direct_kernels(level):
    report = conform("ref", "--level", level, "--option", "ref.primitives=1")
    assert report["lowered"] > report["passed"] / 2
    assert (report["unsupported"], report["inexact"]) == (0, 0)


@pytest.mark.parametrize("example", ["sample", "npu"])
def test_example_passes(example):
    report = conform(BUILD / f"lib/tenon-examples/libtenon-{example}.so")
    assert report["layers"]["elementwise_binary"]["passed"] > 0


@pytest.mark.parametrize("backend", PRESENT)
def test_table_of_layers_is_current(backend):
    assert_layer_table_is_current(backend)
