"""The steps of `onnx_generator`. Each makes a float tensor from `x`, and may not fit it."""

import numpy as np
from onnx import helper

from support.onnx_graphs import BOOL, FLOAT, INT64, INT64_MAX, INT64_MIN

STEPS = []
SPATIAL = (3, 4)


def step(ranks=range(1, 6), weight=1, reads_data=False):
    def register(function):
        function.ranks, function.reads_data = ranks, reads_data
        STEPS.extend([function] * weight)
        return function

    return register


def size(s, x=None):
    """A scalar computed from sizes, as exporters write them."""
    g, x = s.g, x or s.other()
    n, k = g.dim(x, s.axis(x)) if s.rank(x) else g.Size(x), s.pick([1, 2, 2, 3, 4])
    kind = s.pick(["plain"] * 4 + ["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "float", "if"])
    if kind == "float":
        real = g.Cast(n, to=FLOAT)
        scaled = g.node(s.pick(["Mul", "Div"]), real, s.pick([0.5, 0.7, 1.5, 3.0]))
        rounding = s.pick(["Floor", "Ceil", "Round", "Identity"])
        return g.Cast(g.node(rounding, g.Sqrt(real) if s.chance(0.2) else scaled), to=INT64)
    if kind == "if":
        return g.Where(test(s), n, k)
    return n if kind == "plain" else g.node(kind, n, size(s) if s.chance(0.2) else k)


def test(s):
    return s.g.node(s.pick(["Equal", "Less", "Greater"]), size(s), s.pick([0, 1, 2, 4, 5]))


def number(s, x, *choices):
    return size(s, x if s.chance(0.7) else None) if s.chance(0.35) else s.pick(choices)


@step(range(6))
def pointwise(s, x):
    return s.g.node(s.pick(["Relu", "Tanh", "Neg", "Sigmoid", "Identity", "Dropout"]), x)


@step(range(6), weight=3)
def combine(s, x):
    y = s.other() if s.chance(0.8) else s.weights(*s.shapes[x][-1:])
    if s.chance(0.2):
        return s.g.Where(s.g.Less(x, 0.0), x, y)
    return s.g.node(s.pick(["Add", "Mul", "Max", "Sum", "Sub"]), x, y)


@step(weight=2)
def concat(s, x):
    return s.g.Concat(x, *(s.other(x) for _ in range(s.pick([1, 1, 2]))), axis=s.axis(x))


@step(weight=4)
def slice_axis(s, x):
    stride = s.pick([1, 1, 1, 2, 3, -1, -2])
    start = number(s, x, 0, 0, 1, 2, -1, -3)
    end = number(s, x, *[INT64_MAX if stride > 0 else INT64_MIN] * 2, -1, -2, 3, 5)
    start = s.g.Neg(start) if s.chance(0.15) else start
    return s.g.Slice(x, s.g.vector(start), s.g.vector(end), [s.axis(x)], [stride])


@step(weight=2)
def pad(s, x):
    pads = s.g.vector(number(s, x, 0, 1, 2, -1), number(s, x, 0, 1, 3, -2))
    modes = ["constant", "constant", "reflect", "edge", *["wrap"] * (s.g.opset > 18)]
    return s.g.Pad(x, pads, None, [s.axis(x)], mode=s.pick(modes))


@step()
def pad_to_multiple(s, x):
    g, axis = s.g, s.axis(x)
    return g.Pad(x, g.vector(0, g.Mod(g.Neg(g.dim(x, axis)), s.pick([2, 3, 4]))), None, [axis])


@step(weight=4)
def reshape(s, x):
    g, rank = s.g, s.rank(x)
    kept = [s.pick([0, g.dim(x, axis)]) for axis in range(s.random.randrange(rank))]
    rest = [number(s, x, 1, 2, 2, 3, 4) for _ in range(s.pick([0, 1, 1, 2]))]
    rest.insert(s.random.randint(0, len(rest)), -1)
    return g.Reshape(x, g.vector(*kept, *rest), allowzero=int(s.chance(0.15)))


@step(weight=2)
def split_axis(s, x):
    g, axis, k = s.g, s.random.randrange(s.rank(x)), s.pick([2, 2, 3, 4])
    dims = [g.dim(x, at) for at in range(s.rank(x))]
    dims[axis : axis + 1] = [g.Div(dims[axis], k), k][:: s.pick([1, -1])]
    return g.Reshape(x, g.vector(*dims))


@step()
def reshape_like(s, x):
    return s.g.Reshape(x, s.g.Shape(s.other()))


@step()
def flatten(s, x):
    return s.g.Flatten(x, axis=s.axis(x))


@step(weight=2)
def transpose(s, x):
    return s.g.Transpose(x, perm=s.random.sample(range(s.rank(x)), s.rank(x)))


@step(range(5), weight=2)
def unsqueeze(s, x):
    return s.g.Unsqueeze(x, [s.random.randint(-s.rank(x) - 1, s.rank(x))])


@step()
def squeeze(s, x):
    return s.g.Squeeze(x, [s.axis(x)])


@step(range(5))
def expand(s, x):
    return s.g.Expand(x, s.g.vector(*(number(s, x, 1, 1, 2) for _ in range(s.pick([1, 2, 3])))))


@step()
def tile(s, x):
    return s.g.Tile(x, s.g.vector(*(number(s, x, 1, 1, 1, 2) for _ in s.shapes[x])))


@step()
def reduce(s, x):
    op = s.pick(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2"])
    return s.g.node(op, x, [s.axis(x)], keepdims=s.pick([0, 1]))


@step()
def along_axis(s, x):
    op, axis = s.pick(["Softmax", "CumSum", "ArgMax", "LpNormalization"]), s.axis(x)
    return s.g.CumSum(x, axis) if op == "CumSum" else s.g.Cast(s.g.node(op, x, axis=axis), to=FLOAT)


@step()
def top_k(s, x):
    return s.g.TopK(x, s.g.vector(number(s, x, 1, 2, 3)), outputs=2, axis=s.axis(x))[0]


@step()
def split(s, x):
    g, axis, count = s.g, s.axis(x), s.pick([2, 2, 3])
    if s.chance(0.5):
        return s.pick(g.Split(x, outputs=count, num_outputs=count, axis=axis))
    first = number(s, x, 1, 2)
    return s.pick(g.Split(x, g.vector(first, g.Sub(g.dim(x, axis), first)), outputs=2, axis=axis))


@step(weight=2)
def gather(s, x):
    counted = s.g.Range(number(s, x, 0, 0, 1), size(s, x), s.pick([1, 1, 2]))
    indices = s.pick([counted, counted, 0, -2, [0, 2], [[1], [-1]], s.g.Sub(size(s, x), 1)])
    return s.g.Gather(x, indices, axis=s.axis(x))


@step()
def positions(s, x):
    return s.g.Add(x, s.g.Gather(s.weights(s.pick([8, 12])), s.g.Range(0, s.g.dim(x, -1), 1)))


@step(range(6))
def generated(s, x):
    g, kind = s.g, s.pick(["range", "filled", "one hot"])
    if kind == "filled":
        return g.ConstantOfShape(g.vector(size(s, x), size(s)))
    counted = g.Range(number(s, x, 0, 1), size(s, x), s.pick([1, 2, -1]))
    return g.Cast(counted, to=FLOAT) if kind == "range" else g.OneHot(counted, size(s), [0.0, 1.0])


@step(weight=2)
def matmul(s, x):
    return s.g.MatMul(x, s.other() if s.chance(0.6) else s.weights(s.shapes[x][-1], 3))


@step((2,))
def gemm(s, x):
    bias = s.other() if s.chance(0.4) else None
    return s.g.Gemm(x, s.other(x), bias, transA=s.pick([0, 1]), transB=s.pick([0, 1]))


@step(range(2, 6))
def einsum(s, x):
    equation = s.pick(["...ij,...kj->...ik", "...ij,...ij->...i", "...ij,...jk->...ki"])
    return s.g.Einsum(x, s.other(x), equation=equation)


@step(range(2, 6))
def normalize(s, x):
    if s.chance(0.5):
        return s.g.LayerNormalization(x, s.weights(s.shapes[x][-1]))
    return s.g.InstanceNormalization(x, *[s.weights(s.shapes[x][1])] * 2)


def _window(s, x):
    count = s.rank(x) - 2
    kernel = [s.pick([1, 2, 3]) for _ in range(count)]
    options = {"kernel_shape": kernel, "strides": [s.pick([1, 2, 2, 3]) for _ in kernel]}
    if s.chance(0.3):
        options["auto_pad"] = s.pick(["SAME_UPPER", "SAME_LOWER", "VALID"])
    else:
        options["pads"] = [s.random.randrange(k) for k in kernel * 2]
    return options | ({"dilations": [2] * count} if s.chance(0.2) else {})


@step(SPATIAL, weight=3)
def conv(s, x):
    options, channels = _window(s, x), s.shapes[x][1]
    if s.chance(0.3):
        return s.g.ConvTranspose(x, s.weights(channels, 2, *options["kernel_shape"]), **options)
    return s.g.Conv(x, s.weights(2, channels, *options["kernel_shape"]), **options)


@step(SPATIAL, weight=3)
def pool(s, x):
    op = s.pick(["MaxPool", "MaxPool", "AveragePool", "LpPool", "GlobalAveragePool"])
    if op.startswith("Global"):
        return s.g.node(op, x)
    return s.g.node(op, x, ceil_mode=s.pick([0, 1]), **_window(s, x))


@step(weight=2)
def resize_by(s, x):
    scales = [s.pick([2.0, 0.5, 1.5, 1 / 3, 0.7, 1.3, 2.1]) for _ in s.shapes[x][-2:]]
    return s.g.Resize(x, None, [1.0] * (s.rank(x) - len(scales)) + scales)


@step(range(2, 6), weight=2)
def resize_to(s, x):
    sizes = s.g.vector(number(s, x, 3, 8), number(s, x, 4, 5))
    policy = s.pick(["stretch", "stretch", "not_larger", "not_smaller"])
    options = {"keep_aspect_ratio_policy": policy, "mode": s.pick(["nearest", "nearest", "linear"])}
    return s.g.Resize(x, None, None, sizes, axes=[s.rank(x) - 2, s.rank(x) - 1], **options)


@step((4,))
def blocks(s, x):
    return s.g.node(s.pick(["SpaceToDepth", "DepthToSpace"]), x, blocksize=2)


@step((3,))
def recurrent(s, x):
    op, gates = s.pick([("GRU", 3), ("LSTM", 4), ("RNN", 1)])
    weights = s.weights(1, gates * 2, s.shapes[x][2]), s.weights(1, gates * 2, 2)
    return s.pick(s.g.node(op, x, *weights, hidden_size=2, outputs=2))


@step(reads_data=True)
def select(s, x):
    g, kind = s.g, s.pick(["NonZero", "Compress", "Unique"])
    if kind == "Compress":
        return g.Compress(x, g.Greater(g.Reshape(x, [-1]), 0.0))
    return g.Cast(g.node(kind, g.Relu(x)), to=FLOAT)


@step(weight=2)
def sequence(s, x):
    g, axis = s.g, s.axis(x)
    if s.chance(0.7):
        items = g.SplitToSequence(x, number(s, x, 1, 2, 3), axis=axis)
    else:
        items = g.SequenceConstruct(x, s.other(x))
    if s.chance(0.3):
        items = g.SequenceInsert(items, s.other(x)) if s.chance(0.5) else g.SequenceErase(items)
    if s.chance(0.4):
        return g.SequenceAt(items, s.pick([0, 1, -1]))
    return g.ConcatFromSequence(items, axis=s.pick([axis, axis, 0]), new_axis=int(s.chance(0.3)))


_KEEP_RANK = (
    pointwise,
    concat,
    slice_axis,
    pad,
    tile,
    transpose,
    top_k,
    resize_by,
    pad_to_multiple,
)


def _body(s, inputs, write):
    """A graph of these typed inputs. `write(*names)` gives its outputs, each with its type."""
    g, start, outer = s.g, len(s.g.nodes), dict(s.shapes)
    names = [f"in{start + g.moved}_{at}" for at in range(len(inputs))]
    outputs = [(g.Identity(y), kind) for y, kind in write(*names)]
    graph = helper.make_graph(
        g.nodes[start:],
        "body",
        [helper.make_tensor_value_info(n, *kind) for n, kind in zip(names, inputs, strict=True)],
        [helper.make_tensor_value_info(y, *kind) for y, kind in outputs],
    )
    g.moved += len(g.nodes) - start
    del g.nodes[start:]
    s.shapes = outer
    return graph


def _like(s, x):
    return FLOAT, [None] * s.rank(x)


def _inner(s, x, name=None):
    """One step inside a body, on `x` or on the body's input that starts as `x`."""
    s.shapes[name or x] = s.shapes[x]
    return s.pick(_KEEP_RANK)(s, name or x), _like(s, x)


@step(weight=3)
def branch(s, x):
    condition = test(s)
    sides = [_body(s, [], lambda: [_inner(s, x)]) for _ in range(2)]
    return s.g.If(condition, then_branch=sides[0], else_branch=sides[1])


@step(weight=3)
def loop(s, x):
    g, trips, stacks = s.g, s.g.Min(number(s, x, 1, 2, 3), 3), s.chance(0.4)

    def write(index, flag, state):
        if stacks and s.chance(0.5):
            carried, row = (state, _like(s, x)), (g.Gather(x, index), (FLOAT, _like(s, x)[1][1:]))
        else:
            carried, row = _inner(s, x, state), (state, _like(s, x))
        return [(flag, (BOOL, [])), carried, *[row] * stacks]

    body = _body(s, [(INT64, []), (BOOL, []), _like(s, x)], write)
    results = g.Loop(trips, np.array(True), x, body=body, outputs=1 + stacks)
    return results[1] if stacks else results


@step(range(2, 6), weight=2)
def scan(s, x):
    # onnxruntime crashes if it has to transpose an empty tensor here, and no input is empty.
    g, transposes = s.g, x in s.g.inputs
    axis = s.random.randrange(s.rank(x)) if transposes else 0
    first, shape = g.ReduceSum(x, [axis], keepdims=0), s.shapes[x][:axis] + s.shapes[x][axis + 1 :]
    row = FLOAT, [None] * len(shape)

    def write(state, item):
        s.shapes[item] = shape
        return [(g.Add(state, item), row), (g.Neg(item), row) if transposes else _inner(s, item)]

    options = {"scan_input_axes": [axis], "scan_output_axes": [s.pick([0, int(transposes)])]}
    body = _body(s, [row, row], write)
    return s.pick(g.Scan(first, x, body=body, num_scan_inputs=1, outputs=2, **options))
