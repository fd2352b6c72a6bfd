"""`--isolate` and `tenon backends`, with a plugin that crashes or hangs."""

import contextlib
import json
import os
import re
import select
import shutil
import signal
import subprocess

import numpy as np
import pytest
from harness import BUILD, TENON, tenon

from ...system.plans.support import node, save_graph, save_input

BRITTLE = BUILD / "tests" / "plugins" / "isolate" / "libtenon-brittle.so"
STAGES = ["describe", "supports", "compile", "run"]
FATES = {
    "crash": "was killed by signal 11 (SIGSEGV)",
    "abort": "was killed by signal 6 (SIGABRT)",
    "exit": "exited with status 7",
    "scribble": "garbled its answer",
    "hang": "hung for 3 s, and was stopped by signal 9 (SIGKILL)",
}


def planted(stage, how):
    return os.environ | {"BRITTLE_FAULT": f"{stage}:{how}"}


def impatient(how):
    return ["--isolate-timeout", "3"] if how == "hang" else []


@pytest.fixture
def doubling(tmp_path):
    """The arguments that compute x + x on the plugin, and the answer."""
    model = save_graph(tmp_path / "model.onnx", [node("Add", ["x", "x"], "double")], (4, 8))
    x, path = save_input(tmp_path)
    plugin = ["--plugin", BRITTLE, "--backend", "brittle", "--isolate"]
    return ["run", model, "-i", path, "-o", tmp_path, *plugin], 2 * x


@pytest.mark.parametrize(
    ("stage", "how"),
    [(stage, how) for stage in STAGES for how in ("crash", "hang")]
    + [("run", how) for how in ("abort", "exit", "scribble")],
)
def test_a_fault_is_named_and_the_next_backend_gives_the_answer(stage, how, doubling, tmp_path):
    arguments, expected = doubling
    result = tenon(*arguments, *impatient(how), env=planted(stage, how))
    (notice,) = (line for line in result.stderr.splitlines() if line.startswith("tenon: "))
    assert "falling back" in notice
    assert f"plugin brittle {FATES[how]}" in notice
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), expected)


@pytest.mark.parametrize("stage", STAGES)
def test_with_strict_a_crash_is_an_error(stage, doubling, tmp_path):
    result = tenon(*doubling[0], "--strict", env=planted(stage, "crash"), status=1)
    assert f"plugin brittle {FATES['crash']}" in result.stderr
    assert not (tmp_path / "output_0.npy").exists()


def test_a_crash_in_cleaning_up_is_reported_and_spoils_nothing(doubling):
    result = tenon(*doubling[0], "--strict", env=planted("destroy", "crash"))
    assert f"plugin brittle {FATES['crash']}" in result.stderr


def test_a_named_file_that_crashes_as_it_loads_is_an_error(doubling):
    result = tenon(*doubling[0], env=planted("load", "crash"), status=1)
    assert f"{BRITTLE} {FATES['crash']} while it was being loaded" in result.stderr


def listing(stage, how):
    arguments = ["backends", "--json", "--plugin", BRITTLE, *impatient(how)]
    found = json.loads(tenon(*arguments, env=planted(stage, how)).stdout)
    return {entry["id"]: entry for entry in found["backends"]}, found["rejected"]


@pytest.mark.parametrize("how", ["crash", "hang"])
def test_backends_lists_a_file_that_fails_to_load(how):
    backends, (rejected,) = listing("load", how)
    assert rejected["path"] == str(BRITTLE)
    assert FATES[how] in rejected["reason"]
    assert "ref" in backends


def test_backends_lists_a_driver_that_crashes():
    backends, _ = listing("describe", "crash")
    assert backends["brittle"]["devices"] == []
    assert FATES["crash"] in backends["brittle"]["reason"]


def test_what_a_plugin_prints_stays_out_of_the_results():
    backends, _ = listing("describe", "print")
    assert backends["brittle"]["devices"][0]["name"] == "glass"


def ends_with(parent, pid, stopped=False):
    """Kills `parent`, and says whether process `pid` then ends."""
    process = os.pidfd_open(pid)
    if stopped:
        signal.pidfd_send_signal(process, signal.SIGSTOP)
    parent.kill()
    ended = select.select([process], [], [], 60)[0]
    if not ended:
        signal.pidfd_send_signal(process, signal.SIGKILL)
    os.close(process)
    return ended


@contextlib.contextmanager
def started(arguments, environment):
    options = {"env": environment, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([TENON, *arguments], **options) as parent:
        try:
            yield parent
        finally:
            parent.kill()


@pytest.mark.parametrize(("stage", "stopped"), [("load", False), ("run", False), ("run", True)])
def test_a_hung_child_ends_with_a_parent_that_is_killed(stage, stopped, doubling):
    with started(doubling[0], planted(stage, "hang")) as parent:
        pid = int(re.fullmatch(r"hanging in process (\d+)\n", parent.stderr.readline())[1])
        assert ends_with(parent, pid, stopped)


def test_what_an_idle_child_started_ends_with_a_parent_that_is_killed(doubling, tmp_path):
    # The command waits for this input, with the model compiled.
    pipe = tmp_path / "late.npy"
    os.mkfifo(pipe)
    arguments = [*doubling[0][:3], pipe, *doubling[0][4:]]
    with started(arguments, planted("compile", "fork")) as parent, pipe.open("wb"):
        pid = int(re.fullmatch(r"helper (\d+)\n", parent.stderr.readline())[1])
        assert ends_with(parent, pid)


def test_a_path_is_no_shell_command(tmp_path):
    directory = tmp_path / "a b; $(touch made) é"
    directory.mkdir()
    shutil.copy(BRITTLE, directory)
    found = json.loads(tenon("backends", "--json", "--plugin", directory, cwd=tmp_path).stdout)
    assert found["backends"][0]["devices"][0]["name"] == "glass"
    assert not (tmp_path / "made").exists()


def test_a_missing_host_program_is_one_clear_error(tmp_path):
    environment = os.environ | {"TENON_HOST": str(tmp_path / "absent")}
    result = tenon("demo", "--isolate", "-o", tmp_path, env=environment, status=1)
    assert f"cannot start {tmp_path / 'absent'}: No such file" in result.stderr
