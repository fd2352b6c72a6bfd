"""Estimates how fast neon's matrix-product inner loops run, for want of Arm hardware.

It cross-compiles the kernels as the build does, and gives each function's densest loop to llvm-mca,
which assumes that every load hits L1. The exit status is 1 if a loop spills or is below the target.
"""

import argparse
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = {"aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu", "llvm-mca-19": "llvm-19"}
ITERATIONS = 200
TARGET = 0.9
BLOCK_TARGET = 0.85
# Neoverse N1 and N2 have two vector pipes, each of which starts a multiply every cycle.
MULTIPLIES_PER_CYCLE = 2


@dataclass(frozen=True)
class Source:
    path: str
    level: str
    march: str
    multiply: str  # The mnemonics that do the work, as a regular expression.
    kernels: str = r"\w+"  # The functions that count, likewise.
    # Other arithmetic that the loop cannot do without. Its limit is then the time of all of it.
    others: str = ""
    cpu: str = "neoverse-n1"


BLOCK_ARITHMETIC = "and|ushr|zip[12]|scvtf|fcvtl2?|fmul|fmla|fmls"
BLOCK_GEMM = "plugins/common/cpu/kernels/integer/block_gemm.c"
BLOCK_GEMV = "plugins/common/cpu/kernels/integer/block_gemv.c"
DOT = "armv8.2-a+dotprod"
SOURCES = [
    Source("plugins/common/cpu/kernels/gemm.c", "armv8", "armv8-a", "fmla"),
    Source(
        "plugins/common/cpu/kernels/integer/gemm.c",
        "dot",
        DOT,
        "sdot",
        "q8_gemm_full",
    ),
    Source("plugins/neon/fp16/gemm.c", "fp16", "armv8.2-a+fp16", "fmla"),
    Source(BLOCK_GEMV, "dot", DOT, "sdot", r"q4_gemv\w+", BLOCK_ARITHMETIC),
    Source(BLOCK_GEMM, "dot", DOT, "sdot", r"block_tile\w+", BLOCK_ARITHMETIC),
    Source(
        BLOCK_GEMM,
        "i8mm",
        f"{DOT}+i8mm",
        "smmla",
        r"block_tile\w+",
        BLOCK_ARITHMETIC,
        "neoverse-n2",
    ),
]


def run(*command: str, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def compile_source(source: Source) -> str:
    folders = [f"plugins/neon/{source.level}", "plugins/neon/armv8", "plugins/common/cpu"]
    includes = [f"-I{ROOT / folder}" for folder in (*folders, "core/include", "sdk/kit/include")]
    flags = ["-O2", "-std=c11", "-fPIC", "-ffp-contract=off", "-D_GNU_SOURCE"]
    flags += [f"-march={source.march}", f"-DCPU_LEVEL={source.level}"]
    return run("aarch64-linux-gnu-gcc", *flags, *includes, "-S", "-o-", str(ROOT / source.path))


def straight_loops(body: str) -> Iterator[list[str]]:
    """The instructions of each loop that has one branch, back to its start."""
    block: list[str] = []
    starts: dict[str, int] = {}
    for line in body.splitlines():
        if label := re.match(r"(\.L\d+):", line):
            starts[label[1]] = len(block)
        elif re.match(r"\t[a-z]", line):
            block.append(line.strip())
            if branch := re.search(r"\s(\.L\d+)$", line):
                if branch[1] in starts:
                    yield block[starts[branch[1]] :]
                block, starts = [], {}


def count(loop: list[str], mnemonics: str) -> int:
    return sum(bool(re.match(rf"({mnemonics})\s", instruction)) for instruction in loop)


def simulate(loop: list[str], cpu: str) -> str:
    options = ["-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={ITERATIONS}"]
    return run("llvm-mca-19", *options, text="\n".join(loop))


def cycles_per_turn(loop: list[str], cpu: str) -> float:
    return int(re.findall(r"Total Cycles:\s+(\d+)", simulate(loop, cpu))[0]) / ITERATIONS


def fewest_cycles(loop: list[str], source: Source) -> float:
    """The time for which the loop's arithmetic alone keeps the vector pipes busy."""
    if not source.others:
        return count(loop, source.multiply) / MULTIPLIES_PER_CYCLE
    arithmetic = [line for line in loop if count([line], f"{source.multiply}|{source.others}")]
    report = simulate(arithmetic, source.cpu)
    pressures = re.findall(r"Resource pressure per iteration:\n.*\n(.*)", report)[0].split()
    return sum(float(cycles) for cycles in pressures if cycles != "-") / MULTIPLIES_PER_CYCLE


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    for tool, package in TOOLS.items():
        if not shutil.which(tool):
            sys.exit(f"{tool} is missing; install the package {package}")
    print(f"{'kernel':34}{'multiplies':>11}{'cycles':>8}{'of peak':>9}{'of limit':>9}{'spills':>8}")
    passed = True
    for source in SOURCES:
        pattern = rf"^({source.kernels})(?:\.\w+)*:\n(.*?)\.cfi_endproc"
        functions = re.findall(pattern, compile_source(source), re.M | re.S)
        if not functions:
            sys.exit(f"{source.path} has no kernels")
        for name, body in functions:
            loops = list(straight_loops(body))
            most = max(count(loop, source.multiply) for loop in loops)
            # A kernel has several forms of its main loop: the worst one counts.
            main_loops = [loop for loop in loops if count(loop, source.multiply) == most]
            cycles = max(cycles_per_turn(loop, source.cpu) for loop in main_loops)
            spills = max(sum("[sp" in line for line in loop) for loop in main_loops)
            of_peak = most / MULTIPLIES_PER_CYCLE / cycles
            share = min(fewest_cycles(loop, source) for loop in main_loops) / cycles
            label = f"{name} {source.level}"
            print(f"{label:34}{most:11}{cycles:8.1f}{of_peak:9.0%}{share:9.0%}{spills:8}")
            passed &= share >= (BLOCK_TARGET if source.others else TARGET) and not spills
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
