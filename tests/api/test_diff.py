"""`diff`, with each answer held against the real runtimes."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

import shapewright
from support import tf_graphs
from support.onnx_graphs import graph
from support.onnx_models import fed, feeds_at, parse, session, single


def outcome(built, feeds):
    """The outputs' dtypes and shapes by name, or None if onnxruntime refuses."""
    try:
        runner = session(built.model)
        results = zip(runner.get_outputs(), runner.run(None, feeds), strict=True)
    except Exception:  # noqa: BLE001
        return None
    return {y.name: (array.dtype, array.shape) for y, array in results}


def confirmed(old, new, **options):
    """The result, once onnxruntime has shown each difference at its sizes."""
    result = shapewright.diff(old.model, new.model, **options)
    for difference in result.differences:
        feeds = feeds_at(old, {"n": 2, **difference.sizes})
        for name, values in difference.values.items():
            feeds[name] = np.resize(np.array(values, feeds[name].dtype), feeds[name].shape)
        before, after = outcome(old, feeds), outcome(new, feeds)
        assert before is not None, difference
        if difference.kind in ("sizes", "values", "input"):
            assert after is None, difference
        else:
            assert after is None or after.get(difference.name) != before[difference.name]
    assert result.ok == (not result.differences)
    return result


def kinds(entries):
    return [entry.kind for entry in entries]


def pool(x, y, kernel, stride, more=""):
    return f"{y} = MaxPool<kernel_shape = [{kernel}], strides = [{stride}]{more}>({x})"


def resize(x, y, scale):
    return f'k{y} = Constant<value_floats = [1.0, 1.0, {scale}]>() {y} = Resize({x}, "", k{y})'


def rows(width):
    return f"to = Constant<value_ints = [1, -1, {width}]>() t = Reshape(x, to)"


BODIES = {
    "copy": "y = Relu(x)",
    "quarter": pool("x", "y", 1, 4),
    "halved twice": pool("x", "t", 1, 2) + pool("t", "y", 1, 2),
    "quarter, rounded down": pool("x", "y", 4, 4),
    "fours": rows(4) + " y = Neg(x)",
    "twos": rows(2) + " y = Neg(x)",
    "rebuilt from fours": rows(4) + " s = Shape(x) y = Reshape(t, s)",
    "down and up": pool("x", "t", 2, 2) + resize("t", "y", 2.0),
    "at most 40": "a = Constant<value_ints = [0]>() b = Constant<value_ints = [40]>() "
    "c = Constant<value_ints = [2]>() y = Slice(x, a, b, c)",
    "scaled": resize("x", "y", 0.7071),
    "scaled more": resize("x", "y", 0.7371),
}


def model(body, size="n"):
    return parse(f"g (float[1, 1, {size}] x) => (y) {{ {BODIES[body]} }}")


def test_every_pair_is_judged_as_onnxruntime_behaves():
    feeds = [{"x": np.zeros((1, 1, n), "f")} for n in range(1, 50)]
    seen = {body: [outcome(model(body), x) for x in feeds] for body in BODIES}
    for a, b in itertools.product(BODIES, repeat=2):
        differs = any(x is not None and x != y for x, y in zip(seen[a], seen[b], strict=True))
        result = confirmed(model(a), model(b, "other"))
        assert result.status == ("incompatible" if differs else "compatible"), (a, b)


def test_a_fixed_dim_differs_unless_it_is_the_one_in_use():
    old, new = model("copy"), model("copy", 24)
    [difference] = confirmed(old, new).differences
    assert (difference.kind, difference.name, difference.sizes) == ("sizes", "x", {"n": 25})
    assert confirmed(old, new, dims={"n": 24}).status == "compatible"
    freed = confirmed(new, old)
    assert (freed.status, kinds(freed.notes)) == ("compatible", ["sizes"])


def test_only_nodes_tie_dims_that_share_a_name():
    text = "g (float[{}] a, float[{}] b) => (y) {{ y = {}(a, b) }}"
    apart, named = (parse(text.format(*names, "Concat<axis = 0>")) for names in ("nm", "kk"))
    assert confirmed(apart, named).status == "compatible"
    assert "sizes" in kinds(confirmed(apart, parse(text.format("k", "k", "Add"))).differences)


