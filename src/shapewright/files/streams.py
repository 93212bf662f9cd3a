"""Standard output as the target of a write."""

import errno
import os
import re
import sys
from collections.abc import Iterable

from shapewright.errors import ModelError

_DESCRIPTOR = re.compile(r"(?:/dev/fd|/proc/(\d+)(?:/task/\d+)?/fd)/(\d+)")
_MOST_LINKS = 40


def is_stdout(target: str | os.PathLike[str] | None) -> bool:
    """Whether it is `-`, `/dev/stdout`, or another name for descriptor 1."""
    return target is not None and (target in ("-", "/dev/stdout") or descriptor_of(target) == 1)


def descriptor_of(target: str | os.PathLike[str]) -> int | None:
    """The open file that a name such as `/dev/stderr` stands for, or -1 for another process's."""
    path = os.fsdecode(target)
    for _ in range(_MOST_LINKS * ("\0" not in path)):
        folder, name = os.path.split(path)
        folder = os.path.realpath(folder)
        if found := _DESCRIPTOR.fullmatch(f"{folder}/{name}"):
            return int(found[2]) if found[1] in (None, str(os.getpid())) else -1
        try:
            path = os.path.join(folder, os.readlink(path))  # noqa: PTH115, PTH118
        except OSError:  # It is no link.
            break
    return None


def write_binary_stdout(blocks: Iterable[bytes]) -> None:
    if sys.stdout and sys.stdout.isatty():
        raise ModelError("A binary model is not written to a terminal. Redirect or pipe it.")
    write_stdout(blocks)


def write_stdout(blocks: Iterable[bytes]) -> None:
    """Writes every byte, or raises an OSError."""
    if sys.stdout is None:
        raise OSError(errno.EBADF, "standard output is closed")
    try:
        sys.stdout.flush()
        for block in blocks:
            rest = memoryview(block)
            while rest:  # An unbuffered stream may take only a part.
                if not (taken := sys.stdout.buffer.write(rest)):
                    raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))
                rest = rest[taken:]
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        # Programs take EPIPE for a reader that has seen enough, but half a file is of no use.
        raise OSError(errno.EIO, "the reader closed the pipe before the end") from None
