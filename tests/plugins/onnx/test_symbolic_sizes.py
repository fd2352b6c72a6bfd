"""One loaded model runs many shapes, gives what ONNX Runtime gives, and builds few graphs."""

import logging
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import require
from onnx import helper, numpy_helper

import tenon

from .support import model_of, node, save
from .symbolic_cases import CASES, FLOAT, INT64, Case, sized
from .test_custom_op import PLUGIN
from .test_node_cases import DEBIAN, EXCLUDED, difference, expected_outputs, numbered

# No axis starts as 1, which the core would take for a plain number.
SIZES = [(7, 4), (4, 7), (1, 5), (10, 1), (1, 1), (2, 2), (5, 9), (7, 4)]
EMPTY_SIZES = [(0, 3), (3, 0)]
TYPES = {"f16": "f2", "bool": "?", "u8": "u1", "i32": "i4", "i64": "i8", "mask": "i4"}
TABLE = Path(__file__).resolve().parents[3] / "plugins/onnx/ops/op_table.c"
# ONNX Runtime has no kernel for these.
WITHOUT_PEER = {"BitCast", "CausalConvWithState", "Expm1", "GeGLU", "Log1p", "SwiGLU"}
WITHOUT_PEER |= {"com.microsoft.QLinearReduceMean"}


def parse(text):
    words = text.split()
    return (words[0], words[1:]) if words[0] in TYPES else ("", words)


def model_for(case):
    outputs = " ".join(name for name in case.outputs.split() if name != "-")
    model = model_of(case.nodes, (), case.constants, outputs, case.opset)
    for name, text in case.inputs.items():
        kind, axes = parse(text)
        element = helper.np_dtype_to_tensor_dtype(np.dtype(TYPES.get(kind, "f4")))
        shape = [int(axis) if axis.isdigit() else axis for axis in axes]
        model.graph.input.append(helper.make_tensor_value_info(name, element, shape))
    return model


def inputs_for(case, n, m):
    """Wide integers are from 0 to 2, so that they serve as indices. A mask hides nothing."""
    generator = np.random.default_rng([n, m])
    arrays = {}
    for name, text in case.inputs.items():
        kind, axes = parse(text)
        shape = [eval(axis, {"n": n, "m": m}) for axis in axes]
        if kind in ("", "f16"):
            values = generator.standard_normal(shape)
        else:
            bounds = {"u8": (0, 256), "bool": (0, 2), "mask": (1, 2)}.get(kind, (0, 3))
            values = generator.integers(*bounds, shape)
        arrays[name] = np.asarray(values, TYPES.get(kind, "f4"))
    return arrays


def peer_for(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def assert_same(actual, expected, step, sizes):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), sizes
        rtol, atol = (2e-4, 2e-5) if ours.dtype.kind == "f" else (0, 0)
        np.testing.assert_allclose(
            ours.astype("f8"), theirs.astype("f8"), rtol, atol + step, err_msg=str(sizes)
        )


def peer_results(peer, case, sizes):
    """The inputs and outputs for those of `sizes` that the op is defined for."""
    for each in sizes:
        inputs = inputs_for(case, *each)
        try:
            yield each, inputs, peer.run(None, inputs)
        except Exception:
            if 0 not in each:
                raise


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.nodes[-1].op_type)
def test_one_graph_serves_many_shapes(case, tmp_path):
    proto = model_for(case)
    peer, path = peer_for(proto), save(proto, tmp_path)
    empty = EMPTY_SIZES if case.empties else []
    for first, rest in ((SIZES, empty), ([], empty + SIZES[:2])):
        model = tenon.load(path, threads=1)
        for sizes, inputs, expected in peer_results(peer, case, first):
            assert_same(model.run(inputs), expected, case.step, sizes)
        assert not first or model.statistics().specialisations <= case.graphs
        for sizes, inputs, expected in peer_results(peer, case, rest):
            assert_same(model.run(inputs), expected, case.step, sizes)


def test_onnx_node_cases_pass_with_every_axis_symbolic(tmp_path, caplog):
    require(DEBIAN.is_dir(), f"the node tests in {DEBIAN} (libonnx-testdata)")
    caplog.set_level(logging.DEBUG, "tenon")
    refused = {line.split("\t")[0] for line in EXCLUDED.read_text().splitlines()}
    folders = sorted(path.parent for path in DEBIAN.glob("*/model.onnx"))
    for folder in (each for each in folders if each.name not in refused):
        # Debian's data hold bfloat16 as uint16.
        if "BFLOAT16" in folder.name:
            continue
        proto = onnx.load(folder / "model.onnx")
        for each in proto.graph.input:
            for axis in each.type.tensor_type.shape.dim:
                axis.Clear()
        data = folder / "test_data_set_0"
        inputs = [numpy_helper.to_array(onnx.load_tensor(x)) for x in numbered(data, "input")]
        outputs = tenon.load(save(proto, tmp_path), "ref", threads=1).run(*inputs)
        for actual, expected in zip(outputs, expected_outputs(folder, data), strict=True):
            assert difference(actual, expected, folder) is None, folder.name
        assert "cannot have symbolic sizes" not in caplog.text, folder.name
        caplog.clear()


