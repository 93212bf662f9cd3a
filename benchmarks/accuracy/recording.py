"""The truth: what the runtimes do with a free model, and what an edit of a fixed one must give."""

import random
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from accuracy import runtimes
from accuracy.building import source_outputs
from accuracy.cases import BATCH, Array, Case, Export, Feeds, Sizes
from accuracy.runtimes import Observed
from accuracy.workers import Failed, Workers

Task: TypeAlias = Literal["batch", "sizes"]

_SEEDS = (0, 1)


class Trial(NamedTuple):
    """One trace for each sample of data. There is none if the runtime refuses the sizes."""

    sizes: Sizes
    traces: list[dict[str, Observed]]


class Check(NamedTuple):
    sizes: Sizes
    feeds: Feeds
    outputs: list[Array]


def record_trials(case: Case, build: Path, workers: Workers) -> list[Trial] | Failed:
    """The first trial is one that runs. Sizes that fail only for some data are left out."""
    trials: list[Trial] = []
    for sizes in _sizes_to_try(case):
        results = [
            workers.call(
                case.format, runtimes.trace, case.file(build, "free"), case.feeds(sizes, n)
            )
            for n in _SEEDS
        ]
        traces = [result for result in results if not isinstance(result, Failed)]
        if not trials and isinstance(results[0], Failed):
            return results[0]
        if len(traces) in (0, len(results)):
            trials.append(Trial(sizes, traces))
    return trials


def _sizes_to_try(case: Case) -> list[Sizes]:
    """The given sizes, then draws for one size at a time: by turns small and of any size."""
    given = [("traced", 2), ("traced", 1), ("smaller", 3), ("second", 1), ("larger", 1)]
    tried = [case.sizes(which, batch) for which, batch in given]
    draw = random.Random(case.name)
    for turn in range(case.draws if case.spans else 0):
        name, span = draw.choice(list(case.spans.items()))
        size = draw.randint(1, span.larger * 2 if turn % 2 else span.smaller)
        tried.append(case.sizes(batch=draw.randint(1, 2)) | {name: size})
    return [sizes for index, sizes in enumerate(tried) if sizes not in tried[:index]]


def record_checks(case: Case, task: Task, build: Path, workers: Workers) -> list[Check] | Failed:
    """The first check is at the old sizes, where the fixed file itself must pass it."""
    fixed = case.file(build, "fixed")
    if task == "batch":
        wanted = [case.sizes(), case.sizes(batch=3)]
    else:
        wanted = [case.sizes(which) for which in ("traced", "smaller", "larger")]
    checks = []
    for sizes in wanted:
        feeds = case.feeds(sizes)
        if task == "batch":
            outputs = workers.call(case.format, _each_alone, fixed, feeds, sizes[BATCH])
        else:
            assert isinstance(case.origin, Export)
            outputs = source_outputs(case.origin, feeds, workers)
        if isinstance(outputs, Failed):
            return outputs
        checks.append(Check(sizes, feeds, outputs))
    if task == "batch" and agree(*([y[n] for y in checks[1].outputs] for n in (0, 1))):
        return Failed("its outputs hardly depend on its inputs, so a wrong edit could pass")
    own = workers.call(case.format, runtimes.run, fixed, checks[0].feeds)
    if isinstance(own, Failed):
        return own
    return checks if agree(own, checks[0].outputs) else Failed("the export differs from its source")


def _each_alone(path: Path, feeds: Feeds, batch: int) -> list[Array]:
    samples = [{name: value[[n]] for name, value in feeds.items()} for n in range(batch)]
    results = [runtimes.run(path, sample) for sample in samples]
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def agree(outputs: list[Array], expected: list[Array]) -> bool:
    """The same shapes, and values within a thousandth of each output's largest."""
    return len(outputs) == len(expected) and all(
        ours.shape == theirs.shape and np.abs(ours - theirs).max() <= 1e-3 * np.abs(theirs).max()
        for ours, theirs in zip(outputs, expected, strict=True)
    )
