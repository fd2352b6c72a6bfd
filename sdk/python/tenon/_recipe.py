"""All that it takes to compile a model again in another process, and the checks on its parts."""

import json
import math
import operator
import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tenon._errors import InvalidError, UnsupportedError

StrPath = str | os.PathLike[str]
Pin = tuple[str, int, str, int]  # The name, the occurrence, the backend and the stage or 0.

_MOST_U32 = 2**32 - 1
_PLAN_VERSION = 1


@dataclass(frozen=True)
class Recipe:
    """The arguments of `_native.Compiled`. Paths are absolute; 0 and b"" mean the default."""

    source: bytes
    is_file: bool
    signature: str | None
    plugins: tuple[bytes, ...]
    isolate: bool
    timeout_ms: int
    memory_budget: int
    backends: str | None
    device: str | None
    threads: int
    strict: bool
    measure: bool
    fast_math: bool
    fp16: bool
    bf16: bool
    options: tuple[bytes, ...]
    cache: bytes
    user_cache: bool
    tuning_path: bytes
    tuning: bytes
    pins: tuple[Pin, ...]
    max_specialisations: int
    carry: tuple[tuple[str, str], ...]
    seed: int


def absolute(path: StrPath | None) -> bytes:
    if path == "":
        # Path would make it the working directory, from which plugins must not load by accident.
        raise InvalidError('a path is empty; for the working directory, give "."')
    return b"" if path is None else os.fsencode(Path(path).absolute())


def cache_folder(cache: StrPath | None, no_cache: bool) -> bytes:
    if isinstance(cache, bool):
        raise TypeError("cache needs a folder; to do without a cache, give no_cache=True")
    if cache is not None and no_cache:
        raise InvalidError("cache and no_cache cannot be used together")
    return absolute(cache)


def plugin_paths(plugins: StrPath | Iterable[StrPath]) -> tuple[bytes, ...]:
    return tuple(map(absolute, [plugins] if isinstance(plugins, str | os.PathLike) else plugins))


def count(name: str, value: int | None, most: int = _MOST_U32) -> int:
    if value is None:
        return 0
    if not 1 <= operator.index(value) <= most:
        raise InvalidError(f"{name} needs a whole number from 1 to {most}, not {value}")
    return operator.index(value)


def seed(value: int) -> int:
    if not 0 <= operator.index(value) < 2**64:
        raise InvalidError(f"seed needs a whole number from 0 to 2**64 - 1, not {value}")
    return operator.index(value)


def timeout_ms(seconds: float | None) -> int:
    if seconds is None:
        return 0
    if not seconds > 0:
        raise InvalidError(f"isolate_timeout needs a number of seconds above 0, not {seconds}")
    return math.ceil(min(seconds * 1000, _MOST_U32))


def budget_bytes(size: int | str | None) -> int:
    if isinstance(size, str):
        match = re.fullmatch(r"([0-9]+)([KMG]?)", size.upper())
        if not match:
            raise InvalidError(f'memory_budget needs a size such as "512M" or "2G", not "{size}"')
        size = int(match[1]) << {"": 0, "K": 10, "M": 20, "G": 30}[match[2]]
    return count("memory_budget", size, sys.maxsize)


def backend_options(options: Mapping[str, object]) -> tuple[bytes, ...]:
    return tuple(
        os.fsencode(f"{key}={int(value) if isinstance(value, bool) else value}")
        for key, value in options.items()
    )


def carries(carry: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    if not isinstance(carry, Mapping):
        raise TypeError(f"carry needs a mapping from outputs to inputs, not {type(carry).__name__}")
    return tuple(carry.items())


def pins(plan: StrPath | Mapping[str, str] | Mapping[tuple[str, int], str]) -> tuple[Pin, ...]:
    if not isinstance(plan, Mapping):
        return _pins_of_file(Path(plan))
    found = []
    for node, backend in plan.items():
        name, occurrence = (node, 0) if isinstance(node, str) else node
        if not 0 <= occurrence <= _MOST_U32:
            raise InvalidError(f'node "{name}" has no occurrence {occurrence}')
        found.append((name, occurrence, backend, 0))
    return tuple(found)


def _pins_of_file(path: Path) -> tuple[Pin, ...]:
    advice = "Start from `tenon plan --json`."
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InvalidError(f"{path} is not JSON: {error}. {advice}") from None
    if not isinstance(document, dict):
        raise InvalidError(f"{path} is no compute plan: that is one JSON object. {advice}")
    found = []
    for key, entry in document.items():
        match {"occurrence": 0, "stage": 0, **entry} if isinstance(entry, dict) else None:
            case {"version": int(version)} if version > _PLAN_VERSION:
                raise UnsupportedError(f"{path} has the newer plan format {version}. Update Tenon.")
            case {
                "source": [str(name), *_],
                "occurrence": int(nth),
                "dispatch": str(backend),
                "stage": int(stage),
            } if 0 <= nth <= _MOST_U32 and 0 <= stage <= _MOST_U32:
                found.append((name, nth, backend, stage))
            case _:
                needs = 'a sound "source", "dispatch" and, if any, "occurrence" and "stage"'
                raise InvalidError(f'{path}: entry "{key}" needs {needs}. {advice}')
    return tuple(found)
