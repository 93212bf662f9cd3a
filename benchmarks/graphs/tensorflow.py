"""Writes TensorFlow graphs, without TensorFlow."""

from collections.abc import Mapping, Sequence

from graphs.writer import WIDTH, Dims, Writer
from shapewright.schemas import Proto, message_class

FLOAT, INT32, BOOL = 1, 3, 10
_OPS = {"Add": "AddV2", "MatMul": "BatchMatMulV2"}


def _node(nodes: Proto, op: str, name: str, *inputs: str, **types: int) -> str:
    node = nodes.add(op=op, name=name, input=inputs)
    for key, dtype in (types or {"T": FLOAT}).items():
        node.attr[key].type = dtype
    return name


def _constant(nodes: Proto, name: str, value: float | list[int], *controls: str) -> str:
    dtype = FLOAT if isinstance(value, float) else INT32
    _node(nodes, "Const", name, *controls, dtype=dtype)
    tensor = nodes[-1].attr["value"].tensor
    tensor.dtype = dtype
    if isinstance(value, list):
        tensor.tensor_shape.dim.add(size=len(value))
    elements = tensor.float_val if dtype == FLOAT else tensor.int_val
    elements.extend(value if isinstance(value, list) else [value])
    return name


def _concat(nodes: Proto, name: str, parts: list[str], axis: str) -> str:
    _node(nodes, "ConcatV2", name, *parts, axis)
    nodes[-1].attr["N"].i = len(parts)
    return name


def _function(graph: Proto, name: str, inputs: dict[str, int], outputs: dict[str, int]) -> Proto:
    """`outputs` has the type of each tensor that it returns."""
    function = graph.library.function.add()
    function.signature.name = name
    for argument, dtype in inputs.items():
        function.signature.input_arg.add(name=argument, type=dtype)
    for at, (tensor, dtype) in enumerate(outputs.items()):
        function.signature.output_arg.add(name=f"result{at}", type=dtype)
        function.ret[f"result{at}"] = tensor
    return function.node_def


class TensorFlowWriter(Writer):
    def __init__(self, sizes: Mapping[str, int] | None = None) -> None:
        super().__init__(sizes)
        self.graph = message_class("tensorflow.GraphDef")()
        self.graph.versions.producer = 1000
        self.nodes = self.graph.node

    def declare(self, name: str, dims: Dims) -> None:
        _node(self.nodes, "Placeholder", name, dtype=FLOAT)
        self.nodes[-1].attr["shape"].shape.SetInParent()
        for dim in dims:
            fields = {"size": -1, "name": dim} if isinstance(dim, str) else {"size": dim}
            self.nodes[-1].attr["shape"].shape.dim.add(**fields)

    def weights(self, *dims: int) -> str:
        name = _constant(self.nodes, self.fresh("weights"), 0.0)
        for size in dims:
            self.nodes[-1].attr["value"].tensor.tensor_shape.dim.add(size=size)
        return name

    def integers(self, values: Sequence[int]) -> str:
        return _constant(self.nodes, self.fresh("integers"), list(values))

    def op(self, op: str, *inputs: str, **types: int) -> str:
        return _node(self.nodes, _OPS.get(op, op), self.fresh(op), *inputs, **types)

    def shape(self, x: str, axes: int) -> str:
        operands = self.op("Shape", x), self.integers([0]), self.integers([axes])
        return self.op("Slice", *operands, T=INT32, Index=INT32)

    def concat(self, parts: Sequence[str], axis: int, *, of_sizes: bool = False) -> str:
        along = _constant(self.nodes, self.fresh("axis"), axis)
        y = _concat(self.nodes, self.fresh("concat"), list(parts), along)
        self.nodes[-1].attr["T"].type = INT32 if of_sizes else FLOAT
        return y

    def transpose(self, x: str, *order: int) -> str:
        return self.op("Transpose", x, self.integers(order))

    def total(self, matrix: str) -> str:
        return self.op("Sum", matrix, self.both_axes)

    def branch(self, x: str, scalar: str) -> str:
        y = self.op("StatelessIf", self.op("Greater", scalar, self.zero), x, Tcond=BOOL)
        attributes = self.nodes[-1].attr
        attributes["Tin"].list.type.append(FLOAT)
        attributes["Tout"].list.type.append(FLOAT)
        for side, op, port in (("then", "Relu", "activations"), ("else", "Abs", "y")):
            attributes[f"{side}_branch"].func.name = name = self.fresh(side)
            body = _function(self.graph, name, {"x": FLOAT}, {"b:y:0": FLOAT})
            _node(body, "Neg", "b", _node(body, op, "a", "x") + f":{port}:0")
        return y

    def finish(self, outputs: Mapping[str, str]) -> bytes:
        for name, x in outputs.items():
            _node(self.nodes, "Identity", name, x)
        return bytes(self.graph.SerializeToString())