def test_an_empty_cache_counts():
    text = "g (float[1, 1, past] p, float[1, 1, n] x) => (y) {{ y = Concat<axis = 2>(p, x) {} }}"
    picks = "at = Constant<value_int = 0>() first = Gather<axis = 2>(p, at)"
    [difference] = confirmed(parse(text.format("")), parse(text.format(picks))).differences
    assert difference.sizes["past"] == 0


@pytest.mark.parametrize(
    ("new", "found"),
    [
        ("g (double[n] x) => (y) { y = Cast<to = 1>(x) }", ["dtype"]),
        ("g (float[n] x) => (y) { y = Cast<to = 11>(x) }", ["dtype"]),
        ("g (float[n, 1] x) => (y) { y = Neg(x) }", ["input"]),
        ("g (float[n] x) => (y) { y = Flatten<axis = 0>(x) }", ["shape"]),
        ("g (float[n] image) => (y) { y = Neg(image) }", ["input", "input"]),
        ("g (float[n] x, float[n] z) => (y) { y = Add(x, z) }", ["input"]),
        ("g (float[n] x) => (out) { out = Neg(x) }", ["output"]),
        ("g (float[n] x) => (y) { y = Not(x) }", ["sizes"]),
        ("g (float[n] x) => (y, more) { y = Neg(x) more = Abs(x) }", []),
        ("g (float[n] x, float[1] z) => (y) <float[1] z = {1}> { y = Add(x, z) }", []),
    ],
)
def test_interfaces(new, found):
    old = parse("g (float[n] x) => (y) { y = Neg(x) }")
    assert kinds(confirmed(old, parse(new)).differences) == found


def test_renames():
    old, new = (parse(f"g (float[n] {x}) => ({y}) {{ {y} = Neg({x}) }}") for x, y in ("xy", "ab"))
    result = shapewright.diff(old.model, new.model, renames={"x": "a", "y": "b"}, run=True)
    assert (result.status, len(result.comparisons)) == ("compatible", 3)
    with pytest.raises(shapewright.ReadError, match="NEW has no input or output named 'c'"):
        shapewright.diff(old.model, new.model, renames={"x": "c"})


def test_a_smaller_vocabulary():
    large, small = (single("Gather", np.zeros(n, "f"), fed("n", dtype="int64")) for n in (90, 50))
    [difference] = confirmed(large, small).differences
    assert (difference.kind, difference.values) == ("values", {"x1": [50]})
    assert confirmed(small, large).status == "compatible"


def test_the_value_of_an_input_is_the_same_in_both():
    def filled(extra):
        return graph(lambda g, k: g.ConstantOfShape(g.Max(k, [extra])), fed(1, dtype="int64"))

    assert confirmed(filled(3), filled(3)).status == "compatible"
    [difference] = confirmed(filled(3), filled(4)).differences
    assert difference.values["x0"][0] <= 3


def test_what_the_data_decides_is_not_decided_until_a_run_shows_it():
    def hits(limit):
        return graph(lambda g, x: g.NonZero(g.Greater(x, limit)), fed("n")).model

    for new in (hits(0.3), hits(0.8)):
        result = shapewright.diff(hits(0.3), new)
        assert (result.ok, result.status, kinds(result.undecided)) == (
            True,
            "not decided",
            ["shape"],
        )
    assert not shapewright.diff(hits(0.3), hits(0.3), strict=True).ok
    ran = shapewright.diff(hits(0.3), hits(0.8), run=True)
    assert (kinds(ran.differences), ran.undecided) == (["shape"], ())


def test_no_difference_rests_on_an_operator_without_a_rule():
    old, new = (single("Mystery", fed(n), domain="custom").model for n in ("n", 4))
    result = shapewright.diff(old, new)
    assert (result.status, result.differences) == ("not decided", ())
    assert result.undecided[0].sizes == {"n": 5}


