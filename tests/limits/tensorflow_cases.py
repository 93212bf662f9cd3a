"""TensorFlow graphs that would take for ever, or all memory, if they were taken at their word."""

from limits.onnx_cases import HUGE, repeated
from shapewright import schemas

FLOAT, INT64, BOOL = ({"type": code} for code in (1, 9, 10))
CASES = {}


def shape(*dims):
    return {"dim": [{"size": -1, "name": d} if isinstance(d, str) else {"size": d} for d in dims]}


def types(*dtypes):
    return {"list": {"type": [dtype["type"] for dtype in dtypes]}}


def named(function):
    return {"func": {"name": function}}


class Writer:
    """An operand is a tensor's name, or int64 numbers. A plain attribute is an integer."""

    def __init__(self):
        self.graph = schemas.message_class("tensorflow.GraphDef")(versions={"producer": 1000})

    def node(self, op, *operands, name="", **attributes):
        inputs = [x if isinstance(x, str) else self.const(x) for x in operands]
        attr = {key: {"i": v} if isinstance(v, int) else v for key, v in attributes.items()}
        name = name or f"n{len(self.graph.node)}"
        return self.graph.node.add(name=name, op=op, input=inputs, attr=attr).name

    def __getattr__(self, op):
        return lambda *operands, **attributes: self.node(op, *operands, **{"T": INT64} | attributes)

    def const(self, values, dims=None):
        is_list = isinstance(values, list)
        dims = dims or ([len(values)] if is_list else [])
        tensor = {"dtype": 9, "tensor_shape": shape(*dims)}
        tensor["int64_val"] = values if is_list else [values]
        return self.node("Const", dtype=INT64, value={"tensor": tensor})

    def sizes(self, x):
        return self.Shape(x, out_type=INT64)

    def function(self, name, nodes, result, dtype=INT64):
        """Of one argument, `x`."""
        arguments = {"input_arg": [{"name": "x", **INT64}], "output_arg": [{"name": "y", **dtype}]}
        signature = {"name": name, **arguments}
        self.graph.library.function.add(signature=signature, node_def=nodes, ret={"y": result})


def case(expected, *dims):
    def register(write):
        def make():
            g = Writer()
            x = g.node("Placeholder", name="x", dtype=INT64, shape={"shape": shape(*dims or "n")})
            made = write(g, x)
            if isinstance(made, bytes):
                return made
            g.Identity(made, name="y")
            return g.graph.SerializeToString()

        CASES[f"tensorflow_{write.__name__}"] = make, expected
        return write

    return register


@case(rf"int64\[{HUGE}\]")
def fill(g, _):
    return g.Fill([HUGE], 1)


@case(r"int64\[\.\.\.\]")
def fill_as_a_shape(g, x):
    return g.Reshape(x, g.Fill([HUGE], 1))


@case(rf"int64\[{HUGE}\]")
def repeated_constant(g, _):
    return g.const([1, 2], [HUGE])


@case(r"int64\[\]")
def product_of_a_constant(g, _):
    return g.Prod(g.const([3], [HUGE]), 0)


@case(rf"int64\[{HUGE}\]")
def long_range(g, _):
    return g.node("Range", 0, HUGE, 1, Tidx=INT64)


@case(rf"int64\[{HUGE}\]")
def tile(g, x):
    return g.Tile(g.sizes(x), [HUGE])


@case(rf"int64\[{HUGE}\]")
def broadcast(g, x):
    return g.BroadcastTo(g.sizes(x), [HUGE])


@case("limit of 65,536 outputs")
def split_in_many(g, x):
    return g.Split(0, x, num_split=HUGE)


@case("limit of 65,536 outputs")
def unpack_in_many(g, x):
    return g.Unpack(x, num=HUGE)


@case("limit of 65,536 outputs")
def many_wide_nodes(g, x):
    return repeated(lambda v: g.Split(0, v, num_split=60_000), x, 500)


@case("limit of 65,536 outputs")
def many_partitions(g, x):
    return g.DynamicPartition(x, x, num_partitions=HUGE)


@case("limit of 65,536 outputs")
def many_sides(g, x):
    return g.node("_SwitchN", x, 0, num_outs=HUGE, T=INT64)


@case(r"int64\[\.\.\.\]")
def two_depths(g, x):
    return g.OneHot(x, [HUGE, HUGE], 1, 0)


@case(rf"int64\[{HUGE}, 2\]")
def long_list(g, _):
    made = g.node("TensorListReserve", [2], HUGE, element_dtype=INT64)
    return g.node("TensorListStack", made, [2], element_dtype=INT64)


