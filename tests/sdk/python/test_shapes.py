"""Symbolic sizes: their names, and the memory that changing them takes."""

import os
import pickle
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from decoders import save_decoder
from onnx import TensorProto, helper

import tenon

MIB = 1 << 20
WIDTH = 1024
unsanitized = pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer keeps memory")


def load(nodes, options=None, **shapes):
    *inputs, output = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in shapes.items()
    )
    graph = helper.make_graph(nodes, "test", inputs, [output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    return tenon.load(model.SerializeToString(), threads=1, **options or {})


@pytest.fixture
def joiner():
    node = helper.make_node("Concat", ["a", "b"], ["y"], axis=0)
    return load([node], a=["rows", 2], b=["rows", None], y=["rows + rows", 2])


def test_symbols_keep_their_names(joiner):
    for model in joiner, pickle.loads(pickle.dumps(joiner)):
        assert [info.shape for info in model.inputs] == [(None, 2), (None, None)]
        assert [info.symbols for info in model.inputs] == [("rows", None)] * 2
        assert model.outputs[0].symbols == ("rows + rows", None)


def test_a_plan_has_its_shapes_and_the_sizes_of_its_symbols(joiner):
    plan = joiner.plan(np.zeros((5, 2)), np.zeros((3, 2)))
    assert (plan.input_shapes, plan.symbols) == (((5, 2), (3, 2)), {"rows": 5})
    assert str(plan).endswith("\nrows=5")


def test_an_error_names_the_symbols(joiner):
    with pytest.raises(tenon.InvalidError, match=r'"a" needs \?x2 f32 \(rows\); it was given 3'):
        joiner.run(np.zeros(3), np.zeros((3, 2)))


def test_two_axes_of_one_name_may_differ(joiner):
    a, b = np.zeros((1, 2)), np.ones((3, 2))
    np.testing.assert_array_equal(joiner.run(a, b)[0], np.concatenate([a, b]))


def test_a_growing_result_reuses_only_memory_that_the_caller_has_dropped(joiner):
    rows = np.arange(1200, dtype=np.float32).reshape(-1, 1, 2)
    cache, kept, addresses = rows[:500, 0], [], set()
    for step in range(500, 540):
        (cache,) = joiner.run(cache, rows[step])
        addresses.add(cache.ctypes.data)
        if step % 10 == 0:
            kept.append(cache[1:])
    for view in kept:
        np.testing.assert_array_equal(view, rows[1 : len(view) + 1, 0])
    assert len(addresses) <= len(kept) + 4


def test_a_tied_table_is_never_in_memory_three_times(tmp_path):
    vocabulary, width = 8192, 128
    path = save_decoder(tmp_path / "model.onnx", vocabulary, width)
    model = tenon.load(path, threads=1, memory_budget=vocabulary * width * 4 * 11 // 4)
    peer = onnxruntime.InferenceSession(path)
    caches = [np.zeros((1, 1, 0, width), np.float32)] * 2
    for ids in [[5, 8191, 0]], [[7]], [[4000]]:
        feeds = dict(zip([i.name for i in model.inputs], [np.array(ids), *caches], strict=True))
        logits, *caches = model.run(feeds)
        np.testing.assert_allclose(logits, peer.run(None, feeds)[0], atol=1e-5)


def resident_bytes():
    _, resident, shared, *_ = map(int, Path("/proc/self/statm").read_text().split())
    return (resident - shared) * os.sysconf("SC_PAGESIZE")


@unsanitized
def test_a_tied_table_is_held_once(tmp_path):
    vocabulary, width = 65536, 160
    path = save_decoder(tmp_path / "model.onnx", vocabulary, width)
    caches = [np.zeros((1, 1, 0, width), np.float32)] * 2
    before = resident_bytes()
    model = tenon.load(path, threads=1)
    for ids in [[5, 8191, 0]], [[7]]:
        _, *caches = model.run(np.array(ids), *caches)
    assert resident_bytes() - before < 1.5 * vocabulary * width * 4


def outer_product_runner(width):
    """Runs a model whose arena is far larger than its inputs and output, and checks the result."""
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["product"]),
        helper.make_node("ReduceMax", ["product"], ["y"], axes=[1]),
    ]
    model = load(nodes, x=["rows", 1], w=[1, width], y=["rows", 1])
    w = np.linspace(0, 2, width, dtype=np.float32)[None]

    def run(rows):
        x = np.arange(rows, dtype=np.float32)[:, None]
        np.testing.assert_array_equal(model.run(x, w)[0], 2 * x)

    return run


@unsanitized
@pytest.mark.parametrize(("megabytes", "small_runs"), [(24, 1), (24, 40), (48, 1)])
def test_the_system_gets_a_large_runs_memory_back(megabytes, small_runs):
    run = outer_product_runner(WIDTH)
    run(1)
    before = resident_bytes()
    for _ in range(3 if small_runs > 1 else 1):
        run(megabytes * MIB // (4 * WIDTH))
        large = resident_bytes()
        for _ in range(small_runs):
            run(1)
        assert resident_bytes() < min(before + 4 * MIB, large - (megabytes - 4) * MIB)


@unsanitized
def test_thousands_of_lengths_leave_memory_flat():
    run = outer_product_runner(16)
    # NumPy keeps the memory of arrays of less than 1,024 bytes, a few of each size.
    lengths = np.random.default_rng(0).permutation(3000) + 1024
    for rows in lengths[:500]:
        run(rows)
    before = resident_bytes()
    for rows in lengths[500:]:
        run(rows)
    assert resident_bytes() < before + MIB


@pytest.mark.parametrize("isolate", [False, True])
def test_statistics_show_that_new_sizes_need_no_new_workloads(isolate):
    node = helper.make_node("Softmax", ["x"], ["y"])
    model = load([node], {"isolate": isolate}, x=["rows", 3], y=["rows", 3])
    for rows in range(2, 40):
        np.testing.assert_allclose(
            model.run(np.zeros((rows, 3)))[0], np.full((rows, 3), 1 / 3), 1e-6
        )
        if rows == 20:
            before = model.statistics()
    after = model.statistics()
    assert (after.specialisations, after.plans, after.workloads) == (
        1,
        before.plans,
        before.workloads,
    )
    assert min(before.plans, before.workloads) > 0
    assert after.resizes - before.resizes == 19
