"""ONNX models that would take for ever, or all memory, if they were taken at their word."""

from functools import reduce

import numpy as np
from onnx import helper
from onnx.helper import make_node

from support.onnx_graphs import FLOAT, INT64, graph
from support.onnx_models import build, fed

HUGE = 10**12
CASES = {}


def case(expected):
    """`expected` is a pattern for the output `y`, or for the refusal."""

    def register(make):
        CASES[f"onnx_{make.__name__}"] = lambda: serialized(make()), expected
        return make

    return register


def written(expected, *shape):
    """A case that is a function of a writer and the input."""

    def register(write):
        def make():
            built = graph(write, fed(*(shape or ("n", 3))))
            last = built.model.graph.output[0]
            built.model.graph.node.append(make_node("Identity", [last.name], ["y"]))
            last.name = "y"
            return built

        make.__name__ = write.__name__
        case(expected)(make)
        return write

    return register


def serialized(made):
    return made if isinstance(made, bytes) else made.model.SerializeToString()


def repeated(step, start, times=200):
    return reduce(lambda value, _: step(value), range(times), start)


def subgraph(nodes, inputs, outputs):
    declared = ([helper.make_empty_tensor_value_info(n) for n in ns] for ns in (inputs, outputs))
    return helper.make_graph(nodes, "inner", *declared)


@written(rf"int64\[{HUGE}\]")
def constant_of_shape(g, _):
    return g.ConstantOfShape([HUGE], value=helper.make_tensor("", INT64, [1], [1]))


@written(r"float32\[\.\.\.\]")
def constant_as_a_shape(g, x):
    return g.Reshape(x, constant_of_shape(g, x))


@written(r"int64\[\]")
def sum_of_a_constant(g, x):
    return g.ReduceProd(g.CumSum(g.Add(constant_of_shape(g, x), 2), 0), keepdims=0)


@written(r"int64\[1\]")
def product_of_a_constant(g, x):
    return g.ReduceProd(g.Add(constant_of_shape(g, x), 2))


@written(rf"int64\[{HUGE}\]")
def long_range(g, _):
    return g.Range(0, HUGE, 1)


@written(r"float32\[.+\]")
def float_range(g, _):
    return g.Range(0.0, 1e6, 1e-6)


@written(rf"float32\[{HUGE}, 3\]")
def gathered_range(g, x):
    return g.Gather(x, g.Range(0, HUGE, 1))


@written(rf"int64\[{2 * HUGE}\]")
def tile(g, x):
    return g.Tile(g.Shape(x), [HUGE])


@written(rf"int64\[{HUGE}, 0\]")
def empty_tile(g, _):
    return g.Tile(np.zeros((1, 0), "int64"), [HUGE, HUGE])


@written(rf"int64\[{HUGE}, 2\]")
def expand(g, x):
    return g.Expand(g.Shape(x), [HUGE, 1])


@written(rf"int64\[{HUGE + 2}\]")
def pad(g, x):
    return g.Pad(g.Shape(x), [HUGE, 0])


@written(rf"int64\[2, {HUGE}\]")
def one_hot(g, x):
    return g.OneHot(g.Shape(x), HUGE, [0, 1])


@written(r"int64\[1\]")
def long_sequence(g, x):
    return g.SequenceAt(g.SplitToSequence(g.Range(0, HUGE, 1)), 5)


@written(r"float32\[1, 1, .+\]", 1, 1, "n")
def wide_window(g, x):
    return g.MaxPool(x, kernel_shape=[HUGE], strides=[HUGE - 1], dilations=[7], ceil_mode=1)


@written(r"float32\[n//999983, 999983\]", "n")
def long_period(g, x):
    return g.Reshape(g.Reshape(x, [-1, HUGE + 39]), [-1, 999983])


@written(r"float32\[n\]", "n")
def many_periods(g, x):
    primes = (11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47)
    return reduce(lambda v, prime: g.Reshape(g.Reshape(v, [-1, prime]), [-1]), primes, x)


@written(r"float32\[\.\.\.\]")  # a sequence holds only tensors
def doubling_sequences(g, x):
    return repeated(lambda v: g.SequenceConstruct(v, v), x, 100)


@written(r"\?\[\.\.\.\]")
def nested_optionals(g, x):
    return repeated(g.Optional, x, 600)


@written(rf"int64\[{2**51}\]")
def doubling_contents(g, x):
    return repeated(lambda v: g.Concat(v, v, axis=0), g.Shape(x), 50)


@written(r"int64\[\.\.\.\]")
def doubling_past_int64(g, x):
    return repeated(lambda v: g.Concat(v, v, axis=0), g.Shape(x), 300)


@written(r"float32\[\.\.\.\]")
def doubling_size(g, x):
    return repeated(lambda v: g.Concat(v, v, axis=0), x, 300)


