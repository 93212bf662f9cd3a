"""Holds the formulas and conditions of a TFLite case, and edited models, against LiteRT."""

import copy
import itertools
import random

import numpy as np

import shapewright
from support.tflite_models import run

_MOST_TRIALS = 40


def _feed(tensor, dims):
    if tensor.dtype == "string":
        return np.full(dims, b"a")
    return np.full(dims, "int" not in tensor.dtype, tensor.dtype)


def _value(dim, sizes):
    try:
        return eval(str(dim), {}, sizes)
    except NameError:  # the data decides
        return None


def _with_fixed_sizes(case, given):
    """The model as a converter writes it for the largest sizes that run."""
    content, graph = case.graph.packed(), copy.deepcopy(case.graph)
    requires = shapewright.infer(content, inputs=given).requires
    trials = sorted(_trials(case, given), key=lambda sizes: -sum(sizes.values()))
    sizes = next(s for s in trials if all(_value(r.condition, s) for r in requires))
    result = shapewright.infer(content, inputs=given, dims=sizes)
    for tensor in graph.table.tensors:
        if (found := result.tensors.get(tensor.name)) and found.is_known:
            tensor.shape, tensor.shapeSignature, tensor.hasRank = found.shape, None, True
    return graph.packed()


def _trials(case, given):
    names = sorted({dim for dims in given.values() for dim in dims if isinstance(dim, str)})
    trials = list(itertools.product(case.sizes, repeat=len(names)))
    random.Random(0).shuffle(trials)
    return [dict(zip(names, numbers, strict=True)) for numbers in trials]


def disagreements(case, runner=run, *, resized=False):
    """If it is `resized`, the file has fixed sizes, which some kernels keep."""
    given = {f"x{at}": list(dims) for at, dims in enumerate(case.graph.fed)}
    content = _with_fixed_sizes(case, given) if resized else case.graph.packed()
    result, trials = shapewright.infer(content, inputs=given), _trials(case, given)
    yield from (f"note: {note.message}" for note in result.notes)
    claims = [(all(_value(r.condition, s) for r in result.requires), s) for s in trials]
    by_claim = [[pair for pair in claims if pair[0] == runs] for runs in (True, False)]
    yield from () if by_claim[0] else ["it runs at none of the sizes"]
    for is_accepted, sizes in (pair for own in by_claim for pair in own[: _MOST_TRIALS // 2]):
        pairs = zip(result.inputs.values(), given.values(), strict=True)
        feeds = [_feed(x, [sizes.get(dim, dim) for dim in dims]) for x, dims in pairs]
        try:
            outputs = runner(content, *feeds, strict=not resized)
        except (RuntimeError, ValueError) as error:
            yield from [f"{sizes} fails: {error}"] * is_accepted
            continue
        if not is_accepted:
            yield f"{sizes} runs, and gives {[y.shape for y in outputs]}"
            continue
        # Where the rank depends on the sizes, they must be given.
        is_ranked = all(y.shape is not None for y in result.outputs.values())
        known = result if is_ranked else shapewright.infer(content, inputs=given, dims=sizes)
        for claim, y in zip(known.outputs.values(), outputs, strict=True):
            dims = [_value(dim, sizes) for dim in claim.shape or ()]
            fits = len(dims) == y.ndim and all(
                a in (None, b) for a, b in zip(dims, y.shape, strict=True)
            )
            if claim.shape is None or not fits or claim.dtype not in (y.dtype.name, "string"):
                yield f"{sizes} gives {y.dtype}{list(y.shape)}, not {claim}"


def assert_gives(content, feeds, wanted):
    for xnnpack in (False, True):
        for y, due in zip(run(content, *feeds, xnnpack=xnnpack), wanted, strict=True):
            assert y.shape == due.shape
            np.testing.assert_allclose(y, due, atol=1e-4)


def assert_by_sample(content, graph, *feeds):
    samples = [run(graph.packed(), *(x[at : at + 1] for x in feeds)) for at in range(len(feeds[0]))]
    assert_gives(content, feeds, [*map(np.concatenate, zip(*samples, strict=True))])
