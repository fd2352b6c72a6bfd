"""Models in which data decides a size or the end of a loop."""

import json
import threading

import harness
import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import save_model

import tenon


@pytest.fixture
def path(tmp_path):
    """The places of x that are not 0, with 1 added n times."""
    value = helper.make_tensor_value_info
    body = helper.make_graph(
        [helper.make_node("Add", ["before", "one"], ["after"], name="step")],
        "body",
        [
            value("i", TensorProto.INT64, []),
            value("goes_on", TensorProto.BOOL, []),
            value("before", TensorProto.INT64, None),
        ],
        [value("goes_on", TensorProto.BOOL, []), value("after", TensorProto.INT64, None)],
    )
    nodes = [
        helper.make_node("NonZero", ["x"], ["places"], name="find"),
        helper.make_node("Loop", ["n", "", "places"], ["y"], body=body),
    ]
    inputs = {"x": np.zeros(40, np.float32), "n": np.int64(0)}
    return save_model(tmp_path, nodes, inputs, {"one": np.int64(1)}, ["y"])


def sparse(count):
    return np.float32(np.random.default_rng(count).permutation(40) < count)


def test_results_have_the_sizes_that_data_gives_them_and_stay(path):
    model = tenon.load(path)
    counts = [7, 30, 2, 0, 1, 40, 13]
    results = [model.run(sparse(count), 3)[0] for count in counts[:2]]
    built = model.statistics().specialisations
    results += [model.run(sparse(count), 3)[0] for count in counts[2:]]
    assert model.statistics().specialisations == built
    for count, result in zip(counts, results, strict=True):
        np.testing.assert_array_equal(result, np.array(np.nonzero(sparse(count))) + 3, strict=True)


def test_a_plan_needs_data_and_names_the_stages(path):
    model = tenon.load(path)
    with pytest.raises(tenon.NeedsInputError, match="data decides"):
        model.plan()
    plan = model.plan(sparse(5), 2)
    stages = {node.name: node.stage for node in plan.nodes}
    assert 0 < stages["find"] < stages["step"]
    assert f"stage {stages['step']}:\n" in str(plan)
    model.run(sparse(5), 0)
    assert "step" not in [node.name for node in model.plan().nodes]


def test_a_node_in_a_loop_is_pinned_by_its_name_or_by_a_saved_plan(path, tmp_path):
    np.savez(tmp_path / "inputs.npz", x=sparse(5), n=2)
    saved = harness.tenon("plan", path, "-i", tmp_path / "inputs.npz", "--json").stdout
    entries = {
        key: {**entry, "dispatch": "ref"}
        for key, entry in json.loads(saved).items()
        if entry["source"][0] == "step"
    }
    (tmp_path / "plan.json").write_text(json.dumps(entries))
    for pins in [{"step": "ref"}, tmp_path / "plan.json"]:
        nodes = tenon.load(path, plan=pins).plan(sparse(9), 4).nodes
        assert [(node.name, node.backend) for node in nodes if node.pinned] == [("step", "ref")]


def test_a_run_is_cancelled_inside_a_loop(path):
    context = tenon.load(path).context()
    threading.Timer(0.05, context.cancel).start()
    with pytest.raises(tenon.CancelledError):
        context.run(sparse(5), 2**62)
    np.testing.assert_array_equal(context.run(sparse(3), 1)[0][0], np.nonzero(sparse(3))[0] + 1)
