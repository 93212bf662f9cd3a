"""Sizes as people give them, held against the runtimes."""

import numpy as np
import onnxruntime as ort
import pytest
import tensorflow.compat.v1 as tf

import shapewright
from support import tf_graphs
from support.decoders import decoder
from support.onnx_graphs import INT64, graph
from support.onnx_models import fed, feeds_at, parse, session


def shapes_of(tensors):
    return [tensor.shape for tensor in tensors.values()]


def real_shapes(built, **sizes):
    return [y.shape for y in session(built.model).run(None, feeds_at(built, sizes))]


def test_a_relation_and_a_pattern():
    built = decoder()
    options = {"dims": {"total": "past + sequence"}, "inputs": {"past_key_values.*": [1, 2, 27, 8]}}
    result = built.infer(**options)
    assert str(result.inputs["mask"]) == "float32[1, sequence + 27]"
    real = real_shapes(built, batch=1, past=27, sequence=3, total=30)
    options["dims"]["sequence"] = 3
    assert shapes_of(built.infer(**options).outputs) == real


def test_a_relation_is_solved_for_the_size_that_is_left():
    dims = {"total": "past + sequence", "sequence": 2}
    result = decoder().infer(dims=dims, inputs={"mask": [1, 30]})
    assert result.inputs["past_key_values.0.key"].shape == (1, 2, 28, 8)


def test_a_name_counts_for_more_than_a_pattern():
    built = graph(lambda g, *xs: [g.Neg(x) for x in xs], fed("a"), fed("b"), fed("c"))
    assert shapes_of(built.infer(inputs={"x1": [5], "x*": [2]}).inputs) == [(2,), (5,), (2,)]
    assert shapes_of(built.infer(dims={"c": 5, "x*_0": 2}).inputs) == [(2,), (2,), (5,)]
    assert built.shapes(dims={"a": "2*b", "b": "c + 1"})[0] == "float32[2*c + 2]"


def test_a_range_is_judged_under_a_relation():
    built, dims = decoder(), {"total": "past + sequence", "sequence": 4, "past": (0, 100)}
    assert shapewright.check(built.model, dims=dims).sizes == {"past": [*range(61)]}
    assert real_shapes(built, batch=1, past=60, sequence=4, total=64)
    with pytest.raises(Exception, match="indices element out of data bounds"):
        real_shapes(built, batch=1, past=61, sequence=4, total=65)
    pair = graph(lambda g, x, z: [g.Neg(x), g.Neg(z)], fed("a"), fed("b"))
    assert shapewright.check(pair.model, dims={"a": "b - 3", "b": (1, 5)}).sizes == {"b": [3, 4, 5]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": {"total": "past + length"}}, "no free size named 'length'"),
        ({"dims": {"total": "past +"}}, "no formula"),
        ({"dims": {"total": "total + 1"}}, "both total and total \\+ 1"),
        ({"dims": {"total": "past - 9", "past": 2}}, "total cannot be -7"),
        ({"inputs": {"cache.*": [1]}}, "no input named 'cache.\\*'"),
    ],
)
def test_what_makes_no_sense_is_refused(options, message):
    with pytest.raises(shapewright.ReadError, match=message):
        decoder().infer(**options)


def test_every_task_fills_in_what_the_conditions_determine(tmp_path):
    built, dims = decoder(), {"batch": 1, "past": 5, "sequence": 2}
    result = built.infer(dims=dims)
    assert (result.filled, result.inputs["mask"].shape) == ({"total": 7}, (1, 7))
    assert [str(r.condition) for r in result.requires] == ["total == 7"]
    assert result.to_dict()["filled"] == {"total": 7}
    assert shapewright.why(built.model, "mask", dims=dims).traces[0].tensor.shape == (1, 7)
    assert shapewright.cost(built.model, dims=dims).sample == {"total": 7}
    assert shapewright.check(built.model, dims={**dims, "total": (1, 9)}).sizes == {"total": [7]}
    shapewright.set_shapes(built.model, tmp_path / "fixed.onnx", dims=dims)
    fixed = ort.InferenceSession(tmp_path / "fixed.onnx")
    assert {x.name: x.shape for x in fixed.get_inputs()}["mask"] == [1, 7]
    assert fixed.run(None, feeds_at(built, {**dims, "total": 7}))[0].shape == (1, 2, 50)


