#!/usr/bin/env python3
"""Prints docs/layers.md, from what `tenon conform` finds on each backend."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

# Each backend, and the script that builds and runs `tenon` with it.
BACKENDS = {"ref": "run", "avx": "run", "neon": "aarch64"}
# The columns, and the types of cases that each one covers.
COLUMNS = {
    "f32": ["f32"],
    "f16": ["f16"],
    "bf16": ["bf16"],
    "quantized 8-bit": ["qu8", "qi8", "qi8c"],
    "quantized i16": ["qi16"],
    "integers": ["i64", "i32", "i16", "i8", "u8"],
    "bool": ["bool"],
}
# The first case of each variant and type. It has no fused clamp, and no operand arrives late.
FIRST_CASES = "*_0"

INTRODUCTION = """\
# Layers by backend and type

The layers are the 63 of Arm NN and Tenon's further ops, by the names that
[`tenon conform`](conformance.md) uses. `<tenon/ops.h>` defines the ops behind them.

| entry | meaning |
| --- | --- |
| native | The backend takes the op as it is. |
| lowered | It runs the simpler ops that the core lowers the op to. |
| mixed | Some variants are native, and the others lowered. |
| partly | Some variants go to another backend. |
| none | All of them do. |
| (empty) | The layer has no such type. |

This page is generated from the first conformance case of each variant and type, with
`scripts/layer_table.py > docs/layers.md`.
"""


def entry(types: dict[str, dict[str, int]], names: list[str]) -> str:
    passed, lowered, unsupported = (
        sum(types[name][key] for name in names if name in types)
        for key in ("passed", "lowered", "unsupported")
    )
    if unsupported:
        return "partly" if passed else "none"
    if lowered:
        return "lowered" if lowered == passed else "mixed"
    return "native" if passed else ""


def row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def layer_row(name: str, layer: dict[str, Any]) -> str:
    ops = ", ".join(f"`{op}`" for op in layer["ops"])
    return row([name, ops, *(entry(layer["types"], names) for names in COLUMNS.values())])


def section(backend: str, command: Sequence[str | Path]) -> str:
    """The backend's table. `command` runs a `tenon` that has it."""
    arguments = ["conform", backend, "--json", "--filter", FIRST_CASES]
    output = subprocess.run([*command, *arguments], stdout=subprocess.PIPE, check=True).stdout
    header = ["layer", "op", *COLUMNS]
    rows = [row(header), row(["---"] * len(header))]
    # The cases of several nodes have no one op, and are no layer.
    layers = json.loads(output)["layers"]
    rows += [layer_row(name, layer) for name, layer in layers.items() if layer["ops"]]
    return f"## {backend}\n\n{''.join(rows)}"


if __name__ == "__main__":
    sections = [section(name, [ROOT / "scripts" / script]) for name, script in BACKENDS.items()]
    print("\n".join([INTRODUCTION, *sections]), end="")
