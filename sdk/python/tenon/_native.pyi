from collections.abc import Callable
from typing import Any, Self, TypeAlias, final

from numpy.typing import NDArray

VERSION: str

# The name, the tn_dtype, the shape, the channel axis or -1, each scale with its zero point, and
# each axis's symbol.
_Tensor: TypeAlias = tuple[str, int, list[int], int, list[tuple[float, int]], list[str | None]]

# As the fields of Node, but for one list of each backend with its reason for declining, or None.
_Node: TypeAlias = tuple[
    str,
    int,
    str,
    str,
    float,
    int | None,
    int | None,
    str | None,
    bool,
    bool,
    bool,
    list[str],
    list[tuple[str, str | None]],
    int | None,
]

# As the fields of Plan up to `estimated_us`, and then the shape of each input and state.
_Plan: TypeAlias = tuple[
    list[_Node], list[tuple[str, str, int, float]], int, int, int, float, list[list[int]]
]

def printable(text: bytes, indent: int, /) -> str: ...

@final
class Compiled:
    def __new__(
        cls,
        listener: Callable[[bool, str], None],
        source: bytes,
        is_file: bool,
        signature: str | None,
        plugins: tuple[bytes, ...],
        isolate: bool,
        timeout_ms: int,
        memory_budget: int,
        backends: str | None,
        device: str | None,
        threads: int,
        strict: bool,
        measure: bool,
        fast_math: bool,
        fp16: bool,
        bf16: bool,
        options: tuple[bytes, ...],
        cache: bytes,
        user_cache: bool,
        tuning_path: bytes,
        tuning: bytes,
        pins: tuple[tuple[str, int, str, int], ...],
        max_specialisations: int,
        carry: tuple[tuple[str, str], ...],
        seed: int,
        named_plugins: int,
    ) -> Self: ...
    def describe(self) -> tuple[str, list[_Tensor], list[_Tensor]]: ...
    # For each output, the index of the input that it is carried to, or -1.
    def carried_inputs(self) -> list[int]: ...
    # The model's fingerprint and files, and each loaded plugin's id and path.
    def sources(self) -> tuple[int, list[bytes], list[tuple[str, bytes]]]: ...
    # As the fields of Statistics.
    def statistics(self) -> tuple[int, ...]: ...

@final
class Context:
    def __new__(cls, compiled: Compiled) -> Self: ...
    # Each result's shape, tn_dtype and buffer. A carried input may be None.
    def run(self, arrays: list[NDArray[Any] | None], /) -> list[tuple[list[int], int, Any]]: ...
    def plan(self, arrays: list[NDArray[Any] | None], /) -> _Plan: ...
    # As the fields of Fallback.
    def fallbacks(self) -> list[tuple[str, str, str, int]]: ...
    def reset(self) -> None: ...
    def truncate(self, length: int, /) -> None: ...
    def take_state(self, other: Context, /) -> None: ...
    def cancel(self) -> None: ...
