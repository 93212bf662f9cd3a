"""Turns operations and their tree of regions into the neutral graph."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from shapewright.formats.tensorflow.operations import Body, Kind, Library, Op, port_of
from shapewright.formats.tensorflow.ops import RULES, control_flow
from shapewright.formats.tensorflow.placement import is_loop_switch
from shapewright.formats.tensorflow.regions import Branch, Item, Loop, Tree
from shapewright.formats.tensorflow.validation import BODIES, operand_check, problem_of
from shapewright.graph.nodes import HIDDEN, MAX_NESTING, Graph, Node
from shapewright.graph.registry import Call, Rule


def needed_by(roots: Iterable[Op], fed: Collection[str] = ()) -> set[Op]:
    """What TensorFlow runs to get these."""
    needed = set(roots)
    pending = list(needed)
    while pending:
        op = pending.pop()
        sources = (
            [s for s, t in zip(op.sources, op.inputs, strict=True) if t not in fed]
            if fed
            else op.sources
        )
        for source in sources + op.controls:
            if source not in needed:
                needed.add(source)
                pending.append(source)
    return needed


class Functions:
    """The calls and function graphs of one GraphDef, each made once."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._calls: dict[Any, Call] = {}
        self._graphs: dict[Any, Graph] = {}
        self._open: list[str] = []
        self.bodies: dict[str, Body] = {}

    def call(self, op: Op, is_idle: bool, used: Collection[str]) -> Call:
        kind = op.kind
        is_direct = kind.op in self._library.functions
        # TensorFlow inlines a call, and then prunes what its used outputs do not need.
        is_pruned = is_direct or BODIES.get(kind.op) == ("f",)
        ports = frozenset(at for at, t in enumerate(op.outputs) if t in used) if is_pruned else None
        key = (kind, is_idle, len(op.outputs), ports)
        if key not in self._calls:
            attributes = {**kind.attributes, "output_count": len(op.outputs)}
            rule = control_flow.function_call if is_direct else _rule(kind)
            names = (
                {"f": kind.op}
                if is_direct
                else {n: attributes.pop(n, "") for n in BODIES.get(kind.op, ())}
            )
            for name, value in names.items():
                found = [
                    self._graph(f, ports) for f in (value if isinstance(value, tuple) else [value])
                ]
                if None in found:
                    rule = None
                attributes[name] = tuple(found) if isinstance(value, tuple) else found[0]
            call = self._calls[key] = Call(kind.op, rule, attributes, kind.dtypes, is_idle)
            call.before, call.diagnose = operand_check(kind), partial(problem_of, kind)
        return self._calls[key]

    def _graph(self, name: str, ports: frozenset[int] | None) -> Graph | None:
        if name in self._open or name not in self._library.functions:
            return None  # it calls itself, or is missing: either way its outputs are unknown
        if (name, ports) not in self._graphs:
            if name not in self.bodies:
                self.bodies[name] = self._library.body_of(self._library.functions[name])
            proto, body = self._library.functions[name], self.bodies[name]
            if len(self._open) >= MAX_NESTING:
                raise body.refusal(f"nests functions more than {MAX_NESTING} deep")
            results = [
                body.resolve(proto.ret.get(a.name, a.name), name)
                for a in proto.signature.output_arg[:]
            ]
            wanted = [result for at, result in enumerate(results) if ports is None or at in ports]
            roots = [op for op, _ in wanted]
            if proto.control_ret:
                roots += [body[n] for n in proto.control_ret.values() if n in body]
            self._open.append(name)
            nodes = Lowering(self, Tree(body), needed_by(roots), [t for _, t in wanted]).top()
            self._open.pop()
            inputs = [f"{argument.name}:0" for argument in proto.signature.input_arg[:]]
            self._graphs[name, ports] = Graph(inputs, [t for _, t in results], nodes, {}, (), proto)
        return self._graphs[name, ports]


def _rule(kind: Kind) -> Rule | None:
    return RULES.find("", kind.op) or (control_flow.nothing if kind.dtypes == [] else None)


