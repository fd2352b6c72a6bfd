"""Usage: PYTHONPATH=tests/support python -m tests.system.stress.scaling [FAMILY]...

What ten times the nodes or the weights cost, from a model's file to the end of its first run.
"""

import sys
import tempfile
from pathlib import Path

from harness import BUILD, HOST_BACKEND, tenon

from .growing import BY_NODES, BY_WEIGHTS
from .models import on

NODES = 3000
MEGABYTES = 20
REPEATS = 3
COLUMNS = {"CPU ms": 1000, "MiB": 1 / 1024, "next run": 1000}


def cost(path):
    """The least of several processes, in the units of `COLUMNS`."""
    command = [BUILD / "tests" / "bin" / "bench_first_run", *on(HOST_BACKEND)]
    runs = [tenon(path, command=command).stdout.split() for _ in range(REPEATS)]
    return [min(float(run[i]) for run in runs) * unit for i, unit in enumerate(COLUMNS.values())]


def print_row(family, size, unit, path):
    costs = []
    for scaled in (size, 10 * size):
        path.write_bytes(family(scaled))
        costs.append(cost(path))
    cells = [f"{a:8.1f} {b:8.1f} {b / a:6.1f}" for a, b in zip(*costs, strict=True)]
    print(f"{family.__name__:16} {f'{size} {unit}':11}", *cells, flush=True)


def main(chosen):
    headings = [f"{unit:>8} {'at 10x':>8} {'ratio':>6}" for unit in COLUMNS]
    print(f"{'family':16} {'from':11}", *headings)
    with tempfile.TemporaryDirectory() as directory:
        for families, size, unit in ((BY_NODES, NODES, "nodes"), (BY_WEIGHTS, MEGABYTES, "MiB")):
            for family in families:
                if not chosen or family.__name__ in chosen:
                    print_row(family, size, unit, Path(directory) / "model")


if __name__ == "__main__":
    main(sys.argv[1:])
