"""The official TOSA tools, which scripts/test installs in a virtual environment of their own."""

import json
import os
import subprocess
from pathlib import Path

from harness import ROOT, require

TOOLS = Path(os.environ.get("TENON_TOSA_TOOLS", ROOT / "build" / "tosa-tools"))
STRICT = ("--backend", "tosa", "--strict")
TARGET = "specification_version=1.0 level=8k profiles=pro_int,pro_fp extensions=doubleround"


def launcher():
    """The reference model, as pip puts it on PATH."""
    path = TOOLS / "bin" / "tosa_reference_model"
    require(path.exists(), f"tosa-tools in {TOOLS}, which scripts/test installs")
    return path


def packaged(name):
    """A file of the package. Its programs start far faster than their launchers."""
    (path,) = launcher().parents[1].glob(f"lib/python3*/site-packages/tosa_tools/bin/{name}")
    return path


def option(key, value):
    return ("--option", f"tosa.{key}={value}")


def installed():
    return option("program", launcher())


def run_tool(name, *arguments):
    result = subprocess.run([packaged(name), *arguments], capture_output=True, errors="replace")
    assert result.returncode == 0, result.stderr[:2000]
    return result


def validate(folder):
    """Checks each file in `folder` against TOSA 1.0's profiles and level, and counts them."""
    files = sorted(folder.glob("*.tosa"))
    for file in files:
        text = file.with_suffix(".mlir")
        run_tool("tosa-translate", "--deserialize", file, "-o", text)
        checks = [f"--tosa-attach-target={TARGET}", "--tosa-validate=strict-op-spec-alignment"]
        run_tool("tosa-opt", text, *checks, "--mlir-disable-threading", "-o", os.devnull)
        text.unlink()
    return len(files)


def decode(file):
    """The file as the official schema reads it."""
    options = ["--json", "--strict-json", "--defaults-json", "-o", file.parent]
    run_tool("flatc", *options, packaged("tosa.fbs"), "--", file)
    return json.loads(file.with_suffix(".json").read_text())


def operators_of(graph):
    return graph["regions"][0]["blocks"][0]["operators"]
