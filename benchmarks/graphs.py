"""Writes a large or deeply nested graph. Usage: graphs.py FILE KIND SIZE

SIZE is the number of nodes, inner ones included, or the depth of the loops. Each graph reads `x`,
a float32[batch, 8], and makes `y`.
"""

import sys
from collections.abc import Callable
from pathlib import Path

from shapewright.schemas import Proto, message_class

FLOAT, WIDTH = 1, 8
ONNX_INT64, ONNX_BOOL, ONNX_INT, ONNX_GRAPH = 7, 9, 2, 5
TF_INT32, TF_BOOL = 3, 10


def _onnx_model() -> Proto:
    model = message_class("onnx.ModelProto")(ir_version=9)
    model.opset_import.add(version=18)
    model.graph.name = "main"
    tensor = model.graph.input.add(name="x").type.tensor_type
    tensor.elem_type = FLOAT
    tensor.shape.dim.add(dim_param="batch")
    tensor.shape.dim.add(dim_value=WIDTH)
    model.graph.initializer.add(name="zero", data_type=FLOAT, float_data=[0])
    return model


def _onnx(graph: Proto, op: str, name: str, *inputs: str, **numbers: int) -> str:
    node = graph.node.add(op_type=op, name=f"{name}/{op}", input=inputs, output=[name])
    for key, number in numbers.items():
        node.attribute.add(name=key, type=ONNX_INT, i=number)
    return name


def _onnx_inner(node: Proto, attribute: str) -> Proto:
    graph = node.attribute.add(name=attribute, type=ONNX_GRAPH).g
    graph.name = attribute
    return graph


def _onnx_end(model: Proto, last: str) -> Proto:
    output = model.graph.output.add(name=_onnx(model.graph, "Identity", "y", last))
    output.type.tensor_type.elem_type = FLOAT
    return model


