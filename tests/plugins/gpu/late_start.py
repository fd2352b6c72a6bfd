"""Usage: late_start.py MODEL. A decoder's caches follow it to a GPU that starts in a later run."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from language_models import CACHE_HEADS, CACHES, HEAD, step_inputs


def has_started() -> bool:
    return "libvulkan_lvp" in Path("/proc/self/maps").read_text()


def decode(context: Any, names: list[str], past: int, lengths: list[int]) -> np.ndarray:
    logits = []
    for length in lengths:
        feed = step_inputs(names, np.arange(past, past + length)[None] % 64, past)
        if past == 0:
            empty = np.zeros((1, CACHE_HEADS, 0, HEAD), np.float32)
            feed |= {name: empty for name in names if name.startswith("past")}
        logits.append(context.run(feed)[0])
        past += length
    return np.concatenate(logits, axis=1)


def main(path: str) -> None:
    import tenon

    host = tenon.load(path, "ref", carry=CACHES, threads=1)
    model = tenon.load(path, carry=CACHES, threads=1)
    names = [each.name for each in model.inputs]
    contexts = [host.context(), model.context(), model.context()]
    for context in contexts:
        decode(context, names, 0, [2, 1])
    assert not has_started()
    with ThreadPoolExecutor(3) as pool:
        expected, *actual = pool.map(lambda each: decode(each, names, 3, [300, 1, 1]), contexts)
    for logits in actual:
        np.testing.assert_allclose(logits, expected, 0, 1e-4)
    assert model.statistics().artifacts_made > 0, "the GPU compiled nothing"
    assert [context.fallbacks() for context in contexts[1:]] == [(), ()]


if __name__ == "__main__":
    main(sys.argv[1])
