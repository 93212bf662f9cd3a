"""Translates between a Slice and the masks of a StridedSlice, as TensorFlow and TFLite have it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from shapewright.algebra import Expr, Facts, Size
from shapewright.edits.kinds import Bounds, Slice
from shapewright.graph.scope import UnknowableError


class Masks(NamedTuple):
    """The masks of a StridedSlice.

    Each has a bit for every entry of the operands.
    """

    begin: int = 0
    end: int = 0
    ellipsis: int = 0
    new_axis: int = 0
    shrink_axis: int = 0


class Strided(NamedTuple):
    begin: Sequence[Size]
    end: Sequence[Size]
    strides: Sequence[Size]
    masks: Masks


def _size(entry: object) -> Size:
    if not isinstance(entry, int | Expr):
        raise UnknowableError
    return entry


def from_strided(rank: int, strided: Strided) -> Slice:
    """Raises UnknowableError if an entry that counts is not known."""
    entries = list(zip(strided.begin, strided.end, strided.strides, strict=True))
    flags = [Masks(*(mask >> at & 1 for mask in strided.masks)) for at in range(len(entries))]
    skipped = rank - sum(not (own.ellipsis or own.new_axis) for own in flags)
    bounds, dropped, added = list[Bounds](), list[int](), list[int]()
    for (start, end, step), is_set in zip(entries, flags, strict=True):
        if is_set.ellipsis:
            bounds += [Bounds()] * skipped
        elif is_set.new_axis:
            added.append(len(bounds) - len(dropped) + len(added))
        elif is_set.shrink_axis:
            dropped.append(len(bounds))
            bounds.append(Bounds(_size(start)))
        else:
            first = None if is_set.begin or (start, step) == (0, 1) else _size(start)
            bounds.append(Bounds(first, None if is_set.end else _size(end), _size(step)))
    return Slice((*bounds, *[Bounds()] * (rank - len(bounds))), tuple(dropped), tuple(added))


def to_strided(kind: Slice) -> Strided:
    rows: list[tuple[Size, Size, Size, Masks]] = []
    pending, outputs = list(enumerate(kind.bounds)), 0
    while pending or outputs in kind.added:
        if outputs in kind.added:
            rows.append((0, 0, 1, Masks(new_axis=1)))
        else:
            axis, (start, end, step) = pending.pop(0)
            first = 0 if start is None else start
            if axis in kind.dropped:  # the end is not read
                last = first + 1 if isinstance(first, int) else first
                rows.append((first, last, 1, Masks(shrink_axis=1)))
                continue
            rows.append((first, 0 if end is None else end, step, Masks(start is None, end is None)))
        outputs += 1
    begin, end_, strides, flags = zip(*rows, strict=True)
    masks = (sum(bit << at for at, bit in enumerate(bits)) for bits in zip(*flags, strict=True))
    return Strided(begin, end_, strides, Masks(*masks))


def from_lengths(starts: Sequence[Size], lengths: Sequence[Size]) -> Slice:
    """Of a plain Slice, in which a length of -1 takes the rest."""
    pairs = zip(starts, lengths, strict=True)
    return Slice(tuple(Bounds(None if a == 0 else a, None if n == -1 else a + n) for a, n in pairs))


def plain_lengths(kind: Slice, facts: Facts) -> tuple[list[Size], list[Size]] | None:
    """The operands of a plain Slice, which fails where a StridedSlice would give less."""
    starts = [0 if own.start is None else own.start for own in kind.bounds]
    ends = [own.end for own in kind.bounds]
    is_plain = not (kind.dropped or kind.added) and all(own.step == 1 for own in kind.bounds)
    if not (is_plain and all(facts.proves(n >= 0) for n in (*starts, *ends) if n is not None)):
        return None
    return starts, [-1 if b is None else b - a for a, b in zip(starts, ends, strict=True)]
