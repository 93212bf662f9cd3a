"""The command line."""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress
from typing import NoReturn

_INTERRUPTED = 130


def main() -> NoReturn:
    """Runs a command and ends the process."""
    # Nearly all that a command builds lives to its end, so collecting would only cost time.
    gc.disable()
    status = _INTERRUPTED
    # The first handler runs last: after those that remove temporary files, and before the
    # interpreter's teardown, which it skips.
    atexit.register(lambda: os._exit(status))
    streams = [s for s in (sys.stdout, sys.stderr) if isinstance(s, io.TextIOWrapper)]
    for stream in streams:
        stream.reconfigure(errors="backslashreplace")
    with suppress(KeyboardInterrupt):
        from shapewright.cli.group import run

        outcome = run(sys.argv[1:])
        for stream in streams:
            with suppress(OSError):  # the write that failed has been dealt with
                stream.flush()
        status = outcome
    sys.exit(status)
