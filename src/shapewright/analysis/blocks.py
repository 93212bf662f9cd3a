"""A model as a tree of blocks: its name scopes, functions, branches, loops and repeated layers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import TypeAlias

from shapewright.analysis.block_groups import Block, Folder, Item
from shapewright.analysis.wiring import Vertex, Wiring
from shapewright.engine.frame import Frame
from shapewright.graph.nodes import Node

Path: TypeAlias = tuple[str, ...]

_DEEPEST = 24  # scopes inside scopes; deeper ones are not told apart


def block_tree(wiring: Wiring, scope_of: Callable[[Node], Path]) -> Block:
    """`scope_of` gives the scopes that a node lies in, the outermost first."""
    return _Builder(wiring, scope_of).model()


class _Builder:
    def __init__(self, wiring: Wiring, scope_of: Callable[[Node], Path]) -> None:
        self._wiring, self._scope_of, self._folder = wiring, scope_of, Folder(wiring)
        self._in_frame: dict[int, list[Vertex]] = defaultdict(list)
        for vertex in wiring.vertices:
            if vertex.kind not in ("input", "output"):
                self._in_frame[id(vertex.frame)].append(vertex)

    def model(self) -> Block:
        inputs, outputs = (
            self._folder.families([v for v in self._wiring.vertices if v.kind == kind], f"{kind}s")
            for kind in ("input", "output")
        )
        inner = self._contents(self._wiring.inference.frame, 0)
        return Block("model", "", [*inputs, *inner, *outputs])

    def _contents(self, frame: Frame, depth: int) -> list[Item]:
        """A scope or a function that holds all the work only wraps it, and is left out."""
        vertices = self._in_frame[id(frame)]
        paths = self._paths(frame, vertices, max(_DEEPEST - depth, 1))
        # What only serves another node stands just before it.
        ordered = sorted(vertices, key=lambda v: (v.user.order, v.order))
        placed = [(paths[v], self._item(v, depth + len(paths[v]))) for v in ordered]
        items = self._scopes(placed, 0)
        if (only := _only_block(items)) is not None:
            return _opened(items, only)
        return self._folder.fold(items)

    def _item(self, vertex: Vertex, depth: int) -> Item:
        region = vertex.frame.regions.get(vertex.node) if vertex.node else None
        if vertex.kind != "node" or region is None or not region.frames:
            return vertex
        parts = [(inner, self._contents(inner, depth + 2)) for inner in region.frames]
        children: list[Item] = parts[0][1]
        if region.kind == "branch" or len(parts) > 1:
            children = [Block("side", inner.label, own, frame=inner) for inner, own in parts]
        return Block(region.kind, vertex.label, [*children, vertex], holder=vertex)

    def _scopes(self, placed: Sequence[tuple[Path, Item]], depth: int) -> list[Item]:
        groups: dict[object, list[tuple[Path, Item]]] = defaultdict(list)
        for path, item in placed:
            groups[path[depth] if len(path) > depth else item].append((path, item))
        items = [
            self._scope(key, self._scopes(own, depth + 1)) if isinstance(key, str) else own[0][1]
            for key, own in groups.items()
        ]
        return sorted(items, key=_position)

    def _scope(self, name: str, items: list[Item]) -> Block:
        if (only := _only_block(items)) is None:
            return Block("scope", name, self._folder.fold(items))
        joined = only.name if only.name.startswith(f"{name}.") else f"{name}/{only.name}"
        return Block(only.kind, joined, _opened(items, only), holder=only.holder)

    def _paths(self, frame: Frame, vertices: Sequence[Vertex], most: int) -> dict[Vertex, Path]:
        paths = {v: self._scope_of(v.node)[:most] if v.node else () for v in vertices}
        if any(paths.values()):
            self._adopt(paths)
        for vertex in vertices:
            if not vertex.is_main and (vertex.role == "weight" or not paths[vertex]):
                paths[vertex] = paths.get(self._wiring.seen_from(frame, vertex.user), ())
        return paths

    def _adopt(self, paths: dict[Vertex, Path]) -> None:
        """A node that an optimiser made has no scope. It joins the one that it lies within."""
        main = [vertex for vertex in paths if vertex.is_main]
        latest: dict[Vertex, Vertex] = {}  # of the vertices that feed each, and the first it feeds
        first: dict[Vertex, Vertex] = {}
        for vertex in main:
            sources = [s for s in map(self._wiring.source, vertex.reads) if s and s.is_main]
            for source in sources:
                first.setdefault(source, vertex)
            if sources:
                latest[vertex] = max(sources, key=lambda source: source.order)
        before, after = _nearest(main, latest, paths), _nearest(reversed(main), first, paths)
        for vertex in main:
            pairs = zip(before[vertex], after[vertex], strict=False)
            paths[vertex] = tuple(a for a, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _nearest(
    vertices: Iterable[Vertex], neighbour: dict[Vertex, Vertex], paths: dict[Vertex, Path]
) -> dict[Vertex, Path]:
    found: dict[Vertex, Path] = {}
    for vertex in vertices:
        found[vertex] = paths[vertex] or found.get(neighbour.get(vertex, vertex), ())
    return found


def _position(item: Item) -> tuple[int, bool]:
    first = item.first if isinstance(item, Block) else item
    return (first.user.order, first.is_main) if first else (0, False)


def _only_block(items: Sequence[Item]) -> Block | None:
    main = [item for item in items if item.is_main]
    only = main[0] if len(main) == 1 else None
    return only if isinstance(only, Block) and only.kind in ("scope", "call") else None


def _opened(items: Sequence[Item], block: Block) -> list[Item]:
    return [inner for item in items for inner in (block.children if item is block else [item])]
