"""`tenon conform --via`, through scripts that behave as ssh does."""

import hashlib
import json
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conformance_runs import FAULTY, conform, planted
from harness import BUILD, TENON, tenon, wait_until
from onnx import helper
from onnx_models import save_model

ADD = ("--filter", "elementwise_binary/f32_add_[0-2]")
# As with ssh, a shell reads the words again in another folder, and only the streams lead there.
# The far side is in a session of its own, so that no signal from this side reaches it.
REMOTE = 'cd "$BOARD" && exec 3>&- 4>&- && setsid -w sh -c "$*"'


@pytest.fixture
def board(tmp_path):
    """Makes the options for a script that leads to a folder with the faulty plugin."""
    folder = tmp_path / "board"
    folder.mkdir()
    shutil.copy(FAULTY, folder / "acme.so")

    def options(body=REMOTE):
        script = tmp_path / "a script"
        setting = f"BOARD={shlex.quote(str(folder))} PATH={shlex.quote(str(BUILD / 'bin'))}:$PATH"
        script.write_text(f"#!/bin/sh\n{setting}\n{body}\n")
        script.chmod(0o755)
        return ("--via", shlex.quote(str(script)))

    options.folder = folder
    return options


def processes_in(folder):
    def is_there(process):
        try:
            return Path(os.readlink(process / "cwd")) == folder
        except OSError:
            return False

    return [process for process in Path("/proc").glob("[0-9]*") if is_there(process)]


def test_results_are_those_of_a_local_run_and_the_hash_is_the_far_files(board):
    with (board.folder / "acme.so").open("ab") as file:
        file.write(b"another build")
    options = ("--filter", "@(elementwise_binary/f32_[am]*_?|contract/load_cycles)")
    far = conform("acme.so", *options, *board(), env=planted("imprecise"), status=1)
    near = conform(FAULTY, *options, env=planted("imprecise"), status=1)
    assert far["layers"] == near["layers"]
    assert far["failed"] and far["unsupported"]
    digest = hashlib.sha256((board.folder / "acme.so").read_bytes()).hexdigest()
    assert far["plugin"]["sha256"] == digest != near["plugin"]["sha256"]
    assert far["device"]["name"] == "faulty"


def test_arguments_survive_the_remote_shell_and_the_printed_command_repeats_the_run(board):
    name = "it's a $(touch broken) `x`;*.so"
    shutil.copy(FAULTY, board.folder / name)
    environment = planted("imprecise") | {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"}
    [failure, *_] = conform(name, *ADD, *board(), env=environment, status=1)["failures"]
    again = subprocess.run(
        failure["repeat"], shell=True, env=environment, capture_output=True, text=True
    )
    assert failure["message"] in again.stdout
    assert not (board.folder / "broken").exists()


def test_reproducer_is_sent_to_the_far_side(board, tmp_path):
    x = np.zeros(50, np.float32)
    add = helper.make_node("Add", ["a", "b"], ["y"])
    model = save_model(tmp_path, [add], {"a": x, "b": x}, {}, ["y"])
    wrong = {"env": planted("imprecise"), "cwd": tmp_path, "status": 1}
    tenon("diff", model, "--plugin", FAULTY, "--backend", "faulty", **wrong)
    options = ("acme.so", "--case", "reproducer.tncase", *board())
    assert conform(*options, **wrong)["failures"][0]["diagnosis"] == "wrong value"
    assert conform(*options, env=planted(), cwd=tmp_path)["passed"] == 1


@pytest.mark.parametrize("redirection", ["", " 2>&1"], ids=["apart", "merged"])
def test_what_a_plugin_prints_goes_to_standard_error(board, redirection):
    options = (*ADD, "--json", *board(REMOTE + redirection))
    result = tenon("conform", "acme.so", *options, env=planted("chatter"))
    assert json.loads(result.stdout)["passed"] == 3
    assert result.stderr.count("a line on standard output\n") == 3


def test_records_may_arrive_in_pieces(board):
    assert conform("acme.so", *ADD, *board(REMOTE + " | dd bs=7 status=none"))["passed"] == 3


@pytest.mark.parametrize(
    ("fault", "words"), [("crash", "killed by signal"), ("hang", "no result within 3 seconds")]
)
def test_crash_or_hang_is_one_failed_case_and_leaves_no_process(board, fault, words):
    cases = ("--filter", "@(elementwise_binary/f32_add_scalar|pooling2d/f32_max_0)")
    limit = ("--timeout", 3) if fault == "hang" else ()
    report = conform("acme.so", *cases, *limit, *board(), env=planted(fault), status=1)
    assert (report["passed"], report["failed"]) == (1, 1)
    assert words in report["failures"][0]["message"]
    wait_until(lambda: not processes_in(board.folder))


def test_far_side_ends_when_the_command_is_killed(board):
    command = [TENON, "conform", "acme.so", "--filter", "*/f32_add_scalar", *board()]
    with subprocess.Popen(command, env=planted("hang")) as process:
        wait_until(lambda: len(processes_in(board.folder)) >= 3)
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: not processes_in(board.folder))


def test_board_that_goes_away_leaves_a_partial_report(board):
    script = f"""[ -e "$BOARD/down" ] && exit 255
        touch "$BOARD/down"
        {REMOTE} | dd bs=1 count=9000 status=none
        exit 255"""
    cases = ("--filter", "elementwise_binary/*")
    result = tenon("conform", "acme.so", *cases, "--json", *board(script), status=1)
    report = json.loads(result.stdout)
    assert "exited with status 255" in result.stderr
    assert report["failed"] == 1
    assert "It ended after" in report["partial_reasons"][-1]


@pytest.mark.parametrize(
    ("body", "options", "words"),
    [
        (f"echo; echo 'Welcome \x1b[2J aboard'; {REMOTE}", [], "Welcome ?[2J aboard"),
        (f"printf 'Last login'; {REMOTE}", [], "A login banner"),
        (REMOTE, ["--remote-host", "/opt/tenon-host"], "status 127 before the tests began"),
        (f"{REMOTE} </dev/null", [], "its standard input"),
        (
            "echo 'tenon-host 7.0.0 (ABI 1.9, protocol 9)'; cat >/dev/null",
            [],
            "reaches tenon-host 7.0.0",
        ),
        (f"{REMOTE} | sed -u 's/$/\\r/'", [], "add -T"),
        ("cat >/dev/null", ["--timeout", 1], "no answer within 1 seconds"),
        (REMOTE, ["--via", "no-such-program board"], "cannot start no-such-program"),
        (REMOTE, ["--via", "one | two"], "needs one command"),
        (REMOTE, ["--via", " "], "needs a command"),
        (REMOTE, ["--remote-host", "a;b"], "special characters"),
    ],
)
def test_wrong_route_gets_a_clear_error_and_no_report(board, body, options, words):
    result = tenon("conform", "acme.so", *ADD, *board(body), *options, status=None)
    assert result.returncode in (1, 2)
    assert any(words in line for line in result.stderr.splitlines()), result.stderr
    assert result.stdout == ""


def test_plugin_is_sought_on_the_far_side_only(board, tmp_path):
    shutil.copy(FAULTY, tmp_path / "near.so")
    result = tenon("conform", "near.so", *ADD, *board(), cwd=tmp_path, status=1)
    assert "near.so" in result.stderr
