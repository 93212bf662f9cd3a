"""Puts files and folders in place all at once, or not at all."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shapewright.files.permissions import allowed_bits, restrict
from shapewright.files.streams import descriptor_of


class Transaction:
    """Writes under temporary names, which become the real ones if its block ends well.

    The first file is renamed last, so a model never lies there without its weights. Each `source`
    limits who may read the copy. Failures are OSErrors.
    """

    def __init__(self) -> None:
        self._temporaries: dict[Path, Path] = {}  # by target
        self._folders: list[Path] = []
        self._renamed: list[tuple[Path, Path | None]] = []  # each with the link that it replaced
        self._is_renaming = False

    def __enter__(self) -> "Transaction":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self._rename()
        finally:
            # A signal may come at any moment, so the disk says whether the last step was taken.
            if not self._is_renaming or any(map(os.path.lexists, self._temporaries.values())):
                self._undo()

    def add_folder(self, target: Path, source: Path | None) -> None:
        if target.is_dir():
            return
        _check_parent(target)
        sources = [source.stat()] if source else []
        self._folders.append(target)
        target.mkdir(allowed_bits(sources))
        restrict(target, stat.S_IMODE(target.stat().st_mode), sources)

    def add_file(self, target: Path, blocks: Iterable[bytes], source: Path | None) -> None:
        """A link at `target` is replaced, and what it points to stays."""
        temporary = target.with_name(f".shapewright-{os.urandom(6).hex()}.tmp")
        self._temporaries[target] = temporary
        sources = [path.stat() for path in (source, target) if path and path.exists()]
        mode = 0o666 & allowed_bits(sources)
        with (
            _blaming(target, temporary),
            open(temporary, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as stream,
        ):
            keeps_mode = target.exists() and not target.is_symlink()
            like = target if keeps_mode else temporary
            restrict(temporary, stat.S_IMODE(like.stat().st_mode), sources)
            stream.writelines(blocks)
            stream.flush()
            os.fsync(stream.fileno())

    def _rename(self) -> None:
        self._is_renaming = True
        for at, (target, temporary) in reversed([*enumerate(self._temporaries.items())]):
            if at:
                self._renamed.append((target, target.readlink() if target.is_symlink() else None))
            with _blaming(target, temporary):
                temporary.replace(target)

    def _undo(self) -> None:
        for target, link in self._renamed:
            with suppress(OSError):
                target.unlink()
                if link:
                    target.symlink_to(link)
        for temporary in self._temporaries.values():
            with suppress(OSError):
                temporary.unlink()
        for folder in reversed(self._folders):
            with suppress(OSError):
                folder.rmdir()


def check_file_target(target: str | os.PathLike[str]) -> None:
    name, path = os.fspath(target), Path(target)
    if path.is_dir() or name.endswith(("/", os.sep)):
        raise IsADirectoryError(errno.EISDIR, "it is a folder. Give a file's name", name)
    _check_parent(path)
    if (path.exists() and not path.is_file()) or descriptor_of(path) is not None:
        advice = "Give a file's name, or - for standard output"
        raise OSError(errno.EINVAL, f"it is a device or a pipe. {advice}", name)
    if path.exists() and not path.is_symlink() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only", name)


def _check_parent(path: Path) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, f"there is no folder {path.parent}", str(path))


@contextmanager
def _blaming(target: Path, temporary: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.filename is None or temporary.name in str(error.filename):
            raise OSError(error.errno, error.strerror, str(target)) from None
        raise
