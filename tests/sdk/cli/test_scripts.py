"""Installing packages as a user who is not root, with stand-ins for the system's programs."""

import shutil
import subprocess

import pytest
from harness import ROOT


@pytest.fixture
def install(tmp_path):
    """Runs the scripts' installer on a system that lacks only the package `missing`."""

    def program(name, body):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    def run(missing, sudo):
        for name in ("dirname", "nproc", "uname"):
            (tmp_path / name).symlink_to(shutil.which(name))
        program("id", "echo 1000")
        program("dpkg-query", f'[ "$4" != {missing} ] && echo "installed "')
        if sudo:
            program("sudo", 'echo "sudo $*"')
        script = 'set -euo pipefail; source "$0"; install_packages "${build_packages[@]}"'
        return subprocess.run(
            [shutil.which("bash"), "-c", script, ROOT / "scripts" / "setup.sh"],
            env={"PATH": str(tmp_path)},
            capture_output=True,
            text=True,
        )

    return run


def test_sudo_installs_only_what_is_missing(install):
    result = install("cmake", sudo=True)
    assert (result.returncode, result.stdout) == (0, "")
    last = result.stderr.splitlines()[-1]
    assert last.startswith("sudo ") and last.endswith(" install -y --no-install-recommends cmake")


@pytest.mark.parametrize(("missing", "status"), [("cmake", 1), ("libstb-dev", 0)])
def test_without_sudo_it_says_what_to_install(missing, status, install):
    result = install(missing, sudo=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert f"As root, run: apt-get install {missing}\n" in result.stderr


def test_a_failed_fetch_is_reported_once_and_stops_nothing(tmp_path):
    (tmp_path / "scripts").mkdir()
    shutil.copy(ROOT / "scripts" / "setup.sh", tmp_path / "scripts")
    script = 'set -euo pipefail; source "$0"; python3() { false; }; fetch_conda sdk a=1; echo built'
    command = ["bash", "-c", script, tmp_path / "scripts" / "setup.sh"]
    first, second = (subprocess.run(command, capture_output=True, text=True) for _ in range(2))
    assert (first.returncode, first.stdout) == (0, "built\n")
    assert f"remove {tmp_path}/build/sdk.failed to try again" in first.stderr
    assert not (tmp_path / "build" / "sdk" / "packages").exists()
    assert (second.returncode, second.stdout, second.stderr) == (0, "built\n", "")
