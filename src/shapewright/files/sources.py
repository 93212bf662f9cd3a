"""Where a model's bytes come from, and come from again when a payload is needed after all."""

import io
import os
import stat
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, NamedTuple

from shapewright.errors import ReadError
from shapewright.files.refusals import CHANGED, FOLDER

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
"""In the order in which TensorFlow looks for them in a folder."""


class Source(NamedTuple):
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    size: int
    path: Path | None
    """Absolute, with its links unresolved. Bytes and pipes have none."""


def from_bytes(data: bytes) -> Source:
    return Source(lambda: io.BytesIO(data), len(data), None)


def from_path(path: Path) -> Source:
    status = path.stat()
    if stat.S_ISREG(status.st_mode):
        return _from_file(path.absolute(), status)
    if stat.S_ISFIFO(status.st_mode):
        return _from_pipe(path)
    if stat.S_ISDIR(status.st_mode):
        for name in SAVED_MODEL_FILES:
            if (path / name).is_file():
                return from_path(path / name)
        raise ReadError(FOLDER)
    raise ReadError("is a device or a socket. Give a model file, or pipe one in.")


def _from_file(path: Path, status: os.stat_result) -> Source:
    # Opened anew each time: a file held open could not be replaced on Windows.
    def reopen() -> IO[bytes]:
        if _version(path.stat()) != _version(status):
            raise ReadError(CHANGED)
        return path.open("rb")

    return Source(reopen, status.st_size, path)


def _version(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _from_pipe(path: Path) -> Source:
    """A pipe cannot seek, so it goes to a temporary file that lasts as long as the source."""
    import shutil
    import tempfile

    def reopen() -> AbstractContextManager[IO[bytes]]:
        return nullcontext(copy)

    copy = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(reopen, copy.close)
    with path.open("rb") as pipe:
        shutil.copyfileobj(pipe, copy)
    return Source(reopen, copy.tell(), None)
