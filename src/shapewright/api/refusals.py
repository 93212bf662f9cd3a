"""Refuses sizes that do not run, for the tasks that need them to."""

from __future__ import annotations

from shapewright.engine.inference import Inference
from shapewright.errors import ExplainedError
from shapewright.result.check import explain_failure
from shapewright.views.check import failure_lines


def require_runs(inference: Inference) -> Inference:
    if failure := explain_failure(inference):
        raise ExplainedError(failure_lines(failure))
    return inference
