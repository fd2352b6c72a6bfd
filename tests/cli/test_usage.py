"""Help, wrong usage and exit statuses."""

import re
import subprocess

import pytest
from cli.support import refusal
from harness import ROOT, TENON, tenon

DOCUMENTED = ["demo", "backends", "info", "run", "bench"]


def test_every_command_in_the_help_has_its_own_help():
    commands = re.findall(r"^  (\w+) ", tenon("--help").stdout, re.MULTILINE)
    assert set(DOCUMENTED) <= set(commands)
    for command in commands:
        assert tenon(command, "--help").stdout.startswith(f"Usage: tenon {command} ")


@pytest.mark.parametrize("command", DOCUMENTED)
def test_the_manual_names_every_option(command):
    manual = (ROOT / "docs" / "cli.md").read_text()
    options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", tenon(command, "--help").stdout, re.M)
    assert "--json" in options
    assert [option for option in options if f"`{option}" not in manual] == []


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