def test_a_size_that_may_broadcast_is_not_filled_in():
    built = graph(lambda g, x, z: g.Add(x, z), fed("a"), fed("b"))
    assert built.infer(dims={"a": 4}).filled == {}
    assert real_shapes(built, a=4, b=1) == real_shapes(built, a=4, b=4)


def test_an_edit_leaves_a_pinned_size_as_declared_and_refuses_a_formula():
    built = graph(lambda g, x: g.MatMul(x, np.ones((4, 2), "float32")), fed("n", "width"))
    assert str(shapewright.set_shapes(built.model, dims={"n": 3}).inputs["x0"].shape[1]) == "width"
    with pytest.raises(shapewright.ReadError, match="Give numbers for past, sequence"):
        shapewright.set_shapes(decoder().model, dims={"total": "past + sequence"})


def speech():
    """Each token lasts as many frames as its duration says. The style changes no size."""

    def write(g, durations, style):
        frames = g.ReduceMax(g.Cast(g.ReduceSum(durations, [1], keepdims=0), to=INT64), keepdims=0)
        shape = g.vector(g.dim(style), 4, frames)
        sound = g.Add(g.ConstantOfShape(shape), g.Reshape(style, [-1, 4, 1]))
        return g.ConvTranspose(sound, np.ones((4, 1, 3), "float32"), strides=[3])

    twos = lambda shape, _: np.full(shape, 2)  # noqa: E731
    return graph(write, fed("batch", "tokens", data=twos), fed("batch", 4))


@pytest.mark.parametrize("batch", [1, 20])
def test_a_number_for_an_unknown_counts_all_of_a_speech_model(batch):
    built = speech()
    open_cost = shapewright.cost(built.model)
    assert (open_cost.macs.bound, open_cost.unknowns) == ("at least", ("reducemax_1",))
    # At a batch of 1 the unknown arises at the Cast, under another name.
    dims = {"batch": batch, "tokens": 100, "reducemax_1": 200}
    assert shapes_of(built.infer(dims=dims).outputs) == real_shapes(built, batch=batch, tokens=100)
    cost = shapewright.cost(built.model, dims=dims)
    assert (cost.macs.at_sample, cost.macs.bound) == (batch * 4 * 200 * 3, "exact")
    assert built.shapes(dims={"reduce*": "2*tokens"}) == ["float32[batch, 1, 6*tokens]"]


def test_a_name_means_the_same_at_any_sizes():
    def write(g, x):
        durations = g.Gather(g.Cast(x, to=INT64), 0)  # a few of them get a name each
        return g.ConstantOfShape(g.Gather(g.CumSum(durations, 0), [-1]))

    built = graph(write, fed(1, "tokens", data=lambda shape, _: np.full(shape, 2)))
    assert built.shapes() == ["float32[gather_1]"]
    assert "gather_1" not in built.infer(dims={"tokens": 3}).unknowns
    result = built.infer(dims={"tokens": 3, "gather_1": 6})
    assert shapes_of(result.outputs) == real_shapes(built, tokens=3)


def test_a_number_at_which_nothing_runs_blames_no_input_size():
    failure = shapewright.check(speech().model, dims={"reducemax_1": -1}).failure
    assert (failure.sizes, failure.broken) == ({}, ())


def test_exports_take_a_relation():
    dims = {"total": "past + sequence", "batch": (1, 4), "past": (0, 9), "sequence": 1}
    assert "mask:4x10," in shapewright.export(decoder().model, "trtexec", dims=dims)
    assert 'name: "mask"' in shapewright.export(decoder().model, "triton", dims=dims)


def test_the_bounds_of_a_given_unknown_become_a_condition():
    built = graph(lambda g, x: g.NonZero(x), fed("n", data=lambda shape, _: np.ones(shape)))
    result = built.infer(dims={"nonzero_1": 200})
    assert shapes_of(result.outputs) == real_shapes(built, n=200)
    assert [str(r.condition) for r in result.requires] == ["n >= 200"]
    assert "nonzero_1 is 200 at NonZero0, as given" in result.assumes
    assert shapewright.check(built.model, dims={"nonzero_1": 2, "n": 10}, run=True).ok
    failure = shapewright.check(built.model, dims={"nonzero_1": 200, "n": 10}).failure
    assert failure.message == "cannot give nonzero_1=200: it is at least 0 and at most 10"


