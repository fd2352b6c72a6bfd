"""An exception for each status of the C API. Most are also the built-in that means the same."""

from tenon._text import printable


class Error(Exception):
    """Any failure that Tenon reports."""

    def __str__(self) -> str:
        return printable(super().__str__(), indent=2)


class InvalidError(Error, ValueError):
    """The request, the model or the data is wrong."""


class UnsupportedError(Error, NotImplementedError):
    """The request is sound, but no reader or backend here does it."""


class NotFoundError(Error, LookupError):
    """There is no such backend, device, signature or name."""


class OutOfMemoryError(Error, MemoryError):
    """The host's memory, a device's, or the memory budget ran out."""


class FileError(Error, OSError):
    """Reading or writing failed."""


class DeviceError(Error, RuntimeError):
    """A driver or a plugin failed."""


class CancelledError(Error):
    """The run was cancelled."""


class NeedsInputError(Error, ValueError):
    """The answer depends on the shape or the value of an input that was not given."""


_BY_STATUS: dict[int, type[Error]] = {
    1: InvalidError,
    2: UnsupportedError,
    3: NotFoundError,
    4: OutOfMemoryError,
    5: FileError,
    6: DeviceError,
    7: CancelledError,
    8: NeedsInputError,
}

# Tracebacks and pickles name them as callers do.
for _kind in (Error, *_BY_STATUS.values()):
    _kind.__module__ = "tenon"


def from_status(status: int, message: str) -> Error:
    """The exception for a `tn_status`."""
    return _BY_STATUS.get(status, Error)(message)
