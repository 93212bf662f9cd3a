"""The proof that samples do not mix, against onnxruntime on a batch and on its samples alone."""

import numpy as np
import pytest

from shapewright.analysis.independence.proof import independence
from shapewright.api.sources import Opened
from shapewright.formats.onnx.independence import OPERATORS
from support.onnx_graphs import FLOAT, INT64, INT64_MAX, graph
from support.onnx_models import fed, feeds_at, parse, session
from support.random_onnx import CHANNELS, STEPS, Grower

NUMBERS = np.random.default_rng(0)
X = fed("n", 4, 6, data=lambda shape, _: NUMBERS.normal(size=shape))
W = NUMBERS.normal(size=(6, 6)).astype("float32")


def proof(built):
    inference = Opened(built.model).infer()
    return independence(inference, inference.bound.names["n"], OPERATORS)


def is_apart(built, dims, **sizes):
    """Whether each sample of three gives what it gives alone, where `dims` says that it lies."""
    runner, feeds = session(built.model), feeds_at(built, {"n": 3, **sizes})
    names = [y.name for y in runner.get_outputs()]
    whole = runner.run(None, feeds)
    for sample in range(3):
        alone = runner.run(None, {name: x[sample : sample + 1] for name, x in feeds.items()})
        for name, y, own in zip(names, whole, alone, strict=True):
            part = y
            if name in dims:
                axis, outer = dims[name][0], dims[name][1] or 1
                outer = outer if isinstance(outer, int) else eval(str(outer), dict(sizes))
                split = y.reshape(*y.shape[:axis], outer, 3, -1)
                part, own = split[..., sample, :], own.reshape(*own.shape[:axis], outer, -1)  # noqa: PLW2901
            if part.shape != own.shape or not np.allclose(part, own, 1e-3, 1e-4, equal_nan=True):
                return False
    return True


def samples(g, x):
    return g.Range(0, g.dim(x), 1)


def last_tokens(g, x):
    at = g.ArgMax(g.ReduceSum(x, [2], keepdims=0), axis=1)
    return g.GatherND(x, g.Concat(g.Unsqueeze(samples(g, x), [1]), at, axis=1))


def flat_rows(g, x, stride=4, offset=1):
    return g.Gather(g.Reshape(x, [-1, 6]), g.Add(g.Mul(samples(g, x), stride), offset))


def top_rows(g, x):
    return flat_rows(g, x, offset=g.ArgMax(g.ReduceSum(x, [2], keepdims=0), axis=1, keepdims=0))


def end_to_end(g, x):
    return g.Softmax(g.Concat(x, g.Neg(x), g.Abs(x), axis=0))


def heads_outside(g, x):
    merged = g.Reshape(g.Transpose(x, perm=[1, 0, 2]), [-1, 6])
    return g.Transpose(g.Reshape(g.MatMul(merged, W), [4, -1, 6]), perm=[1, 0, 2])


def recurrent(g, x):
    state = g.Expand(np.zeros((1, 1, 2), "float32"), g.vector(1, g.dim(x), 2))
    steps = g.Transpose(x, perm=[1, 0, 2])
    _, last = g.GRU(steps, W[None], W[None, :, :2], None, None, state, hidden_size=2, outputs=2)
    return g.Squeeze(last, [0])


def marked(g, x):
    rows = g.Unsqueeze(samples(g, x), [1])
    return g.ScatterND(
        x, g.Concat(rows, g.Expand([2], g.Shape(rows)), axis=1), g.Gather(x, 0, axis=1)
    )


