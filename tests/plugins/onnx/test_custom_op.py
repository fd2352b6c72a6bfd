import numpy as np
import pytest
from harness import BUILD, run_model
from onnx import helper

from .support import model_of, node, refusal, save

PLUGIN = BUILD / "tests" / "plugins" / "onnx" / "libtenon-test-onnx-custom.so"
X = np.float32([[1, 2], [3, -4]])
NODES = [node("Neg", "x", "n"), node("acme.Scale", "n", factors=[0.5, 2.0], gain=3, name="scaler")]


@pytest.mark.parametrize("declared", [None, np.int32])
def test_a_plugin_defines_an_op_and_gets_its_attributes_and_type(declared, tmp_path):
    model = model_of(NODES, {"x": X})
    if declared:
        tensor_type = model.graph.output[0].type.tensor_type
        tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(np.dtype(declared))
    (y,) = run_model(save(model, tmp_path), [X], tmp_path, "--plugin", PLUGIN)
    expected = np.float32([[-1.5, -12], [-4.5, 24]]).astype(declared or np.float32)
    np.testing.assert_array_equal(y, expected, strict=True)


def test_without_the_plugin_the_op_is_unknown(tmp_path):
    assert 'acme.Scale (node "scaler")' in refusal(model_of(NODES, {"x": X}), tmp_path)