def test_a_number_for_the_trips_of_a_loop():
    built = parse("""g (float[1, 4] x, float[4, 4] w, bool go) => (y) {
        y = Loop("", go, x) <body = b (int64 i, bool c, float[1, 4] s) => (bool more, t) {
            t = MatMul(s, w)
            top = ReduceMax<keepdims = 0>(t)
            limit = Constant<value = float {100}>()
            more = Less(top, limit)
        }>
    }""")
    [name] = shapewright.cost(built.model).unknowns
    assert shapewright.cost(built.model, dims={name: 7}).macs.at_sample == 7 * 16
    assert shapewright.why(built.model, name).unknowns[name].inputs == ("x", "w", "go")


def test_an_unknown_says_which_inputs_decide_it():
    built = speech()
    assert built.infer().unknowns["reducemax_1"].inputs == ("x0",)
    for name in ("reducemax_1", built.model.graph.output[0].name):
        paths = shapewright.why(built.model, name).paths
        assert paths == {"reducemax_1": {"x0": ("ReduceSum0", "Cast1", "ReduceMax2")}}


def test_an_input_that_only_lends_its_shape_decides_nothing():
    built = graph(lambda g, x, z: g.NonZero(g.Expand(x, g.Shape(z))), fed(1), fed("n"))
    assert built.infer().unknowns["nonzero_1"].inputs == ("x0",)


def test_in_tensorflow_inside_a_function():
    def write(x, z):
        kept = tf.function(lambda x: tf.boolean_mask(x, x > 0))(x)
        return kept, tf.concat([x[None], z], axis=0)

    built = tf_graphs.graph(write, fed("n"), fed(2, "m"))
    [(name, unknown)] = built.infer().unknowns.items()
    assert unknown.inputs == ("x0:0",)
    result = built.infer(dims={name: 2, "n": 3})
    with tf_graphs.session(built.graph) as runner:
        real = runner.run(built.outputs, {"x0:0": [1, 0, 1], "x1:0": np.zeros((2, 3))})
    assert shapes_of(result.outputs) == [y.shape for y in real]
    assert result.filled == {"m": 3}


def test_a_pattern_takes_a_range_and_a_name_counts_for_more():
    model = graph(lambda g, x: [g.SpaceToDepth(x, blocksize=2)], fed("n", 1, "a_h", "a_w")).model
    assert shapewright.check(model, dims={"a_*": (1, 4)}).sizes == {"a_h": [2, 4], "a_w": [2, 4]}
    found = shapewright.check(model, dims={"a_w": (5, 6), "a_*": (1, 4)}).sizes
    assert found == {"a_h": [2, 4], "a_w": [6]}
    assert shapewright.check(model, dims={"*": 2, "a_w": (1, 4)}).sizes == {"a_w": [2, 4]}
    flags = shapewright.export(model, "trtexec", dims={"n": 1, "a_*": (2, 4, 8)})
    assert flags.endswith("--maxShapes=x0:1x1x8x8")
    with pytest.raises(shapewright.ReadError, match="cannot have a step"):
        shapewright.check(model, dims={"a_h": range(2, 20, 4)})


def test_a_run_keeps_to_the_range():
    model = graph(lambda g, x: [g.Neg(x)], fed("n")).model
    trials = shapewright.check(model, dims={"n": (100, 110)}, run=True).trials
    assert trials
    assert all(100 <= trial.sizes["n"] <= 110 and not trial.error for trial in trials)


def test_a_failure_says_when_no_size_would_help():
    built = parse("""g (float[n, 2] x, float[4, 2] z, float[4, 3] w) => (y, v) {
        [first] y = Concat <axis = 1> (x, z)
        [second] v = Concat <axis = 0> (x, w)
    }""")
    with pytest.raises(shapewright.ModelError, match="No other size runs either: second joins"):
        shapewright.cost(built.model, dims={"n": 5})
