"""Once a model is loaded, nothing that is done to its files changes an answer."""

import os
import resource
import subprocess
import sys
import threading

import numpy as np
import onnx
import pytest
from harness import BUILD, HOST_BACKEND

import tenon

from ...plugins.onnx.support import model_of, node, real
from ...plugins.tflite.generator import Op, Subgraph, Tensor, model_bytes, options

WIDTH = 512
BACKENDS = pytest.mark.parametrize("backend", ["ref", HOST_BACKEND])
FORMATS = pytest.mark.parametrize("form", ["onnx", "external", "tflite"])


class Network:
    """table[ids] @ weights.T: a weight that is read in each run, and one that is packed."""

    def __init__(self, folder, form, batch, seed=0):
        folder.mkdir(exist_ok=True)
        self.table, self.weights = (real(WIDTH, WIDTH, seed=seed + i) for i in (1, 2))
        self.path = folder / f"model.{'tflite' if form == 'tflite' else 'onnx'}"
        self.holder = folder / "model.data" if form == "external" else self.path
        (self.save_tflite if form == "tflite" else self.save_onnx)(batch)

    def save_onnx(self, batch):
        nodes = [node("Gather", "table ids", "rows"), node("Gemm", "rows weights", transB=1)]
        constants = {"table": self.table, "weights": self.weights}
        model = model_of(nodes, {"ids": np.zeros(batch or 1, np.int32)}, constants)
        if not batch:
            model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
        external = self.holder != self.path
        onnx.save(model, self.path, save_as_external_data=external, location=self.holder.name)

    def save_tflite(self, batch):
        ids = Tensor("int32", (batch or 1,), role="input", signature=(batch or -1,))
        table, weights = (
            Tensor("float32", x.shape, x, "constant") for x in (self.table, self.weights)
        )
        rows, y = Tensor("float32"), Tensor("float32")
        ops = [
            Op("GATHER", [table, ids], [rows], options("Gather")),
            Op("FULLY_CONNECTED", [rows, weights, None], [y], options("FullyConnected")),
        ]
        self.path.write_bytes(model_bytes(Subgraph(ops)))

    def check(self, model, batch):
        ids = np.arange(batch, dtype=np.int32) * 37 % WIDTH
        (y,) = model.run(ids)
        np.testing.assert_allclose(y, self.table[ids] @ self.weights.T, atol=2e-3)


def overwrite(path, other):
    with open(path, "r+b") as file:
        file.write(other.read_bytes())


def overwrite_and_restore_the_time(path, other):
    before = path.stat()
    overwrite(path, other)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


LOSING = {
    "overwritten": overwrite,
    "overwritten with the old time": overwrite_and_restore_the_time,
    "emptied": lambda path, other: os.truncate(path, 0),
    "halved": lambda path, other: os.truncate(path, path.stat().st_size // 2),
}
KEEPING = {
    "replaced": lambda path, other: other.replace(path),
    "deleted": lambda path, other: path.unlink(),
    "renamed": lambda path, other: path.rename(path.with_name("elsewhere")),
    "written again": lambda path, other: path.write_bytes(path.read_bytes()),
    "protected": lambda path, other: path.chmod(0),
}


def loaded_and_changed(tmp_path, form, batch, change, backend, first_run=None):
    network = Network(tmp_path / "a", form, batch)
    model = tenon.load(network.path, backends=backend)
    if first_run:
        network.check(model, first_run)
    (LOSING | KEEPING)[change](network.holder, Network(tmp_path / "b", form, batch, 7).holder)
    return network, model


@BACKENDS
@FORMATS
@pytest.mark.parametrize("change", LOSING)
def test_a_compiled_model_keeps_its_answers(change, form, backend, tmp_path):
    network, model = loaded_and_changed(tmp_path, form, 4, change, backend)
    network.check(model, 4)


@BACKENDS
@FORMATS
def test_a_new_shape_needs_no_weight_that_is_already_packed(form, backend, tmp_path):
    network, model = loaded_and_changed(tmp_path, form, None, "emptied", backend, first_run=64)
    network.check(model, 96)


@FORMATS
@pytest.mark.parametrize("change", KEEPING)
def test_weights_are_still_read_from_a_file_whose_contents_remain(change, form, tmp_path):
    network, model = loaded_and_changed(tmp_path, form, None, change, HOST_BACKEND)
    network.check(model, 4)


@BACKENDS
@FORMATS
@pytest.mark.parametrize("change", LOSING)
def test_a_weight_that_is_lost_is_an_error(change, form, backend, tmp_path, caplog):
    network, model = loaded_and_changed(tmp_path, form, None, change, backend)
    with pytest.raises(tenon.FileError, match=f"{network.holder} has changed since"):
        network.check(model, 4)
    assert not caplog.records, "no backend is to blame"


@FORMATS
def test_a_model_runs_again_once_its_file_is_put_back(form, tmp_path):
    network, model = loaded_and_changed(tmp_path, form, None, "emptied", HOST_BACKEND)
    with pytest.raises(tenon.FileError):
        network.check(model, 4)
    overwrite(network.holder, Network(tmp_path / "c", form, None).holder)
    network.check(model, 4)


@FORMATS
def test_a_file_that_changes_during_compilation_gives_no_wrong_answer(form, tmp_path):
    network = Network(tmp_path / "a", form, None)
    versions = [Network(tmp_path / "b", form, None, 7).holder.read_bytes()]
    versions.append(network.holder.read_bytes())
    models = [tenon.load(network.path, backends=HOST_BACKEND, threads=1) for _ in range(20)]
    done = threading.Event()

    def rewrite():
        while not done.is_set():
            for version in versions:
                network.holder.write_bytes(version)

    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        for model in models:
            try:
                network.check(model, 4)
            except tenon.FileError as error:
                assert "has changed" in str(error)
    finally:
        done.set()
        writer.join()
    for model in models:
        network.check(model, 4)


def chain_of_products(folder, count, width, **how):
    nodes = [node("MatMul", f"v{i} w{i}", f"v{i + 1}") for i in range(count)]
    weights = {f"w{i}": np.roll(np.eye(width, dtype="f4"), 1, axis=1) for i in range(count)}
    model = model_of(nodes, {"v0": real(8, width)}, weights, f"v{count}")
    onnx.save(model, folder / "model.onnx", **how)
    return folder / "model.onnx"


def test_a_file_for_each_tensor_leaves_descriptors_to_the_application(tmp_path):
    how = {"save_as_external_data": True, "all_tensors_to_one_file": False}
    path = chain_of_products(tmp_path, 150, 192, **how)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, limits[1]))
    try:
        model = tenon.load(path, backends=HOST_BACKEND)
        assert len(os.listdir("/proc/self/fd")) < 100
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    np.testing.assert_array_equal(model.run(real(8, 192))[0], np.roll(real(8, 192), 150, axis=1))


@pytest.mark.skipif("san.so" in os.environ.get("LD_PRELOAD", ""), reason="needs no sanitizer")
@pytest.mark.parametrize("external", [False, True])
def test_weights_are_held_once(external, tmp_path):
    path = chain_of_products(tmp_path, 16, 1024, save_as_external_data=external)
    script = f"""if True:
        import re, tenon
        def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        before = peak()
        tenon.load({str(path)!r}, backends={HOST_BACKEND!r})
        print(peak() - before)"""
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    kibibytes = int(subprocess.check_output([sys.executable, "-c", script], env=environment))
    assert 64 <= kibibytes / 1024 < 64 * 1.3
