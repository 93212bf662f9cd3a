"""Times every command on graphs ten times apart in size. Usage: growth.py SCRATCH [FORMAT...]

Start-up would hide the growth, so each command first runs on a tiny graph. It is then timed in a
fork of this process, where only the memory that it adds counts.
"""

import gc
import os
import resource
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

from measure import Cost, megabytes, print_row, ratios
from tasks import WAYS, tasks

from graphs import WRITERS
from shapewright.cli.group import run

_T = TypeVar("_T")
# Up to 20 caches, conditions are held against each other, which would flatter the ratio.
COUNTS = {"layers": 15, "ifs": 15, "inputs": 15, "caches": 21}
FACTOR = 10
# A command that is quicker than this at the larger size gets graphs that are larger by STEP.
LEAST_SECONDS, STEP = 0.15, 4


def forked(call: Callable[[], _T]) -> _T:
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(call).result()


def succeeds(arguments: Sequence[str]) -> bool:
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        return run(arguments) == 0


def cost_of(arguments: Sequence[str]) -> Cost | None:
    held = megabytes(resource.getrusage(resource.RUSAGE_SELF))
    start, cpu_start = time.perf_counter(), time.process_time()
    if not succeeds(arguments):
        return None
    added = megabytes(resource.getrusage(resource.RUSAGE_SELF)) - held
    return Cost(time.perf_counter() - start, time.process_time() - cpu_start, added)


def print_table(scratch: Path, form: str, way: str) -> None:
    written = cache(lambda count: forked(partial(tasks, scratch, form, way, count)))

    def measured(task: str, count: int) -> Cost | None:
        return forked(partial(cost_of, written(count)[task]))

    print_row(
        f"{form}, {way}", ["N", "CPU s at N", "at 10 N", "ratio", "MB at N", "at 10 N", "ratio"]
    )
    for task, tiny in written(2).items():
        if not succeeds(tiny):
            print_row(f"  {task}", ["refused"])
            continue
        count = COUNTS[way]
        if (large := measured(task, FACTOR * count)) and large.cpu_seconds < LEAST_SECONDS:
            count *= STEP
            large = measured(task, FACTOR * count)
        print_row(f"  {task}", [str(count), *ratios(measured(task, count), large)])


if __name__ == "__main__":
    gc.disable()  # as the command line does; what it freed here would also hide memory in a fork
    for form in sys.argv[2:] or WRITERS:
        for way in WAYS:
            print_table(Path(sys.argv[1]), form, way)