APART = {
    "attention": lambda g, x: g.MatMul(g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1]))), x),
    "a size other than the batch": lambda g, x: g.Div(x, g.Cast(g.dim(x, 1), to=FLOAT)),
    "a whole slice": lambda g, x: g.Slice(x, [0, 1], g.vector(g.dim(x), 3), [0, 1]),
    "a class token": lambda g, x: g.Concat(g.Expand(W[:1], g.vector(g.dim(x), 1, 6)), x, axis=1),
    "a tiled table": lambda g, x: g.Add(x, g.Tile(W[None, :4], g.vector(g.dim(x), 1, 1))),
    "a mean that no output needs": lambda g, x: [g.ReduceMean(x), g.Relu(x)][1],
    "last tokens": last_tokens,
    "flat rows": flat_rows,
    "top rows": top_rows,
    "batches end to end": end_to_end,
    "batches cut apart again": lambda g, x: g.Split(end_to_end(g, x), outputs=3, num_outputs=3),
    "heads outside": heads_outside,
    "recurrent": recurrent,
    "marked": marked,
}
MIXED = {
    "Softmax": lambda g, x: g.Relu(g.Softmax(x, axis=0)),
    "ReduceMean": lambda g, x: g.Sub(x, g.ReduceMean(x, [0])),
    "CumSum": lambda g, x: g.CumSum(x, 0),
    "Div": lambda g, x: g.Div(x, g.Cast(g.dim(x), to=FLOAT)),
    "Add": lambda g, x: g.Add(x, g.Reshape(g.Cast(samples(g, x), to=FLOAT), [-1, 1, 1])),
    "Mul": lambda g, x: g.Mul(x, g.Cast(g.Size(x), to=FLOAT)),
    "Slice": lambda g, x: g.Slice(x, [-1], [-INT64_MAX], [0], [-1]),
    "Reshape": lambda g, x: g.Reshape(g.Transpose(x, perm=[1, 0, 2]), [-1, 4, 6]),
    "Gather, by too short a stride": lambda g, x: flat_rows(g, x, stride=2),
    "Gather, by a negative index": lambda g, x: flat_rows(g, x, offset=-1),
    "Gather, of the first": lambda g, x: g.Add(x, g.Gather(x, 0)),
    "Add, of a row for each sample": lambda g, x: g.Add(x, g.Gather(W[:, None], samples(g, x))),
    "Concat, of unequal shares": lambda g, x: g.Concat(
        g.Reshape(x, [-1, 6]), g.ReduceMax(x, [1], keepdims=0), axis=0
    ),
    "Split, through the batch": lambda g, x: g.Split(
        g.Reshape(x, [-1, 6]), outputs=2, num_outputs=2
    )[0],
    "Trilu": lambda g, x: g.Trilu(x, g.dim(x)),
    "Pad": lambda g, x: g.Pad(x, [1, 0, 0, -1, 0, 0]),
    "ScatterElements": lambda g, x: g.ScatterElements(x, [[[0]]], [[[9.0]]], axis=1),
    "DynamicQuantizeLinear": lambda g, x: g.DynamicQuantizeLinear(x, outputs=3)[0],
    "Cast, of the numbers of the samples": lambda g, x: g.Cast(samples(g, x), to=INT64),
}


@pytest.mark.parametrize("name", APART)
def test_samples_that_stay_apart_are_proven_to(name):
    built = graph(APART[name], X)
    found = proof(built)
    assert found.mixing is None
    assert [dim.axis for dim in found.outputs.values()] == [0] * len(built.model.graph.output)
    assert is_apart(built, found.outputs)


@pytest.mark.parametrize("name", MIXED)
def test_the_node_that_mixes_is_named(name):
    built = graph(MIXED[name], X)
    assert not is_apart(built, {built.model.graph.output[0].name: (0, 1)})
    assert proof(built).mixing.site.node.op == name.partition(",")[0]


def looped(update, limit="three", condition="go"):
    return parse(f"""g (float[n,4] x) => (y, all) <int64 three = {{3}}, int64 zero = {{0}}> {{
        shape = Shape(x)  count = Gather(shape, zero)  start = ConstantOfShape(shape)
        y, all = Loop({limit}, "", start) <
          body = b (int64 i, bool go, float[n,4] h) => (on, new, seen) {{
            sum = Add(h, x)  new = {update}  seen = Identity(h)
            top = ReduceMax<keepdims=0>(new)  bound = Constant<value_float=1.0>()
            low = Less(top, bound)  on = Identity({condition})
        }}>
    }}""")


