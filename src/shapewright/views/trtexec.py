"""Shapes as trtexec's flags."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence

from shapewright.errors import ModelError


def trtexec_flags(profiles: Sequence[Mapping[str, Sequence[int]]]) -> str:
    """One line for a shell, from the least, usual and greatest numbers of each input."""
    flags = []
    for label, profile in zip(("min", "opt", "max"), profiles, strict=True):
        shapes = (f"{_spelled(name)}:{'x'.join(map(str, dims))}" for name, dims in profile.items())
        flags.append(f"--{label}Shapes={shlex.quote(','.join(shapes))}")
    return " ".join(flags)


def _spelled(name: str) -> str:
    if re.search("[,']", name) or not name.isprintable():
        raise ModelError(f"trtexec has no way to spell the input name {name!r}. Rename it.")
    return name if re.fullmatch(r"[\w./-]+", name) else f"'{name}'"
