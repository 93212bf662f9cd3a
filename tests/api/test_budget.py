"""The largest sizes within a budget, and the cache of a decoder."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import shapewright
from support import tf_graphs
from support.decoders import decoder
from support.onnx_graphs import graph
from support.onnx_models import fed, feeds_at, parse, session


def needed(model, **dims):
    cost = shapewright.cost(model, dims=dims)
    return cost.weight_bytes + cost.peak_bytes.at_sample


def test_the_largest_batch_is_the_last_whose_real_tensors_fit():
    weights = np.zeros((1000, 500), "float32")
    built = graph(lambda g, x: g.MatMul(x, weights), fed("batch", 1000))
    cost = shapewright.cost(built.model, memory="2.13MB", dims={"batch": (1, 256)})
    assert cost.to_dict()["largest"] == cost.sample == {"batch": 21}

    def real(batch):
        feeds = feeds_at(built, {"batch": batch})
        arrays = weights, *feeds.values(), *session(built.model).run(None, feeds)
        return sum(x.nbytes for x in arrays)

    assert real(21) <= cost.memory == 2_130_000 < real(22)


@pytest.mark.parametrize(
    ("memory", "number"), [("8GB", 8 * 10**9), ("8GiB", 8 << 30), ("1.5 mib", 3 << 19), (77, 77)]
)
def test_units(memory, number):
    built = graph(lambda g, x: g.Neg(x), fed("n"))
    cost = shapewright.cost(built.model, memory=memory, dims={"n": (1, 10**12)})
    assert cost.largest == {"n": number // 8}


def test_the_largest_size_runs():
    built = graph(lambda g, x: g.SpaceToDepth(x, blocksize=16), fed("n", 1, "height", 16))
    ranges = {"height": (1, 1000), "n": (2, 9)}
    cost = shapewright.cost(built.model, memory=2 * 2 * 4 * 16 * 100, dims=ranges)
    assert cost.largest == {"height": 96, "n": 2}
    session(built.model).run(None, feeds_at(built, cost.largest))
    with pytest.raises(shapewright.ModelError, match=r"No size runs at height=1\.\.15"):
        shapewright.cost(built.model, memory="1GB", dims={"height": (1, 15)})


def test_a_peak_that_falls_again_is_followed():
    built = parse("""g (float[n] x) => (y) {
        size = Size(x)
        limit = Constant<value = int64 {500}>()
        short = Less(size, limit)
        y = If(short) <
            then_branch = a () => (t) {
                times = Constant<value = int64[1] {100}>()
                wide = Tile(x, times)
                t = ReduceSum(wide)
            },
            else_branch = b () => (e) { e = ReduceSum(x) }>
    }""")
    cost = shapewright.cost(built.model, memory=2500, dims={"n": (1, 900)})
    peak = cost.peak_bytes.formula
    fitting = [n for n in range(1, 901) if cost.weight_bytes + peak.evaluate(n=n) <= 2500]
    assert cost.largest["n"] == fitting[-1] > 500
    assert 499 not in fitting


def test_a_size_that_follows_the_range_grows_with_it():
    model, dims = decoder().model, {"batch": 8, "sequence": 1}
    cost = shapewright.cost(model, memory="100kB", dims={**dims, "past": (0, 500)})
    past = cost.largest["past"]
    assert cost.sample == {"past": past, "total": past + 1}
    assert needed(model, past=past, **dims) <= 100_000 < needed(model, past=past + 1, **dims)
    assert cost.cache.largest["past"] > past
    assert shapewright.cost(model, memory="1GB", dims={"past": (0, 500), **dims}).largest == {
        "past": 63
    }


def test_a_limit_that_comes_through_sizes_left_free():
    def write(g, x, z, w):
        positions = g.Slice(np.zeros((1, 64), "float32"), [0], g.vector(g.dim(x, 1)), [1])
        return g.Add(g.Add(g.Concat(x, positions, axis=0), z), w)

    built = graph(write, fed("a", "b"), fed("c", "d"), fed("e", "f"))
    cost = shapewright.cost(built.model, memory="1GB", dims={"b": (1, 10**6)})
    assert cost.largest == {"b": 64}
    session(built.model).run(None, feeds_at(built, cost.sample))


def test_what_does_not_fit_and_what_cannot_be_told():
    model = graph(lambda g, x: g.Neg(x), fed("n")).model
    cost = shapewright.cost(model, memory=79, dims={"n": (10, 20)})
    assert (cost.fits, cost.largest) == (False, {"n": None})
    assert [shapewright.cost(model, memory=m, dims={"n": 10}).fits for m in (79, 80)] == [0, 1]
    with pytest.raises(shapewright.ReadError, match="needs a budget"):
        shapewright.cost(model, dims={"n": (1, 2)})
    with pytest.raises(shapewright.ReadError, match="Cannot read the memory"):
        shapewright.cost(model, memory="lots")
    open_ended = graph(lambda g, x: g.ConstantOfShape(g.Abs(x)), fed(1, dtype="int64")).model
    with pytest.raises(shapewright.ModelError, match="Cannot tell what fits"):
        shapewright.cost(open_ended, memory="1GB")


@pytest.mark.parametrize("given", [True, False])
def test_the_cache_of_a_decoder(given):
    built, sizes = decoder(), {"batch": 3, "past": 63, "sequence": 1, "total": 64}
    cost = shapewright.cost(built.model, dims=sizes if given else {})
    feeds, runner = feeds_at(built, sizes), session(built.model)
    past = sum(feeds[name].nbytes for name in cost.cache.tensors)
    present = sum(y.nbytes for y in runner.run([*cost.cache.tensors.values()], feeds))

    def number(amount):
        return amount.at_sample if given else amount.formula.evaluate(sizes)

    assert number(cost.cache.bytes_per_token) == present - past == 3 * 2 * 2 * 8 * 4
    assert number(cost.cache.peak_bytes) == number(cost.peak_bytes) - past
    assert cost.cache.longest_context == 64
    with pytest.raises(Exception, match="out of data bounds"):
        runner.run(None, feeds_at(built, {**sizes, "past": 64, "total": 65}))


def test_what_is_computed_or_padded_is_no_cache():
    def write(g, x, z):
        product = g.MatMul(g.Concat(x, z, axis=0), np.zeros((4, 4), "float32"))
        return [product, g.Pad(z, [1, 0, 1, 0])]

    assert shapewright.cost(graph(write, fed("n", 4), fed(3, 4)).model).cache is None


def test_a_cache_in_tensorflow():
    step = tf.function(lambda past, x: tf.identity(tf.concat([past, x], axis=1)))
    built = tf_graphs.graph(step, fed(2, "past", 8), fed(2, 1, 8))
    cost = shapewright.cost(built.model, outputs=built.outputs, dims={"x0_1": 100})
    assert (cost.cache.bytes_per_token.at_sample, cost.cache.longest_context) == (64, None)
    assert cost.cache.peak_bytes.at_sample == (101 + 1) * 64


def test_many_independent_sizes_are_all_counted():
    inputs = [fed("b", 8, f"s{at}") for at in range(80)]
    built = graph(lambda g, *xs: [g.Neg(g.Relu(x)) for x in xs], *inputs)
    peak = shapewright.cost(built.model).peak_bytes
    assert (peak.at_sample, peak.bound) == ((2 * 80 + 1) * 8 * 256 * 4, "exact")
    sizes = {"b": 3, **{f"s{at}": 1 for at in range(80)}, "s79": 10}
    printed = eval(str(peak.formula), {}, sizes)
    assert printed == peak.formula.evaluate(sizes) == (2 * 89 + 10) * 3 * 8 * 4


def test_a_list_that_nothing_was_put_in_takes_no_memory():
    def through_an_array(x):
        blank = tf.TensorArray("float32", size=tf.shape(x)[0], infer_shape=False)
        return [blank.unstack(x).stack()]

    built = tf_graphs.graph(through_an_array, fed("n", 250))
    cost = shapewright.cost(built.graph.as_graph_def(), dims={"x0_0": (1, 1000)}, memory="301kB")
    assert not cost.unbounded
    assert cost.largest == {"x0_0": 100}  # the input, the array and the output, of 1 kB a row