@written(r"float32\[\.\.\.\]")
def doubling_rank(g, _):
    return g.Cast(repeated(lambda v: g.Gather(v, v), np.zeros((1, 1), "int64")), to=FLOAT)


@written(r"float32\[.+\]")
def squaring_formula(g, x):
    return g.observed(repeated(lambda v: g.Mul(v, g.Add(v, 1)), g.dim(x), 20))


@written(r"float32\[1\]")
def squaring_number(g, _):
    return g.observed(repeated(lambda v: g.Mul(v, v), 3))


@written(r"float32\[.+\]")
def squaring_float(g, x):
    return g.observed(repeated(lambda v: g.Mul(v, g.Add(v, 0.5)), g.Cast(g.dim(x), to=FLOAT)))


@written(r"float32\[\.\.\.\]")
def squaring_size(g, x):
    return repeated(lambda v: g.Tile(v, g.Shape(v)), x, 20)


@written(r"float32\[.+\]", "n", "m")
def doubling_divisions(g, x):
    m = g.dim(x, 1)
    return g.observed(repeated(lambda v: g.Add(g.Div(v, 3), g.Mod(v, m)), g.dim(x), 20))


@written(r"float32\[.+\]", "n", "m")
def doubling_choices(g, x):
    def step(v):
        return g.Where(g.Equal(g.Mod(v, 2), 0), g.Div(v, 2), g.Add(g.Mul(v, 3), 1))

    return g.observed(repeated(step, g.dim(x), 60))


@written(r"float32\[.+\]", "n", "m")
def doubling_extremes(g, x):
    def step(pair):
        a, b = pair
        return g.Max(g.Sub(a, b), g.Sub(b, 7)), g.Min(g.Add(a, b), g.Mul(a, 2))

    return g.observed(repeated(step, (g.dim(x), g.dim(x, 1)), 10)[0])


@written(r"float32\[\.\.\.\]", *(f"d{at}" for at in range(40)))
def product_of_sums(g, x):
    return g.Flatten(g.Pad(x, [1] * 80), axis=0)


@written(r"float32\[.+\]", *(f"d{at}" for at in range(40)))
def product_of_extremes(g, x):
    return g.Flatten(g.Slice(x, [0] * 40, [9] * 40), axis=0)


@written(r"float32\[\w+\]")
def huge_power(g, x):
    return g.observed(g.Pow(g.Add(g.dim(x), 2), HUGE))


@written(r"float32\[\w+\]")
def tower_of_powers(g, x):
    return g.observed(repeated(lambda v: g.Pow(v, 64), g.dim(x), 20))


@written(r"float32\[\w+\]")
def huge_shift(g, _):
    return g.observed(g.BitShift(np.uint64(1), np.uint64(HUGE), direction="LEFT"))


@written(r"float32\[\.\.\.\]")
def many_new_axes(g, x):
    return g.Unsqueeze(x, list(range(100)))


@written(r"\?\[\.\.\.\]")
def long_attribute(g, x):
    return g.Transpose(x, perm=list(range(100_000)))


@written(r"\?\[\.\.\.\]")
def long_equation(g, x):
    return g.Einsum(x, equation="a" * 100_000 + "->a")


@written(r"float32\[500\*n, 3\]")
def many_operands(g, x):
    return g.Concat(*[x] * 500, axis=0)


@written(r"float32\[\.\.\.\]", *[1] * 100_000)
def huge_rank(g, x):
    return g.Relu(x)


@written(r"float32\[.+\]", "(" * 5000 + "n" + ")" * 5000)
def brackets_in_a_dim(g, x):
    return g.Relu(x)


@written(r"float32\[.+\]", "n", "(" * 900 + "n" + ")" * 900, "-" * 1900 + "n", "n" + "//n" * 600)
def short_brackets_in_a_dim(g, x):
    return g.Relu(x)


@written(r"float32\[.+\]", "n", "9**9**9**9", "*".join(["(n + 1)"] * 200), "9" * 1900 + "*n")
def power_in_a_dim(g, x):
    return g.Relu(x)


@written(r"float32\[\.\.\.\]", *[2**62] * 64)
def huge_sizes(g, x):
    return g.Flatten(x)


@case("input or output named ''")
def nameless_input():
    return build([make_node("Relu", ["x"], ["y"])], {"x": fed(1), "": fed(1)}, ["y"])


@case("impossible shape")
def constant_of_huge_rank():
    built = build([make_node("Relu", ["w"], ["y"])], {}, ["y"])
    built.model.graph.initializer.add(name="w", data_type=FLOAT, dims=[2] * 100_000)
    return built


@case(rf"int64\[{HUGE}\]")
def constant_without_its_data():
    built = build([make_node("Neg", ["w"], ["y"])], {}, ["y"])
    built.model.graph.initializer.add(name="w", data_type=INT64, dims=[HUGE])
    return built


