"""What the source's files need of each other, by their includes and by their objects' symbols.

A header and the C file of the same name count as one file.
"""

import functools
import graphlib
import re
import subprocess
from collections import defaultdict

import pytest
from harness import BUILD, ROOT

# Each folder may use only those before it.
CORE_LAYERS = ["base", "ops", "store", "registry", "graph", "device", "memory", "compile", "run"]
TARGETS = {"core": "tenon", "plugins/common/cpu": "tenon-cpu", "plugins/tosa": "tenon-tosa"}


def includes(root):
    for source in root.rglob("*.[ch]"):
        for name in re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE):
            found = [path for path in (source.parent / name, root / name) if path.exists()]
            if found:
                yield source.relative_to(root), found[0].relative_to(root), f"includes {name}"


def references(root, objects):
    sources = {f"{objects / c.relative_to(root)}.o": c.relative_to(root) for c in root.rglob("*.c")}
    built = [str(path) for path in objects.rglob("*.o") if str(path) in sources]
    listing = subprocess.check_output(["nm", "-APg", *built], text=True)
    symbols = re.findall(r"^(.+): (\S+) (\w)", listing, re.MULTILINE)
    homes = {name: sources[path] for path, name, kind in symbols if kind in "TDRB"}
    assert homes
    for path, name, kind in symbols:
        if kind == "U" and name in homes:
            yield sources[path], homes[name], f"uses {name}"


@functools.cache
def dependencies(folder):
    """For each file, those that it needs, and a reason for each."""
    root = ROOT / folder
    objects = BUILD / folder / "CMakeFiles" / f"{TARGETS[folder]}.dir"
    needs = defaultdict(dict)
    for user, used, reason in [*includes(root), *references(root, objects)]:
        if user.with_suffix("") != used.with_suffix(""):
            needs[user.with_suffix("")][used.with_suffix("")] = f"{user} {reason}"
    return needs


def test_the_cores_folders_use_only_lower_ones():
    upward = [
        reason
        for user, needs in dependencies("core").items()
        for used, reason in needs.items()
        if CORE_LAYERS.index(used.parts[0]) > CORE_LAYERS.index(user.parts[0])
    ]
    assert upward == []


@pytest.mark.parametrize(
    ("folder", "part"),
    [
        ("core", "graph"),
        ("core", "registry"),
        ("plugins/common/cpu", "integer"),
        ("plugins/tosa", ""),
    ],
)
def test_no_files_need_each_other(folder, part):
    graph = {
        file: needs for file, needs in dependencies(folder).items() if file.is_relative_to(part)
    }
    assert graph
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        reasons = [graph[user][used] for used, user in zip(cycle, cycle[1:], strict=False)]
        pytest.fail(f"a cycle: {'; '.join(reasons)}")
