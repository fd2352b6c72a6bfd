"""Detectors with NMS in the graph, on pictures of several sizes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from bench.sequences import Arrays, Run, Work
from corpus_cases import Array
from harness import SHARED
from PIL import Image

from tenon import TensorInfo

PICTURES = ["astronaut.png", "chelsea.png", "coffee.png", "grace_hopper.bmp"]
# A box's corners in pixels, its score, its class and the mean of its mask.
CLOSE = np.array([0.1, 0.1, 0.1, 0.1, 1e-3, 0, 1e-4])
# Of two overlapping boxes whose scores nearly tie, either may win, and so change what follows.
UNMATCHED_SHARE = 0.03


def detections(outputs: Arrays) -> Array:
    """A row for each, from torchvision's outputs or from YOLO's one."""
    if "boxes" not in outputs:
        (rows,) = outputs.values()
        return np.asarray(rows[0, rows[0, :, 4] > 0])
    masks = [outputs["masks"].mean(axis=(1, 2, 3))] if "masks" in outputs else []
    return np.column_stack([outputs["boxes"], outputs["scores"], outputs["labels"], *masks])


def detect_objects(run: Run, _: Sequence[TensorInfo], calls: int) -> list[Array]:
    sizes = 32 * np.random.default_rng(0).integers(12, 21, (calls, 2))
    results = []
    for call, size in enumerate(sizes.tolist() or [(352, 352)]):
        picture = Image.open(SHARED / "corpus" / "inputs" / PICTURES[call % len(PICTURES)])
        pixels = np.asarray(picture.convert("RGB").resize(size), np.float32) / 255
        results.append(detections(run({"images": pixels.transpose(2, 0, 1)[None].copy()})))
    return results


def unmatched(rows: Array, others: Array) -> int:
    close = np.abs(rows[:, None] - others) <= CLOSE[: rows.shape[1]]
    return int(np.sum(~close.all(axis=2).any(axis=1)))


def detection_error(ours: list[Array], peers: list[Array]) -> float:
    """Near ties come in either order, so each detection looks for its like among the other's."""
    pairs = zip(ours, peers, strict=True)
    missed = sum(unmatched(a, b) + unmatched(b, a) for a, b in pairs)
    count = sum(map(len, ours + peers))
    return missed / count / UNMATCHED_SHARE if count else np.inf


def detector_work(path: Path) -> Work:
    model = partial(path.resolve, strict=True)
    return Work(f"detector {path.stem}", 8, detect_objects, model, error=detection_error)
