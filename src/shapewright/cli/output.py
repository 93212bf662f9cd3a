"""Writes results to stdout and messages to stderr."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

import click

from shapewright.cli.progress import end_progress

_LINES_A_WRITE = 2000


def print_result(lines: Iterable[str], beside: str | None = None) -> None:
    """To stderr if `beside`, the file that the command has written, took standard output."""
    err = beside is not None and _is_stdout(beside)
    if sys.stdout is None and not err:
        raise OSError(errno.EBADF, "standard output is closed")
    _write(lines, err=err)


def _is_stdout(target: str) -> bool:
    from shapewright.files.streams import is_stdout

    return is_stdout(target)


def print_message(lines: Iterable[str]) -> None:
    _write(lines, err=True)


def _write(lines: Iterable[str], *, err: bool) -> None:
    # Left to itself, click keeps the styles only on a terminal.
    colour = False if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" else None
    remaining = iter(lines)
    # A reader that has seen enough, such as `head`, does not change the exit status.
    with suppress(BrokenPipeError):
        while chunk := list(islice(remaining, _LINES_A_WRITE)):
            end_progress()
            click.echo("\n".join(chunk), err=err, color=colour)
