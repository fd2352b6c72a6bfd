"""With only the package, a plugin is cross-compiled and passes through `--via` under qemu."""

import hashlib
import json
import shutil

from harness import require
from manual_pages import code_blocks

from .support import Shell, require_cross_compiler


def test_the_manuals_steps_test_a_plugin_for_another_processor(shell, tmp_path):
    require_cross_compiler()
    require(shutil.which("qemu-aarch64"), "qemu-user")
    blocks = [text for kind, text in code_blocks("docs/conformance-board.md") if kind == "sh"]
    build, run = (text for text in blocks if "ssh" not in text)
    shell("tenon new acme", tmp_path)
    project = tmp_path / "acme"
    shell("cmake -B board -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc && cmake --build board", project)
    # Without optimisation, the far side builds in a third of the time.
    hasty = Shell(shell.prefix)
    hasty.environment |= {"CMAKE_BUILD_TYPE": "None", "CFLAGS": ""}
    hasty(build, project)
    shutil.rmtree(project / "board-build")

    report = json.loads(shell(f"{run.rstrip()} --json", project))
    assert report["passed"] >= 20
    assert report["system"]["machine"] == "aarch64"
    digest = hashlib.sha256((project / "board/libtenon-acme.so").read_bytes()).hexdigest()
    assert report["plugin"]["sha256"] == digest
