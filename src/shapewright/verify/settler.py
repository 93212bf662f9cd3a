"""The resolver for `--data`: tries readings in the runtime until the source's outputs come out."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from heapq import heappop, heappush
from itertools import count, product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from shapewright.algebra import Symbol
from shapewright.edits.free.alternatives import UNDECIDED, Alternatives
from shapewright.edits.free.answers import Choices, Ids
from shapewright.edits.free.driver import Attempt, Attempts, Settled
from shapewright.edits.free.questions import Address, Answer, Reading
from shapewright.edits.plan import Plan
from shapewright.engine.inference import Inference
from shapewright.errors import RuntimeRefusedError
from shapewright.verify.feeds import read_feeds
from shapewright.verify.outputs import difference
from shapewright.verify.reference import as_found, outputs_in, without_outputs
from shapewright.verify.runnable import Runnable, Runtime

Group: TypeAlias = Sequence[Answer]  # the alike questions of one id

_BEYOND = "The data is longer than the table, so only a longer export (--like) can give"
_MOST_RUNS = 48  # in search of answers that reproduce the outputs
_MOST_JOINT = 16  # ways to answer the numbers that act on values, up to which all are tried
_CLEARLY = 16  # times the error of the best answers, which is rounding
_ROUNDING = 2e-4  # of the error that is allowed: the least that two runtimes differ by


class _Run(NamedTuple):
    attempt: Attempt
    choices: Choices
    error: float  # 1 is as much as the user allows


class Settler:
    """Gives the answers that the run bears out: with them it reproduces the outputs, and with any
    rival reading it does not."""

    def __init__(
        self, runtime: Runtime, data: Mapping[str, Any], atol: float, rtol: float, *, assume: bool
    ) -> None:
        self._runtime, self._data, self._atol, self._rtol = runtime, data, atol, rtol
        self._assume = assume

    def __call__(self, attempts: Attempts, plan: Plan, base: Inference) -> Settled:
        self._attempts, self._wanted = attempts, outputs_in(self._data, base)
        if not self._wanted:
            return Settled(note=without_outputs(self._data, base))
        self._feeds = read_feeds(self._data, base, is_strict=False)
        sizes = _sizes_of(plan, self._feeds)
        self._first: Runnable | None = None
        first = attempts({})
        if not _groups(first) or not all(group[0].question.readings for group in _groups(first)):
            return Settled()
        if sizes is None:
            return Settled(note="The data has other shapes than the result would take.")
        if all(sizes[size.name] == old for size, old in plan.traced.items()):
            return Settled(note="The data has the model's own sizes, so it shows nothing new.")
        best = self._search(self._run({}, first))
        if best.error > 1:
            alternatives, groups = Alternatives(first.resolution, sizes), _groups(first)
            reasons = [_BEYOND * alternatives.ends_before(group[0]) for group in groups]
            if any(reasons):
                return Settled(reasons=_by_address(groups, reasons))
            return Settled(note="No readings that were tried reproduce the outputs in the data.")
        if self._assume and not best.choices:
            return Settled()
        return self._confirmed(best, sizes)

    def _run(self, choices: Choices, attempt: Attempt | None = None) -> _Run:
        attempt = attempt or self._attempts(choices)
        if attempt.editor is None:
            return _Run(attempt, choices, math.inf)
        model = Runnable(self._runtime, attempt.editor, self._first)
        try:
            found = model.run(self._feeds)
        except RuntimeRefusedError:
            return _Run(attempt, choices, math.inf)
        self._first = self._first or model
        errors = []
        for name, wanted in as_found(self._wanted, found).items():
            largest, scale = difference(found[name], wanted)
            limit = self._atol + self._rtol * scale
            errors.append(largest and (largest / limit if limit else math.inf))
        # A run with other shapes is still nearer than one that fails.
        return _Run(attempt, choices, min(max(errors), 1e30))

    def _search(self, first: _Run) -> _Run:
        """Changes one answer at a time, and goes on from the run that came nearest."""
        order, seen = count(), {_key({})}
        pending, best = [(first.error, next(order), first)], first
        while pending and best.error > 1 and len(seen) < _MOST_RUNS:
            run = heappop(pending)[2]
            for choices in _neighbours(run):
                if _key(choices) in seen or len(seen) >= _MOST_RUNS:
                    continue
                seen.add(_key(choices))
                other = self._run(choices)
                heappush(pending, (other.error, next(order), other))
                best = min(best, other, key=lambda own: own.error)
                if other.error <= 1 or other.error < run.error / 2:
                    heappush(pending, (run.error, next(order), run))
                    break
        return best

    def _confirmed(self, best: _Run, sizes: Mapping[str, int]) -> Settled:
        groups = _groups(best.attempt)
        alternatives = Alternatives(best.attempt.resolution, sizes)
        rivals = [alternatives.rivals(group[0]) for group in groups]
        reasons = [alternatives.reason(group[0]) for group in groups]
        # Where this data cannot do anyway, long tries would only put off the refusal.
        if any(reasons) and not self._assume and sum(len(own) or 1 for own in rivals) > _MOST_JOINT:
            return Settled(reasons=_by_address(groups, reasons))
        limit = min(1.0, _CLEARLY * max(best.error, _ROUNDING))
        for at, group in ((at, group) for at, group in enumerate(groups) if not reasons[at]):
            if not rivals[at]:
                upset = {own.question.address: alternatives.upset(own) for own in group}
                changed = {address: own for address, own in upset.items() if own}
                if changed and self._run({**best.choices, **changed}).error <= limit:
                    reasons[at] = "The outputs in the data do not depend on"
            for rival in rivals[at]:
                other = self._run({**best.choices, **_choice(group, rival)})
                if _CLEARLY * max(other.error, _ROUNDING) < best.error:
                    return self._confirmed(other, sizes)
                solved = other.attempt.resolution
                if other.error <= limit and alternatives.differs(group[0], rival, solved):
                    reasons[at] = alternatives.tie(group[0], rival)
                    break
        for changes in _joint_changes(groups, rivals):
            joint = {
                k: v for at, own in changes.items() for k, v in _choice(groups[at], own).items()
            }
            is_needed = not all(reasons[at] for at in changes)
            if is_needed and self._run({**best.choices, **joint}).error <= limit:
                reasons = [
                    reason or UNDECIDED * (at in changes) for at, reason in enumerate(reasons)
                ]
        settled = (group for group, reason in zip(groups, reasons, strict=True) if not reason)
        choices = {own.question.address: own.reading.key for group in settled for own in group}
        return Settled(choices, _by_address(groups, reasons))


def _joint_changes(
    groups: Sequence[Group], rivals: Sequence[Sequence[Reading]]
) -> Iterator[dict[int, Reading]]:
    """Numbers that act on values may make up for each other, as a product and a quotient do."""
    places = [at for at, group in enumerate(groups) if group[0].question.kind == "number"]
    ways = [[None, *rivals[at]] for at in places]
    for way in product(*ways) if math.prod(map(len, ways)) <= _MOST_JOINT else ():
        if len(changes := {at: own for at, own in zip(places, way, strict=True) if own}) > 1:
            yield changes


def _by_address(groups: Sequence[Group], texts: Sequence[str]) -> dict[Address, str]:
    pairs = zip(groups, texts, strict=True)
    return {own.question.address: text for group, text in pairs if text for own in group}


def _groups(attempt: Attempt) -> list[Group]:
    """The questions that only a convention or the run has answered."""
    ids, groups = Ids(), dict[tuple[str, Hashable], list[Answer]]()
    for answer in attempt.resolution.answers.values():
        if answer.source in ("", "convention", "data"):
            groups.setdefault((ids.of(answer.question)[0], answer.reading.key), []).append(answer)
    return [*groups.values()]


def _choice(group: Group, reading: Reading) -> Choices:
    return {answer.question.address: reading.key for answer in group}


def _neighbours(run: _Run) -> Iterator[Choices]:
    """Each question's likeliest other reading comes before any question's next."""
    found = [
        (rank, at, {**run.choices, **_choice(group, reading)})
        for at, group in enumerate(_groups(run.attempt))
        if group[0].question.address not in run.choices
        for rank, reading in enumerate(group[0].question.others(group[0].reading))
    ]
    return (choices for *_, choices in sorted(found, key=lambda item: item[:2]))


def _key(choices: Choices) -> frozenset[object]:
    return frozenset(choices.items())


def _sizes_of(plan: Plan, feeds: Mapping[str, Any]) -> dict[str, int] | None:
    """None if the feeds do not have the shapes that the edit gives the inputs."""
    sizes: dict[str, int] = {}
    for name, dims in plan.general.items():
        shape = np.shape(feeds.get(name, 0))
        if name not in feeds or (dims is not None and len(dims) != len(shape)):
            return None
        for size, number in zip(dims or (), shape, strict=False):
            wanted = sizes.setdefault(size.name, number) if isinstance(size, Symbol) else size
            if wanted != number:
                return None
    return sizes
