"""Times Tenon against LiteRT (.tflite) and ONNX Runtime (.onnx), and checks the timed outputs.

Each pair of figures is Tenon's, then the peer's. "start" is load plus first run. "memory" is the
growth of the peak resident set once the program has started, or the peer is imported. "error" is
in multiples of the tolerance, which for a quantized output is one step.
"""

import argparse
import json
import platform
import sys
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

sys.path.extend(str(Path(__file__).resolve().parents[1] / part) for part in ("", "support"))

from bench.cases import CASES, OVERHEAD, Case
from bench.generated import CHAIN_LENGTH
from bench.measure import Result, RunFailed, Settings, measure

TITLES = (
    f"{'':34}{'median ms':>19}{'ratio':>7}{'of min':>7}"
    f"{'start ms':>17}{'memory MiB':>15}{'error':>15}"
)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", metavar="WORD", help="only models or groups with one in their name")
    add("--threads", type=positive, action="append", help="repeatable (default: 1 and 2)")
    add("--rounds", type=positive, default=3, help="turns that each side gets (default: 3)")
    add("--seconds", type=float, default=0.5, help="length of the peer's turn (default: 0.5)")
    add("--backend", help="passed to tenon")
    add("--option", action="append", default=[], metavar="ID.KEY=VALUE", help="passed to tenon")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    arguments = parser.parse_intermixed_args()
    for word in arguments.filters:
        if not select([word]):
            names = ", ".join(dict.fromkeys(case.name for case in CASES))
            parser.error(f"no model or group matches {word!r}; the models are {names}")
    return arguments


def select(words: Sequence[str]) -> list[Case]:
    return [c for c in CASES if not words or any(w in c.name or w in c.group for w in words)]


def format_row(result: Result) -> str:
    ours, peer = result.tenon, result.peer
    return (
        f"{result.model:34}{ours.median_ms:10.3f}{peer.median_ms:9.3f}"
        f"{result.ratio:7.2f}{ours.min_ms / peer.min_ms:7.2f}"
        f"{ours.startup_ms:9.1f}{peer.startup_ms:8.1f}"
        f"{ours.rss_growth_mb:8.1f}{peer.rss_growth_mb:7.1f}"
        f"{ours.error:8.2f}{peer.error:7.2f}{'' if result.correct else '  WRONG OUTPUT'}"
    )


def summarise(results: Sequence[Result]) -> dict[str, object]:
    """Prints and returns the summary of one group at one thread count."""
    first = results[0]
    mean = geometric_mean(result.ratio for result in results)
    worst = max(result.ratio for result in results)
    if first.group == OVERHEAD:
        ours, peer = (side.median_ms * 1e6 / CHAIN_LENGTH for side in (first.tenon, first.peer))
        print(f"a node costs {ours:.1f} ns, and {peer:.1f} ns in the peer")
    else:
        print(f"geometric mean of {len(results)}: {mean:.2f}; worst: {worst:.2f}")
    return {"group": first.group, "threads": first.threads, "geometric_mean": mean, "worst": worst}


def is_available(case: Case) -> bool:
    try:
        case.files()
    except OSError as error:
        print(f"skipping {case.name}: {error}", file=sys.stderr)
        return False
    return True


def measure_group(cases: Sequence[Case], threads: int, settings: Settings) -> list[Result]:
    print(f"\n{cases[0].group}, {threads} thread{'s' * (threads > 1)}\n{TITLES}", flush=True)
    results = []
    for case in cases:
        try:
            results.append(measure(case, threads, settings))
            print(format_row(results[-1]), flush=True)
        except RunFailed as failure:
            print(f"{case.name:34}FAILED: {failure}", flush=True)
    return results


def describe_setup(settings: Settings) -> dict[str, object]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    peers = {name: version(name) for name in ("ai-edge-litert", "onnxruntime")}
    return {"cpu": next(names, platform.machine()), "peers": peers, **asdict(settings)}


def main() -> int:
    arguments = parse_arguments()
    options = [f"--option={option}" for option in arguments.option]
    if arguments.backend:
        options.append(f"--backend={arguments.backend}")
    settings = Settings(arguments.rounds, arguments.seconds, options)
    cases = [case for case in select(arguments.filters) if is_available(case)]
    thread_counts = arguments.threads or [1, 2]

    results, summaries = [], []
    for threads in thread_counts:
        for group in dict.fromkeys(case.group for case in cases):
            measured = measure_group([c for c in cases if c.group == group], threads, settings)
            results += measured
            if measured:
                summaries.append(summarise(measured))
    if arguments.json:
        rows = [{**asdict(r), "ratio": r.ratio, "correct": r.correct} for r in results]
        report = {**describe_setup(settings), "results": rows, "summaries": summaries}
        # JSON has no infinity, which is the error of an output of the wrong shape.
        finite = json.loads(json.dumps(report), parse_constant=lambda _: None)
        arguments.json.write_text(json.dumps(finite, indent=2) + "\n")
    correct = sum(result.correct for result in results)
    return 0 if cases and correct == len(cases) * len(thread_counts) else 1


if __name__ == "__main__":
    sys.exit(main())
