"""The two errors that users see, their private kinds, and how a message lists names."""

import os
from collections.abc import Collection, Iterable
from typing import NoReturn

TRACEBACK_VARIABLE = "SHAPEWRIGHT_TRACEBACK"
_LISTED = 24


class ModelError(Exception):
    """The model has a problem, or the request is refused. The command exits with 1."""


class ReadError(Exception):
    """The input cannot be read, or the request is malformed. The command exits with 2."""


class ExplainedError(ModelError):
    """A refusal that takes several lines to explain."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.lines = list(lines)
        super().__init__("\n".join(self.lines))

    def add(self, lines: Iterable[str]) -> None:
        self.lines += lines
        self.args = ("\n".join(self.lines),)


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


def listed(names: Iterable[str], most: int = _LISTED) -> str:
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def no_such(kind: str, name: str, known: Iterable[str]) -> ReadError:
    """For a name among too many to list."""
    from difflib import get_close_matches

    names = sorted(known)
    longer = [other for other in names if name.removesuffix("...") in other]
    close = longer[:3] or get_close_matches(name, names[:20_000])
    if not close:  # The scopes in front of a name may have been left out.
        parts = name.count("/") + 1
        ends = {"/".join(other.split("/")[-parts:]): other for other in names[:20_000]}
        close = [ends[end] for end in get_close_matches(name, ends, cutoff=0.8)]
    hint = f"Did you mean {listed(close)}?" if close else "`shapewright shapes` lists them."
    if kind == "tensor" and "/" in name:
        hint += " One inside a function, a branch or a loop cannot be chosen."
    return ReadError(f"The model has no {kind} named {name!r}. {hint}")


def refuse_name(kind: str, name: str, known: Collection[str]) -> NoReturn:
    """For a name among few enough to list."""
    have = f"The {kind}s are: {listed(known)}." if known else f"It has no {kind}s."
    raise ReadError(f"The model has no {kind} named {name!r}. {have}")
