"""Registers a case: one node or a few, with free sizes to try in LiteRT."""

from typing import NamedTuple

import numpy as np

from support.tflite_models import Fed, floats, ints, made, main_graph

I32, ZERO, ONE = np.int32, np.float32(0), np.float32(1)


class Case(NamedTuple):
    op: str
    graph: object
    sizes: tuple  # that each free size takes


CASES = []


def case(op, *inputs, gives="float32", options=None, custom=None, sizes=(1, 2, 3, 5), **fields):
    graph = main_graph()
    outputs = [graph.tensor(dtype=dtype) for dtype in gives.split()]
    graph.node(op, inputs, outputs, options and made(options + "Options", **fields), custom)
    CASES.append(Case(op, graph.gives(*outputs), sizes))


def built(op, sizes=(1, 2, 3, 5)):
    def register(build):
        graph = main_graph()
        outputs = build(graph)
        CASES.append(Case(op, graph.gives(*np.atleast_1d(outputs).tolist()), sizes))

    return register


def whole(*dims):
    return Fed(dims, "int32")


def flags(*dims):
    return Fed(dims, "bool")


def sizes_of(graph, *dims):
    return graph.add(
        "SHAPE", floats(*dims), options=made("ShapeOptions", out_type=2), dtype="int32"
    )


def size_of(graph, name):
    return graph.add("RESHAPE", sizes_of(graph, name), ints(), dtype="int32")


AB, ABC, IMAGE = floats("a", "b"), floats("a", "b", "c"), floats("n", "h", "w", 2)
