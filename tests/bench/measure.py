"""Times one case in Tenon and in its peer, in turn, and checks what both computed."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.cases import FAST_MATH, OVERHEAD, Case
from bench.generated import CHAIN_LENGTH
from corpus_cases import load_outputs, numbered_files, relative_error
from harness import HOST_BACKEND, TENON

PEER = Path(__file__).with_name("peer.py")


class RunFailed(Exception):
    pass


@dataclass(frozen=True)
class Settings:
    rounds: int
    seconds: float
    tenon_options: Sequence[str]


@dataclass(frozen=True)
class Figures:
    """Medians over the rounds, but for `min_ms` and `error`, which are the extremes."""

    median_ms: float
    min_ms: float
    startup_ms: float
    peak_rss_mb: float
    rss_growth_mb: float
    error: float

    @staticmethod
    def of(rounds: Sequence[dict[str, float]]) -> "Figures":
        return Figures(
            median_ms=median(r["median_ms"] for r in rounds),
            min_ms=min(r["min_ms"] for r in rounds),
            startup_ms=median(r["load_ms"] + r["first_run_ms"] for r in rounds),
            peak_rss_mb=median(r["peak_rss_mb"] for r in rounds),
            rss_growth_mb=median(r["peak_rss_mb"] - r["start_rss_mb"] for r in rounds),
            error=max(r["error"] for r in rounds),
        )


@dataclass(frozen=True)
class Result:
    model: str
    group: str
    threads: int
    tenon: Figures
    peer: Figures

    @property
    def ratio(self) -> float:
        return self.tenon.median_ms / self.peer.median_ms

    @property
    def correct(self) -> bool:
        """With --fast-math Tenon rounds as the peer does, and may have twice its error."""
        allowed = 2 * max(self.peer.error, 1) if self.group == FAST_MATH else 1
        return self.tenon.error <= allowed < float("inf")


def run_round(case: Case, command: Sequence[object]) -> dict[str, float]:
    model, directory = case.files()
    inputs = [word for path in numbered_files(directory, "input") for word in ("-i", path)]
    with tempfile.TemporaryDirectory() as scratch:
        words = [str(word) for word in (*command, model, *inputs, "-o", scratch)]
        process = subprocess.run(words, capture_output=True, text=True)
        if process.returncode != 0:
            raise RunFailed(process.stderr.strip() or f"exit status {process.returncode}")
        error = relative_error(case.name, load_outputs(Path(scratch)), load_outputs(directory))
    return {**json.loads(process.stdout), "error": error}


def check_unfused(case: Case, tenon: Sequence[object]) -> None:
    with tempfile.NamedTemporaryFile("r") as trace:
        run_round(case, [*tenon, "--runs", 1, "--profile", trace.name])
        steps = sum(event["ph"] == "X" for event in json.load(trace)["traceEvents"])
    if steps < CHAIN_LENGTH:
        raise RunFailed(f"the chain was fused into {steps} steps, so it measures no node's cost")


def measure(case: Case, threads: int, settings: Settings) -> Result:
    peer = [sys.executable, PEER, "--threads", threads, "--seconds", settings.seconds]
    tenon = [TENON, "bench", "--threads", threads, "--strict", *settings.tenon_options]
    if case.group == FAST_MATH:
        tenon.append("--fast-math")
    if case.group == OVERHEAD:
        tenon.append(f"--option={HOST_BACKEND}.fuse=0")
        check_unfused(case, tenon)
    peer_rounds, tenon_rounds = [], []
    for _ in range(settings.rounds):
        peer_rounds.append(run_round(case, peer))
        tenon_rounds.append(run_round(case, [*tenon, "--runs", peer_rounds[-1]["runs"]]))
    return Result(case.name, case.group, threads, Figures.of(tenon_rounds), Figures.of(peer_rounds))
