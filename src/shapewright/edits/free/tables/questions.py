"""Says whether a constant operand is a question, and which readings fit it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from shapewright.algebra import symbols_of
from shapewright.edits import kinds
from shapewright.edits.described import Operation
from shapewright.edits.free import constants, idioms
from shapewright.edits.free.factors import Axis, Factor, merged, new_of
from shapewright.edits.free.questions import Question, Reading, stays
from shapewright.edits.free.rules.slices import picked_axes
from shapewright.edits.free.sides import SCALING
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.system import Table
from shapewright.edits.free.tables.grammar import Grammar
from shapewright.edits.free.tables.grid import Fit, Grid, Surroundings, length_of
from shapewright.edits.free.tables.pairs import image_sides, listed_pairs
from shapewright.edits.free.tables.waves import are_partners
from shapewright.edits.free.tabulation import is_few
from shapewright.edits.functions import Array

_HEADS_RANK = 4  # of queries and keys, which meet no bias
_MOST_STEPS = 1 << 18  # elements of a table for the positions that are added to a cache
_NEIGHBOURS = 4  # tables among which the cosines of a table of sines are looked for
_HIGHEST_WAVE = 64


def question_of(
    solution: Solution, table: Table, *, is_loose: bool
) -> tuple[Question, Reading | None] | None:
    """None if the constant stays. Also gives the reading that an idiom settles, if one does.

    `is_loose` says that another export has other values in it.
    """
    node, at, system = table.node, table.operand, solution.system
    axes = tuple(_factored(solution, axis) for axis in table.axes)
    indexed = tuple(solution.layout(axis) for axis in _indexed(solution, node, at))
    is_moving = any(solution.changes(size.new) for size in merged(axes))
    subject, is_list = f"the constant {list(node.input(at).shape)}", is_few(node.input(at).size)
    if is_list and not is_moving and (sides := _sides(solution, table)):
        return Question(table.address, node.op, "table", subject, None, (*sides, stays())), None
    is_asked = is_moving or (is_loose and is_list) or _may_depend(solution, table, indexed)
    if not (is_asked or system.pasts):
        return None
    # Every layer reads the same table.
    key = (_source(solution, table), axes, indexed, constants.is_lookup(node, at))
    if key not in system.fitted:
        system.fitted[key] = _readings(solution, table, axes, indexed, is_moving)
    found, idiom = system.fitted[key]
    if not is_asked and len(found) == 1:  # it looks like a bias, and has no positions in it
        return None
    return Question(table.address, node.op, "table", subject, None, found), idiom


def _sides(solution: Solution, table: Table) -> list[Reading]:
    node, at = table.node, table.operand
    array = solution.system.model.array(node, at) if node.function in (*SCALING, "add") else None
    return [] if array is None else listed_pairs(solution, array, node.input(at).dtype)


def _factored(solution: Solution, axis: Axis) -> Axis:
    """A length that was taken for an earlier size has that size's factors."""
    axis = solution.layout(axis)
    if len(axis) == 1 and not axis[0].parts and solution.changes(axis[0].new):
        for sighting in solution.sightings(axis[0].old):
            if (
                len(sighting.axis) > 1
                and new_of(own := solution.layout(sighting.axis)) == axis[0].new
            ):
                return own if sum(not size.is_kept for size in own) > 1 else axis
        return next((a for a in solution.areas(axis[0].old) if new_of(a) == axis[0].new), axis)
    return axis


def _source(solution: Solution, table: Table) -> str:
    frame, name = solution.system.model.source(
        table.node.frame, table.node.node.inputs[table.operand]
    )
    return frame.scope.prefix + name


