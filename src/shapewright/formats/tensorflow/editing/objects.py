"""Keeps the Python objects of a SavedModel in step with an edited signature.

A signature is a function that only passes its arguments on to the user's own, which is what
`tf.saved_model.load(path)(x)` calls. That one becomes a copy of the edited signature.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from shapewright.engine.frame import Frame
from shapewright.formats.tensorflow.attributes import read_pattern
from shapewright.formats.tensorflow.editing.functions import copy_of, nodes_of, references
from shapewright.formats.tensorflow.editing.nodes import write_shape
from shapewright.formats.tensorflow.operations import Library, Op, node_of, port_of
from shapewright.formats.tensorflow.placement import Placement
from shapewright.formats.tensorflow.reader import Source
from shapewright.formats.tensorflow.validation import BODIES
from shapewright.graph.names import Names
from shapewright.graph.tensor import Pattern
from shapewright.schemas import Proto


class Twin(NamedTuple):
    """A function that does what the signature's does. It has these of its arguments and results."""

    name: str
    arguments: Sequence[int]
    results: Sequence[int]


def entry_call(source: Source, outputs: Iterable[str]) -> Op | None:
    """The call that gives all the outputs, if its function is a Python object's."""
    names = {*map(node_of, outputs)}
    if source.meta is None or len(names) != 1:
        return None
    op = source.tree.body[names.pop()]
    name = op.kind.attributes.get("f", "") if op.kind.op.endswith("PartitionedCall") else ""
    is_loaded = name in source.meta.object_graph_def.concrete_functions
    return op if is_loaded and name in source.library.functions else None


def twins_of(source: Source, call: Op) -> list[Twin]:
    """The signature's own function, and those of the objects that it only passes on to."""
    library, meta, entry = source.library, source.meta, call.kind.attributes["f"]
    signature = library.functions[entry].signature
    twins = [Twin(entry, range(len(signature.input_arg)), range(len(signature.output_arg)))]
    while (callee := _callee(library, twins[-1])) and all(callee.name != t.name for t in twins):
        twins.append(callee)
    objects = meta.object_graph_def
    twins += _traced_again(library, objects, twins)
    return [twin for twin in twins if twin.name in objects.concrete_functions]


def _traced_again(library: Library, objects: Proto, twins: Sequence[Twin]) -> list[Twin]:
    """Saving may trace a function anew, so that the object has a copy of the signature's."""
    entry, saved = twins[0], objects.concrete_functions
    traces = {name for node in objects.nodes for name in node.function.concrete_functions}
    traces = (traces & library.functions.keys() & {*saved}) - {twin.name for twin in twins}

    def captures(name: str, count: int) -> list[int | None]:
        """For each argument, the object that it is bound to."""
        return [*[None] * (count - len(saved[name].bound_inputs)), *saved[name].bound_inputs]

    bound = captures(entry.name, len(entry.arguments))
    found = {
        name: twin._replace(name=name)
        for name in sorted(traces)
        for twin in twins
        if captures(name, len(twin.arguments)) == [bound[at] for at in twin.arguments]
        and _are_alike(library, name, twin.name)
    }
    return [*found.values()]


def _are_alike(library: Library, first: str, second: str) -> bool:
    """Whether two functions differ only in their own names and in those of their callees."""
    pending, compared = [(first, second)], set()
    while pending:
        if (pair := pending.pop()) in compared or pair[0] == pair[1]:
            continue
        compared.add(pair)
        if not all(name in library.functions for name in pair):
            return False
        (a, ours), (b, theirs) = (_nameless(library.functions[name]) for name in pair)
        if a != b:
            return False
        pending += zip(ours, theirs, strict=True)
    return True


def _nameless(function: Proto) -> tuple[Proto, list[str]]:
    """A copy without the names that each trace makes up, and the functions that it calls."""
    copy, callees = copy_of(function), []
    copy.signature.name = ""
    read = {
        *copy.ret.values(),
        *(text.lstrip("^") for node in copy.node_def for text in node.input),
    }
    for unread in (argument for argument in copy.signature.input_arg if argument.name not in read):
        unread.name = ""
    for argument in copy.arg_attr.values():
        argument.attr.pop("_user_specified_name", None)
    for reference in (f for node in copy.node_def for f in references(node)):
        callees.append(reference.name)
        reference.name = ""
    return copy, callees


def _callee(library: Library, caller: Twin) -> Twin | None:
    function = library.functions[caller.name]
    body = library.body_of(function)
    Placement(body)  # it notes what each Identity is a copy of
    calls = [op for op in body.values() if op.proto and op.kind.op not in ("Identity", "NoOp")]
    if len(calls) != 1 or BODIES.get(calls[0].kind.op) != ("f",):
        return None
    names = [argument.name for argument in function.signature.input_arg]
    passed = [*map(node_of, calls[0].inputs)]
    ends = (
        body.resolve(function.ret.get(y.name, ""), y.name) for y in function.signature.output_arg
    )
    given = [(op.original or (op, tensor))[1] for op, tensor in ends]
    callee = calls[0].kind.attributes["f"]
    is_same = sorted(passed) == sorted(names) and sorted(given) == sorted(calls[0].outputs)
    if not is_same or callee not in library.functions:
        return None
    ports = [*map(port_of, given)]
    return Twin(
        callee,
        [caller.arguments[names.index(name)] for name in passed],
        [caller.results[ports.index(port)] for port in range(len(ports))],
    )


