"""The stages of `set`, in order."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING

from shapewright.algebra import Symbol, symbols_of
from shapewright.analysis.accepted import constraints_of
from shapewright.analysis.independence.proof import first_mixing
from shapewright.analysis.verdict import failure_of
from shapewright.edits.batch.dims import FRONT, BatchDim
from shapewright.edits.batch.inputs import find_batch
from shapewright.edits.batch.vmap import add_batch
from shapewright.edits.constant_folding import fold_constants
from shapewright.edits.described import DescribedModel
from shapewright.edits.editor import ModelEditor
from shapewright.edits.fold import fold
from shapewright.edits.free.answers import Choices
from shapewright.edits.free.driver import Attempt, Evidence, Freed, Settled, free_sizes
from shapewright.edits.free.messages import (
    AFTER_MIXING,
    UnusableExportError,
    after_obstacle,
    assumption,
    refusal,
)
from shapewright.edits.load_checks import require_sides_load
from shapewright.edits.patch import Feed, Replace, Rewrite
from shapewright.edits.plan import Plan, plan_of, same_by_name, spelled
from shapewright.edits.premises import solve_without_premises
from shapewright.edits.repair import repair_of
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import Request, Value, bind, resolve_input
from shapewright.errors import ExplainedError, ModelError, ReadError, listed
from shapewright.result.edit import OpenQuestionsError, Question

if TYPE_CHECKING:
    from shapewright.edits.free.like.export import Export


class Stages:
    """Takes one model through the passes that a request needs, and notes what each did.

    `require_runs` refuses sizes that do not run, with an explanation.
    """

    def __init__(self, editor: ModelEditor, require_runs: Callable[[Inference], object]) -> None:
        self.editor, self._require_runs = editor, require_runs
        self.changes: list[str] = []
        self.assumptions: list[str] = []
        self.questions: list[Question] = []
        self.values: Mapping[str, Value] = {}
        self.original: ModelEditor  # cut, and otherwise as it was
        self.batch_dims: dict[str, BatchDim] = {}  # in the outputs
        self.general: ModelEditor | None = None  # before freed sizes got their new numbers
        self.plan: Plan

    def cut(self, starts: Sequence[str], request: Request) -> Request:
        """Gives what is left of the request: all that is about the new inputs."""
        editor = self.editor
        if editor.selection.outputs:
            editor.end_at_outputs()
            self.changes.append(f"Cut the model at {listed(editor.selection.outputs)}")
        if not starts:
            return request
        model = editor.read()
        old = {*model.inputs, *model.defaults, *model.aliases, *bind(model, Request()).names}
        early = _part(request, lambda name: name in old and name not in starts)
        self.set(early, Evidence(), batch=False)
        fold(editor, arithmetic=True)  # so that fixed sizes no longer depend on the old inputs
        self.changes.append(f"Started the model from {listed(editor.start_from(starts))}")
        return _part(request, lambda name: name not in old or name in starts)

    def set(self, request: Request, evidence: Evidence, *, batch: bool) -> None:
        """Afterwards `editor` may be that of another export."""
        before = (
            (self.editor.copy(), [*self.changes], [*self.assumptions]) if evidence.like else None
        )
        try:
            self._set(request, evidence, batch=batch)
        except UnusableExportError as error:
            if not (before and error.is_fuller):
                raise
            model, self.changes, self.assumptions = before
            # An exporter leaves out what does nothing, such as a pad of 0, so the other has more.
            others = list(evidence.like)
            self.editor = others.pop([name for name, _ in others].index(error.export))[1].copy()
            if _interface(self.editor) != _interface(model):
                raise
            # The result would have the other's weights, which must be known to be the model's.
            if DescribedModel(model, model.infer()).has_unread_weights():
                raise
            self.changes.append(f"Edited {error.export}, which has nodes that the model left out")
            try:
                self._set(
                    request, evidence._replace(like=[("the model", model), *others]), batch=batch
                )
            except UnusableExportError:
                raise error from None
            if not self.plan.traced:  # it has the wanted sizes, but was not held against the model
                raise

    def _set(self, request: Request, evidence: Evidence, *, batch: bool) -> None:
        editor = self.editor
        self.original, self.values = editor.copy(), request.values
        base = editor.infer(Request(values=request.values))
        pinned = [resolve_input(base.model, name) for name in request.values]
        described = cache(lambda: DescribedModel(editor, base))
        axes = find_batch(described(), pinned) if batch else {}
        held, changes, assumptions = repair_of(
            base, described, request, axes, assume=evidence.assume
        )
        self.changes += changes
        self.assumptions += assumptions
        self.plan = plan = plan_of(base, request, axes, held)
        self._require_loads(base, _as_request(plan, request))
        self._describe(base, plan, pinned)
        if batch and not plan.batch_axes:
            self.changes.append("Left the batch as it is, since it is free already")
        if pinned:
            editor.pin({name: base.bound.tensors[name] for name in pinned})
        editor.set_inputs(plan.start)
        if plan.traced:
            self._free(plan, evidence, base)
        elif evidence.answers:
            raise ReadError("No size is freed here, so there is no question to answer.")
        elif evidence.like:
            self.changes.append("Left --like aside: this edit raises no question")
        is_batched = plan.general != plan.sample
        fold(editor, arithmetic=bool(pinned) or is_batched or _fixes_sizes(base, plan))
        if is_batched:
            self._add_batch(plan)
        if plan.general != plan.start:
            self._require_free(plan)
        if plan.numbers:
            self.general = editor.copy()
            self._require_loads(base, Request({s.name: n for s, n in plan.numbers.items()}))
            editor.set_inputs(plan.final)
            fold(editor, arithmetic=True)
        if _ends_static(base, plan):
            fold_constants(editor)
        for name, dim in self.batch_dims.items():
            if dim == FRONT:
                self.changes.append(f"Gave {name} a first axis for the batch, as it had none")
            elif dim.before != 1:
                self.changes.append(f"Axis {dim.axis} of {name} has the batch as an inner factor")

    def _describe(self, base: Inference, plan: Plan, pinned: Sequence[str]) -> None:
        for name, x in base.bound.tensors.items():
            new = plan.final[name]
            if name in pinned:
                texts = [
                    str(bool(v)).lower() if x.dtype == "bool" else str(v) for v in x.elements()
                ]
                self.changes.append(f"Pinned {name} to {','.join(texts)}")
            elif new is not None and not same_by_name(x.dims, new):
                old = "an unknown rank" if x.dims is None else list(x.dims)
                self.changes.append(f"Changed {name} from {old} to {list(new)}")
        if plan.batch_axes:
            axes = [f"axis {axis} of {name}" for name, axis in plan.batch_axes.items()]
            self.changes.append(f"Took {listed(axes)} as the batch")

    def _free(self, plan: Plan, evidence: Evidence, base: Inference) -> None:
        editor = self.editor
        names = listed(size.name for size in plan.traced if size not in plan.numbers)
        action = f"free {names}" if names else "change the sizes"
        exports = self._exports(plan, evidence)
        with _refusing(action, after_obstacle(plan, has_answers=bool(evidence.answers))):
            attempts = partial(self._attempt, plan, evidence, exports)
            settled = evidence.settle(attempts, plan, base) if evidence.settle else Settled()
            freed, inference = solve_without_premises(
                editor, plan, (), partial(_freed, evidence, exports, settled, is_attempt=False)
            )
            if (patch := freed.patch) is not None:
                editor.apply(patch, inference)
        self.questions, self.batch_dims = freed.questions, freed.batch_dims
        if patch is None:
            unanswered = [question for question in self.questions if question.answer is None]
            lines = refusal(action, unanswered, plan, freed.reasons, settled.note)
            raise OpenQuestionsError(lines, unanswered)
        editor.set_inputs(plan.sample)
        editor.counts["Rewrote the sizes in {}", "node"] += patch.count(Rewrite, Replace)
        editor.counts["Made the constants of {} anew from the sizes", "node"] += patch.count(Feed)
        self.changes += [
            f"Held the result against {own.name}, at {spelled(own.sizes, plan)}" for own in exports
        ]
        self.assumptions += map(assumption, self.questions)

    def _exports(self, plan: Plan, evidence: Evidence) -> list[Export]:
        if not evidence.like:
            return []
        from shapewright.edits.free.like.preparation import export_of
        from shapewright.edits.free.like.solver import using

        found = []
        for name, editor in evidence.like:
            with using(name):
                found.append(export_of(name, editor, plan, self.values))
        return found

    def _attempt(
        self, plan: Plan, evidence: Evidence, exports: Sequence[Export], choices: Choices
    ) -> Attempt:
        """On a copy, and only as far as a run needs."""
        stages = Stages(editor := self.editor.copy(), self._require_runs)
        freed, inference = solve_without_premises(
            editor, plan, (), partial(_freed, evidence, exports, Settled(choices), is_attempt=True)
        )
        if freed.patch is None:
            return Attempt(freed.resolution, None)
        try:
            editor.apply(freed.patch, inference)
            editor.set_inputs(plan.sample)
            if plan.general != plan.sample:
                fold(editor, arithmetic=True)
                stages._add_batch(plan)
            editor.declare()
        except ModelError:
            if not choices:
                raise
            return Attempt(freed.resolution, None)
        return Attempt(freed.resolution, editor)

    def _add_batch(self, plan: Plan) -> None:
        editor, batch, axes = self.editor, plan.batch, plan.batch_axes
        assert batch is not None
        with _refusing("free the batch", AFTER_MIXING):
            (patch, self.batch_dims), inference = solve_without_premises(
                editor, plan, axes, lambda model, _: add_batch(model, batch, axes)
            )
            editor.apply(patch, inference)
        editor.set_inputs(plan.general)
        editor.counts["Rewrote {} for the batch", "node"] += patch.count(Feed, Rewrite, Replace)

    def _require_free(self, plan: Plan) -> None:
        """Inference knows nothing of the edit, so it is a second opinion on the result."""
        inference = self.editor.infer()
        batch = inference.bound.names.get(str(plan.batch))
        limits = (
            constraint
            for constraint in constraints_of(inference)
            if symbols_of(constraint.condition) == {batch}
        )
        if failure := failure_of(inference) or next(
            (constraint.source for constraint in limits), None
        ):
            text = f"Cannot free the sizes: {failure.site.name} then {failure.text}."
            raise ExplainedError([text, after_obstacle(plan, has_answers=bool(self.questions))])
        # An old batch above 1 was freed as a size, which does not show that samples stay apart.
        if plan.batch in plan.traced and isinstance(batch, Symbol):
            operators = self.editor.batch_operators()
            if mixing := first_mixing(inference, batch, operators):
                raise ExplainedError([f"Cannot free the batch: {mixing}.", AFTER_MIXING])

    def _require_loads(self, base: Inference, request: Request) -> None:
        inference = self.editor.infer(request)
        self._require_runs(inference)
        self.editor.require_loads(inference)
        require_sides_load(base, inference)


def _interface(editor: ModelEditor) -> tuple[list[str], list[str]]:
    inference = editor.infer()
    return [*inference.inputs], [*inference.outputs]


def _part(request: Request, is_wanted: Callable[[str], bool]) -> Request:
    return Request(
        {name: size for name, size in request.dims.items() if is_wanted(name)},
        {name: dims for name, dims in request.inputs.items() if is_wanted(name)},
        {name: value for name, value in request.values.items() if is_wanted(name)},
        {name: text for name, text in request.relations.items() if is_wanted(name)},
    )


def _fixes_sizes(base: Inference, plan: Plan) -> bool:
    return any(
        isinstance(new, int) and (x.dims is None or x.dims[axis] != new)
        for name, x in base.bound.tensors.items()
        for axis, new in enumerate(plan.start[name] or ())
    )


def _ends_static(base: Inference, plan: Plan) -> bool:
    """Whether the edit gives numbers to sizes, and leaves none free."""
    shapes = plan.final.values()
    is_fixed = all(dims is not None and not symbols_of(*dims) for dims in shapes)
    return is_fixed and (bool(plan.numbers) or _fixes_sizes(base, plan))


def _as_request(plan: Plan, request: Request) -> Request:
    shapes = {
        name: [size if isinstance(size, int) else str(size) for size in dims]
        for name, dims in plan.start.items()
        if dims is not None
    }
    return Request({}, shapes, request.values)


def _freed(
    evidence: Evidence,
    exports: Sequence[Export],
    settled: Settled,
    model: DescribedModel,
    plan: Plan,
    *,
    is_attempt: bool,
) -> Freed:
    return free_sizes(model, plan, evidence, exports, settled, is_attempt=is_attempt)


@contextmanager
def _refusing(action: str, step: str) -> Iterator[None]:
    """A refusal that explains itself has its own next step."""
    try:
        yield
    except ExplainedError:
        raise
    except ModelError as error:
        raise ExplainedError([f"Cannot {action}: {str(error).rstrip('.')}.", step]) from None
