"""A frozen TensorFlow 1 graph, written with the messages and without TensorFlow."""

from collections.abc import Sequence

from shapewright import shape_to_proto
from shapewright.messages.tensorflow import AttrValue, DataType, GraphDef, NodeDef, TensorProto

FLOAT, INT = AttrValue(type=DataType.DT_FLOAT), AttrValue(type=DataType.DT_INT32)
BOOL = AttrValue(type=DataType.DT_BOOL)


def frozen_graph(width: int = 8) -> GraphDef:
    """A recurrent layer runs once a frame, and a flag decides whether its state is disturbed."""
    graph = GraphDef.new_builder()

    def node(name: str, op: str, *inputs: str, **attr: AttrValue) -> str:
        graph.add_node(NodeDef(name=name, op=op, input=inputs, attr=attr))
        return name

    def fed(name: str, dtype: AttrValue, *dims: int | None) -> str:
        shape = AttrValue(shape=shape_to_proto(dims, "tensorflow"))
        return node(name, "Placeholder", dtype=dtype, shape=shape)

    def const(name: str, value: float, dims: Sequence[int] = (), *after: str) -> str:
        tensor = TensorProto.new_builder().set_tensor_shape(shape_to_proto(dims, "tensorflow"))
        dtype = INT if isinstance(value, int) else FLOAT
        tensor.add_int_val(value) if isinstance(value, int) else tensor.add_float_val(value)
        proto = tensor.set_dtype(dtype.type).build()
        return node(name, "Const", *after, dtype=dtype, value=AttrValue(tensor=proto))

    def enter(name: str, x: str, dtype: AttrValue, *, stays: bool = False) -> str:
        frame, is_constant = AttrValue(s=b"rnn/while_context"), AttrValue(b=stays)
        return node(f"rnn/{name}", "Enter", x, T=dtype, frame_name=frame, is_constant=is_constant)

    def carried(suffix: str, start: str, dtype: AttrValue) -> str:
        starts = enter(f"Enter{suffix}", start, dtype), f"rnn/NextIteration{suffix}"
        merge = node(f"rnn/Merge{suffix}", "Merge", *starts, T=dtype, N=AttrValue(i=2))
        switch = node(f"rnn/Switch{suffix}", "Switch", merge, "rnn/LoopCond", T=dtype)
        return node(f"rnn/Identity{suffix}", "Identity", f"{switch}:1", T=dtype)

    def pick(name: str, x: str, index: str, axis: str, dtype: AttrValue) -> str:
        return node(name, "GatherV2", x, index, axis, Tparams=dtype, Tindices=INT, Taxis=INT)

    frames, flag = fed("frames", FLOAT, None, None, width), fed("is_training", BOOL)
    zero, one = const("zero", 0), const("one", 1)
    length = pick("length", node("Shape", "Shape", frames, T=FLOAT), one, zero, INT)
    index = carried("", zero, INT)
    state = carried("_1", node("mean", "Mean", frames, one, T=FLOAT), FLOAT)
    more = node("rnn/Less", "Less", "rnn/Merge", enter("length", length, INT, stays=True), T=INT)
    node("rnn/LoopCond", "LoopCond", more)
    step = const("rnn/one", 1, (), f"^{index}")
    frame = pick("rnn/frame", enter("frames", frames, FLOAT, stays=True), index, step, FLOAT)
    kernel = enter("kernel", const("kernel", 0.1, (width, width)), FLOAT, stays=True)
    memory = node("rnn/MatMul", "MatMul", state, kernel, T=FLOAT)
    state = node("rnn/Tanh", "Tanh", node("rnn/add", "Add", frame, memory, T=FLOAT), T=FLOAT)
    node("rnn/NextIteration", "NextIteration", node("rnn/next", "Add", index, step, T=INT), T=INT)
    node("rnn/NextIteration_1", "NextIteration", state, T=FLOAT)
    last = node("rnn/Exit_1", "Exit", "rnn/Switch_1", T=FLOAT)

    test = node("dropout/pred_id", "Identity", flag, T=BOOL)
    sides = node("dropout/Switch", "Switch", last, test, T=FLOAT)
    noisy = node("dropout/noise", "Sin", f"{sides}:1", T=FLOAT)
    joined = node("dropout/Merge", "Merge", sides, noisy, T=FLOAT, N=AttrValue(i=2))
    node("scores", "MatMul", joined, const("head", 0.5, (width, 3)), T=FLOAT)
    graph.get_versions_builder().set_producer(27)
    return graph.build()
