"""The pass that frees sizes within a sample."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from shapewright.algebra import product
from shapewright.edits.batch.dims import BatchDim
from shapewright.edits.described import DescribedModel
from shapewright.edits.free.answers import Ids, given_answer
from shapewright.edits.free.patches import patch_of
from shapewright.edits.free.propagation import Propagation
from shapewright.edits.free.questions import Answer
from shapewright.edits.free.resolution import IDIOM, Resolution, Resolver, conventional, resolve
from shapewright.edits.free.rules import flow, shapes, slices, windows
from shapewright.edits.patch import Patch
from shapewright.edits.plan import Plan
from shapewright.errors import ModelError, ReadError
from shapewright.result.edit import Question

RULES = {**shapes.RULES, **slices.RULES, **windows.RULES, **flow.RULES}


class Evidence(NamedTuple):
    """What the user offers to settle questions with."""

    answers: Mapping[str, str] = {}
    assume: bool = False


class Freed(NamedTuple):
    patch: Patch | None  # None while questions are open
    questions: list[Question]  # those that no equation or idiom settles
    batch_dims: dict[str, BatchDim]  # in the outputs, if a batch was among the sizes


def free_sizes(model: DescribedModel, plan: Plan, evidence: Evidence) -> Freed:
    system, ids = Propagation(model, plan, RULES).run(), Ids()
    resolvers: dict[str, Resolver] = {"convention": conventional} if evidence.assume else {}
    resolution = resolve(system, resolvers)
    # The ids come from a run without the user's answers, so that no answer moves them.
    questions = _records(resolution, ids)
    if evidence.answers:
        user = partial(given_answer, ids, evidence.answers, plan.resized)
        resolution = resolve(system, {"answer": user, **resolvers})
        questions = _records(resolution, ids)
    for name in evidence.answers:
        if name not in ids:
            known = (
                f"They are q1 to q{len(ids)}"
                if len(ids) > 1
                else f"There is {'only q1' if ids else 'none'}"
            )
            raise ReadError(f"There is no question {name}. {known}.")
    if resolution.open:
        return Freed(None, questions, {})
    if resolution.obstacle:
        raise ModelError(resolution.obstacle)
    return Freed(patch_of(resolution), questions, _batch_dims(resolution))


def _records(resolution: Resolution, ids: Ids) -> list[Question]:
    groups: dict[tuple[str, str, str], list[Answer]] = {}
    for answer in resolution.answers.values():
        if answer.source != IDIOM:
            chosen = answer.reading.text if answer.source else ""
            groups.setdefault((ids.of(answer.question)[0], chosen, answer.source), []).append(
                answer
            )
    return [_record(name, alike) for (name, _, _), alike in groups.items()]


def _record(name: str, alike: list[Answer]) -> Question:
    question, reading, source = alike[0]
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