def onnx_chain(nodes: int) -> Proto:
    model, last = _onnx_model(), "x"
    for at in range(nodes // 2):
        last = _onnx(model.graph, "Add", f"sum{at}", last, "zero")
        last = _onnx(model.graph, "Relu", f"relu{at}", last)
    return _onnx_end(model, last)


def onnx_fan(nodes: int) -> Proto:
    """Parallel branches of four nodes, which one node joins."""
    model, ends = _onnx_model(), []
    for at in range(nodes // 4):
        last = "x"
        for op in ("Relu", "Neg", "Abs", "Tanh"):
            last = _onnx(model.graph, op, f"{op.lower()}{at}", last)
        ends.append(last)
    return _onnx_end(model, _onnx(model.graph, "Concat", "joined", *ends, axis=1))


def onnx_if(nodes: int) -> Proto:
    """A row of Ifs, each on the data that the one before gives."""
    model, last = _onnx_model(), "x"
    graph = model.graph
    for at in range(nodes // 7):
        total = _onnx(graph, "ReduceSum", f"total{at}", last, keepdims=0)
        test = _onnx(graph, "Greater", f"test{at}", total, "zero")
        picked = _onnx(graph, "If", f"picked{at}", test)
        for side, op in (("then", "Relu"), ("else", "Abs")):
            arm = _onnx_inner(graph.node[-1], f"{side}_branch")
            first = _onnx(arm, op, f"{side}{at}a", last)
            arm.output.add(name=_onnx(arm, "Neg", f"{side}{at}b", first))
        last = picked
    return _onnx_end(model, last)


def onnx_loops(depth: int) -> Proto:
    """The innermost body adds `x` to what all the loops carry."""
    model, last = _onnx_model(), "x"
    graph = model.graph
    graph.initializer.add(name="trips", data_type=ONNX_INT64, int64_data=[2])
    for at in range(depth):
        _onnx(graph, "Loop", f"after{at}", "trips", "", last)
        graph, last = _onnx_inner(graph.node[-1], "body"), f"state{at}"
        for name, dtype in ((f"trip{at}", ONNX_INT64), (f"go{at}", ONNX_BOOL)):
            tensor = graph.input.add(name=name).type.tensor_type
            tensor.elem_type = dtype
            tensor.shape.SetInParent()
        graph.input.add(name=last).type.tensor_type.elem_type = FLOAT
        graph.output.add(name=_onnx(graph, "Identity", f"again{at}", f"go{at}"))
        graph.output.add(name=f"after{at + 1}")
    _onnx(graph, "Concat", f"after{depth}", last, "x", axis=0)
    return _onnx_end(model, "after0")


def _tf_graph() -> Proto:
    graph = message_class("tensorflow.GraphDef")()
    graph.versions.producer = 1000
    _tf(graph.node, "Placeholder", "x", dtype=FLOAT)
    for size in (-1, WIDTH):
        graph.node[0].attr["shape"].shape.dim.add(size=size)
    return graph


def _tf(nodes: Proto, op: str, name: str, *inputs: str, **types: int) -> str:
    node = nodes.add(op=op, name=name, input=inputs)
    for key, dtype in (types or {"T": FLOAT}).items():
        node.attr[key].type = dtype
    return name


def _tf_constant(nodes: Proto, name: str, value: float | list[int], *controls: str) -> str:
    dtype = FLOAT if isinstance(value, float) else TF_INT32
    _tf(nodes, "Const", name, *controls, dtype=dtype)
    tensor = nodes[-1].attr["value"].tensor
    tensor.dtype = dtype
    if isinstance(value, list):
        tensor.tensor_shape.dim.add(size=len(value))
    elements = tensor.float_val if dtype == FLOAT else tensor.int_val
    elements.extend(value if isinstance(value, list) else [value])
    return name


def _tf_concat(nodes: Proto, name: str, parts: list[str], axis: str) -> str:
    _tf(nodes, "ConcatV2", name, *parts, axis)
    nodes[-1].attr["N"].i = len(parts)
    return name


def _tf_function(graph: Proto, name: str, inputs: dict[str, int], outputs: dict[str, int]) -> Proto:
    """`outputs` has the type of each tensor that it returns."""
    function = graph.library.function.add()
    function.signature.name = name
    for argument, dtype in inputs.items():
        function.signature.input_arg.add(name=argument, type=dtype)
    for at, (tensor, dtype) in enumerate(outputs.items()):
        function.signature.output_arg.add(name=f"result{at}", type=dtype)
        function.ret[f"result{at}"] = tensor
    return function.node_def


def _tf_test(graph: Proto, at: int, last: str) -> str:
    if at == 0:
        _tf_constant(graph.node, "zero", 0.0)
        _tf_constant(graph.node, "axes", [0, 1])
    total = _tf(graph.node, "Sum", f"total{at}", last, "axes")
    return _tf(graph.node, "Greater", f"test{at}", total, "zero")


def _tf_end(graph: Proto, last: str) -> Proto:
    _tf(graph.node, "Identity", "y", last)
    return graph


def tf_chain(nodes: int) -> Proto:
    graph, last = _tf_graph(), "x"
    _tf_constant(graph.node, "zero", 0.0)
    for at in range(nodes // 2):
        last = _tf(graph.node, "AddV2", f"sum{at}", last, "zero")
        last = _tf(graph.node, "Relu", f"relu{at}", last)
    return _tf_end(graph, last)


def tf_fan(nodes: int) -> Proto:
    graph, ends = _tf_graph(), []
    for at in range(nodes // 4):
        last = "x"
        for op in ("Relu", "Neg", "Abs", "Tanh"):
            last = _tf(graph.node, op, f"{op.lower()}{at}", last)
        ends.append(last)
    axis = _tf_constant(graph.node, "axis", 1)
    return _tf_end(graph, _tf_concat(graph.node, "joined", ends, axis))


def tf_switch(nodes: int) -> Proto:
    """A row of TensorFlow 1's conds."""
    graph, last = _tf_graph(), "x"
    for at in range(nodes // 10):
        test, scope = _tf_test(graph, at, last), f"cond{at}"
        pivot = _tf(graph.node, "Switch", f"{scope}/Switch", test, test, T=TF_BOOL)
        _tf(graph.node, "Identity", f"{scope}/switch_t", f"{pivot}:1", T=TF_BOOL)
        copy = _tf(graph.node, "Identity", f"{scope}/pred_id", test, T=TF_BOOL)
        ends = []
        for port, op in enumerate(("Abs", "Relu")):
            switch = _tf(graph.node, "Switch", f"{scope}/{op}/Switch", last, copy)
            ends.append(_tf(graph.node, op, f"{scope}/{op}", f"{switch}:{port}"))
        last = _tf(graph.node, "Merge", f"{scope}/Merge", *ends)
        graph.node[-1].attr["N"].i = 2
    return _tf_end(graph, last)


def tf_if(nodes: int) -> Proto:
    """A row of TensorFlow 2's Ifs, each with functions of its own."""
    graph, last = _tf_graph(), "x"
    for at in range(nodes // 7):
        test = _tf_test(graph, at, last)
        last = _tf(graph.node, "StatelessIf", f"cond{at}", test, last, Tcond=TF_BOOL)
        attributes = graph.node[-1].attr
        attributes["Tin"].list.type.append(FLOAT)
        attributes["Tout"].list.type.append(FLOAT)
        for side, op, port in (("then", "Relu", "activations"), ("else", "Abs", "y")):
            attributes[f"{side}_branch"].func.name = name = f"{side}{at}"
            body = _tf_function(graph, name, {"x": FLOAT}, {"b:y:0": FLOAT})
            _tf(body, "Neg", "b", _tf(body, op, "a", "x") + f":{port}:0")
    return _tf_end(graph, last)


def tf_while(depth: int) -> Proto:
    """TensorFlow 2's loops. The innermost body adds `x` to what they all carry."""
    graph = _tf_graph()
    state = {"count": TF_INT32, "rows": FLOAT, "x": FLOAT}
    test = _tf_function(graph, "test", state, {"less:z:0": TF_BOOL})
    _tf(test, "Less", "less", "count", _tf_constant(test, "trips", 2) + ":output:0", T=TF_INT32)
    nodes, rows, port = graph.node, "x", ""
    for at in range(depth):
        start = _tf_constant(nodes, "start", 0) + port
        loop = nodes.add(op="StatelessWhile", name="loop", input=[start, rows, "x"])
        loop.attr["T"].list.type.extend(state.values())
        loop.attr["cond"].func.name, loop.attr["body"].func.name = "test", f"body{at}"
        grown = "loop:output:1" if at + 1 < depth else "grown:output:0"
        results = {"next:z:0": TF_INT32, grown: FLOAT, "x": FLOAT}
        nodes, rows, port = _tf_function(graph, f"body{at}", state, results), "rows", ":output:0"
        _tf(nodes, "AddV2", "next", "count", _tf_constant(nodes, "one", 1) + port, T=TF_INT32)
    _tf_concat(nodes, "grown", [rows, "x"], _tf_constant(nodes, "axis", 0) + port)
    return _tf_end(graph, "loop:1")


def tf_frames(depth: int) -> Proto:
    """The same loops, in TensorFlow 1's Enter, Merge, Switch, NextIteration and Exit."""
    graph = _tf_graph()
    nodes, rows, x = graph.node, "x", "x"
    within: list[str] = []
    for at in range(depth):
        scope = f"while{at}"
        start = _tf_constant(nodes, f"{scope}/start", 0, *within)
        carried = {"count": (start, TF_INT32), "rows": (rows, FLOAT), "x": (x, FLOAT)}
        limit = _tf_constant(nodes, f"{scope}/trips", 2, f"^{scope}/count/Merge")
        less = _tf(nodes, "Less", f"{scope}/Less", f"{scope}/count/Merge", limit, T=TF_INT32)
        nodes.add(op="LoopCond", name=f"{scope}/LoopCond", input=[less])
        inner = f"while{at + 1}/rows/Exit" if at + 1 < depth else "grown"
        results = {"count": f"{scope}/next", "rows": inner, "x": f"{scope}/x/Identity"}
        for key, (first, dtype) in carried.items():
            name = f"{scope}/{key}"
            enter = _tf(nodes, "Enter", f"{name}/Enter", first, T=dtype)
            nodes[-1].attr["frame_name"].s = scope.encode()
            again = _tf(nodes, "NextIteration", f"{name}/NextIteration", results[key], T=dtype)
            merge = _tf(nodes, "Merge", f"{name}/Merge", enter, again, T=dtype)
            nodes[-1].attr["N"].i = 2
            switch = _tf(nodes, "Switch", f"{name}/Switch", merge, f"{scope}/LoopCond", T=dtype)
            _tf(nodes, "Identity", f"{name}/Identity", f"{switch}:1", T=dtype)
            _tf(nodes, "Exit", f"{name}/Exit", switch, T=dtype)
        count, rows, x = (f"{scope}/{key}/Identity" for key in carried)
        within = [f"^{count}"]
        one = _tf_constant(nodes, f"{scope}/one", 1, *within)
        _tf(nodes, "AddV2", f"{scope}/next", count, one, T=TF_INT32)
    _tf_concat(nodes, "grown", [rows, x], _tf_constant(nodes, "axis", 0, *within))
    return _tf_end(graph, "while0/rows/Exit")


LARGE: dict[str, Callable[[int], Proto]] = {
    "onnx-chain": onnx_chain,
    "onnx-fan": onnx_fan,
    "onnx-if": onnx_if,
    "tf-chain": tf_chain,
    "tf-fan": tf_fan,
    "tf-switch": tf_switch,
    "tf-if": tf_if,
}
NESTED: dict[str, Callable[[int], Proto]] = {
    "onnx-loops": onnx_loops,
    "tf-while": tf_while,
    "tf-frames": tf_frames,
}

if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(
        (LARGE | NESTED)[sys.argv[2]](int(sys.argv[3])).SerializeToString()
    )
