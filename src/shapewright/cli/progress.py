"""One line on the terminal while a command takes long."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from threading import Event, Thread
from time import monotonic

from shapewright.graph.progress import WATCHER, Stage

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.2
_WIDTH = 32


class _Line(Thread):
    """A thread draws it, so that it also moves while a runtime or the disk holds the command up."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._stage: Stage | None = None
        self._began, self._ended = monotonic(), Event()

    def watch(self, stage: Stage) -> None:
        self._stage = stage

    def run(self) -> None:
        if self._ended.wait(_QUIET_SECONDS):
            return
        with suppress(OSError):  # the terminal has gone
            _draw(self._text())
            while not self._ended.wait(_REDRAW_SECONDS):
                _draw(self._text())
            _draw("")

    def end(self) -> None:
        self._ended.set()
        self.join()

    def _text(self) -> str:
        stage, seconds = self._stage, monotonic() - self._began
        if stage is None or stage.done == stage.total:
            return f"Working, {seconds:.0f} s"
        return f"{stage.label} {100 * stage.done // stage.total}%, {seconds:.0f} s"


def _draw(text: str) -> None:
    sys.stderr.write(f"\r{text:{_WIDTH}}\r")
    sys.stderr.flush()


_LINE: ContextVar[_Line | None] = ContextVar("line", default=None)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Until the block ends or something is printed, and only if stderr is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    line = _Line()
    line.start()
    try:
        _LINE.set(line)
        WATCHER.set(line.watch)
        yield
    finally:
        WATCHER.set(None)
        line.end()


def end_progress() -> None:
    """Returns once the line is cleared."""
    if line := _LINE.get():
        line.end()
