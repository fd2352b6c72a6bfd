"""TFLite's sizes, branches and loops that data decides. One loaded model meets many values."""

import threading

import gpu_runs
import numpy as np
import pytest

import tenon

from ...plugins.tflite import staged_models as models
from ...plugins.tflite.case import F32, I32, const, out
from ...plugins.tflite.generator import options
from ...plugins.tflite.oracle import assert_agree, invoke, invoke_resized, unallocated
from ...plugins.tflite.staged_models import content_of


def each_of(makers):
    return pytest.mark.parametrize("make", makers, ids=lambda make: make.__name__)


def real(rows, seed=0):
    return np.random.default_rng([seed, rows]).standard_normal((rows, 3)).astype(np.float32)


def compare(model, content, inputs):
    for x in inputs:
        assert_agree(model.run(x), invoke_resized(content, [x]))


@each_of(models.SIZED + models.REGIONS)
def test_new_values_agree_and_build_no_graph(make):
    content = content_of(make)
    model = tenon.load(content, threads=1)
    compare(model, content, [real(seed % 5 + 1, seed) for seed in range(60)])
    before = model.statistics().specialisations
    compare(model, content, [real(rows) for rows in range(6, 12)])
    assert model.statistics().specialisations <= before + 1


@pytest.mark.parametrize("backend", ["ref", "cl", "vulkan"])
def test_other_backends_agree(backend):
    if backend != "ref":
        gpu_runs.require_device(backend)
    for make in models.MODELS if backend == "ref" else (models.masked, models.variable_in_a_loop):
        content = content_of(make)
        compare(tenon.load(content, backends=[backend], threads=1), content, [real(4)])


@pytest.mark.parametrize("rows", [2, 4])
@each_of(models.STATEFUL)
def test_variables_last_from_turn_to_turn_and_from_run_to_run(make, rows):
    content = content_of(make)
    model = tenon.load(content, threads=1)
    for _ in range(2):
        peer = unallocated(content, default_kernels=False)
        peer.resize_tensor_input(peer.get_input_details()[0]["index"], (rows, 3))
        peer.allocate_tensors()
        for x in [real(rows, seed) for seed in range(8)] + [-abs(real(rows)), real(rows)]:
            assert_agree(model.run(x), invoke(peer, [x]))
        model.reset()


def test_a_variable_tensor_in_a_loop_lasts_too():
    """LiteRT clears it after each run, so there one run stands for several."""
    content = content_of(models.variable_tensor_in_a_loop)
    model, x = tenon.load(content, threads=1), real(6)
    for end in (2, 4, 6):
        assert_agree(model.run(x[end - 2 : end]), invoke_resized(content, [x[:end]]))


def test_a_long_loop_is_not_unrolled():
    content = content_of(models.recurrent_cell)
    model = tenon.load(content, threads=1)
    compare(model, content, [real(20_000)])
    assert model.statistics().workloads < 40


def test_a_cancelled_loop_leaves_its_variable_as_it_was():
    def make(g):
        def step(g, x):
            turns = g.variable("turns")
            g.assign(turns, g("ADD", g.read(turns), const(1, F32)))
            return [g("SUB", x, const(1, F32))]

        g.start_variables(turns=0)
        g.loop(lambda g, x: g.is_positive(x), step, g.x)
        return [g.read(g.variable("turns"))]

    context = tenon.load(content_of(make)).context()
    assert context.run(np.full((1, 3), 4, "f4"))[0] == 4
    timer = threading.Timer(0.05, context.cancel)
    timer.start()
    with pytest.raises(tenon.CancelledError):
        context.run(np.full((1, 3), np.inf, "f4"))
    timer.join()
    assert context.run(np.full((1, 3), 2, "f4"))[0] == 6


@pytest.mark.parametrize(("wrong", "message"), [(1e6, "limit|too large|memory"), (-2, "-2")])
def test_a_wrong_size_fails_only_its_run(wrong, message):
    def make(g):
        sizes = g("CAST", g.flat(g.x), result=out(I32))
        return [g("FILL", sizes, const(7, F32), result=out())]

    content = content_of(make)
    model = tenon.load(content)
    for _ in range(2):
        with pytest.raises(tenon.Error, match=message):
            model.run(np.full((1, 3), wrong, "f4"))
        compare(model, content, [np.float32([[2, 1, 3]])])


def test_a_random_op_draws_anew_in_each_turn():
    def make(g):
        def step(g, i, drawn):
            fresh = g("RANDOM_UNIFORM", [1], settings=options("Random"), result=out())
            return [g("CONCATENATION", drawn, fresh, settings=options("Concatenation"))]

        return g.repeat(g.count(g.x), step, const([2], F32))

    model = tenon.load(content_of(make))
    drawn = [model.run(np.ones((2, 3), "f4"))[0][1:] for _ in range(2)]
    assert len({*np.concatenate(drawn)}) == 12


def test_the_size_of_a_random_draw_builds_no_graph():
    def make(g):
        count, seeds = g.count(g.x), options("Random")
        return [
            g("RANDOM_UNIFORM", g.pack(count, 2), settings=seeds, result=out()),
            g("RANDOM_STANDARD_NORMAL", g.pack(count), settings=seeds, result=out()),
            g("MULTINOMIAL", g.x, count, settings=seeds, result=out(I32)),
        ]

    model, built = tenon.load(content_of(make)), []
    for rows in range(2, 7):
        shapes = [y.shape for y in model.run(np.ones((rows, 3), "f4"))]
        assert shapes == [(3 * rows, 2), (3 * rows,), (rows, 3 * rows)]
        built.append(model.statistics().specialisations)
    assert built[-1] == built[1]


def test_what_shapes_decide_needs_no_stages():
    def make(g):
        rows = g.size(g.x, 0)
        steps = g("RANGE", 0, g("MUL", rows, 2), 1)
        return g.branch(
            g.less(rows, 3), lambda g, v: [g("NEG", v)], lambda g, v: [g("ABS", v)], steps
        )

    content = content_of(make)
    model = tenon.load(content)
    compare(model, content, [real(rows) for rows in (2, 5, 7)])
    assert "stage" not in str(model.plan())


def halve(g, i, x):
    return [g("ADD", g("MUL", x, const(0.5, F32)), g("CAST", i, result=out()))]


def short(g):
    return g.repeat(const(5), halve, g.x)


def long(g):
    return g.repeat(const(300), halve, g.x)


def nested(g, turns=3):
    return g.repeat(const(turns), lambda g, i, x: g.repeat(i, halve, x), g.x)


def long_in_all(g):
    return nested(g, 200)


def counting_down(g):
    def goes_on(g, i, _):
        above = g("GREATER", i, 0, result=out("bool"))
        return g("LOGICAL_AND", above, g.less(i, 9))

    return g.loop(goes_on, lambda g, i, x: [g("SUB", i, 2), *halve(g, i, x)], const(7), g.x)


def short_before_a_cut(g):
    return [g("RANGE", 0, g.count(g("SUB", short(g)[0], const(6, F32))), 1)]


@pytest.mark.parametrize(
    ("make", "has_stages"),
    [
        (short, False),
        (nested, False),
        (counting_down, False),
        (long, True),
        (long_in_all, True),
        (short_before_a_cut, True),
    ],
)
def test_short_constant_loops_are_unrolled_if_one_graph_will_then_do(make, has_stages):
    content = content_of(make)
    model = tenon.load(content, threads=1)
    compare(model, content, [real(2), real(5)])
    assert ("stage" in str(model.plan())) == has_stages
    assert model.statistics().workloads < 60
