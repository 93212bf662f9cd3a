"""Holds an edited model against the original, in the real runtime."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from math import prod
from typing import Any

import numpy as np

from shapewright.algebra import Symbol, evaluate, symbols_of
from shapewright.analysis.samples import accepted_samples
from shapewright.edits.batch.dims import FRONT, BatchDim
from shapewright.edits.editor import ModelEditor
from shapewright.edits.plan import Plan, Shapes
from shapewright.edits.stages import Stages
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import Request
from shapewright.errors import ExplainedError, ModelError, ReadError, RuntimeRefusedError
from shapewright.result.edit import Comparison
from shapewright.verify.feeds import Data, Feeds, made_up, read_arrays, read_feeds, sizes_fed
from shapewright.verify.outputs import difference, form_of
from shapewright.verify.reference import as_found, outputs_in
from shapewright.verify.runnable import Outputs, Runnable, Runtime
from shapewright.verify.trials import first_that_runs, wrong_shapes

_MOST_RERUNS = 8
_SAMPLES = 3
_AFTER_DIFFERENCE = (
    "If the data is from the same weights, give other answers (--answer), or an export at "
    "other sizes (--like)."
)


class Comparer:
    """Runs a model before and after an edit.

    Each method gives its comparisons, or raises ModelError if an output differs.
    """

    def __init__(self, runtime: Runtime, data: Data | None, atol: float, rtol: float) -> None:
        self._runtime, self._atol, self._rtol = runtime, atol, rtol
        self._data = None if data is None else read_arrays(data)
        self._is_data_used = False
        self._random: set[str] = set()
        self._shapeless: set[str] = set()  # those of them whose very shapes are random

    def same(self, original: ModelEditor, result: ModelEditor) -> Iterator[Comparison]:
        """For an edit that changes no input."""
        before = Runnable(self._runtime, original)
        after = Runnable(self._runtime, result, before)
        for seed in range(1 if self._data else _SAMPLES):
            sizes, feeds, wanted = self._run_at(before, {}, seed=seed)
            self._find_random(before, feeds, wanted)
            found = self._rerun(after, feeds)
            yield self._compared("the original", sizes, found, wanted)
            self._require_as_user(after, feeds, found, before, feeds)
        yield from self._as_source(after)
        self._require_data_used()

    def edit(self, stages: Stages) -> Iterator[Comparison]:
        plan, values = stages.plan, stages.values
        original = Runnable(self._runtime, stages.original)
        result = general = Runnable(self._runtime, stages.editor, original)
        if stages.general is not None:
            stages.general.declare()
            general = Runnable(self._runtime, stages.general, original)
        sizes, feeds, wanted = self._run_at(original, plan.start, values)
        self._find_random(original, feeds, wanted)
        found = self._rerun(general, feeds)
        yield self._compared(
            "the original", sizes, _without_front(found, stages.batch_dims), wanted
        )
        if general is result:
            self._require_as_user(result, feeds, found, original, feeds)
        old_feeds = feeds
        if plan.batch is not None:
            yield self._by_sample(original, general, stages, feeds)
        if plan.numbers or plan.traced.keys() - {plan.batch}:
            sizes, feeds, found = self._run_at(result, plan.final, seed=1)
            self._require_declared(result, feeds, found)
            self._require_as_user(result, feeds, found, original, old_feeds)
            if general is not result:
                self._compared("the model at free sizes", sizes, found, self._rerun(general, feeds))
            yield Comparison(
                runtime=self._runtime.NAME,
                against="its declared shapes",
                sizes=sizes,
                difference=None,
                random=(),
            )
        yield from self._as_source(result, general)
        self._require_data_used()

    def _as_source(self, *models: Runnable) -> Iterator[Comparison]:
        """Against the outputs in the data, on the first of these models that takes its inputs."""
        wanted = outputs_in(self._data or {}, models[0].inference)
        for model in models if wanted else ():
            if _fits(model.inference, feeds := self._feeds(model.inference)):
                self._is_data_used, found = True, self._rerun(model, feeds)
                sizes = sizes_fed(models[0].inference, feeds)
                wanted = as_found(wanted, found)
                try:
                    yield self._compared("the source's outputs", sizes, found, wanted)
                except ModelError as error:
                    raise ExplainedError([str(error), _AFTER_DIFFERENCE]) from None
                return

    def _by_sample(
        self, original: Runnable, general: Runnable, stages: Stages, old_feeds: Feeds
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
        sample = {**sizes_fed(general.inference, feeds), **sizes}
        joined = {
            key: _joined(key, [each[key] for each in results], dim, sample)
            for key, dim in stages.batch_dims.items()
            if key in results[0] and key not in self._shapeless
        }
        # An output without the batch is shared, so it must be what every sample gives.
        comparisons = [
            self._compared("each sample alone", sizes, found, each | joined) for each in results
        ]
        self._require_as_user(general, feeds, found, original, old_feeds)
        return max(comparisons, key=lambda comparison: comparison.difference or 0)

    def _require_as_user(
        self, model: Runnable, feeds: Feeds, plain: Outputs, original: Runnable, old_feeds: Feeds
    ) -> None:
        """Loaded as users load it, the result must give the same, as far as the original does."""
        against = f"its run without {self._runtime.NAME}'s default options"
        try:
            self._compared(against, {}, self._rerun(model.as_user, feeds), plain)
        except ModelError:
            try:
                before, wanted = original.as_user.run(old_feeds), original.run(old_feeds)
            except RuntimeRefusedError:
                return
            # Fused kernels round otherwise, above all in a quantised model.
            rough = {name for name in wanted if self._excess(before[name], wanted[name])}
            self._compared(against, {}, self._rerun(model.as_user, feeds), plain, rough)

    def _run_at(
        self,
        model: Runnable,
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

    def _find_random(self, model: Runnable, feeds: Feeds, first: Mapping[str, Any]) -> None:
        """An output that differs from itself on another run cannot be compared."""
        for _ in range(_MOST_RERUNS):
            again = self._rerun(model, feeds)
            self._random |= {n for n in first if difference(again[n], first[n])[0] > self._atol}
            self._shapeless |= {n for n in first if form_of(again[n]) != form_of(first[n])}
            # A random length, as of speech, often comes out the same twice.
            if not any(
                _has_unknown_size(model.inference, n) for n in first.keys() - self._shapeless
            ):
                break

    def _feeds(self, inference: Inference) -> Feeds:
        assert self._data is not None
        return read_feeds(self._data, inference, is_strict=False)

    def _require_data_used(self) -> None:
        if self._data is not None and not self._is_data_used:
            raise ReadError("The data has neither the old shapes nor the new ones.")

    def _rerun(self, model: Runnable, feeds: Feeds) -> dict[str, Any]:
        try:
            return model.run(feeds)
        except RuntimeRefusedError as error:
            raise ModelError(f"The result fails where the original runs: {error}") from None

    def _require_declared(self, model: Runnable, feeds: Feeds, found: Mapping[str, Any]) -> None:
        tensors = {model.inference.outputs[key]: y for key, y in found.items()}
        if wrong := wrong_shapes(model.inference, tensors, sizes_fed(model.inference, feeds)):
            raise ModelError(f"The result is not as declared: {wrong[0]}.")

    def _excess(self, found: Any, wanted: Any) -> str:
        """By how much they differ, or "" if that is within the limit."""
        largest, scale = difference(found, wanted)
        is_close = largest <= self._atol + self._rtol * scale
        return "" if is_close else f"by {largest:.3g}, where its values reach {scale:.3g}"

    def _compared(
        self,
        against: str,
        sizes: dict[str, int],
        found: Mapping[str, Any],
        wanted: Mapping[str, Any],
        rough: Set[str] = frozenset(),
    ) -> Comparison:
        """Of outputs that are random or `rough`, only the shapes count."""
        if missing := [name for name in wanted if name not in found]:
            raise ModelError(f"The result lacks the output {missing[0]}. Nothing was written.")
        for name in (name for name in wanted if name not in self._shapeless):
            if (form := form_of(found[name])) != (due := form_of(wanted[name])):
                raise ModelError(
                    f"{name} differs from {against}: it is {form}, not {due}. Nothing was written."
                )
        names = [name for name in wanted if name not in self._random and name not in rough]
        for name in names:
            if excess := self._excess(found[name], wanted[name]):
                raise ModelError(
                    f"{name} differs from {against} {excess}. Nothing was written. "
                    "--atol and --rtol set the limit."
                )
        largest = max((difference(found[name], wanted[name])[0] for name in names), default=None)
        left_out = tuple(sorted(self._random))
        return Comparison(
            runtime=self._runtime.NAME,
            against=against,
            sizes=sizes,
            difference=largest,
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


def _without_front(found: Outputs, dims: Mapping[str, BatchDim]) -> Outputs:
    """An output may have gained a first axis for the batch."""

    def first(y: Any) -> Any:
        if isinstance(y, list):
            return [*map(first, y)]
        return y[0] if np.shape(y)[:1] == (1,) else y

    return {name: first(y) if dims.get(name) == FRONT else y for name, y in found.items()}


def _joined(name: str, samples: Sequence[Any], dim: BatchDim, sizes: Mapping[str, int]) -> Any:
    if len(forms := dict.fromkeys(map(form_of, samples))) > 1:
        raise ModelError(f"{name} has no one shape for all samples: {' or '.join(forms)}.")
    if isinstance(samples[0], list):
        return [_joined(name, items, dim, sizes) for items in zip(*samples, strict=True)]
    if dim == FRONT:
        return np.stack(samples)
    shape = samples[0].shape
    lead = prod(shape[: dim.axis]) * evaluate(dim.before, sizes)
    rows = [sample.reshape(lead, sample.size // max(lead, 1)) for sample in samples]
    whole = [n * len(samples) if at == dim.axis else n for at, n in enumerate(shape)]
    return np.concatenate(rows, axis=1).reshape(whole)


def _has_unknown_size(inference: Inference, output: str) -> bool:
    dims = inference.frame[inference.outputs[output]].dims
    return not all(size.is_input for size in symbols_of(*dims or ()))