@case(rf"int64\[{HUGE}\]")
def sparse_constant():
    built = build([make_node("Neg", ["w"], ["y"])], {}, ["y"])
    values, indices = (helper.make_tensor(name, INT64, [1], [1]) for name in "wi")
    built.model.graph.sparse_initializer.add(values=values, indices=indices, dims=[HUGE])
    return built


def loop(step):
    body = subgraph([make_node("Identity", ["c"], ["d"]), step], ["i", "c", "a"], ["d", "b"])
    node = make_node("Loop", ["trips", "", "x"], ["y"], body=body)
    return build([node], {"x": fed("n"), "trips": np.int64(HUGE)}, ["y"])


@case(rf"float32\[{HUGE + 1}\*n\]")
def many_trips():
    return loop(make_node("Concat", ["a", "x"], ["b"], axis=0))


@case(r"float32\[\w+\]")
def doubling_at_each_trip():
    return loop(make_node("Concat", ["a", "a"], ["b"], axis=0))


def calling(callees):
    """The model calls f0, and each function calls those listed for it, one after another."""
    functions = []
    for number, called in enumerate(callees):
        nodes = [make_node("Relu", ["x"], ["t0"])]
        nodes += [
            make_node(f"f{callee}", [f"t{at}"], [f"t{at + 1}"], domain="local")
            for at, callee in enumerate(called)
        ]
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
        outputs = nodes[-1].output
        functions.append(helper.make_function("local", f"f{number}", ["x"], outputs, nodes, opsets))
    node = make_node("f0", ["x"], ["y"], domain="local")
    return build([node], {"x": fed("n")}, ["y"], domains={"local": 1}, functions=functions)


@case("calls itself")
def recursion():
    return calling([[0]])


@case("calls itself")
def mutual_recursion():
    return calling([[1], [2], [0]])


@case(r"\?\[\.\.\.\]")
def fan_out():
    return calling([*([at + 1] * 2 for at in range(30)), []])


@case(r"\?\[\.\.\.\]")
def wide_fan_out():
    return calling([*([at + 1] * 100 for at in range(6)), []])


@case("more than 32 deep")
def deep_calls():
    return calling([*([at + 1] for at in range(2000)), []])


def nested(depth, wrap):
    node = make_node("Concat", ["x", "x"], ["y0"], axis=0)
    for at in range(depth):
        node = wrap(node, at, f"y{at + 1}" if at < depth - 1 else "y")
    return build([node], {"x": fed("n"), "flag": fed(dtype="bool"), "trips": np.int64(HUGE)}, ["y"])


@case(r"float32\[if_1\]")
def nested_branches():
    def wrap(node, at, output):
        then = subgraph([node], [], node.output)
        other = subgraph([make_node("Relu", ["x"], [f"e{at}"])], [], [f"e{at}"])
        return make_node("If", ["flag"], [output], then_branch=then, else_branch=other)

    return nested(30, wrap)


@case(r"float32\[2\*n\]")
def nested_loops():
    def wrap(node, at, output):
        body = subgraph([node], [f"i{at}", f"c{at}", f"a{at}"], [f"c{at}", *node.output])
        return make_node("Loop", ["trips", "", "x"], [output], body=body)

    return nested(8, wrap)


@case("is truncated")
def length_beyond_the_file():
    return b"\x08\x08\x3a\xff\xff\xff\xff\xff\xff\xff\xff\x7f\x0a\x00"


@case("damaged or truncated")
def inner_length_beyond_the_file():
    inner = b"\x2a\xff\xff\xff\xff\xff\xff\xff\x7f" + bytes(2**21 - 9)
    return b"\x08\x08\x3a\x80\x80\x80\x01" + inner


@case("nested too deeply")
def nested_text():
    return b"ir_version: 8 graph { " + b"node { attribute { g { " * 5000


@case("does not parse")
def brackets_in_text():
    return b"ir_version: 8 graph { node: " + b"[" * 100_000


@case("nested too deeply")
def nested_json():
    return (
        b'{"graph": ' + b'{"node": [{"attribute": [{"g": ' * 5000 + b"{}" + b"}]}]}" * 5000 + b"}"
    )


@case("nested too deeply")
def brackets_in_json():
    return b'{"graph": ' + b"[" * 100_000


@case("does not parse")
def long_number_in_text():
    return b"ir_version: " + b"9" * 1_000_000


@case("does not parse")
def long_number_in_json():
    return b'{"irVersion": ' + b"9" * 1_000_000 + b', "@type": 1}'


@case("does not parse")
def open_string_in_text():
    return b'ir_version: 8 doc_string: "' + b'\\"' * 200_000


@case("not a model")
def blank_lines():
    return b" \n" * 500_000


@case("not a model")
def blanks():
    return b" " * 1_000_000
