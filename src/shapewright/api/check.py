"""`check`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shapewright.analysis.findings import findings_of
from shapewright.analysis.ranges import sizes_that_run
from shapewright.analysis.unproven import unproven_needs
from shapewright.api.sources import Opened, OtherOptions, Ranges, Source, split_ranges
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import free_size
from shapewright.errors import ReadError
from shapewright.result.check import Check, Finding, Trial, explain_failure
from shapewright.result.records import Note
from shapewright.result.shapes import Shapes

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from shapewright.verify.feeds import Data

_WIDEST_RANGE = 1_000_000


def check(
    model: Source,
    *,
    dims: Ranges | None = None,
    run: bool = False,
    data: Data | None = None,
    **options: Unpack[OtherOptions],
) -> Check:
    """Says whether the given sizes run and, if not, why. With none given, it lints the model.

    Args:
        model: As for `infer`, whose other keywords it takes too.
        dims: A number for a free size, or the ends of a range: `{"height": (32, 1024)}`.
        run: Also run the model in onnxruntime or TensorFlow, and compare every shape.
        data: The inputs for that run: arrays by name, or the path of an `.npz` file.

    Raises:
        ReadError: The model cannot be read, or has no such size or input.
    """
    numbers, ranges = split_ranges(dims, most=2)
    opened = Opened(model, dims=numbers, **options)
    inference = opened.infer()
    shapes, is_lint = Shapes(inference), not ranges and not any(opened.request)
    failure = explain_failure(inference)
    sizes, unproven = _judge_ranges(inference, ranges, shapes.unproven)
    findings = lint(opened, inference) if is_lint else ()
    trials: tuple[Trial, ...] = ()
    if run or data is not None:
        from shapewright.verify.trials import run_trials

        trials = tuple(run_trials(opened.format.runtime(), opened.document, inference, data))
    fails = failure is not None or not all(sizes.values())
    has_errors = any(finding.severity == "error" for finding in findings)
    return Check(
        ok=not (fails or has_errors or any(trial.wrong or trial.error for trial in trials)),
        status="fails" if fails else "not proven" if unproven else "runs",
        failure=failure,
        outputs={} if failure else dict(shapes.outputs),
        requires=() if failure else shapes.requires,
        unproven=() if failure else unproven,
        sizes=sizes,
        findings=findings,
        trials=trials,
    )


def lint(opened: Opened, inference: Inference) -> tuple[Finding, ...]:
    return tuple(
        Finding(
            severity=found.severity,
            kind=found.kind,
            node=found.site and found.site.name,
            op=found.site and found.site.node.op,
            message=found.message,
            mend=found.mend,
        )
        for found in findings_of(inference, opened.format.declarations())
    )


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
    decided = {(u.site.name, u.text) for u in unproven_needs(inference) if u.sizes in listed}
    unproven = tuple(note for note in unproven if (note.node, note.message) not in decided)
    if not ranged.is_exact:
        message = "for some of these sizes, no others were found with which they run"
        unproven += (Note(kind="not proven", node=None, op=None, message=message),)
    return {name: ranged.sizes[size] for name, size in free.items()}, unproven
