"""Small models that are easy to get wrong give the outputs of ONNX Runtime and LiteRT."""

import numpy as np
import onnx
import pytest
from corpus_cases import load_outputs, numbered_files
from gpu_runs import DRIVERS, require_device
from harness import HOST_BACKEND, SHARED, require, run_model
from onnx import numpy_helper

KINDS = {"wrong", "refused", "data_shapes"}
CASES = sorted(f"{kind}/{path.name}" for kind in KINDS for path in SHARED.glob(f"cases/{kind}/*"))


def output_step(model):
    """The scale of the DequantizeLinear that a QDQ model ends in; 0 for any other model."""
    graph = onnx.load(model).graph if model.suffix == ".onnx" else None
    if not graph or graph.node[-1].op_type != "DequantizeLinear":
        return 0
    (scale,) = (each for each in graph.initializer if each.name == graph.node[-1].input[1])
    return numpy_helper.to_array(scale).max()


def test_the_cases_are_there():
    require(CASES, f"the cases in {SHARED}")
    assert {case.split("/")[0] for case in CASES} == KINDS


@pytest.mark.parametrize("backend", ["ref", HOST_BACKEND, *DRIVERS])
@pytest.mark.parametrize("case", CASES)
def test_a_case_gives_the_official_runtime_s_outputs(case, backend, tmp_path):
    if backend in DRIVERS:
        require_device(backend)
    folder = SHARED / "cases" / case
    (model,) = folder.glob("model.*")
    outputs = run_model(model, numbered_files(folder, "input"), tmp_path, "--backend", backend)
    for actual, expected in zip(outputs, load_outputs(folder), strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            relative = 1e-2 if expected.dtype == np.float16 else 1e-4
            np.testing.assert_allclose(actual, expected, relative, 1e-3 + output_step(model))
        elif "qdq" in case:
            np.testing.assert_allclose(actual.astype(int), expected.astype(int), 0, 1)
        else:
            np.testing.assert_array_equal(actual, expected)
