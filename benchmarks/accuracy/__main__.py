"""Prints the accuracy tables. Models, recordings and the peers' results are cached."""

import argparse
import re
import sys
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from accuracy import shapes
from accuracy.building import obtain
from accuracy.cases import Case
from accuracy.catalog import CASES
from accuracy.edits import Judge
from accuracy.recording import Task, record_checks, record_trials
from accuracy.tables import Result, is_fault, shortfalls, tables
from accuracy.workers import Failed, Workers, cached


def judge(case: Case, build: Path, workers: Workers) -> Iterator[Result | Failed]:
    folder = case.folder(build)
    missing = {variant: obtain(case, variant, build, workers) for variant in case.variants}
    if "free" in missing:
        record = partial(record_trials, case, build, workers)
        trials = missing["free"] or cached(folder / "trials.pickle", record)
        if isinstance(trials, Failed):
            yield Failed(f"with free sizes: {trials.reason}")
        else:
            yield from shapes.judge(case, trials, build, workers)
    tasks: dict[Task, Failed | None] = {}
    if "fixed" in missing:
        tasks["batch"] = missing["fixed"]
    if "second" in missing:
        tasks["sizes"] = missing["fixed"] or missing["second"]
    for task, failure in tasks.items():
        path = folder / f"checks-{task}.pickle"
        checks = failure or cached(path, partial(record_checks, case, task, build, workers))
        if isinstance(checks, Failed):
            yield Failed(f"for freeing the {task}: {checks.reason}")
        else:
            yield from Judge(case, task, checks, build, workers).results()


def main() -> int:
    parser = argparse.ArgumentParser(prog="accuracy", description=__doc__)
    parser.add_argument("build", type=Path, help="the folder for all that is kept")
    parser.add_argument("--only", default="", help="the models whose name matches this pattern")
    parser.add_argument("--details", action="store_true", help="list each tool's shortfalls")
    arguments = parser.parse_args()
    cases = [case for case in CASES if re.search(arguments.only, str(case))]
    if not cases:
        parser.error(f"No model has that name. They are: {', '.join(map(str, CASES))}")
    arguments.build.mkdir(parents=True, exist_ok=True)
    log = arguments.build / "log.txt"
    log.write_text("")

    results: list[Result] = []
    remarks = []
    with closing(Workers(log)) as workers:
        for number, case in enumerate(cases, 1):
            print(f"{number} of {len(cases)}: {case}", file=sys.stderr)
            for result in judge(case, arguments.build, workers):
                if isinstance(result, Failed):
                    remarks.append(f"- Skipped {case} {result.reason}")
                    continue
                results.append(result)
                if arguments.details or is_fault(result):
                    remarks += [f"- {case}, {result.tool}: {text}" for text in shortfalls(result)]
    print(*tables(results), *remarks, sep="\n")
    return int(any(map(is_fault, results)))


if __name__ == "__main__":
    sys.exit(main())
