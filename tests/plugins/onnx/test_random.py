"""The random ops: their distributions, their seeds, and the same numbers on every backend."""

from statistics import NormalDist

import numpy as np
import pytest
from onnx import TensorProto, helper

import tenon

from .support import graph_of, model_of, node, real, run

COUNT = 200_000


def load(nodes, inputs=(), constants=(), outputs="y", functions=(), symbolic=False, **options):
    proto = model_of(nodes, inputs, constants, outputs, 22, functions)
    for axis in proto.graph.input[0].type.tensor_type.shape.dim if symbolic else ():
        axis.Clear()
    return tenon.load(proto.SerializeToString(), **{"threads": 2} | options)


def noise(**attributes):
    return [node("RandomNormal", "", shape=[4, 500], **attributes)]


def distance(values, cdf):
    """Kolmogorov's statistic, which exceeds 2 for one true sample in 1,500."""
    steps = (np.arange(values.size) + 0.5) / values.size
    return np.abs(cdf(np.sort(values.ravel().astype("f8"))) - steps).max() * values.size**0.5


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_numbers_have_their_distribution(dtype):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    nodes = [
        node("RandomNormal", "", "y", shape=[COUNT], mean=3.0, scale=0.5, dtype=element),
        node("RandomUniform", "", "z", shape=[2, COUNT // 2], low=-2.0, high=6.0, dtype=element),
    ]
    normal, uniform = load(nodes, outputs="y z").run()
    assert (normal.dtype, uniform.dtype, uniform.shape) == (dtype, dtype, (2, COUNT // 2))
    assert distance(normal, np.vectorize(NormalDist(3, 0.5).cdf)) < 2
    assert distance(uniform, lambda x: (x + 2) / 8) < 2
    assert uniform.min() >= -2 and uniform.max() < 6 and normal.max() > 3 + 0.5 * 3.8
    for a, b in ((normal[1:], normal[:-1]), (normal, uniform.ravel())):
        assert abs(np.corrcoef(a, b)[0, 1]) < 4 / COUNT**0.5


def test_each_run_draws_new_numbers_and_a_reset_repeats_them():
    model = load(noise())
    first, second = (model.run()[0].copy() for _ in range(2))
    assert np.isin(first, second).mean() < 0.01
    np.testing.assert_array_equal(model.context().run()[0], first)
    model.reset()
    np.testing.assert_array_equal([model.run()[0].copy() for _ in range(2)], [first, second])


def test_the_models_seed_comes_before_the_option(tmp_path):
    def draw(option, **attributes):
        return load(noise(**attributes), seed=option).run()[0].tobytes()

    assert draw(1) == draw(1) != draw(2)
    assert draw(1, seed=5.0) == draw(2, seed=5.0) != draw(1, seed=5.5)
    assert run(model_of(noise()), {}, tmp_path, "--seed", 2)[0].tobytes() == draw(2)
    with pytest.raises(tenon.InvalidError, match="seed needs a whole number"):
        draw(-1)


@pytest.mark.parametrize("op", ["RandomNormalLike", "RandomUniformLike"])
def test_every_size_gives_the_same_bits_on_every_backend(op):
    choices = [{}, {"backends": "ref"}, {"backends": "ref", "options": {"ref.primitives": 1}}]
    models = [load([node(op, "x")], {"x": real(2, 3)}, symbolic=True, **c) for c in choices]
    for shape in ((2, 3), (7, 9000), (3, 2), (0, 4), (5, 5)):
        fast, *others = (model.run(np.zeros(shape, "f4"))[0] for model in models)
        assert fast.shape == shape
        np.testing.assert_array_equal(others, [fast, fast])
        if shape == (3, 2):
            assert models[0].statistics().specialisations == 1


def test_a_function_draws_anew_in_each_call():
    opsets = [helper.make_opsetid("", 22)]
    body = [node("RandomUniformLike", "a", "b", name="draw")]
    function = helper.make_function("acme", "Noise", ["a"], ["b"], body, opsets)
    nodes = [node("acme.Noise", "x"), node("acme.Noise", "x", "z")]
    model = load(nodes, {"x": real(9)}, outputs="y z", functions=[function])
    assert len({each.tobytes() for _ in range(3) for each in model.run(real(9))}) == 6


def test_a_loop_draws_anew_in_each_turn_and_a_later_stage_in_each_run():
    turn = {"turn": np.int64(0), "go": np.True_}
    steps = [node("Identity", "go", "on"), node("RandomNormal", "", "row", shape=[5])]
    nodes = [node("Loop", "count -", body=graph_of(steps, turn, outputs="on row"))]
    nodes += [node("NonZero", "y", "at"), node("RandomUniformLike", "at", "z", dtype=1)]
    model = load(nodes, {"count": np.int64(0)}, outputs="y z")
    runs = [[each.copy() for each in model.run(np.int64(count))] for count in (4, 6)]
    assert [(y.shape, z.shape) for y, z in runs] == [((4, 5), (2, 20)), ((6, 5), (2, 30))]
    assert np.unique(np.concatenate([each.ravel() for pair in runs for each in pair])).size == 150
    model.reset()
    np.testing.assert_array_equal(model.run(np.int64(4))[0], runs[0][0])


def test_bernoulli_gives_ones_with_the_given_chance():
    chances = np.tile(np.float32([0, 0.1, 0.75, 1]), (COUNT // 4, 1))
    (y,) = load([node("Bernoulli", "x", dtype=TensorProto.INT32)], {"x": chances}).run(chances)
    assert y.dtype == np.int32 and not y[:, 0].any() and y[:, 3].all()
    np.testing.assert_allclose(y.mean(0), chances[0], atol=0.01)


def test_multinomial_draws_by_the_softmax():
    logits = np.float32([[0, 1, -np.inf, 2], [500, 500, 499, -np.inf]])
    nodes = [node("Multinomial", "x", sample_size=COUNT // 4, dtype=TensorProto.INT64)]
    (y,) = load(nodes, {"x": logits}).run(logits)
    assert (y.dtype, y.shape) == (np.int64, (2, COUNT // 4))
    odds = np.exp(logits - logits.max(1, keepdims=True))
    shares = np.array([np.bincount(row, minlength=4) for row in y]) / y.shape[1]
    np.testing.assert_allclose(shares, odds / odds.sum(1, keepdims=True), atol=0.01)
    assert not shares[odds == 0].any()


def test_dropout_in_training_drops_its_ratio_and_scales_the_rest():
    inputs = {"x": real(COUNT), "ratio": np.float32(0.25), "training": np.True_}
    model = load([node("Dropout", "x ratio training", "y mask")], inputs, outputs="y mask")
    y, mask = model.run(inputs)
    assert abs(mask.mean() - 0.75) < 0.005
    np.testing.assert_allclose(y, inputs["x"] * mask / 0.75, rtol=1e-6)
    y, mask = model.run(inputs | {"training": np.False_})
    assert mask.all() and np.array_equal(y, inputs["x"])
