"""One model in several threads and processes."""

import logging
import multiprocessing
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from harness import BUILD, corpus, require

import tenon

from ...system.plans.support import NPU, node, save_graph

X = np.float32([1, 2, 3, 4])
PATIENCE_S = 120


@pytest.fixture(scope="module")
def resnet():
    """A model with a thread pool, some pictures, and their results from one thread."""
    model = tenon.load(corpus() / "models/resnet8_fp32.tflite", threads=2)
    pictures = np.random.default_rng(0).uniform(0, 255, (24, 1, 32, 32, 3)).astype(np.float32)
    return model, pictures, [model.run(picture) for picture in pictures]


def in_a_fork(function):
    context = multiprocessing.get_context("fork")
    child = context.Process(target=function)
    child.start()
    child.join(PATIENCE_S)
    child.kill()
    assert child.exitcode == 0


def test_threads_share_a_model_or_a_context(resnet):
    model, pictures, expected = resnet
    with ThreadPoolExecutor(4) as pool:
        for run in (model.run, model.context().run):
            np.testing.assert_array_equal(list(pool.map(run, pictures)), expected)


def test_python_goes_on_during_a_run_and_can_cancel_it(adder, brittle, monkeypatch):
    monkeypatch.setenv("BRITTLE_CHATTY", str(PATIENCE_S))
    context = tenon.load(adder, **brittle, strict=True).context()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(context.run, X, X)
        finished = threading.Event()
        run.add_done_callback(lambda _: finished.set())
        while not finished.wait(0.01):
            context.cancel()
    assert isinstance(run.exception(), tenon.CancelledError)
    monkeypatch.delenv("BRITTLE_CHATTY")
    context.reset()  # The last cancel may have come after the run had stopped.
    np.testing.assert_array_equal(context.run(X, X)[0], 2 * X)


def test_one_cancel_reaches_a_run_that_is_still_compiling(one_node, brittle, capfd, monkeypatch):
    monkeypatch.setenv("BRITTLE_FAULT", "compile:hang")
    any_length = SimpleNamespace(dtype=X.dtype, shape=["n"])
    path = one_node("Add", a=any_length, b=any_length)
    context = tenon.load(path, **brittle, isolate=True).context()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(context.run, X, X)
        while not (hanging := re.search(r"hanging in process (\d+)", capfd.readouterr().err)):
            assert not wait([run], 0.01).done
        context.cancel()
        # The next backend then finishes the compilation.
        os.kill(int(hanging[1]), signal.SIGKILL)
    assert isinstance(run.exception(), tenon.CancelledError)
    np.testing.assert_array_equal(context.run(X, X)[0], 2 * X)


def test_a_cancel_before_the_first_run_stops_that_run_alone(adder):
    context = tenon.load(adder).context()
    context.cancel()
    with pytest.raises(tenon.CancelledError):
        context.run(X, X)
    np.testing.assert_array_equal(context.run(X, X)[0], 2 * X)


def test_a_cancel_compiles_nothing_and_waits_for_the_run(adder):
    context = pickle.loads(pickle.dumps(tenon.load(adder))).context()
    away = adder.rename(adder.with_suffix(".away"))
    try:
        context.cancel()
    finally:
        away.rename(adder)
    with pytest.raises(tenon.CancelledError):
        context.run(X, X)
    np.testing.assert_array_equal(context.run(X, X)[0], 2 * X)


def test_state_lasts_until_reset_and_belongs_to_one_stream(lstm):
    path, x, expected = lstm
    model = tenon.load(path)

    def is_fresh(stream):
        return np.allclose(stream.run(x)[0], expected, atol=2e-4)

    assert is_fresh(model)
    assert not is_fresh(model)
    assert is_fresh(pickle.loads(pickle.dumps(model)))
    context = model.context()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(is_fresh, model).result()
        assert pool.submit(is_fresh, context).result()
    assert not is_fresh(context)
    model.reset()
    assert is_fresh(model)
    with pytest.raises(TypeError, match="pickle its model"):
        pickle.dumps(context)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_of_processes_gives_the_same_results(method, resnet):
    model, pictures, expected = resnet
    with multiprocessing.get_context(method).Pool(2) as pool:
        results = pool.map_async(model.run, pictures, chunksize=1).get(PATIENCE_S)
    np.testing.assert_array_equal(results, expected)


