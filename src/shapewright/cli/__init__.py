"""The command line."""

import atexit
import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

_SIGNALLED = 128  # plus the signal's number, as in a shell
_ENDING = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def main() -> NoReturn:
    """Runs a command and ends the process."""
    # Nearly all that a command builds lives to its end, so collecting would only cost time.
    gc.disable()
    status = 1
    # The first handler runs last: after those that remove temporary files, and before the
    # interpreter's teardown, which it skips.
    atexit.register(lambda: os._exit(status))

    def end(number: int, _frame: object) -> NoReturn:
        """Unwinds, so that what is half written is removed. A second signal would cut that off."""
        nonlocal status
        status = _SIGNALLED + number
        for each in _ENDING:
            signal.signal(each, signal.SIG_IGN)
        sys.exit(status)

    for number in _ENDING:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, end)
    if sys.stdout and isinstance(sys.stdout.buffer, io.RawIOBase):
        # Under `python -u`, what a full disk did not take would be dropped without an error.
        sys.stdout = open(sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, closefd=False)  # noqa: SIM115
    streams = [s for s in (sys.stdout, sys.stderr) if isinstance(s, io.TextIOWrapper)]
    for stream in streams:
        stream.reconfigure(errors="backslashreplace")

    from shapewright.cli.group import run

    outcome = run(sys.argv[1:])
    for stream in streams:
        with suppress(OSError):  # the write that failed has been dealt with
            stream.flush()
    status = outcome
    sys.exit(status)
