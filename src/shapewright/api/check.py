"""`check`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shapewright.analysis.ranges import sizes_that_run
from shapewright.analysis.unproven import unproven_constraints
from shapewright.api.lint import known_kinds, lint, tried_edit
from shapewright.api.sources import (
    Names,
    Opened,
    OtherOptions,
    Ranges,
    Source,
    as_list,
    named_ranges,
    split_ranges,
)
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import free_size
from shapewright.errors import ReadError
from shapewright.result.check import Check, Feedback, Finding, Trial, explain_failure
from shapewright.result.records import Note
from shapewright.result.shapes import Shapes

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from shapewright.api.connections import Connections
    from shapewright.verify.feeds import Data

_WIDEST_RANGE = 1_000_000


def check(
    model: Source,
    *others: Source,
    connect: Connections | None = None,
    dims: Ranges | None = None,
    ignore: Names | None = None,
    strict: bool = False,
    run: bool = False,
    data: Data | None = None,
    **options: Unpack[OtherOptions],
) -> Check:
    """Says whether the given sizes run and, if not, why. With none given, it lints the model.

    Args:
        model: As for `infer`, whose other keywords it takes too.
        others: Models that run after it, on what `connect` feeds them.
        connect: The input that takes an output, of a later model or of the same one's next step:
            `{"hidden": "memory"}` or `{"present.*": "past.*"}`. It may be a list of pairs.
        dims: A number for a free size, or the ends of a range: `{"height": (32, 1024)}`.
        ignore: Kinds of finding to leave out.
        strict: "Not proven" is not `ok`.
        run: Also run the model in its runtime, and compare every shape.
        data: The inputs for that run: arrays by name, or the path of an `.npz` file.

    Raises:
        ReadError: The model cannot be read, or has no such size, input or output.
    """
    ignored, (numbers, ranges) = known_kinds(as_list(ignore)), split_ranges(dims, most=2)
    connected = None
    if connect:
        from shapewright.api.connections import Connected

        connected = Connected([model, *others], connect, dims=numbers, **options)
        opened, inference = connected.files[0], connected.inference
        if ranges and connected.loops:
            raise ReadError("Steps are counted from one first step. Give numbers, not a range.")
    elif others:
        raise ReadError("Say with `connect` how the models feed each other, or check each alone.")
    else:
        opened = Opened(model, dims=numbers, **options)
        inference = opened.infer()
    ranges = named_ranges(inference, ranges)
    shapes, is_lint = Shapes(inference), not (ranges or connected or any(opened.request))
    failure = explain_failure(inference)
    if failure and failure.node is None and not connected:
        tried = tried_edit(opened, opened.request)
        failure.mend = tried and f"`shapewright set{tried[1]}` with these sizes can change that."
    sizes, unproven = _judge_ranges(inference, ranges, shapes.unproven)
    findings: tuple[Finding, ...] = lint(opened, inference, ignored) if is_lint else ()
    feedback: Feedback | None = connected.feedback() if connected and not failure else None
    if feedback and feedback.undecided:
        message = f"the steps are not counted: {feedback.undecided}"
        unproven += (Note(kind="not proven", node=None, op=None, message=message),)
    trials: tuple[Trial, ...] = ()
    if connected and (run or data is not None):
        trials = connected.trials(_within(inference, sizes), data)
    elif run or data is not None:
        from shapewright.verify.trials import run_trials

        running, narrowed = opened.format.runtime(), _within(inference, sizes)
        trials = tuple(run_trials(running, opened.document, narrowed, data))
    steps = feedback and feedback.steps
    fails = failure is not None or not all(sizes.values()) or steps in (0, 1)
    status = "fails" if fails else "not proven" if unproven else "runs"
    problems = (
        fails and not is_lint,  # the linter has a finding for it
        strict and status == "not proven",
        any(finding.severity == "error" for finding in findings),
        any(trial.wrong or trial.error for trial in trials),
    )
    return Check(
        ok=not any(problems),
        status=status,
        failure=failure,
        inputs=dict(shapes.inputs),
        outputs={} if failure else dict(shapes.outputs),
        requires=() if failure else shapes.requires,
        unproven=() if failure else unproven,
        sizes=sizes,
        findings=findings,
        connections=tuple(connected.joined()) if connected else (),
        feedback=feedback,
        trials=trials,
    )


def _within(inference: Inference, sizes: dict[str, list[int]]) -> Inference:
    """So that the sizes which are tried lie in the ranges, if any of those run."""
    bound = inference.bound
    ends = [(free_size(bound, name), own[0], own[-1]) for name, own in sizes.items() if own]
    limits = (limit for size, low, high in ends for limit in (size >= low, size <= high))
    narrowed = [*bound.limits, *(limit for limit in limits if not isinstance(limit, bool))]
    return inference._replace(bound=bound._replace(limits=narrowed))


def _judge_ranges(
    inference: Inference, ranges: dict[str, list[int]], unproven: tuple[Note, ...]
) -> tuple[dict[str, list[int]], tuple[Note, ...]]:
    """The sizes that run, and what is still not proven once each of them has been tried."""
    if not ranges:
        return {}, unproven
    for name, (low, high) in ranges.items():
        if high - low > _WIDEST_RANGE:
            raise ReadError(f"The range of {name} holds over {_WIDEST_RANGE:,} sizes. Narrow it.")
    free = {name: free_size(inference.bound, name) for name in ranges}
    ranged = sizes_that_run(inference, {free[n]: (low, high) for n, (low, high) in ranges.items()})
    # A list of sizes says all about a requirement on that size alone.
    listed = [{size} for size in free.values()]
    decided = {(u.site.name, u.text) for u in unproven_constraints(inference) if u.sizes in listed}
    unproven = tuple(note for note in unproven if (note.node, note.message) not in decided)
    if not ranged.is_exact:
        message = "for some of these sizes, no others were found with which they run"
        unproven += (Note(kind="not proven", node=None, op=None, message=message),)
    return {name: ranged.sizes[size] for name, size in free.items()}, unproven
