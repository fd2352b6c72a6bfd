"""ONNX's own node tests, on ref. Each one passes or is refused by name, except for three that
contradict ONNX Runtime, whose results they must give, and those that hold random numbers.

TENON_ONNX_NODE_TESTS names another folder of them, such as a newer ONNX release's.
"""

import csv
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import require, tenon
from onnx import numpy_helper

from .support import peer_outputs

DEBIAN = Path("/usr/share/libonnx-testdata/data/node")
FOLDER = Path(os.environ.get("TENON_ONNX_NODE_TESTS", DEBIAN))
BFLOAT16 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
EXCLUDED = Path(__file__).with_name("excluded.tsv")

# The share that must pass: 830 of Debian's 932, and 1,450 of ONNX 1.22's 1,765.
REQUIRED_SHARE = 830 / 932 if FOLDER == DEBIAN else 1450 / 1765

# Exporters check their models on ONNX Runtime, which contradicts these tests.
DISPUTED = {
    # The tests align the last corner with a fractional size, which no output has.
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
    # The test counts the indices within the inferred shape, and not within output_shape.
    "test_maxunpool_export_with_output_shape",
}

# These hold what NumPy's generator drew, so only their types and shapes count.
RANDOM = re.compile(r"test_bernoulli|test_training_dropout(?!_zero_ratio)")

REFUSAL = re.compile(
    r'unsupported ONNX ops: \S+ \(node "'
    r'|node ".+": \w+: .*(not supported|unsupported type)'
    r'|"like" has the unsupported type'  # No node of an expanded CastLike reads this input.
    r'|input "like" needs 3x4'  # Some older CastLike data do not fit their own models.
)


def numbered(folder, stem):
    return sorted(folder.glob(f"{stem}_*"), key=lambda path: int(path.stem.rpartition("_")[2]))


def difference(actual, expected, case):
    """Says how `actual` departs from `expected`, by the tolerances of ONNX's own runner."""
    rtol = 1e-3
    if expected.dtype.name in ("int4", "uint4", "int2", "uint2"):
        expected = expected.astype("u1" if expected.dtype.name.startswith("u") else "i1")
    if actual.dtype.kind == "V":
        # bfloat16 is written as plain bytes. Older tests hold it as uint16, and truncate to it.
        actual, expected, rtol = actual.view(BFLOAT16), expected.view(BFLOAT16), 2**-6
    if actual.dtype != expected.dtype or actual.shape != expected.shape:
        return f"{actual.dtype}{actual.shape} for {expected.dtype}{expected.shape}"
    if RANDOM.match(case.name):
        return None
    if expected.dtype.kind in "iub":
        close = actual == expected
    else:
        # The expected values of DFT hold the noise of an f32 FFT, which ONNX allows for so.
        atol = 1e-6 if case.name.startswith("test_dft") else 1e-7
        close = np.isclose(actual.astype("f8"), expected.astype("f8"), rtol, atol, equal_nan=True)
    return None if close.all() else f"{actual[~close][:4]} for {expected[~close][:4]}"


def expected_outputs(case, data):
    def arrays(stem):
        return [numpy_helper.to_array(onnx.load_tensor(path)) for path in numbered(data, stem)]

    if case.name not in DISPUTED:
        return arrays("output")
    model = onnx.load(case / "model.onnx")
    names = [each.name for each in model.graph.input]
    return peer_outputs(model, dict(zip(names, arrays("input"), strict=True)))


def outcome(case, directory):
    """("passed" | "disputed" | "random" | "refused" | "wrong", why)"""
    directory.mkdir()
    for data in numbered(case, "test_data_set"):
        inputs = [part for path in numbered(data, "input") for part in ("-i", path)]
        options = ["--backend", "ref", "--threads", 1, "-o", directory]
        result = tenon("run", case / "model.onnx", *inputs, *options, status=None, timeout=120)
        if result.returncode != 0:
            named = result.returncode == 1 and REFUSAL.search(result.stderr)
            return "refused" if named else "wrong", result.stderr.strip()
        for index, expected in enumerate(expected_outputs(case, data)):
            problem = difference(np.load(directory / f"output_{index}.npy"), expected, case)
            if problem:
                return "wrong", f"output {index}: {problem}"
    if RANDOM.match(case.name):
        return "random", ""
    return "disputed" if case.name in DISPUTED else "passed", ""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    require(FOLDER.is_dir(), f"the node tests in {FOLDER} (libonnx-testdata)")
    root = tmp_path_factory.mktemp("node")
    cases = sorted(path.parent for path in FOLDER.glob("*/model.onnx"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(lambda case: outcome(case, root / case.name), cases)
    return {case.name: result for case, result in zip(cases, results, strict=True)}


def having(outcomes, verdict):
    return {name: why for name, (found, why) in outcomes.items() if found == verdict}


def test_none_is_wrong_or_crashes(outcomes):
    wrong = having(outcomes, "wrong")
    assert not wrong, "\n".join(f"{name}: {why}" for name, why in wrong.items())


def test_the_disputed_ones_give_what_onnx_runtime_gives(outcomes):
    assert set(having(outcomes, "disputed")) == DISPUTED


def test_enough_pass(outcomes):
    passed = len(having(outcomes, "passed"))
    print(f"{passed} of {len(outcomes)} pass, {len(having(outcomes, 'refused'))} are refused")
    assert outcomes and passed / len(outcomes) >= REQUIRED_SHARE


@pytest.mark.skipif(FOLDER != DEBIAN, reason="the list is of Debian's node tests")
def test_the_list_has_exactly_the_refused_ones_with_their_reasons(outcomes):
    with EXCLUDED.open() as file:
        listed = {row["test"]: row["refusal"] for row in csv.DictReader(file, delimiter="\t")}
    refused = having(outcomes, "refused")
    assert set(listed) == set(refused)
    for name, words in listed.items():
        assert words in refused[name], name
