"""Help, wrong usage and exit statuses."""

import re
import subprocess

import pytest
from harness import ROOT, TENON, tenon

from .support import refusal

# The page, beside cli.md, that has a command's own options.
PAGES = {"conform": "conformance.md", "tune": "tuning.md", "tuning": "tuning.md"}


def test_every_command_has_its_help_and_the_manual_names_its_options():
    commands = re.findall(r"^  (\w+) ", tenon("--help").stdout, re.MULTILINE)
    assert "run" in commands
    for command in commands:
        usage = tenon(command, "--help").stdout
        assert usage.startswith(f"Usage: tenon {command} ")
        pages = {"cli.md", PAGES.get(command, "cli.md")}
        manual = "".join((ROOT / "docs" / page).read_text() for page in pages)
        options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", usage, re.MULTILINE)
        assert "--help" in options
        assert [each for each in options if not re.search(rf"{each}(?![\w-])", manual)] == []


def test_version():
    assert re.fullmatch(r"tenon \d+\.\d+\.\d+ \(plugin ABI \d+\.\d+\)\n", tenon("--version").stdout)


def test_no_command_is_wrong_usage():
    result = tenon(status=2)
    assert result.stdout == ""
    assert "Usage" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("frobnicate", 'no command "frobnicate"'),
        ("run", "needs MODEL"),
        ("run demo extra", 'unexpected argument "extra"'),
        ("run demo --frobnicate", "no option --frobnicate"),
        ("run demo -x", "no option -x"),
        ("run demo --thread 1", "no option --thread; --threads is written in full"),
        ("run demo --thread=1", "no option --thread;"),
        ("run demo --stri", "no option --stri;"),
        ("backends --isolate 5", "no option --isolate;"),
        ("run demo --cache=", "--cache needs a value"),
        ("run demo --option threads=1", "ID.KEY=VALUE"),
        ("conform ref --option ref.primitives", "ID.KEY=VALUE"),
        ("conform --list --bench", "--list runs nothing"),
        ("plan --from plan.json --backend ref", "--from goes only with"),
        ("run demo -i", "--input needs a value"),
        ("run demo --strict=yes", "--strict takes no value"),
        ("run demo --threads 0", "--threads needs a whole number"),
        ("run demo --threads -1", "--threads needs a whole number"),
        ("run demo --threads 2x", "--threads needs a whole number"),
        ("bench demo --runs 99999999999999999999", "--runs needs a whole number"),
        ("run demo --shape 1x3", "NAME=1x3x224x224"),
        ("run demo --shape audio=1x", "NAME=1x3x224x224"),
        ("run demo --shape audio=1x1x1x1x1x1x1x1x1", "NAME=1x3x224x224"),
        ("run demo --mean 1,2", "--mean needs one number or three"),
        ("run demo --mean 1,2,3,4", "--mean needs one number or three"),
        ("run demo --std 0", "--std needs"),
        ("backends --backend ref", "no option --backend"),
    ],
)
def test_wrong_usage_exits_with_2(arguments, words):
    assert words in refusal(*arguments.split(), status=2)


def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "w") as full:
        result = subprocess.run([TENON, "backends"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert "cannot write to standard output" in result.stderr
