"""tenon(1), as a reader sees it."""

import re
import shutil
import subprocess

import pytest
from harness import BUILD, ROOT, require, tenon


@pytest.fixture(scope="module")
def rendered():
    require(shutil.which("groff"), "the package groff-base")
    command = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", BUILD / "tenon.1"]
    return subprocess.run(command, capture_output=True, text=True, check=True)


def section(page, heading):
    """The words up to the next heading, which is indented by three spaces at most."""
    found = re.search(rf"^ *{heading}\b.*?(?=^ {{0,3}}\S)", page, re.MULTILINE | re.DOTALL)
    assert found, heading
    return " ".join(found[0].split())


def test_it_renders_without_warnings(rendered):
    assert rendered.stderr == ""
    assert f"Tenon {tenon('--version').stdout.split()[1]}" in rendered.stdout


def test_each_command_has_each_of_its_options_with_its_meaning(rendered):
    shared = section(rendered.stdout, "SHARED OPTIONS")
    commands = re.findall(r"^  (\w+) ", tenon("--help").stdout, re.MULTILINE)
    assert len(commands) > 10
    for command in commands:
        own = section(rendered.stdout, f"tenon {command}")
        for line in tenon(command, "--help").stdout.split("Options:\n")[1].splitlines():
            entry = " ".join(line.replace("`", "").split())
            name = re.search(r"--[\w-]+", line)[0]
            assert entry in own or (entry in shared and re.search(f" {name}[,.]", own)), entry


def test_it_has_the_variables_that_the_product_reads(rendered):
    sources = [path for top in ("core", "plugins", "sdk") for path in (ROOT / top).rglob("*.c")]
    read = re.findall(r'getenv\("(TENON_\w+)"', "".join(path.read_text() for path in sources))
    assert set(re.findall(r"TENON_\w+", section(rendered.stdout, "ENVIRONMENT"))) == set(read)