def test_a_loop_is_proven_by_induction():
    built = looped("Tanh(sum)")
    built.inputs["x"] = fed("n", 4, data=X.data)
    found = proof(built)
    assert {name: dim.axis for name, dim in found.outputs.items()} == {"y": 0, "all": 1}
    assert is_apart(built, found.outputs)


@pytest.mark.parametrize(
    ("built", "op"),
    [
        (looped("Softmax<axis=0>(sum)"), "Softmax"),
        (looped("Tanh(sum)", limit="count"), "Loop"),
        (looped("Tanh(sum)", condition="low"), "Loop"),
    ],
)
def test_a_loop_mixes_through_its_body_or_its_number_of_trips(built, op):
    assert proof(built).mixing.site.node.op == op


@pytest.mark.parametrize(
    ("axis", "other", "op"),
    [(1, "Neg(x)", None), (1, "Hardmax<axis=0>(x)", "Hardmax"), (0, "Neg(x)", "If")],
)
def test_a_branch_must_not_depend_on_the_batch(axis, other, op):
    built = parse(f"""g (float[n,w] x) => (y) <int64 axis = {{{axis}}}, int64 two = {{2}}> {{
        shape = Shape(x)  size = Gather(shape, axis)  wide = Greater(size, two)
        y = If(wide) <then_branch = a () => (p) {{p = Relu(x)}},
            else_branch = b () => (q) {{q = {other}}}>
    }}""")
    mixing = proof(built).mixing
    assert (mixing and mixing.site.node.op) == op


@pytest.mark.parametrize(("axis", "op"), [(1, None), (0, "Scan")])
def test_a_scan_must_not_run_along_the_batch(axis, op):
    built = parse(f"""g (float[n,4,6] x) => (y) {{
        y = Scan(x) <num_scan_inputs = 1, scan_input_axes = [{axis}], scan_output_axes = [{axis}],
            body = b (row) => (out) {{out = Relu(row)}}>
    }}""")
    mixing = proof(built).mixing
    assert (mixing and mixing.site.node.op) == op


def hazard(grower, x):
    """A step that keeps the shape, and that touches the batch in one way or another."""
    g, pick = grower.g, grower.pick
    order = grower.random.sample(range(4), 4)
    turned = g.Transpose(x, perm=order)
    merged = g.Reshape(turned, pick([[0, -1], [0, 0, -1], [-1]]))
    rows = g.Reshape(turned, g.vector(-1, g.dim(turned, 3)))
    inner = pick([merged, rows, turned])
    worked = pick([g.Softmax(inner, axis=pick([0, -1])), g.CumSum(inner, pick([0, -1])), inner])
    if pick([True, False, False, False]):
        return g.Reshape(worked, g.Shape(x))
    return g.Transpose(g.Reshape(worked, g.Shape(turned)), perm=np.argsort(order).tolist())


# For each seed: `p` is proven, `-` is not, and `.` does not run.
PROOFS = (
    "--.-pp-pp-p---p-p-ppp---p-pp--pp-p---p-pp-p---pp-p----p-p--."
    "-----.p-pp-p-p----p---pp---ppppp-.-ppp---pp--p-p--p-p-p-p-pp"
)


def test_no_random_graph_is_wrongly_proven():
    outcomes = ""
    for seed in range(120):
        grower = Grower(seed, ("n", CHANNELS, "h", "w"))
        for _ in range(3):
            x = grower.pool[-1]
            plain = grower.pick([True, False])
            grower.pool.append(
                getattr(grower, grower.pick(STEPS))(x) if plain else hazard(grower, x)
            )
        built = grower.g.built(grower.pool[-1:])
        if not all(
            need.condition.evaluate({"n": 3, "h": 8, "w": 8}) for need in built.infer().requires
        ):
            outcomes += "."
            continue
        found = proof(built)
        outcomes += "-" if found.mixing else "p"
        if found.mixing is None:
            assert is_apart(built, found.outputs, h=8, w=8), seed
    assert outcomes == PROOFS