def test_a_worker_compiles_once_with_the_same_options(one_node, brittle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = tenon.load(one_node("Mul", a=X, b=X).name, **brittle)
    script = """
import pickle, sys
data = sys.stdin.buffer.read()
for _ in range(3):
    print(pickle.loads(data).run([2] * 4, [3] * 4)[0].sum())
"""
    worker = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(model), capture_output=True, cwd="/"
    )
    assert worker.stdout.split() == [b"24.0"] * 3, worker.stderr
    assert worker.stderr.count(b"it only adds") == 1


def run_unpickled(model, *inputs):
    """Runs a copy that is loaded anew, as in a process that is no fork of this one."""
    data = pickle.dumps(model).replace(model._engine.identity, os.urandom(16))
    return pickle.loads(data).run(*inputs)[0]


@pytest.mark.parametrize("change", ["remove", "replace", "overwrite"])
def test_a_fork_uses_the_model_that_its_parent_loaded(change, one_node):
    other = one_node("Mul", a=X, b=X).read_bytes()
    path = one_node("Add", a=X, b=X)
    model = tenon.load(path)
    if change != "overwrite":
        path.unlink()
    if change != "remove":
        path.write_bytes(other)
    in_a_fork(lambda: np.testing.assert_array_equal(model.run(X, X)[0], X + X))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(model.run, (X, X)).get(PATIENCE_S)[0], X + X)


def test_elsewhere_a_lost_or_changed_file_fails_the_task_and_bytes_need_none(adder, one_node):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        from_file, from_bytes = tenon.load(adder), tenon.load(adder.read_bytes())
        adder.unlink()
        with pytest.raises(FileNotFoundError):
            pool.apply_async(from_file.run, (X, X)).get(PATIENCE_S)
        assert one_node("Mul", a=X, b=X) == adder
        with pytest.raises(tenon.FileError, match=f"{adder} has changed"):
            pool.apply_async(from_file.run, (X, X)).get(PATIENCE_S)
        with pytest.raises(tenon.InvalidError, match='input "b" needs'):
            pool.apply_async(from_bytes.run, (X, X[:1])).get(PATIENCE_S)
        assert pool.apply_async(from_bytes.run, (X, X)).get(PATIENCE_S)[0].sum() == 20
        one_node("Add", a=X, b=X)
        assert pool.apply_async(from_file.run, (X, X)).get(PATIENCE_S)[0].sum() == 20


def test_a_pickle_notices_changed_external_data(tmp_path):
    weights = np.arange(1024, dtype=np.float32)
    path = save_graph(tmp_path / "m.onnx", [node("Add", ["x", "w"], "y")], (1024,), {"w": weights})
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w.bin")
    model = tenon.load(path)
    np.testing.assert_array_equal(run_unpickled(model, weights), 2 * weights)
    (tmp_path / "w.bin").write_bytes((weights + 1).tobytes())
    with pytest.raises(tenon.FileError, match=r"w\.bin has changed"):
        run_unpickled(model, weights)


@pytest.mark.parametrize("pickled_before", [True, False])
def test_a_pickle_notices_a_changed_plugin_and_keeps_its_plan(pickled_before, adder, tmp_path):
    plugin = Path(shutil.copy(BUILD / "lib/tenon-examples/libtenon-sample.so", tmp_path))
    plan = tmp_path / "plan.json"
    plan.write_text('{"mine": {"source": ["only"], "dispatch": "sample"}}')
    model = tenon.load(adder, plugins=plugin, plan=plan)
    plan.write_text("spoilt")
    if pickled_before:
        np.testing.assert_array_equal(run_unpickled(model, X, X), X + X)
    rebuilt = plugin.read_bytes().replace(b"Addition in", b"Addition of")
    plugin.unlink()
    plugin.write_bytes(rebuilt)
    with pytest.raises(tenon.FileError, match=f"{plugin} has changed"):
        run_unpickled(model, X, X)
    np.testing.assert_array_equal(model.run(X, X)[0], X + X)


