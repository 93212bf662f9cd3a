"""The command line."""

import gc
import io
import os
import sys
from contextlib import suppress
from typing import NoReturn


def main() -> NoReturn:
    """Runs a command and ends the process."""
    # Nearly all that a command builds lives to its end, so collecting would only cost time.
    gc.disable()
    streams = [s for s in (sys.stdout, sys.stderr) if isinstance(s, io.TextIOWrapper)]
    for stream in streams:
        stream.reconfigure(errors="backslashreplace")
    try:
        from shapewright.cli.group import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    for stream in streams:
        with suppress(OSError):  # the write that failed has been dealt with
            stream.flush()
    os._exit(status)  # skips the interpreter's teardown