def _readings(
    solution: Solution, table: Table, axes: Sequence[Axis], indexed: Sequence[Axis], is_moving: bool
) -> tuple[tuple[Reading, ...], Reading | None]:
    system, node, x = solution.system, table.node, table.node.input(table.operand)
    is_small = isinstance(x.size, int) and x.size <= _MOST_STEPS
    is_read = is_moving or (bool(system.pasts) and is_small)
    array = system.model.array(node, table.operand) if is_read else None
    if array is None:
        return () if is_moving else (stays(),), None
    sizes = [n if solution.changes(n.new) else Factor(n.old, n.old) for n in merged(axes)]
    whole = Grid(array, (), x.dtype, _around(solution, indexed), _partner(solution, table, array))
    grid = whole.changed(lambda own: own.reshape([*map(length_of, sizes)]), sizes)
    grammar = Grammar(node.frame, system.plan.traced_by_name)
    fits = grammar.fits(grid) if is_moving else grammar.after_cache(grid, system.pasts.values())
    if grid.moving and (image := image_sides(system.plan)):
        fits = grammar.with_pixels(grid, image, fits)
    fits, is_settled = _with_idiom(solution, grid, fits)
    dims = [solution.value(new_of(axis)) for axis in table.axes]
    found = [
        Reading(partial(grid.spread, fit=own, dims=dims), own.name, own.convention, own.is_uniform)
        for own in fits
    ]
    if not is_moving:
        return (*found, stays()), None
    is_rows = isinstance(node.kind, kinds.Gather) and node.kind.form == "slices"
    if is_rows and table.operand == node.data[0] and all(f.convention != "table" for f in fits):
        return (stays(),), None  # the indices say how much of it is used
    return tuple(found), found[0]._replace(convention="") if is_settled else None


def _around(solution: Solution, indexed: Sequence[Axis]) -> Surroundings:
    system, traced = solution.system, solution.system.plan.traced
    pasts = [Factor(old, size) for size, old in traced.items() if size in system.pasts]
    others = {
        Factor(old, solution.value(new_of(sighting.axis))): None
        for old in system.sightings
        for sighting in solution.sightings(old)
        if len(sighting.axis) == 1
    }
    skewed, is_image = [*map(solution.value, system.skewed)], bool(image_sides(system.plan))
    return Surroundings(indexed, pasts, [*others], skewed, is_image and not pasts)


def _partner(solution: Solution, table: Table, array: Array) -> Array | None:
    """A table nearby that has the cosines of this one's sines, or the reverse."""
    if array.dtype.kind != "f" or not 0 < max(array.max(), -array.min()) <= _HIGHEST_WAVE:
        return None
    for other in islice(_neighbours(solution, table), _NEIGHBOURS):
        found = solution.system.model.array(other.node, other.operand)
        if found is not None and are_partners(array, found):
            return found
    return None


def _neighbours(solution: Solution, table: Table) -> Iterator[Table]:
    """The other constants of its shape, the nearest first."""
    x, seen = table.node.input(table.operand), {_source(solution, table)}
    alike = [t for t in solution.system.tables if t.node.input(t.operand).dims == x.dims]
    here = alike.index(table)
    for _, other in sorted(enumerate(alike), key=lambda pair: abs(pair[0] - here)):
        if (key := _source(solution, other)) not in seen:
            seen.add(key)
            yield other


def _with_idiom(solution: Solution, grid: Grid, fits: list[Fit]) -> tuple[list[Fit], bool]:
    batch = solution.system.plan.batch
    changing = {at: symbols_of(size.new) for at, size in enumerate(grid.sizes) if not size.is_kept}
    if any(batch in changing[at] for at in grid.moving):
        # A sample must not depend on its place in the batch, unless that is how it is found.
        is_found = batch in symbols_of(*map(new_of, grid.around.indexed))
        fits = [fit for fit in fits if fit.is_idiom and is_found]
    sizes = [symbols for symbols in changing.values() if symbols != {batch}]
    # A mask that hides nothing may be a band that is wider than the traced length.
    is_pairwise = len(sizes) > len({*sizes}) or bool(solution.system.pasts and sizes)
    return fits, bool(fits) and fits[0].is_idiom and not is_pairwise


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
