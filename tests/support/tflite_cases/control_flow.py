"""Operators that run subgraphs or keep state."""

import numpy as np

from support.tflite_cases.making import AB, I32, built, size_of, sizes_of, whole
from support.tflite_models import Fed, floats, ints, made, weights


def tiling(graph, *repeats):
    inner = graph.another()
    return inner.gives(inner.add("TILE", AB, ints(*repeats))).number


@built("IF")
def _(graph):
    test = graph.add("GREATER", sizes_of(graph, "c"), ints(2), dtype="bool")
    sides = {"then_subgraph_index": tiling(graph, 2, 1), "else_subgraph_index": tiling(graph, 1, 3)}
    return graph.add("IF", test, AB, options=made("IfOptions", **sides))


@built("STABLEHLO_CASE")
def _(graph):
    sides = [tiling(graph, count, 1) for count in (1, 2, 3)]
    index = graph.add("SUB", size_of(graph, "c"), I32(2), dtype="int32")
    options = made("StablehloCaseOptions", branch_subgraph_indices=sides)
    return graph.add("STABLEHLO_CASE", index, AB, options=options)


@built("STABLEHLO_COMPOSITE")
def _(graph):
    options = made("StableHLOCompositeOptions", name="tiled", composite_attributes=[0])
    options.decompositionSubgraphIndex = tiling(graph, 2, 3)
    return graph.add("STABLEHLO_COMPOSITE", AB, options=options)


@built("WHILE")
def _(graph):
    test, body = graph.another(), graph.another()
    count, _ = test.input("count", (), "int32"), test.input("x", AB.dims)
    test.gives(test.add("GREATER", count, I32(1), dtype="bool"))
    less = body.add("SUB", whole(), I32(1), dtype="int32")
    body.gives(less, body.add("PAD", AB, ints([0, 2], [0, 0])))
    outputs = [graph.tensor(dtype="int32"), graph.tensor()]
    options = made("WhileOptions", cond_subgraph_index=1, body_subgraph_index=2)
    graph.node("WHILE", [size_of(graph, "c"), AB], outputs, options)
    return outputs


def variable(graph, name="v"):
    options = made("VarHandleOptions", container="", shared_name=name)
    return graph.add("VAR_HANDLE", options=options, dims=(), dtype="resource")


def initialize(graph, **values):
    start = graph.another()
    for name, value in values.items():
        start.node("ASSIGN_VARIABLE", [variable(start, name), value], [])
    graph.node("CALL_ONCE", [], [], made("CallOnceOptions", init_subgraph_index=start.number))


@built("READ_VARIABLE")
def _(graph):
    """It keeps its stored shape, whatever the variable has."""
    initialize(graph, v=weights(2, 3))
    graph.node("ASSIGN_VARIABLE", [handle := variable(graph), floats("a", 6)], [])
    return graph.add("READ_VARIABLE", handle, dims=(2, 3))


@built("HASHTABLE")
def _(graph):
    options = made("HashtableOptions", key_dtype=5, value_dtype=4)
    table = graph.add("HASHTABLE", options=options, dtype="resource")
    graph.node("HASHTABLE_IMPORT", [table, Fed((2,), "string"), np.int64([1, 2])], [])
    found = graph.add(
        "HASHTABLE_FIND", table, Fed(("a", "b"), "string"), np.int64(0), dtype="int64"
    )
    return [found, graph.add("HASHTABLE_SIZE", table, dtype="int64")]
