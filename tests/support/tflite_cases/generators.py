"""Operators that compute sizes, or make a tensor from them."""

from support.tflite_cases.making import AB, I32, ONE, built, case, size_of, sizes_of
from support.tflite_models import ints, made

case("MULTINOMIAL", AB, I32(4), gives="int64", options="Random")


@built("SHAPE")
def _(graph):
    """Size arithmetic, with a fused activation."""
    relu = made("SubOptions", fused_activation_function=1)
    sizes = graph.add("SUB", sizes_of(graph, "a", "b"), ints(2), options=relu, dtype="int32")
    return graph.add("FILL", graph.add("DIV", sizes, ints(2), dtype="int32"), ONE)


@built("FILL")
def _(graph):
    return graph.add("FILL", graph.add("SUB", sizes_of(graph, "a"), ints(2), dtype="int32"), ONE)


@built("BROADCAST_ARGS")
def _(graph):
    shapes = sizes_of(graph, "a", "a"), sizes_of(graph, "a")
    return graph.add("FILL", graph.add("BROADCAST_ARGS", *shapes, dtype="int32"), ONE)


@built("RANGE")
def _(graph):
    return graph.add("RANGE", I32(2), size_of(graph, "a"), I32(2), dtype="int32")


for op in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"):
    built(op)(lambda g, op=op: g.add(op, sizes_of(g, "a", "b"), options=made("RandomOptions")))
