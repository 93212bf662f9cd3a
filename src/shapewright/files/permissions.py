"""Makes a copy no more readable than what it was copied from."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_OWNER, _GROUP, _OTHERS = stat.S_IRWXU, stat.S_IRWXG, stat.S_IRWXO


def allowed_bits(sources: Sequence[os.stat_result]) -> int:
    """The owner's, and those of each class of users that may read all the sources."""
    bits = _OWNER
    for own, read in ((_GROUP, stat.S_IRGRP), (_OTHERS, stat.S_IROTH)):
        if all(source.st_mode & read for source in sources):
            bits |= own
    return bits


def restrict(path: Path, mode: int, sources: Sequence[os.stat_result]) -> None:
    """Gives a new file or folder `mode`, without what the sources deny."""
    mode &= ~0o777 | allowed_bits(sources)
    # Where only a group may read a source, the copy must belong to that very group.
    groups = {source.st_gid for source in sources if not source.st_mode & stat.S_IROTH}
    if mode & _GROUP and groups - {path.stat().st_gid}:
        with suppress(OSError):
            os.chown(path, -1, min(groups))
        if groups != {path.stat().st_gid}:
            mode &= ~_GROUP
    if mode != stat.S_IMODE(path.stat().st_mode):
        with suppress(PermissionError):  # Some file systems, such as FAT, have no modes.
            path.chmod(mode)
