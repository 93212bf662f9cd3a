"""Fixes the sizes of generated graphs and frees their batch, and holds the results against runs.

Usage: python -m support.random_edits onnx|tensorflow FIRST_SEED END_SEED
"""

import importlib
import multiprocessing
import sys
from collections import Counter

import numpy as np

import shapewright
from support.edits import assert_same

TRIALS = ("fixed", "batch of 1", "batch above 1")
RIGHT, REFUSED, SKIPPED = "right", "refused", "skipped"


def outcomes(subject):
    """For each of TRIALS: RIGHT, REFUSED, SKIPPED if the source does not run, or the fault."""
    sizes = subject.sizes()
    trials = (
        lambda: try_fixing(subject, sizes),
        lambda: try_batch(subject, sizes, 1),
        lambda: try_batch(subject, sizes, 2 + subject.seed % 2),
    )
    return tuple(map(_outcome, trials))


def letters(found):
    """`r` for right, `-` for refused and `.` for skipped. A fault is given in full."""
    return "".join({RIGHT: "r", REFUSED: "-", SKIPPED: "."}.get(each, each) for each in found)


def _outcome(trial):
    try:
        return trial()
    except shapewright.ModelError:
        return REFUSED
    except Exception as error:  # noqa: BLE001 - the runtimes' errors share no narrower base
        return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def _shapes(subject, sizes):
    return {name: [sizes.get(d, d) for d in x.shape] for name, x in subject.inputs.items()}


def _feeds(subject, sizes):
    random = np.random.default_rng(subject.seed)
    return {
        name: random.normal(size=shape).astype(subject.inputs[name].dtype)
        for name, shape in _shapes(subject, sizes).items()
    }


def try_fixing(subject, choices):
    outcome = SKIPPED
    for sizes in choices:
        feeds = _feeds(subject, sizes)
        if (wanted := subject.run_source(feeds)) is not None:
            fixed, _ = subject.edited(subject.model, inputs=_shapes(subject, sizes))
            assert_same(subject.run(fixed, [feeds])[0], wanted)
            outcome = RIGHT
    return outcome


def try_batch(subject, choices, old):
    """Old batches run together as they did apart. So do the samples of one old batch."""
    batch = subject.BATCH
    axes = {name: x.shape.index(batch) for name, x in subject.inputs.items() if batch in x.shape}
    sizes = {**choices[0], batch: old}
    feeds = _feeds(subject, {**sizes, batch: 3 * old})
    parts = _split(feeds, axes, 3)
    if not axes or None in (alone := [subject.run_source(part) for part in parts]):
        return SKIPPED
    static, _ = subject.edited(subject.model, inputs=_shapes(subject, sizes))
    free, edit = subject.edited(static, inputs=_shapes(subject, {**sizes, batch: "batch"}))
    singles = _split(parts[0], axes, old) if old > 1 else []
    whole, *found = subject.run(free, [feeds, *singles])
    _assert_joined(edit, whole, alone, old)
    if found:
        _assert_joined(edit, alone[0], found, old)
    return RIGHT


def _split(feeds, axes, count):
    return [
        feeds | {name: np.split(feeds[name], count, axis)[at] for name, axis in axes.items()}
        for at in range(count)
    ]


def _assert_joined(edit, whole, parts, old):
    """The edit says where each output has the batch. One above 1 stays where it was."""
    samples = zip(*parts, strict=True)
    for (name, claim), y, own in zip(edit.outputs.items(), whole, samples, strict=True):
        axes = [at for at, dim in enumerate(claim.shape or ()) if "batch" in str(dim)]
        if not axes:
            assert_same([y] * len(own), own)
            continue
        joined = (np.concatenate if y.ndim == own[0].ndim else np.stack)(own, axes[0])
        is_inner = any(f" of {name} has the batch as an inner" in line for line in edit.changes)
        if is_inner or (old > 1 and str(claim.shape[axes[0]]) != "batch"):
            assert_same([np.sort(y, axes[0])], [np.sort(joined, axes[0])])
        else:
            assert_same([y], [joined])


def _work(kind, seeds, pipe, runs_source):
    class Watched(importlib.import_module(f"support.{kind}_subject").Subject):
        def run_source(self, feeds):
            runs_source.value = True
            outputs = super().run_source(feeds)
            runs_source.value = False
            return outputs

    for seed in seeds:
        own = Watched(seed)
        pipe.send((own.steps, outcomes(own)))


def main(kind, first, end):
    """Works in a child, as a runtime may end the whole process."""
    tally, seed, faults = Counter(), first, 0
    while seed < end:
        reader, writer = multiprocessing.Pipe(duplex=False)
        runs_source = multiprocessing.RawValue("b")
        task = (kind, range(seed, end), writer, runs_source)
        child = multiprocessing.Process(target=_work, args=task)
        child.start()
        writer.close()
        try:
            while seed < end:
                steps, found = reader.recv()
                for trial, outcome in zip(TRIALS, found, strict=True):
                    if outcome not in (RIGHT, REFUSED, SKIPPED):
                        print(f"seed {seed} ({', '.join(steps)}), {trial}: {outcome}", flush=True)
                        faults += 1
                    tally[trial, outcome if " " not in outcome else "at fault"] += 1
                seed += 1
        except EOFError:
            child.join()
            if runs_source.value:
                tally["the source crashes the runtime", SKIPPED] += 1
            else:
                print(f"seed {seed}: ended with status {child.exitcode}", flush=True)
                faults += 1
            seed += 1
    print("; ".join(f"{trial}, {outcome}: {n}" for (trial, outcome), n in sorted(tally.items())))
    return faults > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], *map(int, sys.argv[2:])))
