"""The pass that frees sizes within a sample."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from shapewright.algebra import product
from shapewright.edits.batch.dims import BatchDim
from shapewright.edits.described import DescribedModel
from shapewright.edits.editor import ModelEditor
from shapewright.edits.free.answers import Choices, Ids, chosen_answer, given_answer
from shapewright.edits.free.messages import mismatch
from shapewright.edits.free.patches import patch_of
from shapewright.edits.free.propagation import Propagation
from shapewright.edits.free.questions import Address, Answer
from shapewright.edits.free.resolution import (
    ANSWER,
    IDIOM,
    Resolution,
    Resolver,
    conventional,
    resolve,
)
from shapewright.edits.free.rules import flow, shapes, slices, windows
from shapewright.edits.free.system import System
from shapewright.edits.patch import Patch
from shapewright.edits.plan import Plan
from shapewright.engine.inference import Inference
from shapewright.errors import ExplainedError, ModelError, ReadError
from shapewright.result.edit import Question

if TYPE_CHECKING:
    from shapewright.edits.free.like.export import Export

RULES = {**shapes.RULES, **slices.RULES, **windows.RULES, **flow.RULES}


class Attempt(NamedTuple):
    """The edit with some answers, and the likeliest readings for the rest."""

    resolution: Resolution
    editor: ModelEditor | None  # None if these answers give no model


class Settled(NamedTuple):
    """What runs on the user's data have shown."""

    choices: Choices = MappingProxyType({})
    reasons: Mapping[Address, str] = {}  # why a question stays open; its id ends the sentence
    note: str = ""  # why they all do


Attempts: TypeAlias = Callable[[Choices], Attempt]


class Evidence(NamedTuple):
    """What the user offers to settle questions with."""

    answers: Mapping[str, str] = {}
    assume: bool = False
    like: Sequence[tuple[str, ModelEditor]] = ()  # other exports, with the names of their files
    settle: Callable[[Attempts, Plan, Inference], Settled] | None = None


class Freed(NamedTuple):
    patch: Patch | None  # None while questions are open, or the resolution has an obstacle
    resolution: Resolution
    questions: list[Question]  # those that no equation or idiom settles
    reasons: dict[str, str]  # by the id of an open question
    batch_dims: dict[str, BatchDim]  # in the outputs, if a batch was among the sizes


def free_sizes(
    model: DescribedModel,
    plan: Plan,
    evidence: Evidence,
    exports: Sequence[Export],
    settled: Settled,
    *,
    is_attempt: bool = False,
) -> Freed:
    """An attempt makes do with the likeliest reading of each open question."""
    solve, ids = _solver(model, plan, exports), Ids()
    resolvers: dict[str, Resolver] = {"convention": conventional} if evidence.assume else {}
    given: dict[str, Resolver] = {}
    if evidence.answers:
        given[ANSWER] = partial(given_answer, ids, evidence.answers, plan.traced)
    if settled.choices:
        given["data"] = partial(chosen_answer, settled.choices)
    if evidence.answers or (given and not is_attempt):
        # The ids come from a run without the user's answers, so that no answer moves them.
        _records(solve(resolvers), ids)
    resolution = solve(given | resolvers)
    questions = _records(resolution, ids)
    for name in evidence.answers:
        if name not in ids:
            known = (
                f"They are q1 to q{len(ids)}"
                if len(ids) > 1
                else f"There is {'only q1' if ids else 'none'}"
            )
            raise ReadError(f"There is no question {name}. {known}.")
    blocking = [own for own in resolution.open if not (is_attempt and own.question.readings)]
    if blocking:
        found = ((own, settled.reasons.get(own.question.address) or own.reason) for own in blocking)
        reasons = {ids.of(own.question)[0]: reason for own, reason in found if reason}
        return Freed(None, resolution, questions, reasons, {})
    try:
        if resolution.export:
            raise ExplainedError(mismatch(resolution.export, resolution.obstacle, questions))
        if resolution.obstacle:
            raise ModelError(resolution.obstacle)
        patch = patch_of(resolution)
    except ModelError:
        if is_attempt:
            return Freed(None, resolution, questions, {}, {})
        raise
    return Freed(patch, resolution, questions, {}, _batch_dims(resolution))


def _solver(
    model: DescribedModel, plan: Plan, exports: Sequence[Export]
) -> Callable[[Mapping[str, Resolver]], Resolution]:
    if not exports:
        return partial(resolve, _propagate(model, plan, ()))
    from shapewright.edits.free.like.solver import LikeSolver

    return LikeSolver(model, plan, exports, _propagate)


def _propagate(model: DescribedModel, plan: Plan, loose: Collection[Address]) -> System:
    return Propagation(model, plan, RULES, loose).run()


def _records(resolution: Resolution, ids: Ids) -> list[Question]:
    groups: dict[tuple[str, Hashable, str], list[Answer]] = {}
    for answer in resolution.answers.values():
        if answer.source != IDIOM:
            chosen = answer.reading.key if answer.source else None
            groups.setdefault((ids.of(answer.question)[0], chosen, answer.source), []).append(
                answer
            )
    return [_record(name, alike) for (name, _, _), alike in groups.items()]


def _record(name: str, alike: list[Answer]) -> Question:
    question, reading, source, _ = alike[0]
    return Question(
        id=name,
        nodes=tuple(answer.question.address.node for answer in alike),
        op=question.op,
        subject=question.subject,
        traced=question.traced,
        readings=tuple(own.text for own in question.readings),
        answer=reading.text if source else None,
        source=source or None,
        convention=reading.convention or None,
        by_convention=reading.text if reading.convention else None,
    )


def _batch_dims(resolution: Resolution) -> dict[str, BatchDim]:
    solution, found = resolution.solution, {}
    system = solution.system
    for key, name in system.model.inference.outputs.items():
        value = system.values.get(name)
        for at, axis in enumerate((value and value.axes) or ()):
            sizes = [solution.value(factor.new) for factor in axis]
            if system.plan.batch in sizes:
                found[key] = BatchDim(at, product(sizes[: sizes.index(system.plan.batch)]))
    return found
