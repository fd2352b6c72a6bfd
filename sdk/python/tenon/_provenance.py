"""What a model was made from, so that loading it again elsewhere cannot give other answers."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from tenon import _native
from tenon._errors import FileError, UnsupportedError
from tenon._text import printable

_OWN_PLUGINS = Path(__file__).parent / "lib" / "tenon"


@dataclass(frozen=True)
class Provenance:
    version: str
    fingerprint: int  # Of the model's file and external data.
    plugins: dict[str, bytes]  # By id, the digest of each that is not the package's own.


def _identity(path: Path) -> tuple[int, ...]:
    file = path.stat()
    return file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns


class Sources:
    """The files of a model that has just been compiled. Plugins are read only if it travels."""

    def __init__(self, compiled: _native.Compiled) -> None:
        self._fingerprint, self._files, plugins = compiled.sources()
        own = os.fsencode(os.path.realpath(_OWN_PLUGINS))
        self._plugins = {
            id: (file := Path(os.fsdecode(path)).absolute(), _identity(file))
            for id, path in plugins
            if os.path.dirname(path) != own
        }

    def _digest(self, id: str) -> bytes:
        """Empty if the file is no longer the one that was loaded."""
        path, identity = self._plugins[id]
        try:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").digest()
            return digest if _identity(path) == identity else b""
        except OSError:
            return b""

    def provenance(self) -> Provenance:
        digests = {id: self._digest(id) for id in self._plugins}
        return Provenance(_native.VERSION, self._fingerprint, digests)

    def check(self, original: Provenance) -> None:
        if original.version != _native.VERSION:
            raise UnsupportedError(
                f"the model was pickled by Tenon {original.version}; this is {_native.VERSION}."
            )
        changed = [
            str(self._plugins[id][0])
            for id, digest in original.plugins.items()
            if id in self._plugins and (not digest or self._digest(id) != digest)
        ]
        if original.fingerprint != self._fingerprint:
            changed.append(" or ".join(map(os.fsdecode, self._files)))
        if changed:
            raise FileError(
                f"{printable(changed[-1])} has changed since the pickled model was loaded. "
                "Load the model again."
            )
