"""The ways in which a graph grows. Each gives its outputs, by name."""

from graphs.writer import WIDTH, Writer

Outputs = dict[str, str]
HEADS = 2


def chain(writer: Writer, nodes: int) -> Outputs:
    x = writer.input("x", "batch", WIDTH)
    for _ in range(nodes // 2):
        x = writer.op("Relu", writer.op("Add", x, writer.zero))
    return {"y": x}


def fan(writer: Writer, nodes: int) -> Outputs:
    """Parallel branches of four nodes, which one node joins."""
    ends = [writer.input("x", "batch", WIDTH)] * (nodes // 4)
    for op in ("Relu", "Neg", "Abs", "Tanh"):
        ends = [writer.op(op, x) for x in ends]
    return {"y": writer.concat(ends, 1)}


def ifs(writer: Writer, nodes: int) -> Outputs:
    """A row of Ifs, each on the data that the one before gives."""
    x = writer.input("x", "batch", WIDTH)
    for _ in range(nodes // 7):
        x = writer.branch(x, writer.total(x))
    return {"y": x}


def _dense(writer: Writer, x: str) -> str:
    return writer.op("MatMul", x, writer.weights(WIDTH, WIDTH))


def layers(writer: Writer, count: int) -> Outputs:
    """A transformer's, with attention in heads."""
    tokens = "batch", "length"
    x = writer.input("x0", *tokens, WIDTH)
    for _ in range(count):
        heads = writer.reshape(_dense(writer, x), tokens, HEADS, WIDTH // HEADS)
        values, keys = writer.transpose(heads, 0, 2, 1, 3), writer.transpose(heads, 0, 2, 3, 1)
        mixed = writer.op("MatMul", writer.op("Softmax", writer.op("MatMul", values, keys)), values)
        joined = writer.reshape(writer.transpose(mixed, 0, 2, 1, 3), tokens, WIDTH)
        x = writer.op("Add", x, writer.op("Relu", _dense(writer, joined)))
    return {"y0": x}


def gated_layers(writer: Writer, count: int) -> Outputs:
    """Each has an If on data that all the samples share, so that the batch can be freed."""
    x, gate = writer.input("x0", "batch", "length", WIDTH), writer.input("gate")
    for _ in range(count):
        gate = writer.op("Neg", gate)
        x = writer.branch(_dense(writer, x), gate)
    return {"y0": x}


def towers(writer: Writer, count: int) -> Outputs:
    """Each has an input with a length of its own, which must be even."""
    outputs = {}
    for at in range(count):
        x = _dense(writer, writer.input(f"x{at}", "batch", f"length{at}", WIDTH))
        pairs = writer.op("Relu", writer.reshape(x, ["batch"], -1, 2 * WIDTH))
        outputs[f"y{at}"] = writer.reshape(pairs, ["batch"], -1, WIDTH)
    return outputs


def caches(writer: Writer, count: int) -> Outputs:
    """A decoder. Each cache has sizes of its own, which the tokens and the mask tie together."""
    x, outputs = writer.input("tokens", "batch", "length", WIDTH), {}
    mask = writer.input("mask", "batch", 1, "total")
    for at in range(count):
        past = writer.input(f"x{at}", f"batch{at}", f"past{at}", WIDTH)
        outputs[f"y{at}"] = present = writer.concat([past, _dense(writer, x)], 1)
        scores = writer.op("Add", writer.op("MatMul", x, writer.transpose(present, 0, 2, 1)), mask)
        x = writer.op("MatMul", writer.op("Softmax", scores), present)
    return {**outputs, "hidden": x}
