"""Opens models that feed each other, and finds the outputs and inputs that the user joins."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from shapewright.algebra import evaluate, symbols_of
from shapewright.analysis.given import infer_given
from shapewright.analysis.ranges import search_in
from shapewright.analysis.steps import count_steps
from shapewright.api.selections import selected
from shapewright.api.sources import Opened, Options, Source, make_request, make_selection
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import Request, with_keys, without_patterns
from shapewright.engine.pipeline import Link, Stage, pipeline_of, with_feedback
from shapewright.errors import ReadError, listed
from shapewright.graph.names import matching
from shapewright.result.check import Feedback, Trial
from shapewright.result.shapes import public_requirement

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from shapewright.verify.feeds import Data

Connections: TypeAlias = Mapping[str, str] | Iterable[tuple[str, str]]


class Connected:
    """The whole that several models make, or one that feeds itself."""

    def __init__(
        self, sources: Sequence[Source], connect: Connections, **options: Unpack[Options]
    ) -> None:
        selection = make_selection(
            options.get("signature"), options.get("tags"), options.get("outputs")
        )
        if sources[1:] and selection.outputs:
            raise ReadError("--outputs is for one model. Cut it first, with `shapewright set`.")
        if sources[1:]:
            self.files = [Opened(source) for source in sources]
            models = [selected(opened, selection) for opened in self.files]
            if selection.signature not in (None, *(m.details.get("signature") for m in models)):
                raise ReadError(f"No model has a signature named {selection.signature!r}.")
        else:
            self.files = [Opened(sources[0], **options)]
            models = [self.files[0].model]
        self.stages = [*map(Stage, _labels(sources), models)]
        pairs = connect.items() if isinstance(connect, Mapping) else connect
        self.links = _links(self.stages, pairs)
        self.loops = [link for link in self.links if link.source == link.target]
        if len({link.source for link in self.loops}) > 1:
            raise ReadError("Only one of the models can be fed its own outputs.")
        self.pipeline = pipeline_of(self.stages, self.links) if sources[1:] else None
        model = self.pipeline.model if self.pipeline else with_feedback(self.stages[0], self.loops)
        request = make_request(options.get("dims"), options.get("inputs"), options.get("values"))
        if not self.pipeline:
            request = _feeding(self.stages[0], self.loops, request)
        self.inference = infer_given(model, without_patterns(model, request))

    def joined(self) -> list[tuple[str, str]]:
        def name(at: int, own: str) -> str:
            return self.stages[at].qualified(own) if self.pipeline else own

        return [(name(*link[:2]), name(*link[2:])) for link in self.links]

    def feedback(self) -> Feedback | None:
        if not self.loops:
            return None
        stage = self.stages[self.loops[0].source]
        request = self._first_step() if self.pipeline else self.inference.request
        fixed = infer_model(stage.model, _feeding(stage, self.loops, request))
        steps, general = count_steps(fixed, {link.input: link.output for link in self.loops})
        first = {size.name: steps.first[size.name] for size in general.bound.free if steps.first}
        second = steps.second or first
        return Feedback(
            steps=steps.count,
            undecided=steps.undecided,
            first=first,
            growth={name: second[name] - n for name, n in first.items() if second[name] != n},
            limits=tuple(public_requirement(limit, general) for limit in steps.limits),
        )

    def trials(self, inference: Inference, data: Data | None) -> tuple[Trial, ...]:
        """Of the first step."""
        from shapewright.verify.pipeline import PipelineRuntime
        from shapewright.verify.trials import run_trials

        files = [(opened.format.runtime(), opened.document) for opened in self.files]
        if self.pipeline:
            whole = PipelineRuntime(self.pipeline, files)
            return tuple(run_trials(whole, files[0][1], inference, data))
        alone = infer_model(self.stages[0].model, inference.request)
        return tuple(run_trials(*files[0], alone, data))

    def _first_step(self) -> Request:
        """What the user and the earlier models feed to the one that feeds itself."""
        assert self.pipeline is not None
        whole, at = self.inference, self.loops[0].source
        least = search_in(whole, {}).sample({}) or {}
        shapes, values = {}, {}
        for name, tensor in self.pipeline.feeds[at].items():
            x, is_linked = whole.frame[tensor], tensor not in whole.inputs
            if x.dims is not None:
                shapes[name] = [
                    evaluate(size, least)
                    if all(is_linked and s.name in least for s in symbols_of(size))
                    else None
                    for size in x.dims
                ]
            if x.is_constant and not is_linked:
                values[name] = x.elements()
        return Request({}, shapes, values)


def _feeding(stage: Stage, links: Iterable[Link], request: Request) -> Request:
    """An input that has a default counts as fed only if the request names it."""
    defaults = {link.input: stage.model.defaults.get(link.input) for link in links}
    shapes = {
        name: [n if isinstance(n, int) else None for n in declared.dims]
        for name, declared in defaults.items()
        if declared is not None and declared.dims is not None
    }
    return request._replace(inputs={**shapes, **request.inputs})


def _labels(sources: Sequence[Source]) -> list[str]:
    """The files' names or, where those are alike, their folders'; or else numbers."""
    paths = [Path(os.fsdecode(s)) if isinstance(s, str | os.PathLike) else None for s in sources]
    numbered = [f"model{at + 1}" for at in range(len(sources))]
    stems = [path.absolute().stem if path else "" for path in paths]
    folders = [path.absolute().parent.name if path else "" for path in paths]
    return next(ns for ns in (stems, folders, numbered) if all(ns) and len({*ns}) == len(ns))


def _links(stages: Sequence[Stage], pairs: Iterable[tuple[str, str]]) -> list[Link]:
    """An output goes to each later model that has the input, or else back to its own model."""
    outputs = [_spellings(stage, stage.model.outputs, {}) for stage in stages]
    inputs = [
        _spellings(stage, (*stage.model.inputs, *stage.model.defaults), stage.model.aliases)
        for stage in stages
    ]
    links: dict[tuple[int, str, bool], Link] = {}
    for left, right in pairs:
        if left.count("*") != right.count("*"):
            raise ReadError(f"In {left}={right}, both sides need the same number of *.")
        found = [
            (at, *pair) for at, own in enumerate(outputs) for pair in _expanded(left, right, own)
        ]
        if not found:
            have = listed(key for s in stages for key in with_keys(s.model, s.model.outputs))
            raise ReadError(f"No output is named {left!r}. The outputs are: {have or 'none'}.")
        own: dict[tuple[int, str, bool], Link] = {}  # where a later source replaces an earlier
        joined: set[str] = set()
        for source, output, name in found:
            later = [at for at in range(source + 1, len(stages)) if name in inputs[at]]
            for target in later or [source] * (name in inputs[source]):
                link = Link(source, output, target, inputs[target][name])
                own[target, link.input, source == target] = link
                joined.add(output)
        for source, output, name in found:
            if output not in joined:
                _refuse_input(stages, source, output, name, any(name in each for each in inputs))
        for key, link in own.items():
            if (other := links.setdefault(key, link)) != link:
                raise ReadError(f"{link.input} is fed by both {other.output} and {link.output}.")
    return [*links.values()]


def _refuse_input(
    stages: Sequence[Stage], source: int, output: str, name: str, is_earlier: bool
) -> None:
    if is_earlier:
        raise ReadError(
            f"{name} is an input of a model before {stages[source].label}, which gives {output}. "
            "Name the models in the order in which they run."
        )
    have = listed(
        own
        for s in stages[source + 1 :] or stages[-1:]
        for own in with_keys(s.model, s.model.inputs)
    )
    raise ReadError(
        f"No input is named {name!r}, to take {output}. The inputs are: {have or 'none'}."
    )


def _spellings(stage: Stage, names: Iterable[str], aliases: Mapping[str, str]) -> dict[str, str]:
    own = {name: name for name in names}
    keys = {port.key: name for name, port in stage.model.ports.items() if port.key and name in own}
    plain = {**{name.removesuffix(":0"): name for name in own}, **aliases, **keys, **own}
    return {**{stage.qualified(spelling): name for spelling, name in plain.items()}, **plain}


def _expanded(left: str, right: str, outputs: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each output that fits the left side, and the right side with the same text for each *."""
    pattern = re.compile("(.*)".join(map(re.escape, left.split("*"))), re.DOTALL)
    for spelling in matching(left, outputs):
        parts = match.groups() if (match := pattern.fullmatch(spelling)) else ()
        pieces = zip(right.split("*"), (*parts, ""), strict=True)
        yield outputs[spelling], "".join(a + b for a, b in pieces)
