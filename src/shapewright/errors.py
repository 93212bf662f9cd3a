"""The two errors that users see, and their private kinds."""

import os
from collections.abc import Iterable

TRACEBACK_VARIABLE = "SHAPEWRIGHT_TRACEBACK"


class ModelError(Exception):
    """The model has a problem, or the request is refused. The command exits with 1."""


class ReadError(Exception):
    """The input cannot be read, or the request is malformed. The command exits with 2."""


class ExplainedError(ModelError):
    """A refusal that takes several lines to explain."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.lines = list(lines)
        super().__init__("\n".join(self.lines))


class RuntimeRefusedError(ModelError):
    """The runtime did not run the model."""


def show_traceback(error: BaseException) -> None:
    """Prints an internal error's traceback to stderr, if the environment asks for it."""
    if os.environ.get(TRACEBACK_VARIABLE, "") in ("", "0"):
        return
    import sys
    import traceback

    text = "".join(traceback.format_exception(error))  # It may quote names from the model.
    print(
        "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text), file=sys.stderr
    )
