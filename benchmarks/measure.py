"""Times whole processes. Keep this process small: a child's peak memory starts at its parent's."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from math import inf
from pathlib import Path
from resource import struct_rusage
from statistics import median
from typing import NamedTuple, TypeAlias

Command: TypeAlias = Sequence[str | Path]

_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # user and system; other work on the machine changes it least
    megabytes: float


def compare(commands: Mapping[str, Command], repeats: int) -> dict[str, Cost | None]:
    """The median time and the peak memory of each command; None for one that fails.

    A first run, which is not counted, compiles bytecode and warms the file cache. After it the
    commands take turns, so that a busy moment slows them all.
    """
    runs: dict[str, list[Cost | None]] = {name: [] for name in commands if _run(commands[name])}
    for _ in range(repeats):
        for name, costs in runs.items():
            costs.append(_run(commands[name]))
    return {name: _typical(runs.get(name, [None])) for name in commands}


def megabytes(usage: struct_rusage) -> float:
    return usage.ru_maxrss * _MAXRSS_BYTES / 1e6


def ratios(small: Cost | None, large: Cost | None) -> list[str]:
    if not (small and large):
        return ["fails"]
    pairs = (small.cpu_seconds, large.cpu_seconds, 3), (small.megabytes, large.megabytes, 1)
    return [
        cell
        for a, b, n in pairs
        for cell in (f"{a:.{n}f}", f"{b:.{n}f}", f"{b / a if a else inf:.1f}")
    ]


def print_row(label: str, cells: Iterable[str]) -> None:
    print(f"{label:40}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def _typical(runs: list[Cost | None]) -> Cost | None:
    costs = [cost for cost in runs if cost]
    if len(costs) < len(runs):
        return None
    seconds, cpu_seconds, peaks = zip(*costs, strict=True)
    return Cost(median(seconds), median(cpu_seconds), max(peaks))


def _run(command: Command) -> Cost | None:
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    cost = Cost(seconds, usage.ru_utime + usage.ru_stime, megabytes(usage))
    return None if process.returncode else cost
