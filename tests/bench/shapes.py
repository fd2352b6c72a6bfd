"""Times work whose shapes change, through Python's `model.run`, against ONNX Runtime.

Each pair of figures is Tenon's, then ONNX Runtime's. "start" is the load and one call of a shape
that is not used again; every other call is timed. "new" is Tenon's time for the calls with a new
shape, over that of the same calls made again at once. "error" is in multiples of the tolerance.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

sys.path.extend(str(Path(__file__).resolve().parents[1] / part) for part in ("", "support"))

import onnxruntime
from bench.compare import positive
from bench.detection import detector_work
from bench.sequences import WORKS, Arrays, Run, Work, decoder_works, distance
from corpus_cases import Array

import tenon

TITLES = f"{'':32}{'threads':>8}{'total ms':>20}{'ratio':>7}{'start ms':>16}{'new':>7}{'error':>7}"
# Two right runs of a dynamically quantized model drift apart, as a rounding in one layer changes
# the scales of the next. So Tenon may be this much further from the f32 model than its peer is.
QUANTIZED_MARGIN = 1.5

Loader = Callable[[Path, int], Run]


def load_tenon(path: Path, threads: int) -> Run:
    model = tenon.load(path, threads=threads)
    names = [info.name for info in model.outputs]
    return lambda feeds: dict(zip(names, model.run(feeds), strict=True))


def load_peer(path: Path, threads: int) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [entry.name for entry in session.get_outputs()]
    return lambda feeds: dict(zip(names, session.run(None, feeds), strict=True))


class Timed:
    """A `Run` that adds up the time of its calls."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.ms = 0.0

    def __call__(self, feeds: Arrays) -> Arrays:
        start = time.perf_counter()
        outputs = self.run(feeds)
        self.ms += (time.perf_counter() - start) * 1e3
        return outputs


@dataclass(frozen=True)
class Pass:
    start_ms: float
    total_ms: float
    outputs: list[Array]


@dataclass(frozen=True)
class Result:
    """Medians over the rounds, but for `error`, which is the worst."""

    work: str
    threads: int
    tenon_ms: float
    peer_ms: float
    tenon_start_ms: float
    peer_start_ms: float
    new_over_repeated: float
    error: float

    @property
    def ratio(self) -> float:
        return self.tenon_ms / self.peer_ms

    @property
    def correct(self) -> bool:
        return self.error <= 1


class Trial:
    """Each pass loads the model afresh, so that it knows no shape and leaves no thread spinning."""

    def __init__(self, work: Work, threads: int, calls: int) -> None:
        self.work = work
        self.threads = threads
        self.calls = calls
        self.model = work.model()
        self.inputs = tenon.load(self.model).inputs

    def time_pass(self, load: Loader, model: Path) -> Pass:
        start = time.perf_counter()
        run = load(model, self.threads)
        load_ms = (time.perf_counter() - start) * 1e3
        warm_up, timed = Timed(run), Timed(run)
        self.work.drive(warm_up, self.inputs, 0)
        outputs = self.work.drive(timed, self.inputs, self.calls)
        return Pass(load_ms + warm_up.ms, timed.ms, outputs)

    def new_over_repeated(self) -> float:
        run = load_tenon(self.model, self.threads)
        new, repeated = Timed(run), Timed(run)
        seen = set()

        def twice_if_new(feeds: Arrays) -> Arrays:
            shapes = tuple(array.shape for array in feeds.values())
            if shapes in seen:
                return run(feeds)
            seen.add(shapes)
            outputs = new(feeds)
            repeated(feeds)
            return outputs

        self.work.drive(run, self.inputs, 0)
        self.work.drive(twice_if_new, self.inputs, self.calls)
        return new.ms / repeated.ms


def error_of(
    work: Work, ours: list[Array], peers: list[Array], unquantized: list[Array] | None
) -> float:
    if unquantized is None:
        return work.error(ours, peers)
    return distance(ours, unquantized) / (QUANTIZED_MARGIN * distance(peers, unquantized))


def measure(work: Work, threads: int, rounds: int, calls: int) -> Result:
    trial = Trial(work, threads, calls)
    exact = trial.time_pass(load_peer, work.unquantized()).outputs if work.unquantized else None
    times, errors = [], []
    for _ in range(rounds):
        peer, ours = (trial.time_pass(load, trial.model) for load in (load_peer, load_tenon))
        errors.append(error_of(work, ours.outputs, peer.outputs, exact))
        new = trial.new_over_repeated()
        times.append((ours.total_ms, peer.total_ms, ours.start_ms, peer.start_ms, new))
    tenon_ms, peer_ms, tenon_start, peer_start, new = map(median, zip(*times, strict=True))
    return Result(work.name, threads, tenon_ms, peer_ms, tenon_start, peer_start, new, max(errors))


def format_row(r: Result) -> str:
    return (
        f"{r.work:32}{r.threads:8}{r.tenon_ms:10.1f}{r.peer_ms:10.1f}{r.ratio:7.2f}"
        f"{r.tenon_start_ms:8.0f}{r.peer_start_ms:8.0f}{r.new_over_repeated:7.2f}{r.error:7.2f}"
        f"{'' if r.correct else '  WRONG OUTPUT'}"
    )


def is_available(work: Work) -> bool:
    try:
        work.model()
    except OSError as error:
        print(f"{work.name:32}skipped: {error}")
        return False
    return True


def parse_arguments() -> tuple[argparse.Namespace, list[Work]]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", metavar="WORD", help="only work with one in its name")
    add("--decoder", type=Path, action="append", help="an f32 export, or its folder; repeatable")
    add("--detector", type=Path, action="append", help="from export_detectors.py; repeatable")
    add("--threads", type=positive, action="append", help="repeatable (default: 1 and 2)")
    add("--rounds", type=positive, default=3, help="the turns that each runtime takes")
    add("--calls", type=positive, help="sentences, tokens or pictures (default: 300, 64 and 24)")
    add("--json", type=Path, help="write the results here too")
    arguments = parser.parse_args()
    works = [*WORKS, *map(detector_work, arguments.detector or [])]
    for path in arguments.decoder or []:
        works += decoder_works(path)
        if not works[-2].model().is_file():
            parser.error(f"there is no {works[-2].model()}")
    chosen = [w for w in works if any(word in w.name for word in arguments.filters or [""])]
    if not chosen:
        parser.error(f"nothing matches; there are {', '.join(work.name for work in works)}")
    return arguments, chosen


def main() -> int:
    arguments, works = parse_arguments()
    print(TITLES)
    results = []
    for work in filter(is_available, works):
        for threads in arguments.threads or [1, 2]:
            results.append(measure(work, threads, arguments.rounds, arguments.calls or work.calls))
            print(format_row(results[-1]), flush=True)
    if arguments.json:
        rows = [asdict(r) | {"ratio": r.ratio, "correct": r.correct} for r in results]
        report = {"onnxruntime": onnxruntime.__version__, "results": rows}
        arguments.json.write_text(json.dumps(report, indent=2) + "\n")
    return 0 if results and all(result.correct for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
