"""`cost`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shapewright.analysis.memory import Memory
from shapewright.analysis.work import Tally
from shapewright.api.refusals import require_runs
from shapewright.api.sources import Opened, Options, Source
from shapewright.engine.inference import Inference
from shapewright.result.cost import Cost, cost_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


def cost(model: Source, **options: Unpack[Options]) -> Cost:
    """Gives the weight bytes, multiply-accumulates and peak activation memory, as formulas.

    It takes the keywords of `infer`.

    Raises:
        ReadError: The model cannot be read, or has no such size or input.
        ModelError: It does not run at the given sizes.
    """
    opened = Opened(model, **options)
    inference = require_runs(opened.infer())
    return cost_of(inference, *measure(opened, inference))


def measure(opened: Opened, inference: Inference) -> tuple[Tally, Memory]:
    costs = opened.format.costs()
    return Tally(inference, costs.COUNTERS, costs.PRODUCTS), Memory(inference, costs)
