"""Joins models that feed each other into one, in which each is a function call."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from shapewright.algebra import Size, Symbol, equal
from shapewright.engine.inference import infer_model
from shapewright.engine.inputs import Request
from shapewright.engine.regions import call
from shapewright.engine.simplification import simplified
from shapewright.graph.names import identifier
from shapewright.graph.nodes import Declared, Graph, Model, Node
from shapewright.graph.records import SKIPPED, RuleState
from shapewright.graph.registry import Call
from shapewright.graph.scope import current, fail, require, unknown
from shapewright.graph.tensor import Collection, Maybe, Tensor

CONNECT = "connect"  # the operator between an output and an input


class Stage(NamedTuple):
    label: str
    model: Model

    def qualified(self, name: str) -> str:
        return f"{self.label}:{name}"

    def declared(self, name: str) -> Declared:
        return self.model.inputs.get(name) or self.model.defaults[name]


class Link(NamedTuple):
    """From an output of one stage to an input of a later one, or of its own next step."""

    source: int
    output: str
    target: int
    input: str


class Pipeline(NamedTuple):
    model: Model
    stages: Sequence[Stage]
    feeds: list[dict[str, str]]  # for each stage, the tensor of the whole that each input gets
    results: list[dict[str, str]]  # and the one that each output is


def pipeline_of(stages: Sequence[Stage], links: Sequence[Link]) -> Pipeline:
    """A name that two stages use is qualified, and a size's too: the two need not be equal."""
    forward = {(link.target, link.input): link for link in links if link.source != link.target}
    consumed = {(link.source, link.output) for link in forward.values()}
    uses = Counter(
        name for at, s in enumerate(stages) for name in s.model.inputs if (at, name) not in forward
    )
    inputs: dict[str, Declared] = {}
    aliases: dict[str, str] = {}
    nodes: list[Node] = []
    feeds: list[dict[str, str]] = []
    results: list[dict[str, str]] = []
    namer = _SizeNamer()
    for at, stage in enumerate(stages):
        own = [link for link in forward.values() if link.target == at]
        fed = {link.input: stage.qualified(link.input) for link in own}
        for link in own:
            source = results[link.source][link.output]
            nodes.append(_connection(link, source, fed[link.input], stage))
        for name, declared in namer.inputs_of(stage, own).items():
            fed[name] = name if uses[name] == 1 else stage.qualified(name)
            inputs[fed[name]], aliases[stage.qualified(name)] = declared, fed[name]
        aliases |= {a: fed[n] for a, n in stage.model.aliases.items() if fed.get(n) in inputs}
        made = {key: stage.qualified(key) + "'" * (key in fed) for key in stage.model.outputs}
        model = with_feedback(stage, [link for link in links if link.source == link.target == at])
        attributes = {"body": _as_function(model, [*fed]), "stage": at}
        ends = [*fed.values()], [*made.values()]
        nodes.append(Node(stage.label, Call("model", _run_stage, attributes), *ends, None))
        feeds.append(fed)
        results.append(made)
    kept = [
        (at, key) for at, made in enumerate(results) for key in made if (at, key) not in consumed
    ]
    uses = Counter(key for _, key in kept)
    outputs = {
        key if uses[key] == 1 else stages[at].qualified(key): results[at][key] for at, key in kept
    }
    graph = Graph([*inputs], [*outputs.values()], nodes, {})
    formats = " and ".join(dict.fromkeys(stage.model.format for stage in stages))
    return Pipeline(
        Model(formats, graph, inputs, {}, outputs, {}, 0, {}, aliases), stages, feeds, results
    )


def with_feedback(stage: Stage, links: Iterable[Link]) -> Model:
    """The model, which also requires that these outputs fit its inputs."""
    model, graph = stage.model, stage.model.graph
    ends = [
        _connection(link, model.outputs[link.output], f"{link.input} (next step)", stage)
        for link in links
    ]
    return model._replace(graph=_rebuilt(graph, graph.inputs, graph.outputs, [*graph.nodes, *ends]))


def _as_function(model: Model, fed: Sequence[str]) -> Graph:
    """An input that has a default may be the output of a node, which feeding it cuts off."""
    given = {*fed} & model.defaults.keys()
    nodes = [node for node in model.graph.nodes if given.isdisjoint(node.outputs)]
    return _rebuilt(model.graph, fed, [*model.outputs.values()], nodes)


