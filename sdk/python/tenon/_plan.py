"""The compute plan: where each node runs, and why."""

from __future__ import annotations

from dataclasses import dataclass, field

from tenon import _native
from tenon._tensors import TensorInfo
from tenon._text import printable


@dataclass(frozen=True)
class Node:
    """A node of the graph after the rewrites."""

    name: str
    occurrence: int
    """How many nodes of its stage before it have its name. Pins go by both."""
    op: str
    backend: str
    estimated_us: float
    partition: int | None
    step: int | None
    """Nodes with one step run as one fused workload. None if nothing needs to run."""
    workload: str | None
    lowered: bool
    """It runs as the simpler nodes that it was lowered to."""
    fallback: bool
    """The backends that were named declined it."""
    pinned: bool
    absorbed: tuple[str, ...]
    """The names of the model's other nodes that were merged into it."""
    supported: tuple[str, ...]
    declined: dict[str, str]
    """The reason of each backend that cannot run it."""
    stage: int | None = None
    """Which of the model's graphs it is in, where data decides sizes or branches."""


@dataclass(frozen=True)
class MissingOp:
    """The op that would help a backend most, of those that it declined."""

    backend: str
    op: str
    nodes: int
    cost_us: float


@dataclass(frozen=True)
class Fallback:
    """A backend whose work went to another, which `strict` would have made an error."""

    backend: str
    kind: str
    """One of "declined", "open_failed", "compile_failed" and "run_failed"."""
    reason: str
    """The failure; or the first node that it declined, and why."""
    nodes: int
    """How many it declined; 0 for a failure."""


@dataclass(frozen=True)
class Statistics:
    """What a model has compiled since it was loaded."""

    specialisations: int
    """Graphs built."""
    plans: int
    """Times that a graph was placed and given its workloads."""
    resizes: int
    """Times that a plan took new sizes with the workloads that it had."""
    workloads: int
    packs: int
    """Weights packed."""
    pack_hits: int
    packed_bytes: int
    """Held now."""
    artifacts_made: int
    artifact_hits: int


@dataclass(frozen=True)
class Plan:
    """The plan for one set of input shapes. It prints as a table."""

    nodes: tuple[Node, ...]
    missing_ops: tuple[MissingOp, ...]
    partitions: int
    transfer_bytes: int
    peak_bytes: int
    estimated_us: float
    input_shapes: tuple[tuple[int, ...], ...] = ()
    """The shapes that it is for, in the order of the model's inputs."""
    symbols: dict[str, int] = field(default_factory=dict, hash=False)
    """The size of each named symbol, at the first axis that has the name."""

    def __str__(self) -> str:
        rows = [("op", "backend", "us", "node")]
        stage = None
        for node in self.nodes:
            if node.stage != stage:
                stage = node.stage
                rows.append((f"stage {stage}:", "", "", ""))
            reasons = "".join(f"  [{backend}: {why}]" for backend, why in node.declined.items())
            rows.append((node.op, node.backend, f"{node.estimated_us:.1f}", node.name + reasons))
        widths = [max(len(row[column]) for row in rows) for column in range(3)]
        lines = [
            f"{op:{widths[0]}}  {backend:{widths[1]}}  {time:>{widths[2]}}  {name}".rstrip()
            for op, backend, time, name in rows
        ]
        totals = (
            f"partitions: {self.partitions}, transferred: {self.transfer_bytes} bytes, "
            f"peak memory: {self.peak_bytes} bytes, estimated: {self.estimated_us:.1f} us"
        )
        lines.append(totals)
        if self.symbols:
            lines.append(", ".join(f"{name}={size}" for name, size in self.symbols.items()))
        return "\n".join(map(printable, lines))


def _node(described: _native._Node) -> Node:
    absorbed, verdicts, stage = described[-3:]
    return Node(
        *described[:-3],
        absorbed=tuple(absorbed),
        supported=tuple(backend for backend, reason in verdicts if reason is None),
        declined={backend: reason for backend, reason in verdicts if reason is not None},
        stage=stage,
    )


def plan_from(described: _native._Plan, inputs: tuple[TensorInfo, ...]) -> Plan:
    nodes, missing_ops = described[:2]
    missing = tuple(MissingOp(*fields) for fields in missing_ops)
    shapes = tuple(tuple(shape) for shape in described[-1][: len(inputs)])
    symbols: dict[str, int] = {}
    for info, shape in zip(inputs, shapes, strict=True):
        for name, size in zip(info.symbols, shape, strict=False):
            if name is not None:
                symbols.setdefault(name, size)
    return Plan(tuple(map(_node, nodes)), missing, *described[2:-1], shapes, symbols)
