"""The command keeps what backends compile in the user's cache, which is private and bounded."""

import json
import os
import resource
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import tenon

from .support import NPU, node, save_graph

ON_NPU = ("--plugin", NPU, "--backend", "npu", "--threads", 1)
MIB = 1 << 20


@pytest.fixture
def model(tmp_path):
    """Makes a model with one artifact, which differs for each size."""

    def save(size=1):
        return save_graph(tmp_path / f"{size}.onnx", [node("Add", ["x", "x"], "y")], (size,))

    return save


def bench(path, *options, notice=None, **settings):
    """The hits and the misses of a start."""
    result = tenon("bench", path, "--runs", 1, *ON_NPU, *options, **settings)
    assert result.stderr.count(notice) == 1 if notice else result.stderr == ""
    report = json.loads(result.stdout)
    return report["cache_hits"], report["cache_misses"]


def entries(folder):
    return set(folder.iterdir())


def plant(path, size, age):
    """A file that takes no room on the disk, and was last used so many seconds ago."""
    with path.open("wb") as file:
        file.truncate(size)
    used = path.stat().st_mtime - age
    os.utime(path, (used, used))
    return path


@pytest.mark.parametrize("options", [[], ["--isolate"]], ids=str)
def test_a_second_process_compiles_nothing(model, user_cache, options):
    assert bench(model(), *options, umask=0) == (0, 1)
    assert bench(model(), *options) == (1, 0)
    (entry,) = entries(user_cache)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (user_cache, entry)] == [0o700, 0o600]


def test_without_the_variable_it_is_in_the_home(model, tmp_path, monkeypatch):
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    bench(model())
    assert len(entries(tmp_path / ".cache" / "tenon")) == 1


def test_a_model_that_compiles_nothing_makes_no_folder(model, user_cache):
    tenon("bench", model(), "--runs", 1)
    assert not user_cache.exists()


def test_no_cache_neither_reads_nor_writes(model, user_cache, monkeypatch):
    # A plugin that is found in a folder is tried first, and that result is cached too.
    monkeypatch.setenv("TENON_PLUGIN_PATH", str(NPU.parent))
    assert bench(model(), "--no-cache") == (0, 1)
    assert not user_cache.exists()
    bench(model())
    assert bench(model(), "--no-cache") == (0, 1)
    usage = tenon("run", model(), "--no-cache", "--cache", user_cache, status=2)
    assert "cannot be used together" in usage.stderr