class Lowering:
    """Lowers one body. A region becomes a node that holds graphs; every tensor keeps its name."""

    def __init__(
        self,
        functions: Functions,
        tree: Tree,
        needed: set[Op],
        outputs: Iterable[str],
        fed: Mapping[str, str] | None = None,
    ) -> None:
        self._functions, self._tree, self._fed = functions, tree, fed or {}
        self._needed = needed - tree.placement.tangled  # theirs is not the only condition to run
        self._used = {*outputs, *(tensor for op in needed for tensor in op.inputs)}
        self._reads: dict[Op, str] = {}  # what a Merge passes on

    def top(self) -> list[Node]:
        return self._nodes(self._tree.items)

    def _nodes(self, items: Sequence[Item]) -> list[Node]:
        nodes: list[Node] = []
        for item in items:
            if isinstance(item, Branch):
                nodes += self._branch(item)
            elif isinstance(item, Loop):
                nodes += self._loop(item)
            elif item.proto is not None and not (item.kind.role and is_loop_switch(item)):
                nodes += self._plain(item)
        return nodes

    def _plain(self, op: Op) -> list[Node]:
        nodes, outputs, inputs = [], op.outputs, op.inputs
        if self._fed and not self._fed.keys().isdisjoint(outputs):
            keys = [(self._fed[t], t) for t in outputs if self._fed.get(t, t) != t]
            nodes = [self._passing(op, key, tensor) for key, tensor in keys]
            outputs = ["" if tensor in self._fed else tensor for tensor in outputs]
            if not any(outputs):
                return nodes
        if op.kind.role == "Merge":
            inputs = [self._reads[op]] if op in self._reads else inputs
        elif op.kind.role == "Exit" and op not in self._tree.placement.leaving:
            return [self._passing(op, "", outputs[0])]  # of which trip it is, nothing says
        call = self._functions.call(op, op not in self._needed, self._used)
        return [Node(op.name, call, inputs, outputs, op.proto), *nodes]

    def _passing(self, op: Op, source: str, target: str) -> Node:
        port = port_of(target)
        dtypes = op.kind.dtypes and op.kind.dtypes[port : port + 1]
        call = Call(op.kind.op, control_flow.passed_on, {}, dtypes)
        return Node(op.name, call, [source], [target], op.proto)

    def _graph(self, inputs: Sequence[str], outputs: Sequence[str], nodes: list[Node]) -> Graph:
        graph = Graph(inputs, outputs, nodes, {})
        graph.keeps_names = True
        return graph

    def _holder(self, region: Branch | Loop, op: str, rule: Rule, **attributes: Any) -> Call:
        return Call(op, rule, attributes, None, self._needed.isdisjoint(region.ops))

    def _branch(self, branch: Branch) -> list[Node]:
        placement, arms = self._tree.placement, []
        for port, (side, items) in enumerate(zip(branch.sides, branch.arms, strict=True)):
            starts = [
                self._passing(s, s.inputs[0], s.outputs[port])
                for s in branch.switches
                if port < len(s.outputs)
            ]
            results = [
                next(
                    (
                        t
                        for s, t in zip(m.sources, m.inputs, strict=True)
                        if placement.place_of(s, t) is side
                    ),
                    "",
                )
                for m in branch.merges
            ]
            arms.append(self._graph((), results, starts + self._nodes(items)))
        joined = [f"{HIDDEN}={merge.outputs[0]}" for merge in branch.merges]
        self._reads.update(zip(branch.merges, joined, strict=True))
        if branch.is_case:
            call = self._holder(branch, "Case", control_flow.case, branches=tuple(arms))
        else:
            call = self._holder(
                branch, "If", control_flow.if_else, else_branch=arms[0], then_branch=arms[1]
            )
        holder = Node(branch.name, call, [branch.key], joined, branch)
        return [holder, *self._nodes(branch.merges)]

    def _loop(self, loop: Loop) -> list[Node]:
        merges = [variable.merge for variable in loop.variables]
        before, after = ([f"{HIDDEN}{end}{m.outputs[0]}" for m in merges] for end in "<>")
        self._reads.update(zip(merges, before, strict=True))
        test = loop.tests[0].outputs if len(loop.tests) == 1 else ()
        head = self._graph(before, test, self._nodes(loop.head))
        starts = [self._passing(s, s.inputs[0], s.outputs[1]) for s in loop.switches]
        body = self._graph(
            (), [v.next.outputs[0] for v in loop.variables], starts + self._nodes(loop.body)
        )
        call = self._holder(loop, "While", control_flow.frame, cond=head, body=body)
        holder = Node(loop.name, call, [v.enter.outputs[0] for v in loop.variables], after, loop)
        finals = dict(zip(merges, after, strict=True))
        # A Switch on anything but a Merge ends with a value that no law describes.
        ends = [self._passing(s, finals.get(s.sources[0], ""), s.outputs[0]) for s in loop.switches]
        return [*self._nodes(loop.enters), holder, *ends]
