"""neon under qemu, on a part of the suite. `scripts/aarch64 conform neon` runs all of it."""

import platform
import shutil

import pytest

from conformance_runs import assert_layer_table_is_current, conform
from harness import ROOT, require

AARCH64 = (ROOT / "scripts" / "aarch64",)

pytestmark = pytest.mark.skipif(platform.machine() == "aarch64", reason="neon runs natively here")


@pytest.fixture(autouse=True)
def cross_toolchain():
    for program in ("aarch64-linux-gnu-gcc", "qemu-aarch64"):
        require(shutil.which(program), f"{program}, which scripts/aarch64 installs")


def test_first_case_of_every_variant_passes_as_the_table_of_layers_says():
    assert_layer_table_is_current("neon", AARCH64)


def test_oldest_core_passes_another_case_of_most_variants(monkeypatch):
    monkeypatch.setenv("QEMU_CPU", "cortex-a53")
    report = conform("neon", "--filter", "*_1", command=AARCH64)
    assert report["passed"] > 1000
    assert report["unsupported"] == 0


def test_contract_holds_for_convolution():
    report = conform("neon", "--filter", "contract/*[egs]_convolution2d", command=AARCH64)
    assert report["passed"] >= 4