def test_every_op_has_a_case():
    rows = set(re.findall(r'^ +\{"([\w.]+)"', TABLE.read_text(), re.MULTILINE))
    used = {f"{each.domain}.{each.op_type}".lstrip(".") for case in CASES for each in case.nodes}
    assert rows - used == WITHOUT_PEER


def test_a_plugins_op_takes_new_sizes_in_the_same_graph(tmp_path):
    case = Case([node("acme.Scale", "x", factors=[0.5], gain=3)], {"x": "n m"})
    model = tenon.load(save(model_for(case), tmp_path), plugins=PLUGIN, threads=1)
    for sizes in SIZES + EMPTY_SIZES:
        inputs = inputs_for(case, *sizes)
        assert_same(model.run(inputs), [inputs["x"] * 1.5], 0, sizes)
    assert model.statistics().specialisations == 1


def test_a_size_that_f32_cannot_hold_is_rounded_as_the_model_says(tmp_path):
    case = sized(node("Cast", "n", "real", to=FLOAT), node("Cast", "real", "y", to=INT64))
    model = tenon.load(save(model_for(case), tmp_path), threads=1)
    for length in (5, 2**24 + 1, 2**24 + 3, 6):
        assert model.run(np.zeros((length, 0), np.float32))[0] == int(np.float32(length))


def test_the_graph_of_a_prompt_serves_decoding(tmp_path):
    """The usual steps of a decoder: positions, a longer cache, heads, and the last token."""
    case = sized(
        node("Concat", "past x", "all", axis=0),
        node("Shape", "past", "before", end=1),
        node("Add", "before n", "after"),
        node("Range", "before after one", "z"),
        node("Concat", "after _2 _-1", "heads", axis=0),
        node("Reshape", "all heads", "split"),
        node("Reshape", "past kept", "w"),
        node("Slice", "split _-1 last _0"),
        x="n 8",
        inputs={"past": "m 8"},
        constants={"kept": np.int64([0, 2, 4])},
        outputs="y z w",
    )
    proto = model_for(case)
    model = tenon.load(save(proto, tmp_path), threads=1)
    steps = [(7, 0), (1, 7), (1, 8), (1, 0), (1, 1), (3, 2)]
    for sizes in steps:
        inputs = inputs_for(case, *sizes)
        assert_same(model.run(inputs), peer_for(proto).run(None, inputs), 0, sizes)
    assert model.statistics().specialisations == 1


@pytest.mark.parametrize("op", ["HannWindow", "NonZero"])
def test_a_guard_that_keeps_failing_gives_one_notice_that_names_its_node(op, tmp_path, caplog):
    ones = node("ConstantOfShape", "n", "zeros")
    case = sized(ones, node(op, "zeros" if op == "NonZero" else "rows", name="the counter"))
    model = tenon.load(save(model_for(case), tmp_path), threads=1)
    with caplog.at_level(logging.WARNING, "tenon"):
        for length in range(2, 14):
            model.run(inputs_for(case, length, 3))
    (notice,) = caplog.messages
    assert 'node "the counter"' in notice


def test_each_of_many_inputs_has_symbols_of_its_own(tmp_path):
    names = [f"x{index}" for index in range(40)]
    nodes = [node("Concat", " ".join(names), "all", axis=0), node("Reshape", "all shape")]
    proto = model_of(nodes)
    proto.graph.input.append(helper.make_tensor_value_info("shape", INT64, [2]))
    proto.graph.input.extend(helper.make_tensor_value_info(x, FLOAT, [None] * 2) for x in names)
    model, peer = tenon.load(save(proto, tmp_path), threads=1), peer_for(proto)
    for shape in ([30, 8], [8, 30], [2, 120]):
        inputs = dict.fromkeys(names, np.ones((2, 3), np.float32)) | {"shape": np.int64(shape)}
        assert_same(model.run(inputs), peer.run(None, inputs), 0, shape)
    assert model.statistics().specialisations == 1


def test_an_error_names_the_symbol_that_has_two_sizes(tmp_path):
    case = Case([node("Add", "x z")], {"x": "n m", "z": "n m"})
    model = tenon.load(save(model_for(case), tmp_path), threads=1)
    x = np.ones((2, 5), np.float32)
    np.testing.assert_array_equal(model.run(x, x[:, :1])[0], x + 1)
    with pytest.raises(tenon.InvalidError, match='"m" is 5 in input "x", but 3 in input "z"'):
        model.run(x, x[:, :3])