def _rebuilt(
    graph: Graph, inputs: Sequence[str], outputs: Sequence[str], nodes: Sequence[Node]
) -> Graph:
    other = Graph(inputs, outputs, nodes, graph.constants, graph.captures, graph.source)
    other.check = graph.check
    return other


class _SizeNamer:
    """Names the free sizes of each stage in turn."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._outputs: list[dict[str, tuple[str | None, ...]]] = []  # the dims that are such sizes

    def inputs_of(self, stage: Stage, links: Sequence[Link]) -> dict[str, Declared]:
        """Those that no link feeds. A size that a link brings along keeps its name."""
        alone = infer_model(stage.model, Request())
        tensors = alone.bound.tensors
        brought: dict[Size, set[str | None]] = {}
        for link in (link for link in links if link.input in tensors):
            pairs = tensors[link.input].dims or (), self._outputs[link.source][link.output]
            for size, name in zip(*pairs, strict=False):
                brought.setdefault(size, set()).add(name)
        names: dict[Size, str] = {}
        for size in alone.bound.free:
            first, *others = brought.get(size, [None])
            names[size] = first if first and not others else self._unused(size, stage)
        outputs = {
            key: simplified(alone.frame[name] or Tensor(), alone.scope.facts)
            for key, name in alone.outputs.items()
        }
        self._outputs.append(
            {key: tuple(map(names.get, y.dims or ())) for key, y in outputs.items()}
        )
        linked = {link.input for link in links}
        return {
            name: stage.model.inputs[name]._replace(
                dims=None
                if x.dims is None
                else tuple(n if isinstance(n, int) else names[n] for n in x.dims)
            )
            for name, x in tensors.items()
            if name not in linked
        }

    def _unused(self, size: Symbol, stage: Stage) -> str:
        name = size.name
        if name in self._taken:
            name = identifier(f"{stage.label}_{name}")
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def _connection(link: Link, source: str, result: str, target: Stage) -> Node:
    declared = target.declared(link.input)
    # A state is written back in place, so there the declared sizes count in any runtime.
    resizes = target.model.resizes_inputs and link.source != link.target
    attributes = {"declared": declared, "resizes": resizes}
    name = f"{link.output} -> {link.input}"
    return Node(name, Call(CONNECT, _connect, attributes), [source], [result], None)


def _connect(x: Tensor, *, declared: Declared, resizes: bool) -> Tensor:
    """What a runtime asks of an input: its element type, its rank and its fixed sizes."""
    if isinstance(x.held, Maybe):
        require(x.held.present >= 1, "may give nothing")
        x = x.held.value
    if None not in (x.dtype, declared.dtype) and x.dtype != declared.dtype:
        fail("feeds {} to an input of {}", x.dtype, declared.dtype)
    is_sequence = x.dims is None and isinstance(x.held, Collection)
    if (is_sequence or x.dims is not None) and is_sequence != ("sequence" in declared.kind):
        fail("feeds a {} to a {}", "sequence" if is_sequence else "tensor", declared.kind)
    if x.dims is None and not is_sequence:
        current().remark(SKIPPED, "the shape of the output is not known")
        x = Tensor(declared.dtype)
        if declared.kind == "tensor" and declared.dims is not None:
            reason = "the shape of an output is not known"
            x = x.reshaped(*(n if isinstance(n, int) else unknown(reason) for n in declared.dims))
    elif x.dims is not None and declared.dims is not None:
        if x.rank != len(declared.dims):
            fail("feeds rank {} to an input of rank {}", x.rank, len(declared.dims))
        for axis, (size, wanted) in enumerate(zip(x.dims, declared.dims, strict=True)):
            if isinstance(wanted, int) and not resizes:
                text = "feeds {} on axis {} to an input that takes {}"
                require(equal(size, wanted), text, size, axis, wanted)
    return Tensor(x.dtype, held=Maybe(1, x)) if "optional" in declared.kind else x


def _run_stage(*arguments: Tensor | None, body: Graph, stage: int) -> list[Tensor]:
    """Each model has variables and queues of its own, whatever their names."""
    environment = current().environment
    outer = environment.inputs, environment.state, environment.resource_shapes
    shapes: Mapping[object, object] = outer[2].get(stage, {})
    environment.inputs, environment.state = frozenset(body.inputs), RuleState()
    environment.resource_shapes = dict(shapes)
    try:
        return call(body, arguments)
    finally:
        if environment.resource_shapes:
            outer[2][stage] = environment.resource_shapes
        environment.inputs, environment.state, environment.resource_shapes = outer
