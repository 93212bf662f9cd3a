"""How a file that cannot be read is reported: its name, the cause and what to do, on one line."""

from collections.abc import Iterator
from contextlib import contextmanager

from shapewright.errors import ReadError

FOLDER = "is a folder with no saved_model.pb. Give the model file or SavedModel inside it."
CHANGED = "has changed since it was opened. Try again once it is written."
NO_GRAPH = "holds no graph, so it may be truncated. Download or export it again."
TOO_DEEP = "is nested too deeply: the limit is 100 messages. Check that it is the right file."


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Turns each failure to read into a ReadError that starts with the file's name."""
    try:
        yield
    except (ReadError, OSError, RecursionError) as error:
        line = f"{name} {_cause(error)}"
        raise ReadError("".join(c if c.isprintable() else repr(c)[1:-1] for c in line)) from None


def _cause(error: Exception) -> str:
    match error:
        case FileNotFoundError() | NotADirectoryError():
            return "does not exist. Check the path."
        case PermissionError():
            return "cannot be read: permission denied. Check its owner and mode."
        case OSError():
            return f"cannot be read: {error.strerror}. Check the path and the disk."
        case RecursionError():
            return TOO_DEEP
        case _:
            return str(error)
