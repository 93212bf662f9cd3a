"""Infers a whole model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, KeysView
from itertools import takewhile
from typing import NamedTuple

from shapewright.algebra import Facts, Symbol
from shapewright.engine.float_limits import float_premises
from shapewright.engine.frame import Frame
from shapewright.engine.inputs import Bound, Request, bind
from shapewright.engine.simplification import NAMED_BOUNDS, has_named_elements
from shapewright.engine.walker import walk
from shapewright.graph.names import identifier
from shapewright.graph.nodes import Declared, Model, Node
from shapewright.graph.progress import staged
from shapewright.graph.records import Origin, Requirement, ShapeEnvironment
from shapewright.graph.scope import Scope
from shapewright.graph.tensor import Collection, Maybe, Tensor

NONEMPTY, EQUAL_NAMES, DEFAULTS, STATE, FLOATS = "nonempty", "names", "defaults", "state", "floats"


class Filled(NamedTuple):
    """A size that was left free, and to which the conditions leave one number."""

    size: Symbol
    number: int
    source: Requirement


class Inference(NamedTuple):
    """A model with all that is known of its tensors, under one request.

    >>> from shapewright.graph.nodes import Declared, Graph, Node
    >>> from shapewright.graph.registry import Call
    >>> call = Call("Flatten", lambda x: x.reshaped(x.size), {})
    >>> flatten = Node("flatten", call, ["x"], ["y"], None)
    >>> inputs, graph = {"x": Declared("float32", ("n", "m"))}, Graph(["x"], ["y"], [flatten], {})
    >>> model = Model("", graph, inputs, {}, {"y": "y"}, {}, 0, {}, {})
    >>> infer_model(model, Request(dims={"m": 3})).frame["y"].shape
    (3*n,)
    """

    model: Model
    request: Request
    bound: Bound
    frame: Frame
    assumed: Facts  # the premises on the input sizes, without any requirement
    nonempty: KeysView[Symbol]  # the input sizes that are taken not to be 0
    filled: tuple[Filled, ...] = ()

    @property
    def scope(self) -> Scope:
        return self.frame.scope

    @property
    def inputs(self) -> dict[str, str]:
        """The names of the fed tensors, by the names under which users know them."""
        return {name: name for name in self.bound.tensors}

    @property
    def outputs(self) -> dict[str, str]:
        return self.model.outputs

    def premises(self) -> Iterator[tuple[str, str]]:
        """Each as its kind and a sentence."""
        if self.nonempty:
            yield NONEMPTY, f"no input is empty along {', '.join(s.name for s in self.nonempty)}"
        uses = Counter(dim for tensor in self.bound.tensors.values() for dim in tensor.dims or ())
        if any(uses[size] > 1 for size in self.bound.free):
            yield EQUAL_NAMES, "input dims with the same name are equal"
        if self.model.defaults.keys() - self.bound.tensors.keys():
            yield DEFAULTS, "inputs that have a default are not fed"
        yield from ((STATE, f"{limit}, as no size is negative") for limit in self.bound.limits)
        environment = self.scope.environment
        yield from ((STATE, text) for text in environment.premises)
        yield from ((FLOATS, t) for t in float_premises(environment.float_limits, self.scope.facts))


def infer_model(
    model: Model, request: Request, *, allow_empty: bool = False, any_inputs: bool = False
) -> Inference:
    """With `allow_empty`, it does without the premise that no input is empty.

    With `any_inputs`, the result holds for whatever the runtime lets a caller feed: inputs may be
    empty, dims that share a name may differ, and inputs that have a default are fed.
    """
    bound = bind(model, request, any_inputs=any_inputs)
    may_be_empty = set(bound.free if allow_empty or any_inputs else ())
    resource_shapes: dict[Hashable, object] = {}
    while True:
        nonempty = dict.fromkeys(size for size in bound.free if size not in may_be_empty).keys()
        assumed = Facts().given(*(size >= 1 for size in nonempty), *bound.limits)
        environment = ShapeEnvironment({size.name for size in bound.free}, bound.tensors, assumed)
        environment.resource_shapes.update(resource_shapes)
        environment.reserve(request.names)
        for data in request.data_sizes:
            value = bound.read(data.name, data.value)
            environment.given.setdefault(data.site.node, []).append((data, value))
        frame = Frame(model.graph, Scope(environment, Facts(assumed)), None)
        for name, tensor in bound.tensors.items():
            frame[name] = _fed(name, tensor, bound.declared[name], environment)
        # Which sizes may be 0 shows only on the way. Most models have none and most others one,
        # so the first attempt stops at the first.
        nodes = staged("Inferring shapes", model.graph.nodes)
        walk(frame, nodes if may_be_empty else _until_joined(nodes, environment))
        if environment.joined <= may_be_empty and environment.resource_shapes == resource_shapes:
            return Inference(model, request, bound, frame, assumed, nonempty)
        may_be_empty |= environment.joined
        resource_shapes = environment.resource_shapes


def _until_joined(nodes: Iterator[Node], environment: ShapeEnvironment) -> Iterator[Node]:
    return takewhile(lambda _: not environment.joined, nodes)


def _fed(name: str, tensor: Tensor, declared: Declared, environment: ShapeEnvironment) -> Tensor:
    def unknown(suffix: str, what: str, low: int | None, high: int | None) -> Symbol:
        stem = (identifier(name.removesuffix(":0")) or "input") + suffix
        origin = Origin((), None, f"{what} {name}")
        found = environment.unknown((name, suffix), stem, origin, (low, high))
        environment.fed[found.name] = name
        return found

    if "sequence" in declared.kind:
        # A name in a sequence's declaration does not make its tensors alike.
        sizes = tuple(dim if isinstance(dim, int) else None for dim in tensor.dims or ())
        pattern = None if tensor.dims is None else sizes
        length = unknown("_length", "the length of the input", 0, None)
        tensor = Tensor(tensor.dtype, held=Collection(length, pattern))
    elif tensor.values is None and has_named_elements(tensor):
        bounds = NAMED_BOUNDS[tensor.dtype or ""]
        count = len(tensor.elements())
        suffixes = [f"_at_{at}" for at in range(count)] if count != 1 else [""]
        values = tuple(unknown(suffix, "a value of the input", *bounds) for suffix in suffixes)
        tensor = tensor._replace(values=values)
    if "optional" in declared.kind:
        present = unknown("_given", "the presence of the input", 0, 1)
        return Tensor(tensor.dtype, held=Maybe(present, tensor))
    return tensor
