"""Holds every inferred shape against runs in the real runtime."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from shapewright.algebra import Size, evaluate
from shapewright.analysis.samples import accepted_samples, fed_values
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.simplification import simplified
from shapewright.errors import RuntimeRefusedError
from shapewright.files.model_file import ModelFile
from shapewright.graph.tensor import Tensor
from shapewright.result.check import Trial
from shapewright.verify.feeds import Data, Feeds, made_up, read_feeds, sizes_fed
from shapewright.verify.runnable import Runner, Runtime

_TRIALS = 3


def run_trials(
    running: Runtime, document: ModelFile, inference: Inference, data: Data | None
) -> Iterator[Trial]:
    if inference.request.data_sizes:  # In a run, the data decides them after all.
        plain = infer_model(inference.model, inference.request._replace(data_sizes=()))
        inference = plain._replace(bound=inference.bound)
    if data is not None:
        feeds = read_feeds(data, inference)
        plans: list[tuple[dict[str, int], Iterable[Feeds]]] = [
            (sizes_fed(inference, feeds), [feeds])
        ]
    else:
        # Sizes that are known to fail are tried too, so that nobody need take our word for it.
        ones = {size.name: 1 for size in (*inference.bound.free, *fed_values(inference))}
        samples = [*islice(accepted_samples(inference), _TRIALS)] or [ones]
        plans = [(sample, made_up(inference, sample)) for sample in samples]
    runner: Runner | None = None
    for sample, choices in plans:
        try:
            runner = runner or running.Runner(document, inference, running.fetchable(inference))
            results, error = first_that_runs(runner, choices)[1], None
        except RuntimeRefusedError as refusal:
            results, error = {}, str(refusal)
        yield Trial(
            runtime=running.NAME,
            sizes=sample,
            compared=len(results),
            wrong=wrong_shapes(inference, results, sample),
            error=error,
        )
        if runner is None:
            return


def first_that_runs(runner: Runner, choices: Iterable[Feeds]) -> tuple[Feeds, dict[str, Any]]:
    refusals = []
    for feeds in choices:
        try:
            return feeds, runner.run(feeds)
        except RuntimeRefusedError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def wrong_shapes(
    inference: Inference, results: Mapping[str, Any], sample: Mapping[str, int]
) -> tuple[str, ...]:
    arrays = {name: y for name, y in results.items() if isinstance(y, np.ndarray | np.generic)}
    claims = {name: simplified(inference.frame[name], inference.scope.facts) for name in arrays}
    return tuple(
        f"{name} is {y.dtype}{list(y.shape)}, not {x.dtype}{list(x.dims or ())}"
        for name, y in arrays.items()
        if _contradicts(x := claims[name], y, sample)
    )


def _contradicts(claim: Tensor, array: Any, sample: Mapping[str, int]) -> bool:
    if claim.dtype and hasattr(np, claim.dtype) and array.dtype.name != claim.dtype:
        return True
    if claim.dims is None:
        return False
    sizes = [_number(size, sample) for size in claim.dims]
    return len(sizes) != array.ndim or any(
        a not in (None, b) for a, b in zip(sizes, array.shape, strict=True)
    )


def _number(size: Size, sample: Mapping[str, int]) -> int | None:
    with suppress(KeyError):
        return evaluate(size, sample)
    return None
