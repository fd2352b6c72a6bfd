"""With only the package, a plugin is cross-compiled and passes through `--via` under qemu.

test_shipping.py has pip install the same projects.
"""

import hashlib
import json
import shutil

import pytest
from harness import require
from manual_pages import code_blocks

from .support import Shell, require_cross_compiler

BLOCKS = [text for kind, text in code_blocks("docs/conformance-board.md") if kind == "sh"]
BUILD_FAR_SIDE, RUN = (text.rstrip() for text in BLOCKS if "ssh" not in text)


@pytest.fixture(scope="module")
def far_side(shell, tmp_path_factory):
    require_cross_compiler()
    require(shutil.which("qemu-aarch64"), "qemu-user")
    directory = tmp_path_factory.mktemp("far")
    # Without optimisation, the far side builds in a third of the time.
    hasty = Shell(shell.prefix)
    hasty.environment |= {"CMAKE_BUILD_TYPE": "None", "CFLAGS": ""}
    hasty(BUILD_FAR_SIDE, directory)
    shutil.rmtree(directory / "board-build")
    return directory / "tenon-board"


def new_project(template, shell, far_side, directory):
    shell(f"tenon new acme --template {template}", directory)
    (directory / "acme/tenon-board").symlink_to(far_side)
    return directory / "acme"


def test_the_manuals_steps_test_a_plugin_for_another_processor(shell, far_side, tmp_path):
    project = new_project("minimal", shell, far_side, tmp_path)
    shell("cmake -B board -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc && cmake --build board", project)
    report = json.loads(shell(f"{RUN} --json", project))
    assert report["passed"] >= 20
    assert report["system"]["machine"] == "aarch64"
    digest = hashlib.sha256((project / "board/libtenon-acme.so").read_bytes()).hexdigest()
    assert report["plugin"]["sha256"] == digest


def test_the_primitives_pass_there_when_built_without_cmake(shell, far_side, tmp_path):
    project = new_project("primitives", shell, far_side, tmp_path)
    (plain,) = (text for _, text in code_blocks("docs/writing-a-backend.md") if "$kit" in text)
    shell(plain.replace("acme.c", "*.c"), project)
    shell("mkdir board && mv libtenon-acme-aarch64.so board/libtenon-acme.so", project)
    # Quantized results are exact, and the kit's own kernels run the last two layers.
    layers = ["convolution2d", "resize", "softmax", "quantize", "detection_post_process", "unique"]
    cases = f"@({'|'.join(layers)})/*_0"
    report = json.loads(shell(f"{RUN} --filter '{cases}' --json", project))
    assert (report["failed"], report["unsupported"], report["inexact"]) == (0, 0, 0)
    assert [layer for layer in layers if not report["layers"][layer]["passed"]] == []