def switches(nodes: int) -> bytes:
    """A row of TensorFlow 1's conds."""
    writer = TensorFlowWriter()
    graph, last = writer.graph, writer.input("x", "batch", WIDTH)
    for at in range(nodes // 10):
        test, scope = writer.op("Greater", writer.total(last), writer.zero), f"cond{at}"
        pivot = _node(graph.node, "Switch", f"{scope}/Switch", test, test, T=BOOL)
        _node(graph.node, "Identity", f"{scope}/switch_t", f"{pivot}:1", T=BOOL)
        copy = _node(graph.node, "Identity", f"{scope}/pred_id", test, T=BOOL)
        ends = []
        for port, op in enumerate(("Abs", "Relu")):
            switch = _node(graph.node, "Switch", f"{scope}/{op}/Switch", last, copy)
            ends.append(_node(graph.node, op, f"{scope}/{op}", f"{switch}:{port}"))
        last = _node(graph.node, "Merge", f"{scope}/Merge", *ends)
        graph.node[-1].attr["N"].i = 2
    return writer.finish({"y": last})


def whiles(depth: int) -> bytes:
    """TensorFlow 2's loops. The innermost body adds `x` to what they all carry."""
    writer = TensorFlowWriter()
    graph = writer.graph
    writer.input("x", "batch", WIDTH)
    state = {"count": INT32, "rows": FLOAT, "x": FLOAT}
    test = _function(graph, "test", state, {"less:z:0": BOOL})
    _node(test, "Less", "less", "count", _constant(test, "trips", 2) + ":output:0", T=INT32)
    nodes, rows, port = graph.node, "x", ""
    for at in range(depth):
        start = _constant(nodes, "start", 0) + port
        loop = nodes.add(op="StatelessWhile", name="loop", input=[start, rows, "x"])
        loop.attr["T"].list.type.extend(state.values())
        loop.attr["cond"].func.name, loop.attr["body"].func.name = "test", f"body{at}"
        grown = "loop:output:1" if at + 1 < depth else "grown:output:0"
        results = {"next:z:0": INT32, grown: FLOAT, "x": FLOAT}
        nodes, rows, port = _function(graph, f"body{at}", state, results), "rows", ":output:0"
        _node(nodes, "AddV2", "next", "count", _constant(nodes, "one", 1) + port, T=INT32)
    _concat(nodes, "grown", [rows, "x"], _constant(nodes, "axis", 0) + port)
    return writer.finish({"y": "loop:1"})


def frames(depth: int) -> bytes:
    """The same loops, in TensorFlow 1's Enter, Merge, Switch, NextIteration and Exit."""
    writer = TensorFlowWriter()
    graph = writer.graph
    writer.input("x", "batch", WIDTH)
    nodes, rows, x = graph.node, "x", "x"
    within: list[str] = []
    for at in range(depth):
        scope = f"while{at}"
        start = _constant(nodes, f"{scope}/start", 0, *within)
        carried = {"count": (start, INT32), "rows": (rows, FLOAT), "x": (x, FLOAT)}
        limit = _constant(nodes, f"{scope}/trips", 2, f"^{scope}/count/Merge")
        less = _node(nodes, "Less", f"{scope}/Less", f"{scope}/count/Merge", limit, T=INT32)
        nodes.add(op="LoopCond", name=f"{scope}/LoopCond", input=[less])
        inner = f"while{at + 1}/rows/Exit" if at + 1 < depth else "grown"
        results = {"count": f"{scope}/next", "rows": inner, "x": f"{scope}/x/Identity"}
        for key, (first, dtype) in carried.items():
            name = f"{scope}/{key}"
            enter = _node(nodes, "Enter", f"{name}/Enter", first, T=dtype)
            nodes[-1].attr["frame_name"].s = scope.encode()
            again = _node(nodes, "NextIteration", f"{name}/NextIteration", results[key], T=dtype)
            merge = _node(nodes, "Merge", f"{name}/Merge", enter, again, T=dtype)
            nodes[-1].attr["N"].i = 2
            switch = _node(nodes, "Switch", f"{name}/Switch", merge, f"{scope}/LoopCond", T=dtype)
            _node(nodes, "Identity", f"{name}/Identity", f"{switch}:1", T=dtype)
            _node(nodes, "Exit", f"{name}/Exit", switch, T=dtype)
        count, rows, x = (f"{scope}/{key}/Identity" for key in carried)
        within = [f"^{count}"]
        one = _constant(nodes, f"{scope}/one", 1, *within)
        _node(nodes, "AddV2", f"{scope}/next", count, one, T=INT32)
    _concat(nodes, "grown", [rows, x], _constant(nodes, "axis", 0, *within))
    return writer.finish({"y": "while0/rows/Exit"})
