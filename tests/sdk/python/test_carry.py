"""Outputs that feed the next run."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from decoders import save_decoder
from language_models import CACHES, WIDTH, Graph, peer_session, save_merged_decoder
from onnx import helper
from onnx_models import save_model

import tenon

ONES = np.ones(2, np.float32)


@pytest.fixture
def summing(tmp_path):
    """Adds `x` to the carried `total`, and gives the new total times `gain`."""
    nodes = [
        helper.make_node("Add", ["total", "x"], ["new_total"]),
        helper.make_node("Mul", ["new_total", "gain"], ["y"]),
    ]
    inputs = {"x": ONES, "total": ONES, "gain": ONES}
    return save_model(tmp_path, nodes, inputs, {}, ["new_total", "y"])


@pytest.fixture
def sums(summing):
    return tenon.load(summing, carry={"new_total": "total"})


@pytest.fixture
def decoder(tmp_path):
    return tenon.load(save_decoder(tmp_path / "decoder.onnx"), carry=CACHES)


def caches(length, batch=1):
    past = np.ones((batch, 1, length, 32), np.float32)
    return {f"past_key_values.0.{kind}": past for kind in ("key", "value")}


def cached_length(context):
    return context.plan([[1]]).symbols["past"]


def step(context):
    return context.run(ONES, ONES)[0][0]


def test_carried_outputs_leave_the_results(sums):
    assert [output.name for output in sums.outputs] == ["y"]
    assert [input.carried for input in sums.inputs] == [False, True, False]
    assert [sums.run(ONES, 2 * ONES)[0][0] for _ in range(3)] == [2, 4, 6]
    sums.reset()
    assert step(sums) == 1


def test_positions_skip_the_carried_inputs_unless_there_are_too_many(sums):
    assert sums.run(ONES, 10 * ONES, 2 * ONES)[0][0] == 22
    assert sums.run(ONES, 3 * ONES)[0][0] == 36
    assert sums.run(ONES, gain=ONES)[0][0] == 13
    assert sums.run(ONES, 2 * ONES, total=ONES)[0][0] == 4
    assert sums.run(ONES, 5 * ONES, gain=ONES)[0][0] == 6
    assert sums.run({"gain": ONES, "x": ONES})[0][0] == 7
    with pytest.raises(tenon.InvalidError, match='"gain" is missing; .* "x", "gain", beside the 1'):
        sums.run(ONES)


def test_a_given_state_is_copied(sums):
    total = 10 * ONES
    sums.run(ONES, ONES, total=total)
    assert total[0] == 10
    total[:] = 0
    assert step(sums) == 12


def test_a_plan_does_not_touch_the_state(sums):
    step(sums)
    sums.plan(ONES, ONES, total=50 * ONES)
    assert step(sums) == 2


def test_a_plan_without_inputs_is_that_of_the_last_run(decoder):
    decoder.run([[1, 2, 3]], **caches(2))
    decoder.run([[4]])
    assert decoder.plan().symbols == {"batch": 1, "length": 1, "past": 5}
    assert cached_length(decoder) == 6


def test_the_first_run_must_give_a_state_of_symbolic_shape(decoder):
    with pytest.raises(tenon.NeedsInputError, match="past_key_values.0.key.*the first run"):
        decoder.run([[1]])


def test_a_call_that_fails_keeps_the_state(decoder):
    context = decoder.context()
    context.run([[1, 2, 3]], **caches(0))
    with pytest.raises(tenon.InvalidError):
        context.run([[1]], **caches(9, batch=2))
    with pytest.raises(tenon.InvalidError, match="past_key_values.0.value"):
        context.run([[1]], **caches(9) | {"past_key_values.0.value": ONES})
    with pytest.raises(tenon.InvalidError, match="index 256"):
        context.run([[256]], **caches(9))
    context.cancel()
    with pytest.raises(tenon.CancelledError):
        context.run([[1]], **caches(9))
    decoder.run([[1, 2, 3]], **caches(0))
    np.testing.assert_array_equal(context.run([[4]]), decoder.run([[4]]))


def test_a_failed_run_that_writes_inside_a_cache_says_so(tmp_path):
    nodes = [
        helper.make_node("TensorScatter", ["cache", "rows", "at"], ["new_cache"]),
        helper.make_node("Gather", ["new_cache", "index"], ["y"], axis=1),
    ]
    cache, rows = np.zeros((1, 4, 2), np.float32), np.ones((1, 1, 2), np.float32)
    inputs = {"rows": rows, "at": np.int64([0]), "index": np.int64([0]), "cache": cache}
    path = save_model(tmp_path, nodes, inputs, {}, ["y", "new_cache"], opset=24)
    model = tenon.load(path, carry={"new_cache": "cache"})
    model.run(3 * rows, [0], [0])
    with pytest.raises(tenon.InvalidError, match=r"index 4 .* this run writes may have changed"):
        model.run(rows, [1], [4])
    assert model.run(rows, [1], [0])[0].tolist() == [[[3, 3]]]


def test_a_model_whose_only_input_is_carried(tmp_path):
    g = Graph()
    g.Neg(g.Concat("list", [1.0], axis=0, outputs=["longer"]), outputs=["y"])
    outputs = [g.declare("y", None), g.declare("longer", None)]
    path = g.save(tmp_path / "list.onnx", [g.declare("list", None)], outputs)
    model = tenon.load(path, carry={"longer": "list"})
    model.run([2.0])
    for count in range(2, 200):
        assert model.run()[0].tolist() == [-2] + [-1] * count


def test_a_plan_after_a_run_whose_input_chose_a_branch(tmp_path):
    model = tenon.load(save_merged_decoder(tmp_path / "merged.onnx"), carry=CACHES)
    empty = {i.name: np.zeros((1, i.shape[1], 0, i.shape[3])) for i in model.inputs if i.carried}
    heard = np.ones((1, 7, WIDTH))
    model.run([[1, 3]], heard, [False], **empty)
    model.run([[2]], heard, [True])
    assert "cache_update" in {node.op for node in model.plan().nodes}


def test_truncate(decoder):
    decoder.run([[1, 2]], **caches(0))
    first = decoder.run([[3]])
    decoder.run([[4, 5]])
    with pytest.raises(tenon.InvalidError, match="a length of 6: it has 5"):
        decoder.truncate(6)
    decoder.truncate(2)
    np.testing.assert_array_equal(decoder.run([[3]]), first)


def test_truncate_straight_after_the_first_branch_of_a_merged_decoder(tmp_path):
    path = save_merged_decoder(tmp_path / "merged.onnx")
    model, peer = tenon.load(path, carry=CACHES), peer_session(path)
    carried = [i for i in model.inputs if i.carried]
    empty = {i.name: np.zeros((1, i.shape[1], 0, i.shape[3]), i.dtype) for i in carried}
    heard = np.random.default_rng(0).normal(size=(1, 7, WIDTH)).astype(np.float32)

    def inputs(ids, has_past):
        rest = {"encoder_hidden_states": heard, "use_cache_branch": np.array([has_past])}
        return {"input_ids": np.array([ids])} | rest

    _, *past = peer.run(None, inputs([1, 3], False) | empty)
    expected = peer.run(None, inputs([2], True) | dict(zip(empty, past, strict=True)))[0]
    model.run(inputs([1, 3, 5, 7], False) | empty)
    model.truncate(2)
    np.testing.assert_allclose(model.run(inputs([2], True))[0], expected, atol=1e-4)


def growing_list(directory, second):
    """Carries all the values of `x`, and what `second` makes of its own state and `x`."""
    g = Graph()
    g.Neg(g.Concat("old.a", "x", axis=0, outputs=["new.a"]), outputs=["a"])
    g.Neg(g.Identity(second(g), outputs=["new.b"]), outputs=["b"])
    inputs = [g.declare(name, None) for name in ("x", "old.a", "old.b")]
    outputs = [g.declare(name, None) for name in ("a", "b", "new.a", "new.b")]
    return tenon.load(g.save(directory / "list.onnx", inputs, outputs), carry={"new.*": "old.*"})


@pytest.mark.parametrize("runs", [[[1, 2], [3], [4]], [[1, 2, 3, 4]]], ids=str)
def test_a_window_that_has_slid_is_not_cut(runs, tmp_path):
    model = growing_list(tmp_path, lambda g: g.Slice(g.Concat("old.b", "x", axis=0), [-3], [99]))
    model.run([7, 8], [], [])
    model.truncate(1)
    assert model.run([9])[1].tolist() == [-7, -9]
    model.truncate(0)
    for x in runs:
        model.run(x)
    with pytest.raises(tenon.InvalidError, match='written over the state "old.b"'):
        model.truncate(2)
    assert [y.tolist() for y in model.run([5])] == [[-1, -2, -3, -4, -5], [-3, -4, -5]]
    model.truncate(0)
    model.run([1, 2])
    model.truncate(1)
    assert model.run([6])[1].tolist() == [-1, -6]


def test_a_cache_beside_a_recurrent_state_is_not_cut(tmp_path):
    model = growing_list(tmp_path, lambda g: g.Add("old.b", "x"))
    model.run([1], [], [0])
    model.run([2])
    with pytest.raises(tenon.InvalidError, match='written over the state "old.b"'):
        model.truncate(1)
    assert [y.tolist() for y in model.run([4])] == [[-1, -2, -4], [-7]]


def test_a_cache_beside_a_state_that_is_passed_on_is_cut(tmp_path):
    model = growing_list(tmp_path, lambda g: "old.b")
    model.run([1, 2], [], [5, 6, 7])
    model.truncate(1)
    assert [y.tolist() for y in model.run([4])] == [[-1, -4], [-5, -6, -7]]


def test_state_moves_between_contexts_and_models(sums, summing):
    context, other = sums.context(), tenon.load(summing, "ref", carry={"new_total": "total"})
    step(sums)
    context.take_state(sums)
    assert (step(context), step(sums)) == (2, 1)
    other.take_state(context)
    other.take_state(other)
    assert (step(other), step(context)) == (3, 1)
    with pytest.raises(TypeError, match="a context or a model"):
        other.take_state([ONES])


def test_threads_have_their_own_state_and_may_swap_it(sums):
    def count(_):
        sums.reset()
        return [step(sums) for _ in range(200)]

    pair = sums.context(), sums.context()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(count, range(2))) == [list(range(1, 201))] * 2
        list(pool.map(lambda turn: pair[turn % 2].take_state(pair[1 - turn % 2]), range(500)))


def test_a_pickle_carries_too(sums):
    copy = pickle.loads(pickle.dumps(sums))
    assert [step(copy), step(copy)] == [1, 2]


def two_steps(model):
    return [step(model), step(model)]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_another_process_starts_with_fresh_state(sums, method):
    step(sums)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(two_steps, [sums]) == [1, 2]
    assert step(sums) == 2


def test_a_wrong_carry_is_named(summing):
    with pytest.raises(tenon.Error, match="nothing"):
        tenon.load(summing, carry={"nothing": "total"})
    with pytest.raises(TypeError, match="a mapping"):
        tenon.load(summing, carry="new_total=total")
