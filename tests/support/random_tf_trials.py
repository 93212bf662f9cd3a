"""Holds what shapewright says of random graphs against TensorFlow.

Usage, with tests/ on the path: python -m support.random_tf_trials [COUNT [FIRST_SEED]]
"""

import multiprocessing
import os
import random
import sys
from collections import Counter

os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", TF_CPP_MIN_LOG_LEVEL="3")

import tensorflow.compat.v1 as tf

import shapewright
from support.onnx_models import check_value, feeds_at
from support.random_tf_graphs import random_graph
from support.tf_graphs import session

SIZES = (1, 1, 2, 2, 3, 4, 4, 5, 6, 6, 7, 8, 11, 12, 13)
RANGE = (1, 7)
POINTS = 6


def judge(seed):
    """Raises AssertionError at a false or missing statement. Gives a count of the verdicts."""
    built, choose = random_graph(seed), random.Random(seed).choice
    shapes = {name: entry.shape for name, entry in built.inputs.items()}
    model, options = built.model, {"inputs": shapes, "outputs": built.outputs}
    general, tally = shapewright.infer(model, **options), Counter()
    assert not [note for note in general.notes if note.kind in ("bug", "no rule")], general.notes
    points = [{name: choose(SIZES) for name in built.free_sizes} for _ in range(POINTS)]
    with session(built.graph) as runner:

        def run(sizes):
            try:
                outputs = runner.run(built.outputs, feeds_at(built, sizes))
            except tf.errors.OpError as error:
                outputs = error
            _judge_formulas(general, sizes, outputs)
            return outputs

        runs = [run(sizes) for sizes in points]
        # A verdict costs most, so one size that runs and one that does not are asked about.
        kinds = {isinstance(y, list): (s, y) for s, y in zip(points, runs, strict=True)}
        for sizes, outputs in kinds.values():
            verdict = shapewright.check(model, dims=sizes, **options)
            _judge_verdict(verdict, sizes, outputs, built.depends_on_data)
            tally[verdict.status] += 1
        base = kinds.get(True, points)[0]
        name, line = choose(built.free_sizes), range(RANGE[0], RANGE[1] + 1)
        ran = [n for n in line if isinstance(run(base | {name: n}), list)]
    ranged = shapewright.check(model, dims=base | {name: RANGE}, **options)
    said = ranged.sizes[name]
    fits = set(said) >= set(ran) if ranged.status == "not proven" else said == ran
    assert fits, f"of {name} with {base}, {ran} run, not {said}"
    return tally


def _judge_formulas(general, sizes, outputs):
    broken = [str(r.condition) for r in general.requires if not r.condition.evaluate(sizes)]
    broken += [note.message for note in general.notes if note.kind == "fails"]
    if isinstance(outputs, list):
        assert not broken, f"{sizes} runs, against {broken}"
        _judge_shapes(general.outputs, sizes, outputs)
    else:
        assert broken or general.unproven, f"no condition excludes {sizes}: {_cause(outputs)}"


def _judge_verdict(verdict, sizes, outputs, depends_on_data):
    if verdict.status == "not proven":
        assert depends_on_data, f"{sizes} is not proven: {verdict.unproven}"
    if isinstance(outputs, list):
        assert verdict.status != "fails", f"{sizes} runs, against {verdict.failure}"
        _judge_shapes(verdict.outputs, sizes, outputs)
    else:
        assert verdict.status != "runs", f"{sizes} is said to run: {_cause(outputs)}"


def _judge_shapes(claims, sizes, outputs):
    for (name, claim), output in zip(claims.items(), outputs, strict=True):
        check_value(f"{name} at {sizes}", claim, output, sizes, exact=False)


def _cause(error):
    lines = error.message.partition("Original stack trace")[0].splitlines()
    return " ".join(line for line in lines if line and not line.startswith("    "))[-300:]


def _work(seeds, pipe):
    for seed in seeds:
        try:
            pipe.send((judge(seed), None))
        except AssertionError as error:
            pipe.send((Counter(), str(error)))


def main(count=5000, first=0):
    """Works in a child, as TensorFlow ends the whole process on some empty tensors."""
    context, tally, seed = multiprocessing.get_context("fork"), Counter(), first
    while seed < first + count:
        reader, writer = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(range(seed, first + count), writer))
        child.start()
        writer.close()
        try:
            while seed < first + count:
                verdicts, fault = reader.recv()
                tally.update(verdicts, graphs=1, at_fault=fault is not None)
                if fault is not None:
                    print(f"seed {seed}: {fault}", flush=True)
                seed += 1
                if seed % 250 == 0:
                    print(f"up to seed {seed}: {tally['at_fault']} at fault", flush=True)
        except EOFError:
            child.join()
            kind = "crashed_tensorflow" if child.exitcode < 0 else "at_fault"
            print(f"seed {seed}: ended with status {child.exitcode}", flush=True)
            tally[kind] += 1
            seed += 1
    print(", ".join(f"{name.replace('_', ' ')}: {n:,}" for name, n in tally.items()))
    return tally["at_fault"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
