"""The compute plan: where each node runs, and why."""

from __future__ import annotations

from dataclasses import dataclass

from tenon import _native
from tenon._text import printable


@dataclass(frozen=True)
class Node:
    """A node of the graph after the rewrites."""

    name: str
    occurrence: int
    """How many nodes before it have its name. Pins go by both."""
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
class Plan:
    """The plan for one set of input shapes. It prints as a table."""

    nodes: tuple[Node, ...]
    missing_ops: tuple[MissingOp, ...]
    partitions: int
    transfer_bytes: int
    peak_bytes: int
    estimated_us: float

    def __str__(self) -> str:
        rows = [("op", "backend", "us", "node")]
        for node in self.nodes:
            reasons = "".join(f"  [{backend}: {why}]" for backend, why in node.declined.items())
            rows.append((node.op, node.backend, f"{node.estimated_us:.1f}", node.name + reasons))
        widths = [max(len(row[column]) for row in rows) for column in range(3)]
        lines = [
            f"{op:{widths[0]}}  {backend:{widths[1]}}  {time:>{widths[2]}}  {name}"
            for op, backend, time, name in rows
        ]
        totals = (
            f"partitions: {self.partitions}, transferred: {self.transfer_bytes} bytes, "
            f"peak memory: {self.peak_bytes} bytes, estimated: {self.estimated_us:.1f} us"
        )
        return "\n".join(map(printable, [*lines, totals]))


def _node(described: _native._Node) -> Node:
    absorbed, verdicts = described[-2:]
    return Node(
        *described[:-2],
        absorbed=tuple(absorbed),
        supported=tuple(backend for backend, reason in verdicts if reason is None),
        declined={backend: reason for backend, reason in verdicts if reason is not None},
    )


def plan_from(described: _native._Plan) -> Plan:
    nodes, missing_ops = described[:2]
    missing = tuple(MissingOp(*fields) for fields in missing_ops)
    return Plan(tuple(map(_node, nodes)), missing, *described[2:])
