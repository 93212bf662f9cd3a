"""Says whether a constant operand is a question, and which readings fit it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from shapewright.algebra import Size, symbols_of
from shapewright.edits import kinds
from shapewright.edits.builder import Builder
from shapewright.edits.described import Operation
from shapewright.edits.free import constants, idioms
from shapewright.edits.free.factors import Axis, merged, new_of
from shapewright.edits.free.questions import Program, Question, Reading, stays
from shapewright.edits.free.rules.slices import picked_axes
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.system import Table
from shapewright.edits.free.tables.grid import Grid, grid_of
from shapewright.edits.free.tables.masks import triangles
from shapewright.edits.free.tables.ramps import ramps
from shapewright.edits.patch import Value

_HEADS_RANK = 4  # of queries and keys, which meet no bias


def question_of(solution: Solution, table: Table) -> tuple[Question, Reading | None] | None:
    """None if the constant stays. Also gives the reading that an idiom settles, if one does."""
    node, at, model = table.node, table.operand, solution.system.model
    axes = [solution.layout(axis) for axis in table.axes]
    indexed = [solution.layout(axis) for axis in _indexed(solution, node, at)]
    is_moving = any(solution.changes(size.new) for size in merged(axes))
    if not is_moving and not _may_depend(solution, table, indexed):
        return None
    found: list[Reading] = [] if is_moving else [stays()]
    array = model.array(node, at) if is_moving else None
    idiom = None
    if array is not None:
        grid = grid_of(array, axes, solution.changes, node.input(at).dtype)._replace(
            indexed=indexed
        )
        dims = [solution.value(new_of(axis)) for axis in table.axes]
        found = [r._replace(value=partial(_spread, grid, dims, r.value)) for r in _readings(grid)]  # type: ignore[arg-type]
        found, idiom = _with_idiom(solution, grid, found)
    subject = f"the constant {list(node.input(at).shape)}"
    return Question(table.address, node.op, "table", subject, None, tuple(found)), idiom


def _readings(grid: Grid) -> Iterator[Reading]:
    if not grid.moving:
        yield Reading(lambda build: build.constant(grid.array, grid.dtype), "uniform")
    else:
        yield from ramps(grid)
        yield from triangles(grid)


def _with_idiom(
    solution: Solution, grid: Grid, found: list[Reading]
) -> tuple[list[Reading], Reading | None]:
    batch = solution.system.plan.batch
    changing = {at: symbols_of(size.new) for at, size in enumerate(grid.sizes) if not size.is_kept}
    if any(batch in changing[at] for at in grid.moving):
        # A sample must not depend on its place in the batch, unless that is how it is found.
        is_found = batch in symbols_of(*map(new_of, grid.indexed))
        found = [reading for reading in found if not reading.convention and is_found]
    sizes = [symbols for symbols in changing.values() if symbols != {batch}]
    # A mask that hides nothing may be a band that is wider than the traced length.
    is_pairwise = len(sizes) > len({*sizes}) or (solution.system.pasts and sizes)
    if found and not found[0].convention and not is_pairwise:
        return found, found[0]
    return [reading._replace(convention="table") for reading in found], None


def _spread(grid: Grid, dims: Sequence[Size], program: Program, build: Builder) -> Value:
    """Repeats a table along the sizes on which it does not depend, and joins its factors."""
    pairs = zip(grid.sizes, grid.array.shape, strict=True)
    made = build.tile(program(build), [size.new if n == 1 else 1 for size, n in pairs])
    return made if [size.new for size in grid.sizes] == dims else build.reshape(made, dims)


def _indexed(solution: Solution, node: Operation, at: int) -> list[Axis]:
    """The axes of the tensor from which an integer constant picks, at once or after a sum."""
    system = solution.system
    if "int" not in (node.input(at).dtype or ""):
        return []
    passing = kinds.Elementwise | kinds.Reshape | kinds.Regroup
    later = system.model.after(node, lambda other: isinstance(other.kind, passing))
    for reader, operand in later if isinstance(node.kind, passing) else [(node, at)]:
        if isinstance(reader.kind, kinds.Gather) and operand == reader.data[1]:
            x = system.values.get(reader.key(reader.data[0]))
            return [x.axes[n] for n in picked_axes(reader, reader.kind)] if x and x.axes else []
    return []


def _may_depend(solution: Solution, table: Table, indexed: Sequence[Axis]) -> bool:
    """Whether the values of a constant may have been made for a size that its shape lacks."""
    node, at, system = table.node, table.operand, solution.system
    batch, x = system.plan.batch, node.input(at)
    if any(symbols_of(size.new) & system.freed - {batch} for size in merged(indexed)):
        return True
    if system.is_batch_only or constants.is_lookup(node, at):
        return False
    if isinstance(node.kind, kinds.Opaque):  # such as the coordinates at which an image is read
        values = (system.values.get(node.key(n)) for n in node.data if n != at)
        is_beside = any(solution.changes(new_of(merged(v.axes or ()))) for v in values if v)
        array = system.model.array(node, at) if is_beside and x.rank > 1 else None
        if array is not None and array.any():
            return True
    # The positions of new steps start at the length of a cache, and may have been folded.
    is_vector = x.rank == 1 and len(node.outputs[0].dims or ()) < _HEADS_RANK
    is_bias = (is_vector and "float" in (x.dtype or "")) or idioms.is_per_channel(
        system.model, node, at
    )
    return bool(system.pasts) and not is_bias
