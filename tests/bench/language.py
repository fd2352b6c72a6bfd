"""Times 4-bit language models in Tenon, llama.cpp and ONNX Runtime GenAI, which take turns.

Speeds are in tokens a second, and are medians over the rounds. "ratio" is Tenon's speed over the
faster peer's. llama.cpp has random weights of the same geometry, and computes only a prompt's last
logits; the others compute them all. It fails if Tenon's logits are wrong, and judges no time.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

sys.path.extend(str(Path(__file__).resolve().parents[1] / part) for part in ("", "support"))

import numpy as np
from bench import language_engines as engines
from bench import language_models as models
from bench.compare import positive
from harness import BUILD

PEERS = ["llama.cpp", "GenAI"]
# Long enough for a runtime's idle threads to stop spinning.
PAUSE_SECONDS = 0.1
# Two right runs that round their activations differ by chance, and so do their errors: by up to
# a third, either way, on a few dozen tokens.
ERROR_MARGIN = 1.5
# A model that reads more for a token gets one short round, and no long context, unless --full.
LARGE_BYTES = 300e6


@dataclass
class Worker:
    name: str
    process: "subprocess.Popen[str]"

    def answer(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline().strip() or sys.exit(f"{self.name} failed")

    def ask(self, method: str, number: int = 0) -> float:
        time.sleep(PAUSE_SECONDS)
        print(method, number, file=self.process.stdin, flush=True)
        return float(self.answer())


@dataclass
class Trial:
    """One model on some threads."""

    name: str
    path: Path
    geometry: models.Geometry
    threads: int
    options: argparse.Namespace
    rows: list[dict[str, object]] = field(default_factory=list)

    def setup(self, engine: str) -> engines.Setup:
        o = self.options
        capacity = max(o.context, o.prompt) + o.rounds * (o.tokens + 1) + 2 * engines.SHORT_PROMPT
        return engines.Setup(engine, str(self.path), asdict(self.geometry), self.threads, capacity)

    @contextmanager
    def workers(self, names: list[str]) -> Iterator[list[Worker]]:
        with ExitStack() as stack:
            started = []
            for name in names:
                python = self.options.peers if name in PEERS else sys.executable
                command = [python, "-B", engines.__file__, json.dumps(asdict(self.setup(name)))]
                pipe = subprocess.PIPE
                process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
                worker = Worker(name, stack.enter_context(process))
                if (answer := worker.answer()) == "ready":
                    started.append(worker)
                else:
                    print(f"{name} is skipped: {answer}")
            yield started

    def report(self, work: str, figures: dict[str, float], **remarks: float) -> None:
        text = "".join(f"{name:>14}{figure:8.1f}" for name, figure in figures.items())
        text += "".join(f"  {key.replace('_', ' ')} {value:.2f}" for key, value in remarks.items())
        print(f"{self.name:20}{self.threads:2}  {work:16}{text}", flush=True)
        row = {"model": self.name, "threads": self.threads, "work": work}
        self.rows.append(row | figures | remarks)

    def race(
        self, workers: list[Worker], method: str, number: int, rounds: int
    ) -> dict[str, float]:
        turns = [[worker.ask(method, number) for worker in workers] for _ in range(rounds)]
        return {w.name: median(turn[i] for turn in turns) for i, w in enumerate(workers)}

    def report_race(self, work: str, speeds: dict[str, float], **remarks: float) -> None:
        ours, *peers = speeds.values()
        self.report(work, speeds, **({"ratio": ours / max(peers)} if peers else {}), **remarks)

    def against_peers(self) -> None:
        o = self.options
        size = models.bytes_per_token(self.path)
        is_brief = size > LARGE_BYTES and not o.full
        with self.workers(["Tenon", *PEERS]) as workers:
            speeds = self.race(workers, "decode", o.tokens // 8 if is_brief else o.tokens, o.rounds)
            limit = 1 / read_seconds(size, self.threads)
            self.report_race("decoding", speeds, limit=limit, share=speeds["Tenon"] / limit)
            peaks = self.race(workers, "peak_mb", 0, 1)
            file_mb = sum(f.stat().st_size for f in self.path.parent.glob("model.onnx*")) / 1e6
            self.report("peak MB", peaks, over_the_file=peaks["Tenon"] / file_mb)
            speeds = self.race(workers, "prompt", o.prompt, 1 if is_brief else o.rounds)
            self.report_race(f"prompt of {o.prompt}", speeds)
            if not is_brief:
                self.race(workers, "long_prompt", o.context, 1)
                speeds = self.race(workers, "go_on", max(o.tokens // 4, 1), o.rounds)
                self.report_race(f"context of {o.context}", speeds)

    def without_carry(self) -> None:
        with self.workers(["Tenon's loop", "ORT's loop"]) as workers:
            speeds = self.race(workers, "decode", self.options.tokens, self.options.rounds)
            ours, peer = speeds.values()
            self.report("without carry", speeds, share_of_its_time=peer / ours)

    def check_logits(self) -> bool:
        """Compares a prompt's logits, and those of single tokens after it, with f32 products'."""
        tokens = engines.prompt_of(40, self.geometry.vocabulary)
        pieces = np.split(tokens, range(32, len(tokens)))

        def logits(loop: engines.OnnxLoop) -> engines.Array:
            return np.concatenate([loop.read(piece) for piece in pieces])

        setup = self.setup("Tenon")
        exact = logits(engines.load_onnxruntime(setup, models.without_rounding(self.path)))
        ours = logits(engines.load_tenon(setup, carries=True))
        peer = logits(engines.load_onnxruntime(setup))
        errors = [float(np.linalg.norm(y - exact) / np.linalg.norm(exact)) for y in (ours, peer)]
        self.report("error, per mille", {"Tenon": errors[0] * 1e3, "ORT": errors[1] * 1e3})
        return errors[0] <= ERROR_MARGIN * errors[1] + 1e-5


def read_seconds(size: int, threads: int) -> float:
    command = [str(BUILD / "tests" / "bin" / "bench_read"), str(size), str(threads)]
    time.sleep(PAUSE_SECONDS)
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    sizes = ", ".join(models.GEOMETRIES)
    add("models", nargs="*", help=f"folders of GenAI's builder, or for random weights: {sizes}")
    add("--export", type=Path, help="the first model from another exporter, timed without carry")
    add("--peers", default=sys.executable, metavar="PYTHON", help="the one that has the peers")
    add("--threads", type=positive, action="append", help="repeatable (default: 1 and 2)")
    add("--rounds", type=positive, default=3, help="the turns that each runtime takes")
    add("--tokens", type=positive, default=64, help="decoded in a turn")
    add("--prompt", type=positive, default=256, help="its length")
    add("--context", type=positive, default=2048, help="the length of the long one")
    add("--full", action="store_true", help="do not shorten the work for a large model")
    add("--json", type=Path, help="write the results here too")
    options = parser.parse_args()
    options.models = options.models or ["135M", "1B"]
    for name in options.models:
        if name not in models.GEOMETRIES and not Path(name, "genai_config.json").is_file():
            parser.error(f"{name} has no genai_config.json, and is none of {sizes}")
    if options.export and not options.export.is_file():
        parser.error(f"there is no {options.export}")
    if options.tokens < 8:
        parser.error("--tokens must be at least 8")
    return options


def measure(folder: Path, options: argparse.Namespace, is_first: bool) -> tuple[list[Trial], bool]:
    geometry = models.geometry_of(folder)
    threads = options.threads or [1, 2]
    trials = [Trial(folder.name, folder / "model.onnx", geometry, n, options) for n in threads]
    for trial in trials:
        trial.against_peers()
    is_right = trials[-1].check_logits()
    if is_first:
        if options.export:
            trials += [
                Trial(options.export.name, options.export, geometry, n, options) for n in threads
            ]
            is_right &= trials[-1].check_logits()
        for trial in trials:
            trial.without_carry()
    return trials, is_right


def main() -> int:
    options = parse_arguments()
    rows: list[dict[str, object]] = []
    all_right = True
    for name in options.models:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(name).resolve()
            if name in models.GEOMETRIES:
                folder = Path(scratch, name)
                models.save_random(models.GEOMETRIES[name], folder)
            trials, is_right = measure(folder, options, is_first=not rows)
        rows += [row for trial in trials for row in trial.rows]
        all_right &= is_right
        if not is_right:
            print(f"{name}: WRONG OUTPUT")
    if options.json:
        options.json.write_text(json.dumps({"results": rows}, indent=2) + "\n")
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
