"""Runs work in other processes, so that a library that aborts or hangs costs one result."""

import multiprocessing
import os
import pickle
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple, ParamSpec, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")

_SECONDS = 300


class Failed(NamedTuple):
    reason: str


class Workers:
    """One process for each name, kept for the next call. What they print goes to the log."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._running: dict[str, tuple[BaseProcess, Connection]] = {}

    def call(
        self, name: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T | Failed:
        if name not in self._running:
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, self._log), daemon=True)
            process.start()
            theirs.close()
            self._running[name] = process, ours
        _, pipe = self._running[name]
        try:
            pipe.send((function, args, kwargs))
            if pipe.poll(_SECONDS):
                return cast("T | Failed", pipe.recv())
            reason = f"it took more than {_SECONDS} seconds"
        except (EOFError, OSError):
            reason = "the process died"
        self._stop(name)
        return Failed(reason)

    def close(self) -> None:
        for name in list(self._running):
            self._stop(name)

    def _stop(self, name: str) -> None:
        process, pipe = self._running.pop(name)
        pipe.close()
        process.join(5)  # An idle one ends by itself, and cleans up.
        process.kill()


def _serve(pipe: Connection, log: Path) -> None:
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    while True:
        try:
            function, args, kwargs = pipe.recv()
        except EOFError:
            return
        try:
            pipe.send(function(*args, **kwargs))
        except Exception as error:  # noqa: BLE001
            traceback.print_exc()
            pipe.send(Failed(summary(error)))


def summary(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


def cached(path: Path, compute: Callable[[], T]) -> T:
    if path.exists():
        return cast("T", pickle.loads(path.read_bytes()))
    result = compute()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_bytes(pickle.dumps(result))
    partial.replace(path)
    return result
