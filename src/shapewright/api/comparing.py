"""Holds an edited model against the original, in the real runtime."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from shapewright.algebra import Symbol, evaluate
from shapewright.analysis.samples import accepted_samples
from shapewright.api.feeds import Data, Feeds, made_up, read_arrays, read_feeds, sizes_fed
from shapewright.api.sources import Opened
from shapewright.api.trials import first_that_runs, wrong_shapes
from shapewright.edits.batch.dims import FRONT, BatchDim
from shapewright.edits.editor import ModelEditor
from shapewright.edits.plan import Plan, Shapes
from shapewright.edits.stages import Stages
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import Request
from shapewright.errors import ModelError, ReadError, RuntimeRefusedError
from shapewright.result.edit import Comparison

_SAMPLES = 3


class _Runnable:
    def __init__(self, opened: Opened, editor: ModelEditor, like: _Runnable | None = None) -> None:
        self.editor, self.inference = editor, editor.infer()
        fetched = list(self.inference.outputs.values())
        self.runner: Any = opened.module("running").Runner(
            editor.document, self.inference, fetched, editor.document.message, like and like.runner
        )

    def run(self, feeds: Feeds) -> dict[str, Any]:
        return dict(self.runner.run({name: feeds[name] for name in self.inference.inputs}))


class Comparer:
    """Each method gives its comparisons, or raises ModelError if an output differs."""

    def __init__(self, opened: Opened, data: Data | None, atol: float, rtol: float) -> None:
        self._opened, self._atol, self._rtol = opened, atol, rtol
        self._data = None if data is None else read_arrays(data)
        self._is_data_used = False
        self._random: set[str] = set()
        self._runtime = opened.module("running").NAME

    def same(self, original: ModelEditor, result: ModelEditor) -> Iterator[Comparison]:
        """For an edit that changes no input."""
        before = _Runnable(self._opened, original)
        after = _Runnable(self._opened, result, before)
        for seed in range(1 if self._data else _SAMPLES):
            sizes, feeds, wanted = self._run_at(before, {}, seed=seed)
            self._find_random(before, feeds, wanted)
            yield self._compared("the original", sizes, self._rerun(after, feeds), wanted)
        self._require_data_used()

    def edit(self, stages: Stages) -> Iterator[Comparison]:
        plan, values = stages.plan, stages.values
        original = _Runnable(self._opened, stages.original)
        result = general = _Runnable(self._opened, stages.editor, original)
        if stages.general is not None:
            stages.general.declare()
            general = _Runnable(self._opened, stages.general, original)
        sizes, feeds, wanted = self._run_at(original, plan.start, values)
        self._find_random(original, feeds, wanted)
        found = self._rerun(general, feeds)
        yield self._compared("the original", sizes, _without_front(found, wanted), wanted)
        if plan.batch is not None:
            yield self._by_sample(original, general, stages, feeds)
        if plan.numbers or plan.resized.keys() - {plan.batch}:
            sizes, feeds, found = self._run_at(result, plan.final, seed=1)
            self._require_declared(result, feeds, found)
            yield Comparison(
                runtime=self._runtime,
                against="its declared shapes",
                sizes=sizes,
                difference=None,
                random=(),
            )
        self._require_data_used()

    def _by_sample(
        self, original: _Runnable, general: _Runnable, stages: Stages, old_feeds: Feeds
    ) -> Comparison:
        plan = stages.plan
        name, axis = next(iter(plan.batch_axes.items()))
        old = (plan.start[name] or ())[axis]
        assert isinstance(old, int)
        sizes, feeds, found = self._run_at(
            general, _with_batch(plan), numbers={str(plan.batch): _SAMPLES * old}
        )
        count = feeds[name].shape[axis] // old
        results = []
        for at in range(count):
            own = {n: np.split(feeds[n], count, axis)[at] for n, axis in plan.batch_axes.items()}
            results.append(self._rerun(original, {**old_feeds, **feeds, **own}))
        dims = {general.inference.outputs[key]: dim for key, dim in stages.batch_dims.items()}
        sample = {**sizes_fed(general.inference, feeds), **sizes}
        wanted = {
            key: _joined([each[key] for each in results], dims[key], sample)
            if key in dims and key not in self._random
            else value
            for key, value in results[0].items()
        }
        return self._compared("each sample alone", sizes, found, wanted)

    def _run_at(
        self,
        model: _Runnable,
        shapes: Shapes,
        values: Mapping[str, Sequence[float]] | None = None,
        numbers: Mapping[str, int] | None = None,
        seed: int = 0,
    ) -> tuple[dict[str, int], Feeds, dict[str, Any]]:
        """On the user's data where it has these shapes, and otherwise on made-up data."""
        given = {
            n: [d if isinstance(d, int) else str(d) for d in s]
            for n, s in shapes.items()
            if s is not None
        }
        given = {n: dims for n, dims in given.items() if n in model.inference.inputs}
        inference = model.editor.infer(Request({}, given, values or {}))
        if self._data is not None and _fits(inference, feeds := self._feeds(inference)):
            self._is_data_used, choices, sample = True, iter([feeds]), sizes_fed(inference, feeds)
        else:
            fixed = model.editor.infer(Request(numbers or {}, given, values or {}))
            samples = [*accepted_samples(fixed)]
            if not samples:
                raise ModelError("No sizes were found to run it at. Give --data.")
            sample = {**(numbers or {}), **samples[seed % len(samples)]}
            choices = made_up(fixed, sample, seed)
        try:
            feeds, results = first_that_runs(model, choices)
        except RuntimeRefusedError as error:
            hint = "" if self._data else " If made-up data is at fault, give --data."
            raise ModelError(f"It does not run for the comparison: {error}{hint}") from None
        return sample, feeds, results

    def _find_random(self, model: _Runnable, feeds: Feeds, first: Mapping[str, Any]) -> None:
        """An output that differs from itself on a second run cannot be compared."""
        second = self._rerun(model, feeds)
        self._random |= {
            name for name in first if _difference(second[name], first[name])[0] > self._atol
        }

    def _feeds(self, inference: Inference) -> Feeds:
        assert self._data is not None
        return read_feeds(self._data, inference, is_strict=False)

    def _require_data_used(self) -> None:
        if self._data is not None and not self._is_data_used:
            raise ReadError("The data has neither the old shapes nor the new ones.")

    def _rerun(self, model: _Runnable, feeds: Feeds) -> dict[str, Any]:
        try:
            return model.run(feeds)
        except RuntimeRefusedError as error:
            raise ModelError(f"The result fails where the original runs: {error}") from None

    def _require_declared(self, model: _Runnable, feeds: Feeds, found: Mapping[str, Any]) -> None:
        if wrong := wrong_shapes(model.inference, found, sizes_fed(model.inference, feeds)):
            raise ModelError(f"The result is not as declared: {wrong[0]}.")

    def _compared(
        self,
        against: str,
        sizes: dict[str, int],
        found: Mapping[str, Any],
        wanted: Mapping[str, Any],
    ) -> Comparison:
        largest = 0.0
        for name in (names := found.keys() & wanted.keys() - self._random):
            difference, scale = _difference(found[name], wanted[name])
            if not difference <= self._atol + self._rtol * scale:
                raise ModelError(
                    f"{name} differs from {against} by {difference:.3g}, where its values "
                    f"reach {scale:.3g}. Nothing was written. --atol and --rtol set the limit."
                )
            largest = max(largest, difference)
        left_out = tuple(sorted(self._random))
        return Comparison(
            runtime=self._runtime,
            against=against,
            sizes=sizes,
            difference=largest if names else None,
            random=left_out,
        )


