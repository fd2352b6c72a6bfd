"""The backends of this build pass the whole suite."""

import pytest
from conformance_runs import assert_layer_table_is_current, conform
from harness import BUILD

PRESENT = [
    name for name in ("ref", "avx", "neon") if (BUILD / f"lib/tenon/libtenon-{name}.so").exists()
]


@pytest.mark.parametrize("backend", PRESENT)
def test_backend_passes_with_nothing_unsupported(backend):
    report = conform(backend)
    assert report["passed"] >= 5000
    assert sum(report["new_sizes"].values()) >= 1500
    assert (
        backend == "ref" or report["new_sizes"]["resized"] > 20 * report["new_sizes"]["replanned"]
    )
    assert (report["unsupported"], report["inexact"]) == (0, 0)


def test_lowerings_match_the_direct_kernels():
    report = conform("ref", "--option", "ref.primitives=1")
    assert report["lowered"] > report["passed"] / 2
    assert (report["unsupported"], report["inexact"]) == (0, 0)


@pytest.mark.parametrize("example", ["sample", "npu"])
def test_example_passes(example):
    report = conform(BUILD / f"lib/tenon-examples/libtenon-{example}.so")
    assert report["layers"]["elementwise_binary"]["passed"] > 0


@pytest.mark.parametrize("backend", PRESENT)
def test_table_of_layers_is_current(backend):
    assert_layer_table_is_current(backend)
