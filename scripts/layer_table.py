#!/usr/bin/env python3
"""Prints docs/layers.md, from what `tenon conform` finds on each backend.

It needs the build that scripts/test leaves behind, and an OpenCL and a Vulkan device.
"""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

# Each backend, and the script that builds and runs `tenon` with it.
BACKENDS = {
    "avx": "run",
    "neon": "aarch64",
    "cl": "run",
    "vulkan": "run",
    "tosa": "run",
    "ref": "run",
}
# These take seconds to start a kernel, so they are only asked, through the manual tests' probe.c.
# With `keep`, tosa needs no reference model; as it gets no workload, it writes nothing there.
PROBED = {"cl": [], "vulkan": [], "tosa": ["--option", "probe.keep=unused"]}
# The columns, and the types of cases that each one covers.
COLUMNS = {
    "f32": ["f32"],
    "f16": ["f16"],
    "bf16": ["bf16"],
    "quantized 8-bit": ["qu8", "qi8", "qi8c"],
    "quantized i16": ["qi16"],
    "integers": ["i64", "i32", "i16", "i8", "u8"],
    "bool": ["bool"],
    "f64": ["f64"],
    "u16, u32, u64": ["u16", "u32", "u64", "qu16"],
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
| (empty) | The layer has no such type, or the backend is never offered it. |

`scripts/layer_table.py > docs/layers.md` generates this page from the first conformance case of
each variant and type. The CPU backends run those cases, `neon` under qemu. The others are asked
whether they take them: `cl` on PoCL, and `vulkan` on lavapipe. A real GPU may
[decline more](gpu.md#limits). `tosa` also [declines some shapes](tosa.md#ops), so its "partly" or
"none" may be due to a case's shape.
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


def table(backend: str, command: Sequence[str | Path], build: Path = ROOT / "build") -> str:
    """The backend's table. `command` runs a `tenon` that has it."""
    plugin = [backend]
    if backend in PROBED:
        plugin = [str(build / f"tests/system/manual/libtenon-probe-{backend}.so"), *PROBED[backend]]
    arguments = ["conform", *plugin, "--json", "--level", "quick", "--filter", FIRST_CASES]
    output = subprocess.run([*command, *arguments], stdout=subprocess.PIPE, check=True).stdout
    header = ["layer", "op", *COLUMNS]
    rows = [row(header), row(["---"] * len(header))]
    # The cases of several nodes have no one op, and are no layer.
    layers = json.loads(output)["layers"]
    rows += [layer_row(name, layer) for name, layer in layers.items() if layer["ops"]]
    return "".join(rows)


def page(tables: dict[str, str]) -> str:
    """Backends with the same table share a section."""
    backends: dict[str, list[str]] = {}
    for backend, text in tables.items():
        backends.setdefault(text, []).append(backend)
    sections = [f"## {' and '.join(names)}\n\n{text}" for text, names in backends.items()]
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    found = {name: table(name, [ROOT / "scripts" / script]) for name, script in BACKENDS.items()}
    print(page(found), end="")
