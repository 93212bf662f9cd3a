"""The stages of `set`, in order."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from shapewright.algebra import symbols_of
from shapewright.analysis.accepted import needs_of
from shapewright.analysis.dataflow import Dataflow
from shapewright.analysis.verdict import failure_of, live_frames
from shapewright.edits.batch_axes import find_batch
from shapewright.edits.draft import Draft
from shapewright.edits.places import FRONT, Place
from shapewright.edits.plan import Plan, plan_of
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import Request, Value, bind, listed, resolve_input
from shapewright.errors import ExplainedError, ModelError
from shapewright.graph.records import Requirement, Site

_MOST_DOUBTS = 6


class Editor:
    """`require_runs` refuses sizes that do not run, with an explanation."""

    def __init__(self, draft: Draft, require_runs: Callable[[Inference], object]) -> None:
        self.draft, self._require_runs = draft, require_runs
        self.changes: list[str] = []
        self.assumptions: list[str] = []
        self.values: Mapping[str, Value] = {}
        self.original: Draft  # cut, and otherwise as it was
        self.places: dict[str, Place] = {}  # of the batch, in the outputs
        self.general: Draft | None = None  # before freed sizes got their new numbers
        self.plan: Plan

    def cut(self, starts: Sequence[str], request: Request) -> Request:
        """Gives what is left of the request: all that is about the new inputs."""
        draft = self.draft
        if draft.selection.outputs:
            draft.end_at_outputs()
            self.changes.append(f"Cut the model at {listed(draft.selection.outputs)}")
        if not starts:
            return request
        model = draft.read()
        old = {*model.inputs, *model.defaults, *model.aliases, *bind(model, Request()).names}
        early = _part(request, lambda name: name in old and name not in starts)
        self.set(early, batch=False, assume=False)
        draft.fold(arithmetic=True)  # so that fixed sizes no longer rest on the old inputs
        self.changes.append(f"Started the model from {listed(draft.start_from(starts))}")
        return _part(request, lambda name: name not in old or name in starts)

    def set(self, request: Request, *, batch: bool, assume: bool) -> None:
        draft = self.draft
        self.original, self.values = draft.copy(), request.values
        base = draft.infer(Request(values=request.values))
        pinned = [resolve_input(base.model, name) for name in request.values]
        axes = find_batch(base, pinned, draft.batch_axes(base)) if batch else {}
        self.plan = plan = plan_of(base, request, axes)
        self._require_loads(base, _as_request(plan, request))
        self._describe(base, plan, pinned)
        if batch and not plan.batch_axes:
            self.changes.append("Left the batch as it is, since it is free already")
        if pinned:
            draft.pin({name: base.bound.tensors[name] for name in pinned})
        draft.set_inputs(plan.start)
        if plan.resized:
            self._resize(plan, assume)
        is_batched = plan.general != plan.sample
        draft.fold(arithmetic=bool(pinned) or is_batched or _fixes_sizes(base, plan))
        if is_batched:
            with _refusing("free the batch"):
                self.places = draft.batch(plan)
        if plan.general != plan.start:
            self._require_free(plan)
        if plan.numbers:
            self.general = draft.copy()
            self._require_loads(base, Request({s.name: n for s, n in plan.numbers.items()}))
            draft.set_inputs(plan.final)
            draft.fold(arithmetic=True)
        for name, place in self.places.items():
            if place == FRONT:
                self.changes.append(f"Gave {name} a first axis for the batch, as it had none")
            elif place.before != 1:
                self.changes.append(f"Axis {place.axis} of {name} has the batch as an inner factor")

    def _describe(self, base: Inference, plan: Plan, pinned: Sequence[str]) -> None:
        for name, x in base.bound.tensors.items():
            new = plan.final[name]
            if name in pinned:
                texts = [
                    str(bool(v)).lower() if x.dtype == "bool" else str(v) for v in x.elements()
                ]
                self.changes.append(f"Pinned {name} to {','.join(texts)}")
            elif new is not None and (x.dims is None or str(list(x.dims)) != str(list(new))):
                old = "an unknown rank" if x.dims is None else list(x.dims)
                self.changes.append(f"Changed {name} from {old} to {list(new)}")
        if plan.batch_axes:
            axes = [f"axis {axis} of {name}" for name, axis in plan.batch_axes.items()]
            self.changes.append(f"Took {listed(axes)} as the batch")

    def _resize(self, plan: Plan, assume: bool) -> None:
        names = listed(size.name for size in plan.resized if size not in plan.numbers)
        with _refusing(f"free {names}" if names else "change the sizes") as action:
            doubts, self.places = self.draft.resize(plan)
        conventions = list(dict.fromkeys(doubt.convention for doubt in doubts))
        if doubts and not assume:
            more = len(conventions) - _MOST_DOUBTS
            raise ExplainedError(
                [
                    f"Cannot {action}: {doubts[0].problem}.",
                    "The file does not show which. With --assume, it is taken that:",
                    *(f"  {convention}" for convention in conventions[:_MOST_DOUBTS]),
                    *([f"  and {more} more"] if more > 0 else []),
                ]
            )
        self.assumptions += conventions

    def _require_free(self, plan: Plan) -> None:
        """Inference knows nothing of the edit, so it is a second opinion on the result."""
        inference = self.draft.infer()
        batch = inference.bound.names.get(str(plan.batch))
        limits = (need for need in needs_of(inference) if symbols_of(need.condition) == {batch})
        if failure := failure_of(inference) or next((need.source for need in limits), None):
            raise ModelError(f"Cannot free the sizes: {failure.site.name} then {failure.text}.")

    def _require_loads(self, base: Inference, request: Request) -> None:
        """Runtimes check a branch when they load the model, whether it is taken or not."""
        inference = self.draft.infer(request)
        self._require_runs(inference)
        before = {failure.site.name for _, failure in _broken_sides(base)}
        for site, failure in _broken_sides(inference):
            if failure.site.name not in before:
                flow = Dataflow(inference)
                behind = flow.inputs_behind(flow.reads(site))
                flags = [f"--value {n}=..." for n in behind if inference.frame[n].values]
                lines = [
                    f"These sizes break a side of {site.name}, so the result would not load:",
                    f"  {failure.site.name} {failure.text}",
                ]
                advice = f"To remove that branch, pin its condition: {' '.join(flags)}"
                raise ExplainedError([*lines, advice] if flags else lines)


def _broken_sides(inference: Inference) -> Iterator[tuple[Site, Requirement]]:
    """Those of branches that the data decides, and that so stay in the graph."""
    for frame in live_frames(inference):
        for node, region in frame.regions.items():
            stays = not all(found.is_input for found in symbols_of(*region.conditions))
            for inner in region.frames if region.kind == "branch" and stays else ():
                failed = (r for r in inner.scope.requirements if r.condition is False)
                if not inner.is_dead and (failure := next(failed, None)):
                    yield Site(frame.scope.prefix, node), failure


def _part(request: Request, is_wanted: Callable[[str], bool]) -> Request:
    return Request(
        {name: size for name, size in request.dims.items() if is_wanted(name)},
        {name: dims for name, dims in request.inputs.items() if is_wanted(name)},
        {name: value for name, value in request.values.items() if is_wanted(name)},
    )


def _fixes_sizes(base: Inference, plan: Plan) -> bool:
    return any(
        isinstance(new, int) and (x.dims is None or x.dims[axis] != new)
        for name, x in base.bound.tensors.items()
        for axis, new in enumerate(plan.start[name] or ())
    )


def _as_request(plan: Plan, request: Request) -> Request:
    shapes = {
        name: [size if isinstance(size, int) else str(size) for size in dims]
        for name, dims in plan.start.items()
        if dims is not None
    }
    return Request({}, shapes, request.values)


@contextmanager
def _refusing(action: str) -> Iterator[str]:
    try:
        yield action
    except ModelError as error:
        raise ModelError(f"Cannot {action}: {str(error).rstrip('.')}.") from None
