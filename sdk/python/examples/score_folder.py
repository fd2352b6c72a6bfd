"""Classifies each picture in a folder, on a local Ray cluster or in this process.

It needs Pillow and Ray, and prints a line of JSON for each picture.
"""

import argparse
import contextlib
import json
import os
import site
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

import tenon

SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".webp"}
PICTURES_PER_TASK = 8

Score = tuple[int, float]


def score(model: tenon.Model, path: Path) -> Score:
    """The best class and its score, by a channels-last model that wants pixels from -1 to 1."""
    _, height, width, _ = model.inputs[0].shape
    with Image.open(path) as picture:
        upright = ImageOps.exif_transpose(picture).convert("RGBA")
    shown = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    pixels = np.asarray(shown.convert("RGB").resize((width or 224, height or 224)))
    raw = model.run(model.inputs[0].quantize(pixels[None] / 127.5 - 1))[0]
    scores = model.outputs[0].dequantize(raw).ravel()
    return int(scores.argmax()), float(scores.max())


def score_all(model: tenon.Model, paths: Sequence[Path]) -> list[Score]:
    return [score(model, path) for path in paths]


@contextlib.contextmanager
def local_ray(workers: int) -> Iterator[Any]:
    """A cluster that stays on the loopback interface."""
    with tempfile.TemporaryDirectory() as home:
        # Even without usage statistics, Ray asks the clouds' metadata servers where it is, unless
        # it finds this file in the home folder.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(
            HOME=home,
            PYTHONUSERBASE=site.getuserbase(),
            RAY_USAGE_STATS_ENABLED="0",
            # On Linux too: otherwise Ray swaps 127.0.0.1 for an address that others can reach.
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        )
        import ray  # It reads some of those as it is imported.

        ray.init("local", num_cpus=workers, include_dashboard=False, _node_ip_address="127.0.0.1")
        try:
            yield ray
        finally:
            ray.shutdown()


def score_on_ray(model: tenon.Model, paths: Sequence[Path], workers: int) -> list[Score]:
    with local_ray(workers) as ray:
        task = ray.remote(score_all)
        # Each worker compiles the model once, however many tasks it gets.
        shared = ray.put(model)
        starts = range(0, len(paths), PICTURES_PER_TASK)
        tasks = [task.remote(shared, paths[at : at + PICTURES_PER_TASK]) for at in starts]
        return [result for results in ray.get(tasks) for result in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workers", type=int, default=2, help="0 does without Ray (default: 2)")
    arguments = parser.parse_args()

    model = tenon.load(arguments.model, threads=1)
    files = arguments.folder.absolute().iterdir()
    paths = sorted(path for path in files if path.suffix.lower() in SUFFIXES)
    if arguments.workers:
        scores = score_on_ray(model, paths, arguments.workers)
    else:
        scores = score_all(model, paths)
    for path, (best, value) in zip(paths, scores, strict=True):
        print(json.dumps({"picture": path.name, "class": best, "score": value}))


if __name__ == "__main__":
    main()
