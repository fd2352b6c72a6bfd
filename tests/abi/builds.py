"""The three sets of headers, and building against them.

"frozen" is the copy of the 1.0 headers, and "current" the tree's. "next" rehearses a later minor
version: the current headers with one more field in every struct that may grow.
"""

import re
import shutil
import subprocess
from pathlib import Path

from harness import ROOT

HERE = Path(__file__).resolve().parent
RELEASE = HERE / "1.0"
FROZEN = [RELEASE / "include"]
CURRENT = [ROOT / "core" / "include", ROOT / "sdk" / "kit" / "include"]
SIZED_STRUCT = re.compile(r"(struct \w+ \{\n    uint32_t struct_size;.*?\n)(\})", re.DOTALL)
RESERVED = re.compile(r"(uint\d+_t) reserved\[(\d+)\];")


def output_of(*command, **options):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def compile_with(includes, output, *arguments):
    output_of("cc", "-std=c11", "-g", *(f"-I{i}" for i in includes), "-o", output, *arguments)
    return output


def grow(struct):
    body, count = RESERVED.subn(
        lambda found: f"{found[1]} later; {found[1]} reserved[{int(found[2]) - 1}];", struct[1]
    )
    return body + ("" if count else "    _Alignas(8) uint64_t later;\n") + struct[2]


def write_next_headers(directory):
    shutil.copytree(CURRENT[0], directory)
    for header in directory.rglob("*.h"):
        text = SIZED_STRUCT.sub(grow, header.read_text())
        header.write_text(re.sub(r"(?<=#define TN_ABI_MINOR )\d+", r"(\g<0> + 1)", text))
    return [directory]


def build_library(includes, directory, *flags):
    """libtenon with debugging information, which a release build lacks."""
    directory.mkdir(exist_ok=True)
    sources = sorted((ROOT / "core").rglob("*.c"))
    if includes != CURRENT:
        # A version gets its entry in this table only when the next one really opens.
        versions = ROOT / "core" / "ops" / "versions.c"
        rehearsed = directory / versions.name
        rehearsed.write_text(re.sub(r"_Static_assert\(.*", "", versions.read_text()))
        sources[sources.index(versions)] = rehearsed
    return compile_with(
        [*includes, ROOT / "core"],
        directory / "libtenon.so.1",
        *("-shared", "-fPIC", "-fvisibility=hidden", "-D_GNU_SOURCE", '-DTN_VERSION="1.x"', *flags),
        f"-ffile-prefix-map={ROOT}/=",
        *sources,
        *("-Wl,-soname,libtenon.so.1", "-lm"),
    )
