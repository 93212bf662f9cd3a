"""Where a model's bytes come from, and come from again when a payload is needed after all."""

from __future__ import annotations

import io
import os
import stat
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import IO, TYPE_CHECKING, NamedTuple

from shapewright.errors import ReadError
from shapewright.files.refusals import CHANGED, FOLDER

if TYPE_CHECKING:
    from pathlib import Path

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
"""In the order in which TensorFlow looks for them in a folder."""


class Source(NamedTuple):
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    size: int
    location: str | None

    @property
    def path(self) -> Path | None:
        """Absolute, with its links unresolved. Bytes and pipes have none."""
        from pathlib import Path

        return None if self.location is None else Path(self.location)


def from_bytes(data: bytes) -> Source:
    return Source(lambda: io.BytesIO(data), len(data), None)


def from_path(path: str) -> Source:
    path = path.rstrip("/") or path
    status = os.stat(path)
    if stat.S_ISREG(status.st_mode):
        return _from_file(path if os.path.isabs(path) else os.path.join(os.getcwd(), path), status)
    if stat.S_ISFIFO(status.st_mode):
        return _from_pipe(path)
    if stat.S_ISDIR(status.st_mode):
        for name in SAVED_MODEL_FILES:
            if os.path.isfile(inner := os.path.join(path, name)):
                return from_path(inner)
        raise ReadError(FOLDER)
    raise ReadError("is a device or a socket. Give a model file, or pipe one in.")


def _from_file(path: str, status: os.stat_result) -> Source:
    # Opened anew each time: a file held open could not be replaced on Windows.
    def reopen() -> IO[bytes]:
        if _version(os.stat(path)) != _version(status):
            raise ReadError(CHANGED)
        return open(path, "rb")

    return Source(reopen, status.st_size, path)


def _version(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _from_pipe(path: str) -> Source:
    """A pipe cannot seek, so it goes to a temporary file that lasts as long as the source."""
    import shutil
    import tempfile

    def reopen() -> AbstractContextManager[IO[bytes]]:
        return nullcontext(copy)

    copy = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(reopen, copy.close)
    with open(path, "rb") as pipe:
        shutil.copyfileobj(pipe, copy)
    return Source(reopen, copy.tell(), None)
