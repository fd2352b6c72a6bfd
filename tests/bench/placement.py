"""Times automatic placement against each single backend, on the corpus with the example NPU.

    build/venv/bin/python tests/bench/placement.py [WORD...] [--latencies 0,200,5000]

"auto" and "measured" are times over that of the best single backend; "estimate" is what the plan
expects after --measure, over what a run then takes.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TENON_BUILD", ROOT / "build"))
CORPUS = Path(os.environ.get("TENON_SHARED", ROOT.parent / "shared")) / "corpus"
NPU = BUILD / "lib" / "tenon-examples" / "libtenon-npu.so"
ROUND_MS = 30


def ask(*arguments: object) -> Any:
    command = [str(word) for word in (BUILD / "bin" / "tenon", *arguments, "--json")]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def estimate_ms(plan: Any) -> float:
    return float(next(iter(plan.values()))["totals"]["estimated_us"]) / 1e3


def best_medians(variants: dict[str, list[object]], rounds: int) -> dict[str, float]:
    """The variants take turns, so that a busy moment does not fall on one of them alone."""
    best = {
        name: ask("bench", *words, "--runs", 2)["median_ms"] for name, words in variants.items()
    }
    for _ in range(rounds):
        for name, words in variants.items():
            if name == "npu" and best[name] > 3 * best["host"]:
                continue
            runs = max(3, int(ROUND_MS / best[name]))
            best[name] = min(best[name], ask("bench", *words, "--runs", runs)["median_ms"])
    return best


def compare(model: Path, latency_us: int, cache: str, options: argparse.Namespace) -> list[float]:
    inputs = sorted((CORPUS / "expected" / model.name).glob("input_*.npy"))
    host: list[object] = [model, *(f"--input={path}" for path in inputs)]
    host += ["--threads", options.threads]
    auto = [*host, "--plugin", NPU, f"--option=npu.latency_us={latency_us}"]
    measured = [*auto, "--measure", "--cache", cache]
    plan = ask("plan", *measured)
    variants = {"host": host, "npu": [*auto, "--backend=npu"], "auto": auto, "measured": measured}
    ms = best_medians(variants, options.rounds)
    single = min(ms["host"], ms["npu"])
    ratios = [ms["auto"] / single, ms["measured"] / single, estimate_ms(plan) / ms["measured"]]
    moved = [
        sum(entry["dispatch"] == "npu" for entry in each.values())
        for each in (ask("plan", *auto), plan)
    ]
    print(
        f"{model.name:34} {latency_us:7} {ms['host']:9.3f} {ms['npu']:9.3f}",
        *(f"{ratio:8.2f}" for ratio in ratios),
        f"{moved[0]:5}/{moved[1]}",
        flush=True,
    )
    return ratios


def leave_only_ref(directory: Path) -> None:
    """Plugins are discovered beside libtenon, so this uses a copy with fewer of them."""
    (directory / "tenon").mkdir()
    for library in (BUILD / "lib").glob("libtenon.so*"):
        shutil.copy(library, directory)
    for plugin in ("ref", "onnx", "tflite"):
        shutil.copy(BUILD / "lib" / "tenon" / f"libtenon-{plugin}.so", directory / "tenon")
    os.environ["LD_LIBRARY_PATH"] = str(directory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="parts of the models' names; default: all")
    parser.add_argument("--latencies", default="0,200,5000", help="the NPU's, in microseconds")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--ref", action="store_true", help="make ref the host, so the NPU can win")
    options = parser.parse_args()
    models = sorted((CORPUS / "models").glob("*"))
    models = [path for path in models if any(word in path.name for word in options.words or [""])]
    if not models:
        parser.error(f"no such model in {CORPUS}")
    print(f"{'model':34} latency   host ms    npu ms     auto measured estimate  on npu")
    with tempfile.TemporaryDirectory() as cache:
        if options.ref:
            leave_only_ref(Path(cache))
        rows = [
            compare(model, int(latency), cache, options)
            for model in models
            for latency in options.latencies.split(",")
        ]
    auto, measured, estimate = zip(*rows, strict=True)
    print(f"worst: auto {max(auto):.2f}, measured {max(measured):.2f}, ", end="")
    print(f"estimate {min(estimate):.2f} to {max(estimate):.2f}")


if __name__ == "__main__":
    main()
