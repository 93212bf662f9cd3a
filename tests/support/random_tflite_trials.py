"""Converts random TensorFlow graphs, and holds what shapewright says and writes against LiteRT.

Usage, with tests/ on the path: python -m support.random_tflite_trials [COUNT [FIRST_SEED]]
"""

import multiprocessing
import os
import random
import sys
from collections import Counter
from contextlib import contextmanager
from itertools import count as counting
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", TF_CPP_MIN_LOG_LEVEL="3")

import numpy as np
import tensorflow.compat.v1 as tf

import shapewright
from support.onnx_models import check_value
from support.random_tf_graphs import random_graph
from support.random_tf_trials import POINTS, SIZES
from support.tf_graphs import session
from support.tflite_models import run


def converted(seed):
    """The graph and its TFLite model, which is None if it needs more than builtin operators."""
    built = random_graph(seed, flow=seed % 4 == 0)
    ends = ([*map(built.graph.get_tensor_by_name, side)] for side in (built.inputs, built.outputs))
    with session(built.graph) as runner, _silenced():
        try:
            return built, tf.lite.TFLiteConverter.from_session(runner, *ends).convert()
        except Exception:  # noqa: BLE001 - its errors share no narrower base
            return built, None


@contextmanager
def _silenced():
    saved = [os.dup(1), os.dup(2)]
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        for number in (1, 2):
            os.dup2(nowhere.fileno(), number)
    try:
        yield
    finally:
        for number, old in enumerate(saved, 1):
            os.dup2(old, number)
            os.close(old)


def _run(content, feeds, **options):
    try:
        with _silenced():
            return run(content, *feeds, **options)
    except (RuntimeError, ValueError) as error:
        return error


def judge(seed, built, content):
    """Raises AssertionError at a false or missing statement. Gives a count of the verdicts."""
    shapes = {name.removesuffix(":0"): entry.shape for name, entry in built.inputs.items()}
    general, tally = shapewright.infer(content, inputs=shapes), Counter()
    assert not [note for note in general.notes if note.kind in ("bug", "no rule")], general.notes
    choose, numbers = random.Random(seed).choice, np.random.default_rng(seed)

    def feeds_at(sizes):
        dims = ([sizes.get(dim, dim) for dim in shapes[name]] for name in general.inputs)
        return [numbers.normal(size=own).astype("float32") for own in dims]

    running = []
    for at in range(POINTS):
        sizes = {
            name: 1 if name == "batch" and at % 2 else choose(SIZES) for name in built.free_sizes
        }
        outputs = _run(content, feeds_at(sizes))
        broken = [str(r.condition) for r in general.requires if not r.condition.evaluate(sizes)]
        broken += [note.message for note in general.notes if note.kind == "fails"]
        if isinstance(outputs, list):
            assert not broken, f"{sizes} runs, against {broken}"
            for (name, claim), y in zip(general.outputs.items(), outputs, strict=True):
                check_value(f"{name} at {sizes}", claim, y, sizes, exact=False)
            running += [sizes] * all(y.size for y in outputs)
        else:
            assert broken or general.unproven, f"no condition excludes {sizes}: {outputs}"
        tally["runs" if isinstance(outputs, list) else "fails"] += 1
    if running and not built.reads_garbage:
        sizes = min(running, key=lambda own: own.get("batch", 1))
        with TemporaryDirectory() as folder:
            tally.update(_judge_edits(content, shapes, sizes, feeds_at, Path(folder, "out.tflite")))
    return tally


def _require_same(found, wanted, what):
    assert isinstance(found, list), f"{what}: {found}"
    for y, due in zip(found, wanted, strict=True):
        is_close = y.size == due.size and np.allclose(y.ravel(), due.ravel(), 1e-3, 1e-3, True)
        assert is_close, f"{what}: {y.shape} differs from {due.shape}"


def _judge_edits(content, shapes, sizes, feeds_at, path):
    """Fixes the sizes, and then frees the batch again."""
    samples = [feeds_at(sizes), feeds_at(sizes)]
    wanted = [_run(content, feeds) for feeds in samples]
    if not all(isinstance(own, list) for own in wanted):
        return
    fixed = {name: [sizes.get(dim, dim) for dim in dims] for name, dims in shapes.items()}
    if shapewright.infer(content, inputs=fixed).unproven:  # it may read past a tensor
        return
    try:
        shapewright.set_shapes(content, path, inputs=fixed)
        _require_same(_run(path.read_bytes(), samples[0]), wanted[0], f"fixed at {sizes}")
        assert not [f for f in shapewright.check(path).findings if f.severity == "error"], sizes
        yield "fixed"
        if any(dims[0] != 1 for dims in fixed.values()):
            return
        shapewright.set_shapes(path, path, inputs={n: ["batch", *d[1:]] for n, d in fixed.items()})
    except shapewright.ModelError:
        yield "refused"
        return
    _require_same(_run(path.read_bytes(), samples[0]), wanted[0], f"freed at {sizes}")
    both = _run(path.read_bytes(), [*map(np.concatenate, zip(*samples, strict=True))])
    assert isinstance(both, list), f"a batch of 2 at {sizes}: {both}"
    # Where an output has the batch is not known here, so its elements are sorted.
    pairs = zip(both, *wanted, strict=True)
    joined = [np.sort(a if y.size == a.size else np.append(a, b), None) for y, a, b in pairs]
    _require_same([np.sort(y, None) for y in both], joined, f"a batch of 2 at {sizes}")
    yield "batched"


def _work(first, pipe):
    for seed in counting(first):
        built, content = converted(seed)
        try:
            pipe.send((judge(seed, built, content) + Counter(graphs=1) if content else None, None))
        except AssertionError as error:
            pipe.send((Counter(graphs=1, at_fault=1), " ".join(str(error).split())[:300]))


def main(count=1000, first=0):
    """Works in a child, as LiteRT and the converter end the whole process on some graphs."""
    context, tally, seed = multiprocessing.get_context("fork"), Counter(), first
    while tally["graphs"] < count:
        reader, writer = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(seed, writer))
        child.start()
        writer.close()
        try:
            while tally["graphs"] < count:
                verdicts, fault = reader.recv()
                tally.update(verdicts or Counter(not_converted=1))
                if fault is not None:
                    print(f"seed {seed}: {fault}", flush=True)
                seed += 1
                if seed % 100 == 0:
                    print(f"up to seed {seed}: {dict(tally)}", flush=True)
            child.kill()
        except EOFError:
            child.join()
            print(f"seed {seed}: ended with status {child.exitcode}", flush=True)
            tally["crashed_the_runtime" if child.exitcode < 0 else "at_fault"] += 1
            seed += 1
    print(", ".join(f"{name.replace('_', ' ')}: {n:,}" for name, n in tally.items()))
    return tally["at_fault"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
