"""Refuses sizes at which a model would run, but no longer load."""

from __future__ import annotations

from collections.abc import Iterator

from shapewright.algebra import symbols_of
from shapewright.analysis.dataflow import Dataflow
from shapewright.analysis.verdict import live_frames
from shapewright.engine.inference import Inference
from shapewright.errors import ExplainedError
from shapewright.graph.records import AssertionTemplate, Requirement, Site


def require_sides_load(base: Inference, inference: Inference) -> None:
    """Runtimes check a branch when they load the model, whether it is taken or not."""
    # A loader may miss a side that is broken already, until more sizes are fixed and folded.
    fixes_more = len(inference.bound.free) < len(base.bound.free)
    before = set() if fixes_more else {failure.site.name for _, failure in _broken_sides(base)}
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


def _stops_a_loader(requirement: Requirement) -> bool:
    is_assertion = isinstance(requirement.template, AssertionTemplate)
    return requirement.condition is False and not is_assertion


def _broken_sides(inference: Inference) -> Iterator[tuple[Site, Requirement]]:
    """Those of branches that the data decides, and that so stay in the graph."""
    for frame in live_frames(inference):
        for node, region in frame.regions.items():
            stays = not all(found.is_input for found in symbols_of(*region.conditions))
            for inner in region.frames if region.kind == "branch" and stays else ():
                failed = filter(_stops_a_loader, inner.scope.requirements)
                if not inner.is_dead and (failure := next(failed, None)):
                    yield Site(frame.scope.prefix, node), failure