def update(source: Source, frame: Frame, call: Op, twins: Iterable[Twin]) -> None:
    """The twins come to take and give what the entry call now does."""
    inputs, outputs = ([frame[n].pattern for n in side] for side in (call.inputs, call.outputs))
    entry = call.kind.attributes["f"]
    for twin in twins:
        if twin.name != entry:
            _follow(source.library.graph, entry, twin)
        _declare(source.meta, twin, inputs, outputs)


def _follow(graph: Proto, entry: str, twin: Twin) -> None:
    """Makes the twin what the entry function now is. Its callers keep the old one."""
    functions = {function.signature.name: function for function in graph.library.function}
    new, target = copy_of(functions[entry]), functions[twin.name]
    old, signature = copy_of(target), functions[entry].signature
    new.signature.name = twin.name
    _reorder(new.signature.input_arg, signature.input_arg, twin.arguments)
    _reorder(new.signature.output_arg, signature.output_arg, twin.results)
    if "_input_shapes" in new.attr:
        shapes = functions[entry].attr["_input_shapes"].list.shape
        _reorder(new.attr["_input_shapes"].list.shape, shapes, twin.arguments)
    for field in ("arg_attr", "resource_arg_unique_id"):
        new.ClearField(field)
    for at, source in enumerate(twin.arguments):
        if source in functions[entry].arg_attr:
            new.arg_attr[at].CopyFrom(functions[entry].arg_attr[source])
        if at in old.arg_attr and "_user_specified_name" in old.arg_attr[at].attr:
            name = old.arg_attr[at].attr["_user_specified_name"]
            new.arg_attr[at].attr["_user_specified_name"].CopyFrom(name)
    target.CopyFrom(new)
    nodes = (node for holder in (graph, *graph.library.function) for node in nodes_of(holder))
    if callers := [f for node in nodes for f in references(node) if f.name == twin.name]:
        old.signature.name = Names(functions).fresh(twin.name)
        graph.library.function.append(old)
        for caller in callers:
            caller.name = old.signature.name


def _reorder(target: Proto, source: Proto, order: Sequence[int]) -> None:
    del target[:]
    target.extend(source[at] for at in order)


def _specs(value: Proto) -> Iterator[Proto | None]:
    """In the order of a function's tensors. None stands for a ragged or sparse one."""
    match value.WhichOneof("kind"):
        case "tensor_spec_value":
            yield value.tensor_spec_value
        case "type_spec_value":
            yield from [None] * max(value.type_spec_value.num_flat_components, 1)
        case "dict_value":
            for name in sorted(value.dict_value.fields):
                yield from _specs(value.dict_value.fields[name])
        case "named_tuple_value":
            for pair in value.named_tuple_value.values:
                yield from _specs(pair.value)
        case "tuple_value" | "list_value" as kind:
            for item in getattr(value, kind).values:
                yield from _specs(item)


def _declare(
    meta: Proto, twin: Twin, inputs: Sequence[Pattern], outputs: Sequence[Pattern]
) -> None:
    """Writes the shapes to which `tf.saved_model.load` holds the calls of a function."""
    objects = meta.object_graph_def
    saved, taken = objects.concrete_functions[twin.name], [inputs[at] for at in twin.arguments]
    structures = [
        (saved.canonicalized_input_signature, taken),
        (saved.output_signature, [outputs[at] for at in twin.results]),
    ]
    for node in objects.nodes:
        if node.bare_concrete_function.concrete_function_name == twin.name:
            structures.append((node.bare_concrete_function.function_spec.input_signature, taken))
        elif twin.name in node.function.concrete_functions:
            structures.append((node.function.function_spec.input_signature, taken))
    for structure, shapes in structures:
        for spec, shape in zip(_specs(structure), shapes, strict=False):
            if spec is not None:
                write_shape(spec.shape, shape)


def left_alone(meta: Proto, twins: Sequence[Twin], old: Sequence[Pattern]) -> list[str]:
    """The loaded object's own functions that still take one of these shapes."""
    objects, edited = meta.object_graph_def, {twin.name for twin in twins}

    def takes_old(name: str) -> bool:
        if name in edited or name not in objects.concrete_functions:
            return False
        specs = _specs(objects.concrete_functions[name].canonicalized_input_signature)
        return any(spec is not None and read_pattern(spec.shape) in old for spec in specs)

    found = []
    for child in objects.nodes[0].children if objects.nodes else ():
        node = objects.nodes[child.node_id]
        traces = [
            *node.function.concrete_functions,
            node.bare_concrete_function.concrete_function_name,
        ]
        found += [child.local_name] if any(map(takes_old, traces)) else []
    return found