@case(rf"int64\[{2**50}\]")
def doubling_contents(g, x):
    return repeated(lambda v: g.ConcatV2(v, v, 0, N=2), g.sizes(x), 50)


@case(r"int64\[\.\.\.\]")
def growing_rank(g, x):
    return repeated(lambda v: g.Pack(v, v, N=2), g.sizes(x))


@case(r"int64\[.+\]")
def squaring_formula(g, x):
    return g.Fill(repeated(lambda v: g.Mul(v, g.AddV2(v, 1)), g.sizes(x), 20), 0)


@case(r"int64\[\w+\]")
def huge_power(g, x):
    return g.Fill(g.Pow(g.sizes(x), HUGE), 0)


@case(r"int64\[.+\]")
def huge_shift(g, x):
    return g.Fill(g.LeftShift(g.sizes(x), HUGE), 0)


@case(r"int64\[\.\.\.\]", *[1] * 100_000)
def huge_rank(g, x):
    return g.Neg(x)


@case(r"int64\[.+\]", "(" * 5000 + "n" + ")" * 5000)
def brackets_in_a_dim(g, x):
    return g.Neg(x)


@case(r"int64\[\]")
def many_trips(g, _):
    def inner(name, op, *inputs, **attr):
        return {"name": name, "op": op, "input": inputs, "attr": attr}

    def const(value):
        tensor = {"dtype": 9, "int64_val": [value]}
        return inner("c", "Const", dtype=INT64, value={"tensor": tensor})

    g.function("cond", [const(HUGE), inner("r", "Less", "x", "c:output:0", T=INT64)], "r:z:0", BOOL)
    g.function("body", [const(1), inner("r", "AddV2", "x", "c:output:0", T=INT64)], "r:z:0")
    return g.While(0, T=types(INT64), cond=named("cond"), body=named("body"))


def calling(g, x, callees):
    """The graph calls f0, and each function calls those listed for it, one after another."""
    for number, called in enumerate(callees):
        nodes, last = [], "x"
        for at, callee in enumerate(called):
            nodes.append({"name": f"c{at}", "op": f"f{callee}", "input": [last]})
            last = f"c{at}:y:0"
        g.function(f"f{number}", nodes, last)
    return g.node("f0", x)


@case(r"int64\[\.\.\.\]")
def recursion(g, x):
    return calling(g, x, [[0]])


@case(r"int64\[\.\.\.\]")
def mutual_recursion(g, x):
    return calling(g, x, [range(5)] * 5)


@case("more than 32 deep")
def deep_calls(g, x):
    return calling(g, x, [*([at + 1] for at in range(2000)), []])


@case(r"int64\[\.\.\.\]")
def fan_out(g, x):
    return calling(g, x, [*([at + 1] * 2 for at in range(30)), []])


@case("more than 32 deep")
def nested_switches(g, x):
    for _ in range(1000):
        x = g.Switch(x, g.node("Placeholder", dtype=BOOL, shape={"shape": {}})) + ":1"
    return x


@case("more than 32 deep")
def nested_frames(g, x):
    for at in range(1000):
        x = g.Enter(x, frame_name={"s": b"frame%d" % at})
    return repeated(g.Exit, x, 1000)


@case(r"int64\[\.\.\.\]")
def text_for_a_constant(g, _):
    return g.node("Const", dtype=INT64, value={"s": b"many"})


@case("which no input can refer to")
def colon_in_a_name(g, x):
    return g.Neg(x, name=":0")


@case("is truncated")
def length_beyond_the_file(g, _):
    return g.graph.SerializeToString() + b"\x0a\xff\xff\xff\xff\xff\xff\xff\xff\x7f"


@case("nested too deeply")
def nested_text(*_):
    return b"node { " + b"attr { value { func { " * 5000


@case("nested too deeply")
def nested_json(*_):
    inner = b'{"attr": {"a": {"func": ' * 5000 + b"{}" + b"}}}" * 5000
    return b'{"node": [' + inner + b"]}"


@case("does not parse")
def brackets_in_an_any(*_):
    return b"meta_info_def { any_info { [a.b/c.D] " + b"{" * 100_000


@case("does not parse")
def open_strings_in_an_any(*_):
    return b"meta_info_def { any_info { [a.b/c.D] { " + b'"' + b'\\"' * 100_000


@case("does not parse")
def blanks_after_a_type(*_):
    return b"meta_info_def { any_info { [a.b/c.D]" + b" " * 200_000