def test_a_named_folder_takes_its_place_and_loses_nothing(model, user_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_MB", "0")
    old = plant(tmp_path / f"{'0' * 64}.auto", 2 * MIB, 1e6)
    assert [bench(model(), "--cache", tmp_path) for _ in range(2)] == [(0, 1), (1, 0)]
    assert old.exists() and not user_cache.exists()


def test_the_entries_that_were_used_longest_ago_are_evicted(model, user_cache, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_MB", "2")
    bench(model(1))
    (used_again,) = entries(user_cache)
    bench(model(2))
    (forgotten,) = entries(user_cache) - {used_again}
    os.utime(used_again, (1000, 1000))
    os.utime(forgotten, (2000, 2000))
    older, newer = (plant(user_cache / f"{age:064}.auto", MIB, age) for age in (200, 100))
    assert bench(model(1)) == (1, 0)
    bench(model(3))
    assert {used_again, newer} < entries(user_cache)
    assert not {forgotten, older} & entries(user_cache)
    assert sum(path.stat().st_size for path in entries(user_cache)) <= 2 * MIB


def test_the_default_bounds_are_on_bytes_and_on_entries(model, user_cache):
    user_cache.mkdir(mode=0o700)
    huge = plant(user_cache / f"{'f' * 64}.auto", 512 * MIB, 10)
    bench(model(1))
    assert not huge.exists()
    for index in range(8200):
        (user_cache / f"{index:064}.auto").touch()
    bench(model(2))
    assert len(entries(user_cache)) == 8192


def test_what_was_put_there_by_name_is_never_evicted(model, user_cache, monkeypatch):
    bench(model(1), "--cache", user_cache, umask=0o022)
    named = entries(user_cache) | {plant(user_cache / "notes", 2 * MIB, 1e6)}
    for path in named:
        os.utime(path, (1000, 1000))
    filler = plant(user_cache / f"{'0' * 64}.auto", MIB, 100)
    monkeypatch.setenv("TENON_CACHE_MB", "1")
    bench(model(2))
    assert named < entries(user_cache) and not filler.exists()


def test_an_artifact_beyond_the_bound_is_not_kept(model, user_cache, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_MB", "0")
    assert bench(model()) == (0, 1)
    assert not user_cache.exists()


@pytest.mark.parametrize("mode", [0o770, 0o707, 0o1777], ids=oct)
def test_a_folder_that_others_can_write_is_ignored_with_one_notice(tmp_path, user_cache, mode):
    nodes = [node("Add", ["x", "x"], "a"), node("Sin", ["a"], "b"), node("Mul", ["b", "b"], "y")]
    path = save_graph(tmp_path / "two.onnx", nodes, (4,))
    assert bench(path, "--backend", "npu,ref") == (0, 2)
    before = {entry: entry.stat().st_mtime_ns for entry in entries(user_cache)}
    user_cache.chmod(mode)
    assert bench(path, "--backend", "npu,ref", notice="another user can write") == (0, 2)
    assert {entry: entry.stat().st_mtime_ns for entry in entries(user_cache)} == before
    assert tenon("bench", path, "--runs", 1).stderr == ""


def test_another_users_folder_or_entry_is_not_read(model, user_cache):
    if os.geteuid() != 0:
        pytest.skip("needs the right to give files away")
    bench(model())
    (entry,) = entries(user_cache)
    os.chown(entry, 12345, -1)
    assert [bench(model()) for _ in range(2)] == [(0, 1), (1, 0)]
    os.chown(user_cache, 12345, -1)
    assert bench(model(), notice="another user can write") == (0, 1)


def test_root_makes_nothing_in_another_users_cache_home(model, user_cache):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    os.chown(user_cache.parent, 12345, -1)
    assert bench(model()) == (0, 1)
    assert not user_cache.exists()


def test_a_damaged_or_writable_entry_is_made_again(model, user_cache):
    bench(model())
    (entry,) = entries(user_cache)
    for spoil in (lambda: entry.write_bytes(entry.read_bytes()[:-1]), lambda: entry.chmod(0o666)):
        spoil()
        assert [bench(model()) for _ in range(2)] == [(0, 1), (1, 0)]


@pytest.mark.parametrize(
    "variables",
    [{}, {"HOME": "missing"}, {"XDG_CACHE_HOME": os.devnull}, {"XDG_CACHE_HOME": "/proc/self"}],
    ids=str,
)
def test_a_missing_or_read_only_home_only_costs_time(model, tmp_path, monkeypatch, variables):
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.delenv("HOME", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, str(tmp_path / value))
    assert bench(model()) == (0, 1)
    assert not (tmp_path / "missing").exists()


def test_a_disk_without_room_only_costs_time(model, user_cache):
    def forbid_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    user_cache.mkdir(mode=0o700)
    assert bench(model(), preexec_fn=forbid_files) == (0, 1)
    assert entries(user_cache) == set()


def test_processes_that_fill_and_evict_at_once_all_get_their_results(
    model, user_cache, tmp_path, monkeypatch
):
    monkeypatch.setenv("TENON_CACHE_MB", "1")
    user_cache.mkdir(mode=0o700)
    # It leaves room for two entries, and seems to be the latest.
    plant(user_cache / f"{'0' * 64}.auto", MIB - 8192, -1000)
    paths = [model(size) for size in range(1, 5)]
    for size in range(1, 5):
        np.save(tmp_path / f"{size}.npy", np.ones(size, np.float32))

    def run(index):
        path, out = paths[index % 4], tmp_path / f"out{index}"
        result = tenon("run", path, "-i", path.with_suffix(".npy"), "-o", out, *ON_NPU)
        return result.stderr, np.load(out / "output_0.npy").tolist()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(run, range(24))) == [("", [2] * (i % 4 + 1)) for i in range(24)]
    assert all(path.suffix == ".auto" for path in entries(user_cache))


def test_timings_are_taken_anew_and_only_the_artifact_is_kept(model, user_cache):
    bench(model(), "--measure")
    assert len(entries(user_cache)) == 1


def test_conform_and_tune_compile_everything_themselves(model, user_cache, tmp_path):
    tenon("conform", NPU, "--filter", "contract/artifact_cache")
    tenon("tune", model(), *ON_NPU, "--tuning", tmp_path / "tuning")
    assert not user_cache.exists()
