"""What the host backend does for the layers of decoders."""

import numpy as np
import pytest
from harness import HOST_BACKEND
from onnx import helper
from onnx_models import save_model

import tenon


def real(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def node(op, inputs, output, **attributes):
    return helper.make_node(op, inputs.split(), [output], **attributes)


def tied(directory, words, width):
    nodes = [
        node("Gather", "table ids", "embedded"),
        node("Transpose", "table", "turned"),
        node("MatMul", "embedded turned", "logits"),
    ]
    table = real(words, width)
    ids = np.array([[0, 1, words // 2, words - 1, -1, -words]])
    path = save_model(directory, nodes, {"ids": ids}, {"table": table}, ["embedded", "logits"])
    return path, table, ids


@pytest.mark.parametrize("words", [5, 96, 99, 115])
def test_a_tied_table_gives_its_rows_and_their_products(words, tmp_path):
    path, table, ids = tied(tmp_path, words, 67)
    model = tenon.load(path, HOST_BACKEND)
    embedded, logits = model.run(ids)
    assert "tied gather" in {each.workload for each in model.plan().nodes}
    np.testing.assert_array_equal(embedded, table[ids])
    np.testing.assert_allclose(logits, table[ids] @ table.T, 1e-5, 1e-4)
    with pytest.raises(tenon.InvalidError, match=f"index {words} is outside"):
        model.run(ids + 1)


@pytest.mark.parametrize("rows", [1, 9])
def test_a_product_reads_its_right_operand_without_transposing_it(rows, tmp_path):
    inputs = {"q": real(3, rows, 19), "k": real(3, 70, 19)}
    nodes = [node("Transpose", "k", "turned", perm=[0, 2, 1]), node("MatMul", "q turned", "y")]
    model = tenon.load(save_model(tmp_path, nodes, inputs, {}, ["y"]), HOST_BACKEND)
    expected = inputs["q"] @ inputs["k"].transpose(0, 2, 1)
    np.testing.assert_allclose(model.run(inputs)[0], expected, 1e-5, 1e-5)
    assert len({each.step for each in model.plan().nodes}) == 1
