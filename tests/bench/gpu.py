"""Times float models on the GPU backends and on the host's, in turn, and checks the timed outputs.

Each figure is the median time of a run in ms, and then its ratio to the first backend's.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median

sys.path.extend(str(Path(__file__).resolve().parents[1] / part) for part in ("", "support"))

from bench.cases import FLOAT, Case
from bench.compare import is_available, positive, select
from bench.measure import RunFailed, run_round
from harness import HOST_BACKEND, TENON


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", metavar="WORD", help="only models or groups with one in their name")
    add("--backends", default=f"{HOST_BACKEND},cl,vulkan", help="default: %(default)s")
    add("--rounds", type=positive, default=3, help="turns that each backend gets (default: 3)")
    add("--runs", type=positive, default=5, help="runs in a turn (default: 5)")
    add("--fast-math", action="store_true", help="passed to tenon")
    add("--option", action="append", default=[], metavar="ID.KEY=VALUE", help="passed to tenon")
    arguments = parser.parse_intermixed_args()
    for word in arguments.filters:
        if not select([word]):
            parser.error(f"no model or group matches {word!r}")
    return arguments


def time_case(case: Case, backends: Sequence[str], arguments: argparse.Namespace) -> list[float]:
    """The median time on each backend. RunFailed if one fails, or gives a wrong output."""
    times: dict[str, list[float]] = {backend: [] for backend in backends}
    for _ in range(arguments.rounds):
        for backend in backends:
            command = [TENON, "bench", "--backend", backend, "--strict", "--runs", arguments.runs]
            command += [f"--option={o}" for o in arguments.option if o.startswith(f"{backend}.")]
            figures = run_round(case, command + ["--fast-math"] * arguments.fast_math)
            if not figures["error"] <= 1:
                raise RunFailed(f"{backend} is off by {figures['error']:.2f} times the tolerance")
            times[backend].append(figures["median_ms"])
    return [median(times[backend]) for backend in backends]


def main() -> int:
    arguments = parse_arguments()
    backends = arguments.backends.split(",")
    chosen = [case for case in select(arguments.filters or [FLOAT]) if is_available(case)]
    cases = {case.name: case for case in chosen}.values()
    print(f"{'':34}" + "".join(f"{backend:>18}" for backend in backends))
    failures = 0
    for case in cases:
        try:
            times = time_case(case, backends, arguments)
            row = "".join(f"{time:11.2f}{time / times[0]:7.2f}" for time in times)
        except RunFailed as failure:
            row = f"FAILED: {failure}"
            failures += 1
        print(f"{case.name:34}{row}", flush=True)
    return 0 if cases and not failures else 1


if __name__ == "__main__":
    sys.exit(main())