def test_a_fork_in_the_middle_of_a_run_gets_a_new_thread_pool(resnet):
    model, pictures, expected = resnet
    shared = model.context()
    stop = threading.Event()

    def keep_running():
        while not stop.is_set():
            shared.run(pictures[0])

    def child():
        threads = len(os.listdir("/proc/self/task"))
        np.testing.assert_array_equal(shared.run(pictures[1]), expected[1])
        np.testing.assert_array_equal(model.run(pictures[2]), expected[2])
        assert len(os.listdir("/proc/self/task")) == threads + 1

    with ThreadPoolExecutor(1) as pool:
        runner = pool.submit(keep_running)
        try:
            for _ in range(4):
                in_a_fork(child)
        finally:
            stop.set()
    runner.result()


def test_a_fork_leaves_its_parents_isolated_backend_alone(adder):
    options = {"plugins": BUILD / "lib/tenon-examples", "isolate": True, "strict": True}
    model = tenon.load(adder, "sample", **options)

    def check():
        np.testing.assert_array_equal(model.run(X, X)[0], 2 * X)

    check()
    in_a_fork(check)
    check()


def test_a_fork_keeps_out_of_a_driver_that_its_parent_started(adder, brittle, caplog, monkeypatch):
    monkeypatch.setenv("BRITTLE_CHATTY", "0")
    caplog.set_level(logging.DEBUG, "tenon")
    model = tenon.load(adder, **brittle, strict=True)

    def computing_process():
        np.testing.assert_array_equal(model.run(X, X)[0], 2 * X)
        return int(caplog.messages[-1].split()[-1])

    def child():
        assert computing_process() not in (os.getpid(), os.getppid())

    assert computing_process() == os.getpid()
    in_a_fork(child)


def test_a_fork_needs_no_option_after_the_planner_chose_a_device(tmp_path):
    """Nobody names the NPU, whose queue has a thread. It alone has this op."""
    x = np.linspace(-3, 3, 8, dtype=np.float32)
    path = save_graph(
        tmp_path / "m.onnx", [node("SoftClip", ["x"], "y", domain="npu", limit=2.0)], x.shape
    )
    model = tenon.load(path, plugins=NPU)
    (expected,) = model.run(x)

    def check():
        for each in (model, tenon.load(path, plugins=NPU)):
            np.testing.assert_array_equal(each.run(x)[0], expected)
            assert [placed.backend for placed in each.plan().nodes] == ["npu"]

    in_a_fork(check)
    check()


def blocks_signals(task):
    status = Path(f"/proc/self/task/{task}/status").read_text()
    mask = int(re.search(r"SigBlk:\s*(\w+)", status)[1], 16)
    return all(mask >> (number - 1) & 1 for number in (signal.SIGTERM, signal.SIGUSR1))


@pytest.mark.long
@pytest.mark.parametrize("backend", ["cl", "vulkan"])
def test_a_gpu_backend_leaves_signals_alone_and_works_in_a_fork(backend, adder):
    require((BUILD / f"lib/tenon/libtenon-{backend}.so").exists(), f"the {backend} plugin")
    others = set(os.listdir("/proc/self/task"))
    model = tenon.load(adder, backend, strict=True)

    def check():
        np.testing.assert_array_equal(model.run(X, X)[0], 2 * X)

    check()
    assert all(map(blocks_signals, set(os.listdir("/proc/self/task")) - others))
    in_a_fork(check)
    check()
