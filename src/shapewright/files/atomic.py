"""Puts a file or a folder in place all at once, or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


@contextmanager
def replacing(target: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A stream whose bytes become `target` if the block ends well. Failures are OSErrors."""
    check_file_target(target)
    path = Path(os.path.realpath(target))  # A link stays a link.
    with _temporary_beside(path, os.fspath(target)) as temporary:
        with temporary.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, temporary)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(path)


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """An empty folder that becomes `target` if the block ends well."""
    _check_parent(target)
    with _temporary_beside(target, str(target)) as temporary:
        temporary.mkdir()
        yield temporary
        temporary.rename(target)


def check_file_target(target: str | os.PathLike[str]) -> None:
    name, path = os.fspath(target), Path(target)
    if path.is_dir() or name.endswith(("/", os.sep)):
        raise IsADirectoryError(errno.EISDIR, "it is a folder. Give a file's name", name)
    _check_parent(path)
    if path.exists() and not path.is_file():
        raise OSError(errno.EINVAL, "it is a device or a pipe. Give a file's name", name)
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only", name)


def _check_parent(path: Path) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, f"there is no folder {path.parent}", str(path))


@contextmanager
def _temporary_beside(path: Path, name: str) -> Iterator[Path]:
    temporary = path.with_name(f".shapewright-{os.urandom(6).hex()}.tmp")
    try:
        yield temporary
    except OSError as error:
        if error.filename is None or temporary.name in str(error.filename):
            raise OSError(error.errno, error.strerror, name) from None
        raise
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
        with suppress(OSError):
            temporary.unlink()