def test_numbers_and_cost():
    def product(weight, dtype):
        weights = np.full((16, 16), weight, dtype)
        return graph(lambda g, x: g.MatMul(x, g.Cast(weights, to=1)), fed("n", 16)).model

    old, halved, other = product(0.1, "float32"), product(0.1, "float16"), product(0.2, "float32")
    result = shapewright.diff(old, halved, run=True)
    assert result.ok
    assert 0 < result.comparisons[0].difference < 1e-3
    assert (result.cost["weight_bytes"].old, result.cost["weight_bytes"].new) == (1024, 512)
    assert result.cost["macs"].new == 256 * result.sample["n"]
    assert shapewright.diff(old, other).ok
    assert kinds(shapewright.diff(old, other, run=True).differences) == ["numbers"]
    assert shapewright.diff(old, other, data={"x0": np.zeros((2, 16))}).ok


def test_random_outputs_are_left_out():
    noise = single("RandomUniformLike", fed("n")).model
    result = shapewright.diff(noise, noise, run=True)
    assert (result.ok, result.comparisons[0].random) == (True, ("y0",))


def test_many_differences_are_cut_short():
    def wide(size):
        inputs = [fed("batch", size(at)) for at in range(120)]
        return graph(lambda g, *xs: [g.Relu(x) for x in xs], *inputs).model

    result = shapewright.diff(wide("s{}".format), wide(lambda _: 3))
    assert (len(result.differences), result.is_complete) == (100, False)
    assert all(d.sizes[f"s{d.name[1:]}"] != 3 for d in result.differences)


def test_tensorflow_against_onnx():
    old = tf_graphs.graph(lambda x: tf.reshape(x, [-1, 4]), fed("n")).model
    same, other = (graph(lambda g, x, k=k: g.Reshape(x, [-1, k]), fed("m")) for k in (4, 8))
    result = shapewright.diff(old, same.model, run=True)
    assert (result.status, result.comparisons[0].runtime) == (
        "compatible",
        "TensorFlow and onnxruntime",
    )
    refused, reshaped = shapewright.diff(old, other.model).differences
    assert (refused.sizes["x0_0"] % 8, reshaped.kind) == (4, "shape")


def test_a_saved_model_against_its_conversion(tmp_path):
    def saved(name, batch):
        module = tf.Module()
        module.kernel = tf.Variable(np.full((3, 3, 2, 4), 0.1, "f"))

        @tf.function(input_signature=[tf.TensorSpec([batch, None, 8, 2], name="image")])
        def serve(image):
            maps = tf.nn.conv2d(image, module.kernel, 2, "SAME")
            return {"maps": maps, "doubled": maps * 2, "rows": tf.reshape(maps, [batch or -1, 16])}

        tf.saved_model.save(module, tmp_path / name, signatures=serve)
        return tmp_path / name, tf.lite.TFLiteConverter.from_saved_model(
            str(tmp_path / name)
        ).convert()

    old, converted = saved("free", None)
    result = shapewright.diff(old, converted, run=True)
    assert (result.status, result.notes) == ("compatible", ())
    assert result.comparisons[0].runtime == "TensorFlow and LiteRT"
    fixed = saved("fixed", 1)[1]
    sizes = next(d.sizes for d in shapewright.diff(old, fixed).differences if d.kind == "sizes")
    image = np.zeros((sizes["image_0"], sizes["image_1"], 8, 2), "f")
    assert "run" in kinds(shapewright.diff(old, fixed, data={"image": image}).differences)


def test_a_number_for_an_unknown_holds_in_both():
    def model(body):
        return parse(f"g (float[n] x) => (y) {{ {body} }}")

    old = model("[find] y = NonZero(x)")
    given = {"dims": {"nonzero_1": 3}}
    renamed = shapewright.diff(old.model, model("[other] y = NonZero(x)").model, **given)
    assert renamed.status == "compatible"
    assert renamed.cost["peak_bytes"].is_exact
    doubled = model("[find] found = NonZero(x) y = Concat <axis = 1> (found, found)")
    assert kinds(shapewright.diff(old.model, doubled.model, **given).differences) == ["shape"]
    feeds = {"x": np.array([1, 0, 1, 1], "float32")}
    assert [outcome(each, feeds)["y"][1] for each in (old, doubled)] == [(1, 3), (1, 6)]
    # With two of a kind and neither at that node, nothing says which is meant.
    two = model("[a] p = NonZero(x) z = Relu(x) [b] q = NonZero(z) y = Concat <axis = 1> (p, q)")
    assert shapewright.diff(old.model, two.model, **given).status == "not decided"
