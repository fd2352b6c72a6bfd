"""A cache that was filled in one place serves copies of its plugin and model in another."""

import os
import shutil

import numpy as np
import pytest
from harness import tenon

from .support import NPU, sandwich, save_input


def entries_after_a_run(folder, *options):
    """Each entry's name, and its inode, which changes if it is written again."""
    command = ["run", "model.onnx", "-i", "x.npy", "-o", "out", "--cache", "cache"]
    tenon(*command, "--plugin", "./libtenon-npu.so", "--backend", "npu", *options, cwd=folder)
    return {path.name: path.stat().st_ino for path in (folder / "cache").iterdir()}


@pytest.fixture
def shipped(tmp_path):
    """A copy, with other times, of a folder in which the model has run."""
    built, shipped = tmp_path / "built", tmp_path / "elsewhere" / "shipped"
    built.mkdir()
    sandwich(built).rename(built / "model.onnx")
    save_input(built)
    shutil.copy(NPU, built)
    assert entries_after_a_run(built)
    shutil.copytree(built, shipped)
    for path in shipped.rglob("*"):
        os.utime(path, (1000, 1000))
    shutil.rmtree(built)
    return shipped


@pytest.mark.parametrize("options", [[], ["--isolate"], ["--threads", 3]], ids=str)
def test_a_copy_makes_nothing_anew(shipped, options):
    before = {path.name: path.stat().st_ino for path in (shipped / "cache").iterdir()}
    expected = np.load(shipped / "out" / "output_0.npy")
    assert entries_after_a_run(shipped, *options) == before
    np.testing.assert_array_equal(np.load(shipped / "out" / "output_0.npy"), expected)


def test_a_patched_plugin_misses(shipped):
    count = len(entries_after_a_run(shipped))
    plugin = shipped / "libtenon-npu.so"
    plugin.write_bytes(plugin.read_bytes().replace(b"An example in", b"An examp1e in"))
    os.utime(plugin, (1000, 1000))
    assert len(entries_after_a_run(shipped)) == 2 * count


def test_timings_are_not_shipped(shipped, tmp_path):
    artifacts = len(entries_after_a_run(shipped))
    measured = entries_after_a_run(shipped, "--measure")
    assert len(measured) > artifacts
    assert entries_after_a_run(shipped, "--measure") == measured
    copy = shutil.copytree(shipped, tmp_path / "copy")
    assert len(entries_after_a_run(copy, "--measure")) == len(measured) + 1
