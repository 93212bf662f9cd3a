"""A Flex operator is a TensorFlow node, which its options hold, and so has TensorFlow's rule."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from google.protobuf.message import DecodeError

from shapewright.formats.tensorflow.attributes import plain_attribute
from shapewright.formats.tensorflow.operations import Kind
from shapewright.formats.tensorflow.ops import RULES
from shapewright.formats.tensorflow.signatures import signature_of
from shapewright.formats.tensorflow.validation import BODIES, operand_check, problem_of
from shapewright.graph.registry import Call
from shapewright.schemas import Proto, message_class


def flex_call(op: str, options: object, dtypes: Sequence[str | None], is_idle: bool) -> Call:
    kind = _kind(options)
    if kind is None or kind.op in BODIES:  # the file has no TensorFlow functions
        return Call(op, None, {}, dtypes, is_idle)
    attributes = {**kind.attributes, "output_count": len(dtypes)}
    call = Call(op, RULES.find("", kind.op), attributes, dtypes, is_idle)
    call.before, call.diagnose = operand_check(kind), partial(problem_of, kind)
    return call


def node_in(options: object) -> Proto | None:
    """The options are the operator's name and a NodeDef."""
    match options:
        case [bytes(name), bytes(serialized)]:
            try:
                node = message_class("tensorflow.NodeDef").FromString(serialized)
            except DecodeError:
                return None
            node.op = name.decode(errors="replace")
            return node
    return None


def _kind(options: object) -> Kind | None:
    if (node := node_in(options)) is None:
        return None
    given = {key: plain_attribute(node.attr[key]) for key in node.attr if key[:1] != "_"}
    known = {key: value for key, value in given.items() if value is not None}
    return Kind(node.op, known, signature_of(node.op), given)
