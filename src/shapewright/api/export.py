"""`export`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from shapewright.analysis.accepted import allowed_values, needs_of
from shapewright.api.refusing import require_runs
from shapewright.api.sources import Opened, OtherOptions, Ranges, Source, split_ranges
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import free_size, listed
from shapewright.errors import ReadError
from shapewright.result.shapes import Shapes
from shapewright.views.deployment import triton_config, trtexec_flags

if TYPE_CHECKING:
    from typing_extensions import Unpack


def export(
    model: Source,
    target: Literal["trtexec", "triton"],
    *,
    dims: Ranges | None = None,
    **options: Unpack[OtherOptions],
) -> str:
    """Gives trtexec's shape flags, or Triton's `config.pbtxt`.

    A size in `dims` is a number, `(least, most)` or `(least, usual, most)`. The other keywords are
    those of `infer`.

    Raises:
        ReadError: The model cannot be read, or trtexec needs a size that was not given.
        ModelError: An end of a range does not run, or the target cannot express the model.
    """
    if target not in ("trtexec", "triton"):
        raise ReadError(f"The target must be 'trtexec' or 'triton', not {target!r}.")
    numbers, ranges = split_ranges(dims, most=3)
    opened = Opened(model, dims=numbers, **options)
    general = require_runs(opened.infer())
    ends = {name: _three_ends(general, name, given) for name, given in ranges.items()}
    profiles = [_at(general, {name: own[at] for name, own in ends.items()}) for at in range(3)]
    if target == "triton":
        most = {free_size(general.bound, name).name: own[-1] for name, own in ends.items()}
        return triton_config(Shapes(general), most)
    if missing := [size.name for size in profiles[0].bound.free]:
        raise ReadError(
            f"trtexec needs a range for {listed(missing)}, as in --dim {missing[0]}=1..8..32."
        )
    free = [
        name
        for name, d in general.bound.declared.items()
        if not d.dims or not all(isinstance(n, int) for n in d.dims)
        if d.dims != ()
    ]
    return trtexec_flags(free, [Shapes(profile) for profile in profiles])


def _three_ends(inference: Inference, name: str, given: list[int]) -> list[int]:
    """With no usual size, that is the first one from the middle on that runs."""
    size, conditions = free_size(inference.bound, name), (n.condition for n in needs_of(inference))
    low, high = given[0], given[-1]
    middle = next(allowed_values(size, conditions, {}, 0).upward((low + high + 1) // 2), high)
    return given if len(given) == 3 else [low, min(middle, high), high]


def _at(general: Inference, sizes: Mapping[str, int]) -> Inference:
    """At these sizes, and at those that the model leaves no choice in."""
    dims = {**general.request.dims, **sizes}
    while True:
        found = require_runs(infer_model(general.model, general.request._replace(dims=dims)))
        simple = {size.name: found.scope.facts.simplify(size) for size in found.bound.free}
        if not (decided := {name: n for name, n in simple.items() if isinstance(n, int)}):
            return found
        dims |= decided
