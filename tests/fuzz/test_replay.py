"""Each fuzz target takes its seeds, and the inputs that once broke it, without a fault."""

import os
import subprocess
from pathlib import Path

import pytest

from .seeds import PROGRAMS, write_seeds

HERE = Path(__file__).parent
TARGETS = sorted(source.stem for source in (HERE / "targets").glob("*.c"))


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    directory = tmp_path_factory.mktemp("seeds")
    write_seeds(directory)
    return directory


def replay(target, inputs):
    """Returns what the target said of each input."""
    result = subprocess.run(
        [PROGRAMS / f"fuzz-{target}", *inputs],
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | {"TENON_FUZZ_VERBOSE": "1"},
        timeout=300,
    )
    assert result.returncode == 0, result.stderr[-4000:]
    return result.stderr.split("Running: ")[1:]


@pytest.mark.parametrize("target", TARGETS)
def test_no_seed_or_finding_breaks_its_target_and_most_seeds_are_taken(target, seeds):
    inputs = sorted((seeds / target).iterdir())
    findings = sorted(HERE.glob(f"findings/{target}/*"))
    reports = replay(target, inputs + findings)
    assert len(reports) == len(inputs) + len(findings)
    assert sum("refused: " in report for report in reports[: len(inputs)]) < len(inputs) / 2


@pytest.mark.parametrize("target", ["onnx", "tflite"])
def test_models_with_stages_run_and_an_endless_loop_is_cancelled(target, seeds):
    staged = sorted((seeds / target).glob("staged-*"))
    endless, *reports = replay(target, [seeds / target / "endless", *staged])
    assert "cancelled" in endless
    assert len(reports) >= 20
    assert [report for report in reports if "ran in stages" not in report] == []
