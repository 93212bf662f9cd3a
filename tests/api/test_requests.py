"""`accepts` and `round_up`, held against the runtimes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from onnx.numpy_helper import from_array

import shapewright
from support import tf_graphs
from support.decoders import decoder
from support.onnx_graphs import FLOAT, INT64, graph
from support.onnx_models import fed, feeds_at, grid, parse, session


def runs(runner, feeds):
    try:
        runner.run(None, feeds)
    except Exception:  # noqa: BLE001 - onnxruntime's errors share no narrower base
        return False
    return True


def agrees(built, requests):
    shapes, runner = built.infer(), session(built.model)
    outcomes = [runs(runner, feeds) for feeds in requests]
    assert set(outcomes) == {True, False}
    for _ in range(2):  # the second time from memory
        assert [bool(shapes.accepts(feeds)) for feeds in requests] == outcomes


def skip_connection():
    def write(g, x):
        pooled = g.MaxPool(x, kernel_shape=[8, 8], strides=[8, 8])
        return g.Concat(x, g.Resize(pooled, None, [1.0, 1.0, 8.0, 8.0]), axis=1)

    return graph(write, fed(1, 1, "height", "width"))


def rounded():
    """Joins `n` with the square of its rounded root, which no integer formula gives."""

    def write(g, x):
        side = g.Cast(g.Sqrt(g.Cast(g.dim(x), to=FLOAT)), to=INT64)
        return g.Reshape(x, g.vector(side, side))

    return graph(write, fed("n"))


def test_a_decoder_at_every_kind_of_size():
    built = decoder()
    sizes = grid(batch=[1, 2], past=[0, 5, 63], sequence=[1, 2], total=[1, 6, 7, 64, 65])
    agrees(built, [feeds_at(built, each) for each in sizes])


def test_sizes_that_float_arithmetic_decides():
    agrees(rounded(), [{"x0": np.zeros(n, "float32")} for n in range(1, 40)])


def test_an_empty_input_is_outside_the_premises():
    built = graph(lambda g, x, z: [g.Gather(x, 0), g.Neg(z)], fed("n"), fed("m"))
    agrees(built, [feeds_at(built, sizes) for sizes in grid(n=[0, 1], m=[0, 1])])


@pytest.mark.parametrize("count", [2, 100])
def test_the_values_of_indices(count):
    table = np.zeros(10, "float32")
    for dtype, values in (
        ("int64", [-11, -10, 9, 10]),
        ("float32", [-11, -10.5, 9.5, 10]),
    ):
        built = graph(lambda g, x: g.Gather(table, g.Cast(x, to=INT64)), fed("n", dtype=dtype))
        agrees(built, [{"x0": np.array([0] * count + [v], dtype)} for v in values])


def test_the_value_of_a_small_input():
    built = graph(lambda g, x, k: g.TopK(x, k, outputs=2), fed("n"), fed(1, dtype="int64"))
    agrees(built, [{"x0": np.zeros(3, "float32"), "x1": np.array([k])} for k in (1, 3, 4)])
    assert built.infer().accepts({"x0": [3], "x1": [1]})
    pinned = built.infer(values={"x1": [2]}).accepts({"x0": [3], "x1": np.array([1])})
    assert pinned.reason == "x1 holds 1, but these shapes were inferred for 2."


def test_an_input_with_a_default_may_be_fed():
    built = parse("g (float[n] x, float[m] w) => (y) { y = Add(x, w) }")
    built.model.graph.initializer.append(from_array(np.zeros(3, "float32"), "w"))
    x, w = np.zeros(4, "float32"), np.zeros(5, "float32")
    agrees(built, [{"x": x}, {"x": x[:3]}, {"x": x, "w": w}, {"x": x, "w": w[:4]}])


def test_each_refusal_has_its_reason():
    built = decoder()
    shapes, runner = built.infer(), session(built.model)
    good = feeds_at(built, {"batch": 2, "past": 3, "sequence": 1, "total": 4})
    assert shapes.accepts(good).to_dict() == {"ok": True, "reason": None}
    assert shapes.accepts({name: x.shape for name, x in good.items()})
    key = "past_key_values.0.key"
    for change, reason in (
        ({"ids": good["ids"].astype("int32")}, "ids holds int32, but the model takes int64."),
        ({"ids": good["ids"][0]}, "ids has rank 1, but the model takes 2."),
        ({"ids": good["ids"] + 50}, "ids holds 50, but its values end at 49."),
        ({"ids": good["ids"] - 51}, "ids holds -51, but its values start at -50."),
        ({"mask": good["mask"][:1]}, "batch is 2 in ids, but 1 in mask."),
        ({key: good[key][..., :7]}, f"Axis 3 of {key} is 7, but must be 8."),
        ({"mask": good["mask"][:, :3]}, "sequence=1, total=3, past=3 do not run: "),
        ({"id": good["ids"]}, "The model has no input named 'id'."),
        ({"ids": "text"}, "ids is neither an array nor a shape of whole numbers."),
    ):
        verdict = shapes.accepts(good | change)
        assert not verdict
        assert verdict.reason.startswith(reason)
        assert not runs(runner, good | change)
    assert shapes.accepts({"ids": [2, 1]}).reason.startswith("The request lacks mask, ")


def test_a_relation_is_held():
    shapes = graph(lambda g, x, z: [g.Neg(x), g.Neg(z)], fed("a"), fed("b")).infer(
        dims={"a": "2*b"}
    )
    assert shapes.accepts({"x0": [6], "x1": [3]})
    assert (
        shapes.accepts({"x0": [5], "x1": [3]}).reason == "Axis 0 of x0 is 5, but must be 2*b = 6."
    )


def test_round_up_gives_the_least_sizes_that_run():
    built = skip_connection()
    shapes, runner = built.infer(), session(built.model)
    assert shapes.round_up(height=100, width=64) == {"height": 104, "width": 64}
    ran = [n for n in range(100, 105) if runs(runner, feeds_at(built, {"height": n, "width": 64}))]
    assert ran == [104]
    assert shapes.round_up({"width": 1}) == {"width": 8}
    assert [rounded().infer().round_up(n=n)["n"] for n in (10, 16, 17)] == [16, 16, 25]


def test_round_up_of_sizes_that_depend_on_each_other():
    shapes = decoder().infer()
    assert shapes.round_up(past=5, sequence=1, total=9) == {"past": 5, "sequence": 4, "total": 9}
    assert shapes.round_up(total=1, past=5) == {"total": 6, "past": 5}
    with pytest.raises(shapewright.ModelError, match=r"No sizes from past=64 on .* <= 64"):
        shapes.round_up(past=64)
    with pytest.raises(shapewright.ReadError, match="no free size named 'length'"):
        shapes.round_up(length=3)


def test_threads_share_one_result():
    shapes = skip_connection().infer()

    def ask(height):
        least = shapes.round_up(height=height, width=8)["height"]
        return bool(shapes.accepts({"x0": (1, 1, height, 8)})), least

    heights = range(1, 5000)  # more than are remembered
    with ThreadPoolExecutor(8) as pool:
        assert [*pool.map(ask, heights)] == [(n % 8 == 0, -(-n // 8) * 8) for n in heights]


def test_in_tensorflow_with_an_unknown_rank():
    with tf.Graph().as_default() as built:
        x = tf.placeholder("float32", None, name="x")
        y = tf.nn.space_to_depth(x, 2)
    shapes = shapewright.infer(built.as_graph_def())
    with tf_graphs.session(built) as runner:
        runner.run(y, {x: np.zeros((1, 4, 2, 1))})
        assert shapes.accepts({"x": np.zeros((1, 4, 2, 1), "float32")})
        for shape in ((1, 3, 2, 1), (4, 2)):
            with pytest.raises(tf.errors.OpError):
                runner.run(y, {x: np.zeros(shape)})
            assert not shapes.accepts({"x:0": shape})