def _with_batch(plan: Plan) -> Shapes:
    """The old shapes, with the batch free."""
    assert plan.batch is not None
    return {
        name: dims
        and tuple(plan.batch if at == plan.batch_axes.get(name) else n for at, n in enumerate(dims))
        for name, dims in plan.start.items()
    }


def _fits(inference: Inference, feeds: Feeds) -> bool:
    return all(
        x.dims is None
        or (
            x.rank == feeds[name].ndim
            and all(
                isinstance(a, Symbol) or a == b
                for a, b in zip(x.dims, feeds[name].shape, strict=True)
            )
        )
        for name, x in inference.bound.tensors.items()
    )


def _without_front(found: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """An output may have gained a first axis for the batch."""
    return {
        name: y[0] if isinstance(y, np.ndarray) and y.shape == (1, *np.shape(wanted[name])) else y
        for name, y in found.items()
    }


def _joined(samples: Sequence[Any], dim: BatchDim, sizes: Mapping[str, int]) -> Any:
    if dim == FRONT:
        return np.stack(samples)
    shape = samples[0].shape
    lead = prod(shape[: dim.axis]) * evaluate(dim.before, sizes)
    joined = np.concatenate([sample.reshape(lead, -1) for sample in samples], axis=1)
    return joined.reshape([n * len(samples) if at == dim.axis else n for at, n in enumerate(shape)])


def _difference(found: Any, wanted: Any) -> tuple[float, float]:
    """The largest difference, and the largest magnitude that it may be measured against."""
    if isinstance(wanted, list | dict):
        if len(found) != len(wanted):
            return np.inf, 0
        keys = wanted if isinstance(wanted, dict) else range(len(wanted))
        parts = [_difference(found[key], wanted[key]) for key in keys]
        return max((d for d, _ in parts), default=0), max((s for _, s in parts), default=0)
    a, b = np.asarray(found), np.asarray(wanted)
    if a.shape != b.shape or a.dtype.kind not in "fciub":
        return 0 if np.array_equal(a, b) else np.inf, 0
    differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
    difference = np.abs(a[differs].astype(complex) - b[differs]).max(initial=0)
    scale = np.abs(b[np.isfinite(b)]).max(initial=0) if b.dtype.kind in "fc" else 0
    return float(difference), float(scale)
