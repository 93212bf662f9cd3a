"""`check`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shapewright.analysis.findings import findings_of
from shapewright.analysis.verdict import sizes_that_run
from shapewright.api.sources import Opened, OtherOptions, Ranges, Source, split_ranges
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import free_size
from shapewright.errors import ReadError
from shapewright.result.check import Check, Finding, Trial, explain_failure
from shapewright.result.shapes import Shapes

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from shapewright.api.feeds import Data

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
    sizes = {name: _sizes_in(inference, name, *ends) for name, ends in ranges.items()}
    findings = lint(opened, inference) if is_lint else ()
    trials: tuple[Trial, ...] = ()
    if run or data is not None:
        from shapewright.api.trials import run_trials

        trials = tuple(run_trials(opened, inference, data))
    fails = failure is not None or not all(sizes.values())
    has_errors = any(finding.severity == "error" for finding in findings)
    return Check(
        ok=not (fails or has_errors or any(trial.wrong or trial.error for trial in trials)),
        status="fails" if fails else "not proven" if shapes.unproven else "runs",
        failure=failure,
        outputs={} if failure else dict(shapes.outputs),
        requires=() if failure else shapes.requires,
        unproven=() if failure else shapes.unproven,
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
        for found in findings_of(inference, opened.module("declarations").declarations)
    )


def _sizes_in(inference: Inference, name: str, low: int, high: int) -> list[int]:
    if high - low > _WIDEST_RANGE:
        raise ReadError(f"The range of {name} holds over {_WIDEST_RANGE:,} sizes. Narrow it.")
    return sizes_that_run(inference, free_size(inference.bound, name), low, high)
