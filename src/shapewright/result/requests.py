"""Judges a server's requests by what a model accepts."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from threading import RLock
from typing import Any, TypeVar

from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import resolve_input
from shapewright.errors import ReadError, listed
from shapewright.result.records import Record
from shapewright.result.request_rules import (
    Feed,
    Layout,
    Plan,
    RefusedError,
    Rules,
    fault_in_elements,
)

_T = TypeVar("_T")
ALGEBRA_LOCK = RLock()  # Facts and normal forms are memoised as they are used.
_MOST_PLANS, _MOST_LAYOUTS = 4096, 64
_SHAPE_AND_DTYPE = operator.attrgetter("shape", "dtype")


class Verdict(Record):
    """Whether a model accepts a request. It is false if the run would fail."""

    ok: bool
    reason: str | None  # None if it is accepted

    def __bool__(self) -> bool:
        return self.ok


_ACCEPTED = Verdict(ok=True, reason=None)


class Gate:
    """Remembers each combination of shapes and dtypes, so that most requests are one look-up.

    Threads share it: an entry is made whole before it is stored, and never changes.
    """

    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        self._plans: dict[Hashable, Plan | str] = {}
        self._layouts: dict[Hashable, Layout | str] = {}
        self._variants: dict[Hashable, Rules | str] = {}

    def accepts(self, feeds: Mapping[str, Any]) -> Verdict:
        arrays: Iterable[Any] = feeds.values()
        try:
            try:
                key = (*feeds, *map(_SHAPE_AND_DTYPE, arrays))
                plan = self._plans.get(key)
            except (AttributeError, TypeError):  # some are shapes, or arrays of another library
                arrays = [*map(_feed, feeds, arrays)]
                key = tuple(arrays)
                plan = self._plans.get(key)
            if plan is None:
                plan = _remembered(self._plans, key, self._plan(feeds, arrays), _MOST_PLANS)
        except RefusedError as refusal:
            plan = str(refusal)
        reason = plan if isinstance(plan, str) else fault_in_elements(plan, feeds)
        return _ACCEPTED if reason is None else Verdict(ok=False, reason=reason)

    def _plan(self, feeds: Mapping[str, Any], arrays: Iterable[Any]) -> Plan | str:
        shapes = [x.shape for x in arrays]
        zeros = [(at, *(n == 0 for n in shape)) for at, shape in enumerate(shapes) if 0 in shape]
        kinds = map(type, feeds.values())
        key = (*feeds, *kinds, *[x.dtype for x in arrays], *map(len, shapes), *zeros)
        if (layout := self._layouts.get(key)) is None:
            try:
                named = self._named([*map(_feed, feeds, feeds.values())])
                layout = Layout(self._rules_for(named), named)
            except RefusedError as refusal:
                layout = str(refusal)
            _remembered(self._layouts, key, layout, _MOST_LAYOUTS)
        return layout if isinstance(layout, str) else layout.plan(shapes)

    def _named(self, feeds: Sequence[Feed]) -> dict[str, Feed]:
        model, declared = self._inference.model, self._inference.bound.declared
        named: dict[str, Feed] = {}
        for feed in feeds:
            if feed.key in model.idle_inputs and feed.key not in model.aliases:
                named[feed.key] = feed
                continue
            try:
                name = feed.key if feed.key in declared else resolve_input(model, feed.key or " ")
            except ReadError as error:
                raise RefusedError(str(error)) from None
            if named.setdefault(name, feed) is not feed:
                raise RefusedError(f"The input {name} is fed twice.")
        required = (name for name, d in declared.items() if "optional" not in d.kind)
        if missing := [n for n in required if n not in named and n not in model.idle_inputs]:
            raise RefusedError(f"The request lacks {listed(missing)}.")
        return named

    def _rules_for(self, feeds: Mapping[str, Feed]) -> Rules:
        """Where a request is outside the premises, the model is inferred again for its kind."""
        inference = self._inference
        tensors, declared = inference.bound.tensors, inference.bound.declared
        ranks: list[tuple[str, tuple[int | None, ...]]] = []
        empty: set[str] = set()
        for name, feed in feeds.items():
            if name in inference.model.idle_inputs and name not in tensors:
                continue
            if name not in tensors:  # it has a default
                own = inference.model.defaults[name].dims
                own = (None,) * len(feed.shape) if own is None else own
                ranks.append((name, tuple(n if isinstance(n, int) else None for n in own)))
            elif declared[name].kind != "tensor":
                continue
            elif (dims := tensors[name].dims) is None:
                ranks.append((name, (None,) * len(feed.shape)))
            elif 0 in feed.shape:
                pairs = zip(dims, feed.shape, strict=False)
                empty |= {str(s) for s, n in pairs if n == 0 and s in inference.nonempty}
        may_be_empty = any(0 in feeds[name].shape for name, _ in ranks)
        key = frozenset(ranks), frozenset(empty), may_be_empty
        if (rules := self._variants.get(key)) is None:
            with ALGEBRA_LOCK:
                try:
                    if ranks or empty:
                        inference = _varied(inference, dict(ranks), empty, may_be_empty)
                    rules = Rules(inference, sorted(empty))
                except (ReadError, RefusedError) as refusal:
                    rules = str(refusal)
            _remembered(self._variants, key, rules, _MOST_LAYOUTS)
        if isinstance(rules, str):
            raise RefusedError(rules)
        return rules


def _remembered(memory: dict[Hashable, _T], key: Hashable, value: _T, most: int) -> _T:
    if len(memory) >= most:
        memory.clear()
    memory[key] = value
    return value


def _varied(
    inference: Inference,
    shapes: Mapping[str, Sequence[int | None]],
    empty: set[str],
    may_be_empty: bool,
) -> Inference:
    model, request = inference.model, inference.request
    inputs = {resolve_input(model, name): dims for name, dims in request.inputs.items()}
    dims = {**request.dims, **dict.fromkeys(empty, 0)}
    request = request._replace(dims=dims, inputs={**inputs, **shapes})
    return infer_model(model, request, allow_empty=may_be_empty)


def _feed(name: str, x: Any) -> Feed:
    """An array of any library, a number, or a shape."""
    try:
        if hasattr(x, "shape") and hasattr(x, "dtype"):
            return Feed(name, _shape(x.shape), _dtype_name(x.dtype), hasattr(x, "ravel"))
        if isinstance(x, Real):
            return Feed(name, (), None, True)
        if isinstance(x, list | tuple) and x and hasattr(x[0], "shape") and x[0].shape:
            return Feed(name, (len(x),), None, False)  # the tensors of a sequence
        return Feed(name, _shape(x), None, False)
    except (TypeError, ValueError):
        raise RefusedError(f"{name} is neither an array nor a shape of whole numbers.") from None


def _shape(sizes: Any) -> tuple[int, ...]:
    shape = tuple(map(operator.index, sizes))
    if isinstance(sizes, str | bytes) or min(shape, default=0) < 0:
        raise ValueError
    return shape


@lru_cache(256)
def _dtype_name(dtype: Any) -> str:
    """NumPy's and TensorFlow's have a name, and PyTorch's print as `torch.int64`."""
    if getattr(dtype, "kind", "") in ("O", "S", "U", "T"):
        return "string"
    return str(getattr(dtype, "name", dtype)).rpartition(".")[2]
