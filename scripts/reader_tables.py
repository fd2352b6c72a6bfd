#!/usr/bin/env python3
"""Prints docs/reader-ops.md, from the op tables in the readers' source."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ONNX = ROOT / "plugins/onnx/ops/op_table.c"
TFLITE = ROOT / "plugins/tflite/ops/builtins.c"

INTRODUCTION = """\
# Ops of the model readers

A model with any other op is refused when it is opened, and the message names them all.
[tflite.md](tflite.md) and [onnx.md](onnx.md) give the limits on types and attributes.

This page is generated: `scripts/reader_tables.py > docs/reader-ops.md`.
"""


def names(table: Path, before_name: str) -> list[str]:
    """The op of each row in which the pattern `before_name` leads up to a quoted name."""
    return sorted(re.findall(rf'^ +{before_name}"([\w.]+)"', table.read_text(), re.MULTILINE))


def without_flag(table: Path, flag: str) -> list[str]:
    """The op of each row that does not end with `flag`."""
    row = rf'^ +\{{(?:\w+, )?"([\w.]+)"(?!.* {flag}\}},$)'
    return sorted(re.findall(row, table.read_text(), re.MULTILINE))


def section(title: str, ops: list[str]) -> str:
    if not ops:
        raise SystemExit(f'no rows were found for "{title}"; has its table changed form?')
    listing = textwrap.fill(", ".join(f"`{op}`" for op in ops), width=100)
    return f"## {title} ({len(ops)})\n\n{listing}\n"


def page() -> str:
    onnx = names(ONNX, r"\{")
    sections = [
        section("TFLite builtins", names(TFLITE, r"\{\d+, ")),
        section("TFLite custom ops", names(TFLITE, r"\{TFL_CUSTOM_CODE, ")),
        section("TFLite ops compiled again for each shape", without_flag(TFLITE, "SYMBOLIC")),
        section("TFLite builtins that are refused", names(TFLITE, r"\[\d+\] = ")),
        section("ONNX ops of the default domain", [op for op in onnx if "." not in op]),
        section("ONNX ops of other domains", [op for op in onnx if "." in op]),
        section(
            "ONNX ops that need their inputs' sizes as numbers", names(ONNX, r"\{(?![^}]*SYM)")
        ),
    ]
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    print(page(), end="")
