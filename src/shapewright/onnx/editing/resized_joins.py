"""Concat, which may also be a pad or the growth of a cache, for freeing sizes within a sample."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from shapewright.algebra import symbols_of
from shapewright.analysis.steps import Step
from shapewright.edits.factors import Axis, Factor, is_kept, kept, new_of, old_of
from shapewright.edits.guesses import stays
from shapewright.edits.seen import Seen

if TYPE_CHECKING:
    from shapewright.onnx.editing.resizing import OnnxResizer

_HEADS_RANK = 4  # of queries and keys, which meet no bias


class Table(NamedTuple):
    """A constant that meets the data, and that may hold rows of a table of positions."""

    described: str
    rank: int


def concat(resizer: OnnxResizer, step: Step) -> Sequence[Seen]:
    """The joined axis remembers its parts, so that a later cut gets their factors back."""
    at = step.attribute("axis", 1)
    inputs = [resizer.operand(step, n) for n in range(len(step.inputs))]
    parts = tuple(x.axes[at] if x.axes else () for x in inputs)
    if len({*parts}) == 1 and resizer.plan.batch in symbols_of(new_of(parts[0])):
        # Several batches that run side by side, as in a siamese network.
        [y] = resizer.mapped(step, dict(enumerate(inputs)), picks=True)
        return [y.with_axis(at, kept(len(parts)) + parts[0])]
    [y] = resizer.mapped(step, dict(enumerate(inputs)))
    if y.axes is None or is_kept(y.axes[at]) or any(x.axes is None for x in inputs):
        return [y]
    if len(parts) == 1:
        return [y._replace(axes=inputs[0].axes)]
    if not inputs[-1].is_data:
        resizer.checking(partial(_check_filling, resizer, step, parts))
    elif resizer.tables:
        resizer.checking(
            partial(
                _check_cache,
                resizer,
                step,
                parts,
                max(resizer.tables, key=lambda table: table.rank),
            )
        )
    return [y.with_axis(at, (Factor(old_of(y.axes[at]), new_of(y.axes[at]), parts),))]


def tables_of(resizer: OnnxResizer, step: Step) -> Iterator[Table]:
    """Among the operands of a sum or a product. A bias is a mere vector."""
    is_data = [resizer.seen.get(step.key(at), Seen(())).is_data for at in (0, 1)]
    if is_data[0] != is_data[1]:
        at = is_data.index(False)
        dims, other = step.input(at).dims or (), step.input(1 - at).dims or ()
        if dims and dims[-1] != 1 and (len(dims) > 1 or len(other) >= _HEADS_RANK):
            yield Table(step.described(at), len(dims))


def _check_filling(resizer: OnnxResizer, step: Step, parts: Sequence[Axis]) -> None:
    """A constant at the end may fill the axis up to a fixed size."""
    amount = old_of(parts[-1])
    is_fixed = isinstance(amount, int) and amount > 2 and not resizer.changes(parts[-1])
    if is_fixed and any(map(resizer.changes, parts)):
        what = f"appends {amount} constant steps, which may have been worked out for the old size"
        resizer.note(stays(step, 0, what, "padding"))


def _check_cache(resizer: OnnxResizer, step: Step, parts: Sequence[Axis], table: Table) -> None:
    """The positions of new steps start at the length of the cache, and may have been folded."""
    past, new = (resizer.value(new_of(part)) for part in (parts[0], parts[-1]))
    if past in resizer.plan.resized and past not in symbols_of(new):
        constant = f"the constant {table.described}"
        problem = f"appends to {past} earlier steps, and {constant} may hold the old positions"
        if table.rank > 2 and step.input(0).rank == _HEADS_RANK:
            resizer.refuse(step, problem)
        resizer.doubt(f"{step} {problem}", f"{constant} does not rest on {past}")


HANDLERS = {"Concat": concat}
