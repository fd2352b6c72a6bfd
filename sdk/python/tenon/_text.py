"""Text from a file or a plugin, on its way to a terminal."""

from tenon import _native


def printable(text: str, indent: int = 0) -> str:
    """`text` with "?" for each control character. With an `indent`, it keeps its lines."""
    return _native.printable(text.encode(errors="replace").replace(b"\0", b"?"), indent)
