import pytest
from onnx import helper, parser

from support.onnx_graphs import FLOAT, INT64, graph
from support.onnx_models import check, fed, grid

N = grid(n=range(1, 8))
PAIRS = grid(n=range(1, 5), m=range(1, 5))
TWO = fed("n", 2), fed("m", 2)


@pytest.mark.parametrize("at", [0, 1, -1, -2])
def test_positions(at):
    def write(g, a, b):
        both = g.SequenceConstruct(a, b)
        longer = g.SequenceInsert(both, g.Concat(a, b, axis=0), at)
        left = g.SequenceAt(g.SequenceErase(both, at), 0)
        return [g.SequenceAt(both, at), left, longer, *(g.SequenceAt(longer, i) for i in range(3))]

    check(graph(write, *TWO), PAIRS)


def test_a_computed_position():
    def write(g, a, b):
        return g.SequenceAt(g.SequenceConstruct(a, b), g.Sub(g.dim(a), 2))

    check(graph(write, *TWO), PAIRS)


def test_from_empty():
    def write(g, x):
        one = g.SequenceInsert(g.SequenceEmpty(dtype=INT64), g.Shape(x))
        return [
            g.observed(g.SequenceAt(one, 0)),
            g.observed(g.SequenceLength(g.SequenceErase(one))),
        ]

    check(graph(write, fed("n", 2)), N)


@pytest.mark.parametrize("split", [None, 1, 3, [1, 2], [4], [0, 3]])
@pytest.mark.parametrize("keep", [0, 1])
@pytest.mark.parametrize("shape", [("n", 2), (4, "n")])
def test_split_to_sequence(split, keep, shape):
    def write(g, x):
        parts = g.SplitToSequence(x, split, keepdims=keep, axis=shape.index("n"))
        return [parts, g.observed(g.SequenceLength(parts))]

    check(graph(write, fed(*shape)), N)


@pytest.mark.parametrize("at", [0, 2, -1, -3])
def test_positions_in_a_split(at):
    def write(g, x):
        parts = g.SplitToSequence(x, keepdims=0)
        return [g.SequenceAt(parts, at), g.SequenceErase(parts, at)]

    check(graph(write, fed("n", 2)), N)
    check(graph(lambda g, x: g.SequenceInsert(g.SplitToSequence(x), x, at), fed("n", 2)), N)


@pytest.mark.parametrize("at", [0, 1])
def test_chunks_as_torch_writes_them(at):
    def write(g, x):
        return g.SequenceAt(g.SplitToSequence(x, g.Div(g.Add(g.dim(x), 1), 2)), at)

    check(graph(write, fed("n", 2)), N, exact=False)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("new", [0, 1])
def test_concat_from_sequence(axis, new):
    def pair(g, a, b):
        return g.ConcatFromSequence(g.SequenceConstruct(g.shortened(a), b), axis=axis, new_axis=new)

    def rows(g, x):
        return g.ConcatFromSequence(g.SplitToSequence(g.shortened(x)), axis=axis, new_axis=new)

    check(graph(pair, *TWO), PAIRS)
    check(graph(rows, fed("n", 2)), N)


def test_sequence_map():
    body = parser.parse_graph(
        "b (float[] a, float[] b) => (float[] c) { c = Concat<axis=0>(a, b) }"
    )

    def write(g, x, y):
        mapped = g.SequenceMap(g.SplitToSequence(x), y, body=body)
        return g.ConcatFromSequence(mapped, axis=0)

    check(graph(write, *TWO), PAIRS)


def test_optionals():
    def write(g, x):
        full, empty = g.Optional(x), g.Optional(type=helper.make_tensor_type_proto(FLOAT, None))
        flags = [g.observed(g.OptionalHasElement(value)) for value in (full, empty, x)]
        return [g.OptionalGetElement(full), g.OptionalGetElement(x), *flags]

    check(graph(write, fed("n", 2)), N)


@pytest.mark.parametrize(("axis", "new"), [(0, 0), (1, 0), (0, 1)])
def test_uneven_parts_join_only_along_their_axis(axis, new):
    def write(g, x):
        return g.ConcatFromSequence(g.SplitToSequence(x, 3), axis=axis, new_axis=new)

    refused = check(graph(write, fed("n", 2)), N).refused
    assert refused == (0 if (axis, new) == (0, 0) else 3)


def test_a_map_keeps_the_sum_of_uneven_lengths():
    body = parser.parse_graph("b (float[] a) => (float[] c) { c = Concat<axis=0>(a, a) }")

    def write(g, x):
        return g.ConcatFromSequence(g.SequenceMap(g.SplitToSequence(x, 3), body=body), axis=0)

    assert graph(write, fed("n", 2)).shapes() == ["float32[2*n, 2]"]
    check(graph(write, fed("n", 2)), N)
