"""Folds the parts of one block until few are left: by their names, by what repeats, and by cuts."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate, chain, count, groupby, pairwise
from operator import itemgetter
from typing import TypeAlias

from shapewright.analysis.repeats import Repeat, cuts, repeats_in
from shapewright.analysis.wiring import Vertex, Wiring
from shapewright.engine.frame import Frame
from shapewright.graph.registry import Call
from shapewright.graph.tensor import Shape

_CROWD = 24  # parts, above which a block is searched for structure that its scopes do not show
_MOST_PARTS = 56
_PIECE = 10, 64  # the fewest and the most parts in a piece that is cut from a long graph
_MOST_HIDDEN = 400  # parts that are drawn only when asked for, in one block
_MANY = 8  # alike parts, which are stacked even if they are single nodes or stand side by side
_LOOSE = 5  # nodes in a row between blocks, from which on they are a part of their own
_NUMBERED = re.compile(r".*?\d+(?=[._])")  # `block_3` of `block_3_expand`
_NUMBERS = re.compile(r"\d+")


class Block:
    """Its kind is "model", "scope", "call", "branch", "loop" or "side", after the file; "layer"
    for a pattern that repeats, "part" for a piece of a long graph, "stack" for alike parts in a
    row, or "ends" for inputs or outputs."""

    __slots__ = ("children", "first", "frame", "holder", "kind", "main_count", "name")

    def __init__(
        self,
        kind: str,
        name: str,
        children: list[Item],
        holder: Vertex | None = None,
        frame: Frame | None = None,
    ) -> None:
        self.kind, self.name, self.children = kind, name, children
        self.holder = holder  # the node of a function call, a branch or a loop
        self.frame = frame  # of a side
        self.main_count: int = sum(
            child.main_count if isinstance(child, Block) else child.is_main for child in children
        )
        firsts = [child.first if isinstance(child, Block) else child for child in children]
        self.first: Vertex | None = min(
            filter(None, firsts), key=lambda v: (not v.is_main, v.order), default=None
        )

    @property
    def is_main(self) -> bool:
        return self.main_count > 0


Item: TypeAlias = Block | Vertex
Unit: TypeAlias = list[Item]  # a main part, after the others that stand before it


def vertices_in(item: Item) -> Iterator[Vertex]:
    pending = [item]
    while pending:
        if isinstance(item := pending.pop(), Block):
            pending += reversed(item.children)
        else:
            yield item


class Folder:
    """Folds a block's parts into groups, until few are left."""

    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._numbers: dict[Hashable, int] = {}
        self._forms: dict[Item, tuple[int, int]] = {}
        self._settings: dict[Call, Hashable] = {}
        self._shapes: dict[Shape | None, Hashable] = {}

    def fold(self, items: Sequence[Item]) -> list[Item]:
        units: list[Unit] = [[]]
        for item in items:
            units[-1].append(item)
            if item.is_main:
                units.append([])
        folded = self._without_loose_nodes(self._folded(units[:-1]))
        return _thinned([*chain(*folded), *units[-1]])

    def families(self, ends: Sequence[Vertex], name: str) -> list[Item]:
        """Inputs or outputs, with those whose names differ only in a number together."""
        groups: dict[str, list[Item]] = defaultdict(list)
        for end in ends:
            groups[_NUMBERS.sub("*", end.name)].append(end)
        items: list[Item] = []
        for family, own in groups.items():
            items += [Block("ends", family, _thinned(own))] if len(own) > 3 else own
        return [Block("ends", name, _thinned(items))] if len(items) > _CROWD // 2 else items

    def _folded(self, units: list[Unit], prefix: int = 0) -> list[Unit]:
        if len(units) > _CROWD or prefix:
            units = self._by_name(units, prefix)
        units = self._stacked(units)
        if len(units) > _CROWD:
            units = self._stacked(self._by_pattern(units))
        numbers = count(1)
        if len(units) > _MOST_PARTS:  # large blocks stay in sight, if that is enough
            runs = [(is_large, [*run]) for is_large, run in groupby(units, _is_large)]
            kept = (
                n if is_large or len(n) < _PIECE[0] else self._cut(n, numbers)
                for is_large, n in runs
            )
            units = [*chain(*kept)]
        while len(units) > _MOST_PARTS:
            units = self._cut(units, count(1))
        return units

    def _cut(self, units: list[Unit], numbers: Iterator[int]) -> list[Unit]:
        starts = [*cuts(self._crossings(units), *_PIECE), len(units)]
        return [_joined("part", f"part {next(numbers)}", units[a:b]) for a, b in pairwise(starts)]

    def _without_loose_nodes(self, units: list[Unit]) -> list[Unit]:
        """Beside large blocks, a row of single nodes would take up most of the picture."""
        in_blocks = sum(unit[-1].main_count for unit in units if isinstance(unit[-1], Block))
        result: list[Unit] = []
        for is_block, group in groupby(units, lambda unit: isinstance(unit[-1], Block)):
            own = [*group]
            if not is_block and _LOOSE <= len(own) <= in_blocks // 3:
                own = [_joined("part", f"{_label(own[0][-1])} … {_label(own[-1][-1])}", own)]
            result += own
        return result

    def _by_name(self, units: list[Unit], prefix: int) -> list[Unit]:
        """Keras has no scopes for groups of layers, but names such as `conv4_block2_relu`."""

        def key(unit: Unit) -> str:
            found = isinstance(unit[-1], Block) and _NUMBERED.match(unit[-1].name, prefix)
            return unit[-1].name[: found.end()] if found and found.end() < _CROWD * 4 else ""

        result: list[Unit] = []
        for name, group in groupby(units, key):
            own = [*group]
            if name and len(own) > 1:
                own = self._folded(own, len(name))
                own = [_joined("scope", name, own)] if len(own) > 1 else own
            result += own
        return result

    def _by_pattern(self, units: list[Unit]) -> list[Unit]:
        repeats = self._repeats(units)
        if (hoisted := self._hoisted(units)) != units:
            others = self._repeats(hoisted)
            if _saved(others) > _saved(repeats) + _MANY:
                units, repeats = hoisted, others
        result: list[Unit] = []
        done, numbers = 0, count(1)
        for repeat in repeats:
            starts = range(repeat.start, repeat.end, repeat.period)
            layers = [units[at : at + repeat.period] for at in starts]
            if max(repeat.period, repeat.times) < _MANY and not self._are_in_a_row(layers):
                continue  # such as the three projections of an attention
            result += units[done : repeat.start]
            result += (_joined("layer", f"layer {next(numbers)}", self._folded(n)) for n in layers)
            done = repeat.end
        return result + units[done:]

    def _repeats(self, units: list[Unit]) -> list[Repeat]:
        return repeats_in([self._form(unit[-1])[0] for unit in units], self._crossings(units))

    def _hoisted(self, units: list[Unit]) -> list[Unit]:
        """With what distant nodes share as early as it can run.

        A mask that serves all layers is often computed in the midst of the first.
        """
        edges = [(start, end) for _, start, end in self._edges(units)]
        movable = {at for at, unit in enumerate(units) if not self._stays(unit[-1])}
        last_reader, shared = dict(edges), set[int]()
        for start, end in reversed(edges):
            if start in movable and (last_reader[start] - end > _PIECE[0] or end in shared):
                shared.add(start)
        places = [-1 if at in shared else at for at in range(len(units))]
        for end, own in groupby(edges, itemgetter(1)):
            starts = [start for start, _ in own]
            if end in shared or (end in movable and shared.issuperset(starts)):
                shared.add(end)
                places[end] = max(places[start] for start in starts)
        return [units[at] for at in sorted(range(len(units)), key=places.__getitem__)]

    def _stays(self, item: Item) -> bool:
        """A block does, and a node with weights."""
        if isinstance(item, Block):
            return True
        makers = filter(None, map(self._wiring.source, item.reads))
        return any(x.dims for maker in makers if maker.role == "weight" for x in maker.tensors)

    def _stacked(self, units: list[Unit]) -> list[Unit]:
        def key(unit: Unit) -> Hashable:
            name = unit[-1].name if isinstance(unit[-1], Block) else ""
            return self._form(unit[-1])[1], _NUMBERS.sub("", name).rstrip("._")

        result: list[Unit] = []
        for _, group in groupby(units, key) if units[1:] else [(None, iter(units))]:
            own = [*group]
            are_layers = own[1:] and isinstance(first := own[0][-1], Block) and first.main_count > 1
            if len(own) >= _MANY or (are_layers and self._are_in_a_row([[unit] for unit in own])):
                name = f"{_label(own[0][-1])} … {_label(own[-1][-1])}"
                own = [[Block("stack", name, [*map(_as_one, own)])]]
            result += own
        return result

    def _are_in_a_row(self, layers: list[list[Unit]]) -> bool:
        """Whether each feeds the next."""
        step = len(layers[0])
        fed = {(a // step, b // step) for _, a, b in self._edges([*chain(*layers)])}
        return fed.issuperset(pairwise(range(len(layers))))

    def _edges(self, units: list[Unit]) -> Iterator[tuple[Vertex, int, int]]:
        """From a vertex in one unit to a later unit."""
        places = {v: at for at, unit in enumerate(units) for v in vertices_in(unit[-1])}
        for vertex, at in places.items():
            for source in map(self._wiring.source, vertex.reads if vertex.is_main else ()):
                if source is not None and source.is_main and places.get(source, at) < at:
                    yield source, places[source], at

    def _crossings(self, units: list[Unit]) -> list[int]:
        """The results that pass the start of each unit. Those that no piece holds count less."""
        steps = [0] * (len(units) + 1)
        for start, end in {source: (a, b) for source, a, b in self._edges(units)}.values():
            weight = 4 if end - start <= _PIECE[1] else 1
            steps[start + 1] += weight
            steps[end + 1] -= weight
        return [*accumulate(steps[:-1])]

    def _form(self, item: Item) -> tuple[int, int]:
        """Numbers that are equal for the same operators, and for the same shapes as well."""
        if item not in self._forms:
            keys: Sequence[Hashable]
            if isinstance(item, Vertex):
                keys = item.op, (item.op, self._settings_of(item), *self._shapes_of(item))
            else:
                inner = [self._form(child) for child in item.children if child.is_main]
                keys = tuple(form for form, _ in inner), tuple(exact for _, exact in inner)
            form, exact = (self._numbers.setdefault(key, len(self._numbers)) for key in keys)
            self._forms[item] = form, exact
        return self._forms[item]

    def _settings_of(self, vertex: Vertex) -> Hashable:
        if vertex.node is None:
            return None
        if (call := vertex.node.call) not in self._settings:
            self._settings[call] = tuple(
                (name, value)
                for name, value in sorted(call.attributes.items())
                if all(type(n) is int for n in (value if type(value) is tuple else [value]))
            )
        return self._settings[call]

    def _shapes_of(self, vertex: Vertex) -> Iterator[Hashable]:
        simplify = self._wiring.inference.scope.facts.simplify
        read = filter(None, map(self._wiring.tensors.get, vertex.reads))
        for tensor in (*read, *vertex.tensors):
            if tensor.dims not in self._shapes:
                self._shapes[tensor.dims] = tensor.dims and tuple(map(simplify, tensor.dims))
            yield self._shapes[tensor.dims]


def _saved(repeats: Sequence[Repeat]) -> int:
    """The parts that need not be shown again."""
    return sum(repeat.period * (repeat.times - 1) for repeat in repeats)


def _is_large(unit: Unit) -> bool:
    return isinstance(unit[-1], Block) and unit[-1].main_count > _CROWD


def _label(item: Item) -> str:
    return item.name if isinstance(item, Block) else item.label


def _joined(kind: str, name: str, units: Sequence[Unit]) -> Unit:
    return [Block(kind, name, _thinned([*chain(*units)]))]


def _as_one(unit: Unit) -> Item:
    *others, main = unit
    if not others:
        return main
    if isinstance(main, Block) and main.kind in ("scope", "layer"):
        return Block(main.kind, main.name, [*others, *main.children])
    return Block("part", "", unit)


def _aside(run: list[Item]) -> list[Item]:
    name = f"{_label(run[0])} … {_label(run[-1])}"
    return run if run[0].is_main else [Block("part", name, _thinned(run))]


def _thinned(items: list[Item]) -> list[Item]:
    """Thousands of constants or inputs would make a drawing that no browser lays out."""
    if len(items) > _MOST_HIDDEN:
        runs = [[*run] for _, run in groupby(items, lambda item: item.is_main)]
        if len(runs) > 1:
            items = [item for run in runs for item in (_aside(run) if len(run) > _MANY else run)]
    while len(items) > _MOST_HIDDEN:
        step = _MOST_HIDDEN // 4
        pieces = enumerate(range(0, len(items), step), 1)
        items = [Block("part", f"part {n}", items[at : at + step]) for n, at in pieces]
    return items
