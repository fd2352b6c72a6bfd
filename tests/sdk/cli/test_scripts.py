"""Installing packages as a user who is not root, with stand-ins for the system's programs."""

import os
import shlex
import shutil
import signal
import subprocess

import pytest
from harness import ROOT, require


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


def start_fetch(root, fetcher):
    """Runs `fetch_conda` in a group of its own, with the shell commands `fetcher` as its Python."""
    (root / "scripts").mkdir()
    shutil.copy(ROOT / "scripts" / "setup.sh", root / "scripts")
    python = root / "build" / "fetcher" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(f"#!/bin/sh\n{fetcher}\n")
    python.chmod(0o755)
    script = 'set -euo pipefail; source "$0"; make_venv() { true; }; fetch_conda sdk a=1'
    return subprocess.Popen(
        ["bash", "-c", script, root / "scripts" / "setup.sh"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_a_failed_fetch_leaves_no_half_of_a_toolchain(tmp_path):
    fetch = start_fetch(tmp_path, 'mkdir -p "$2/bin"; exit 1')
    assert "going on without them" in fetch.communicate()[1]
    assert not (tmp_path / "build" / "sdk").exists()


def test_ctrl_c_ends_a_fetch_which_is_then_not_taken_to_have_failed(tmp_path):
    with start_fetch(tmp_path, "echo waiting >&2; exec sleep 60") as fetch:
        assert any(line == "waiting\n" for line in fetch.stderr)
        os.killpg(fetch.pid, signal.SIGINT)
        assert fetch.wait(30) != 0
    assert not (tmp_path / "build" / "sdk.failed").exists()


def test_a_kernels_dependencies_are_found_in_a_path_with_spaces(tmp_path):
    glslc = shutil.which("glslc")
    require(glslc, "glslc")
    folder = tmp_path / "my  kernels #1"
    shutil.copytree(ROOT / "plugins" / "common" / "gpu" / "kernels", folder)
    script = ROOT / "plugins" / "vulkan" / "CompileKernel.cmake"
    settings = [f"-DGLSLC={glslc}", f"-DSOURCE={folder}/range.gpu", f"-DOUTPUT={folder}/range.c"]
    subprocess.run(["cmake", *settings, "-P", script], check=True)
    words = shlex.split((folder / "range.c.d").read_text(), comments=True)
    assert str(folder / "range.h") in words
    assert [word for word in words if not os.path.exists(word.removesuffix(":"))] == []
