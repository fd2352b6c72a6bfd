"""Finding, starting and stopping the reference model, which scripts stand in for where it fails."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import TENON, tenon, wait_until
from onnx.helper import make_node
from onnx_models import save_model

from .support import STRICT, launcher, option, packaged

X = np.array([-1, 2], np.float32)
# Finds the files of the input and the output in the test descriptor.
PROLOGUE = r"""PATH=/usr/bin:/bin
IN=$(dirname "$2")/$(sed -n 's/.*"ifm_file": ."\([^"]*\).*/\1/p' "$2")
OUT=$(dirname "$2")/$(sed -n 's/.*"ofm_file": ."\([^"]*\).*/\1/p' "$2")"""


class Bench:
    """A model of one node, and a temporary folder to watch."""

    def __init__(self, directory):
        self.directory = directory
        self.temporary = directory / "temporary $(x) 'y'"
        self.temporary.mkdir()
        self.environment = os.environ | {"TMPDIR": str(self.temporary), "PATH": "/nonexistent"}
        model = save_model(directory, [make_node("Neg", ["x"], ["y"])], {"x": X}, {}, ["y"])
        np.save(directory / "x.npy", X)
        self.arguments = ["run", model, "-i", directory / "x.npy", "-o", directory]

    def script(self, text):
        path = self.directory / "tools; [a]" / "tosa_reference_model"
        path.parent.mkdir()
        path.write_text(f'#!/bin/sh\ncd "{self.directory}"\n{PROLOGUE}\n{text}\n')
        path.chmod(0o755)
        return path

    def run(self, *options, status=0, **variables):
        result = tenon(*self.arguments, *options, status=status, env=self.environment | variables)
        assert list(self.temporary.iterdir()) == []
        if status == 0:
            np.testing.assert_array_equal(np.load(self.directory / "output_0.npy"), -X)
        return result.stderr


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def listed(path, **options):
    report = tenon("backends", "--json", env=os.environ | {"PATH": str(path)}, **options)
    return next(each for each in json.loads(report.stdout)["backends"] if each["id"] == "tosa")


def test_backends_says_how_to_get_the_program(bench):
    entry = listed("/nonexistent")
    assert entry["devices"] == []
    assert "pipx install tosa-tools" in entry["reason"]
    assert "pipx install tosa-tools" in bench.run(*STRICT, status=1)
    assert "pipx install tosa-tools" in bench.run(
        *STRICT, *option("keep", bench.directory), status=1
    )


def test_the_program_is_found_on_path(bench):
    assert [device["software"] for device in listed(launcher().parent)["devices"]] == [True]
    assert bench.run(*STRICT, PATH=f"/nonexistent::{launcher().parent}") == ""


def test_the_working_directory_is_not_searched(bench):
    assert listed(".:", cwd=bench.script("").parent)["devices"] == []


def test_a_launcher_is_skipped_for_the_program_beside_it(bench):
    prefix = bench.directory / "a [b] *"
    native = prefix / "lib/python3.11/site-packages/tosa_tools/bin/tosa_reference_model"
    native.parent.mkdir(parents=True)
    native.symlink_to(packaged(native.name))
    bench.script("exit 1").parent.rename(prefix / "bin")
    bench.run(*STRICT, PATH=str(prefix / "bin"))


def test_a_launcher_elsewhere_works(bench):
    bench.run(*STRICT, *option("program", bench.script(f'exec "{launcher()}" "$@"')))


def test_it_is_not_started_unless_it_is_named(bench):
    trace = bench.directory / "started"
    program = bench.script(f'touch "{trace}"')
    assert bench.run(PATH=str(program.parent)) == ""
    assert listed(program.parent)["devices"]
    assert not trace.exists()
    bench.run(*STRICT, status=1, PATH=str(program.parent))
    assert trace.exists()


def test_it_runs_without_the_users_variables_or_a_temporary_folder(bench):
    program = bench.script('echo "[$PRIVATE] $1"; exit 1')
    reason = bench.run(*STRICT, *option("program", program), status=1, PRIVATE="1")
    assert "[] --test_desc" in reason
    bench.run(*STRICT, *option("program", launcher()), TMPDIR="/nonexistent")


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo out of luck >&2; exit 3", "failed with status 3: out of luck"),
        ("head -c 300000 /dev/zero; exit 4", "failed with status 4: ???"),
        ("kill -SEGV $$", "was killed by signal 11 (Segmentation fault)"),
        ("", "left no output_0"),
        ("echo nonsense >$OUT", "output_0 does not hold a tensor of 2 f32"),
        ("head -c 132 $IN >$OUT", "does not hold a tensor of 2 f32"),
        ("cat $IN $2 >$OUT", "does not hold a tensor of 2 f32"),
        ("sed s/f4/i4/ $IN >$OUT", "does not hold a tensor of 2 f32"),
    ],
)
def test_a_failure_has_its_reason_and_falls_back(bench, script, reason):
    program = option("program", bench.script(script))
    assert reason in bench.run(*STRICT, *program, status=1)
    assert reason in bench.run("--backend", "tosa", *program)


def test_the_reference_models_own_complaint_is_quoted(bench):
    program = bench.script(f'echo nonsense >$IN; exec "{packaged("tosa_reference_model")}" "$@"')
    reason = bench.run(*STRICT, *option("program", program), status=1)
    assert "Numpy header parsing error" in reason
    assert "backward compatible" not in reason


def test_wrong_settings_are_named(bench):
    missing = bench.directory / "missing" / "x"
    assert "no executable file" in bench.run(*STRICT, *option("program", missing), status=1)
    assert "takes a folder" in bench.run(*STRICT, *option("keep", ""), status=1)
    reason = bench.run(*STRICT, *option("keep", missing), status=1)
    assert f"cannot make the folder {missing}" in reason
    program = bench.script("")
    chosen = (*STRICT, *option("program", program))
    program.write_text("exit 0")
    assert "Exec format error" in bench.run(*chosen, status=1), "no shell may take it as a script"


def has_ended(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("command", ["run", "bench"])
def test_cancelling_kills_the_program_and_its_children(bench, command):
    record = bench.directory / "processes"
    program = bench.script(f'sleep 100 & echo $$ $! >ids; mv ids "{record}"; wait')
    arguments = [TENON, command, *bench.arguments[1:], *STRICT, *option("program", program)]
    with subprocess.Popen(arguments, env=bench.environment) as process:
        wait_until(record.exists)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    wait_until(lambda: all(map(has_ended, record.read_text().split())))
    assert list(bench.temporary.iterdir()) == []


def stuck_program(bench):
    """A program that waits for a child. It lists both, and its parent, once that is listening."""
    record = bench.directory / "processes"
    more_than_a_pipe = "head -c 100000 /dev/zero"
    listing = f'echo $PPID $$ $! >ids; mv ids "{record}"'
    return bench.script(f"{more_than_a_pipe}; sleep 100 & {listing}; wait"), record


@pytest.mark.parametrize("options", [[], ["--isolate"]], ids=["tenon", "tenon-host"])
def test_a_parent_that_is_killed_leaves_no_process_and_no_file(bench, options):
    program, record = stuck_program(bench)
    arguments = [TENON, *bench.arguments, *STRICT, *option("program", program), *options]
    with subprocess.Popen(arguments, env=bench.environment, stderr=subprocess.DEVNULL):
        wait_until(record.exists)
        parent, *descendants = record.read_text().split()
        os.kill(int(parent), signal.SIGKILL)
    wait_until(lambda: all(map(has_ended, descendants)))
    assert list(bench.temporary.iterdir()) == []


def test_a_program_that_takes_too_long_is_stopped_and_the_run_falls_back(bench):
    program = option("program", bench.script("sleep 100"))
    assert "stopped after 1 s" in bench.run("--backend", "tosa", *program, *option("timeout", 1))
    assert "timeout" in bench.run(*STRICT, *program, *option("timeout", "soon"), status=1)
