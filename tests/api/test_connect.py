"""`check` of models that feed each other, held against the real runtimes."""

import numpy as np
import pytest
import tensorflow as tf

import shapewright
from support import tf_graphs
from support.onnx_models import fed, parse, session

ENCODER = parse("""g (float[batch, 4, length] audio) => (hidden) {
    hidden = MaxPool<kernel_shape = [1], strides = [2]>(audio) }""")


def decoder(memory="float[batch, 4, frames]"):
    """Has 10 positions for the frames. Its `length` is not the encoder's."""
    return parse(f"""g ({memory} memory, float[batch, length] audio) => (scores) {{
        zero = Constant<value_int = 0>() one = Constant<value_int = 1>()
        two = Constant<value_int = 2>()
        table = Constant<value_floats = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0]>()
        s = Shape(memory) n = Gather(s, two) at = Range(zero, n, one) positions = Gather(table, at)
        placed = Add(memory, positions) flat = Flatten(placed)
        scores = Concat<axis = 1>(flat, audio)
    }}""")


def joined(second, **options):
    return shapewright.check(ENCODER.model, second.model, connect={"hidden": "memory"}, **options)


def runs(built, feeds):
    try:
        return session(built.model).run(None, feeds)
    except Exception:  # noqa: BLE001
        return None


def chain_runs(second, length):
    [hidden] = runs(ENCODER, {"audio": np.zeros((2, 4, length), "f")})
    return runs(second, {"memory": hidden, "audio": np.zeros((2, 3), "f")}) is not None


def test_sizes_carry_across_and_like_names_stay_apart():
    result = joined(decoder(), run=True)
    assert [str(r.condition) for r in result.requires] == ["length <= 20"]
    assert str(result.inputs["model2:audio"]) == "float32[batch, model2_length]"
    assert result.outputs["scores"].shape[1].evaluate(length=5, model2_length=3) == 15
    assert (result.ok, result.connections) == (True, (("model1:hidden", "model2:memory"),))
    assert [(t.compared, t.wrong, t.error) for t in result.trials] == [(2, (), None)] * 3


@pytest.mark.parametrize("memory", ["float[batch, 4, frames]", "float[batch, 4, 6]"])
def test_the_sizes_that_run_are_those_of_the_chain(memory):
    wanted = [n for n in range(1, 30) if chain_runs(decoder(memory), n)]
    assert joined(decoder(memory), dims={"length": (1, 29)}).sizes == {"length": wanted}
    failure = joined(decoder(memory), dims={"length": 25}).failure
    assert failure.nearest == {"length": wanted[-1:]}


@pytest.mark.parametrize(
    ("memory", "message"),
    [
        ("float[batch, 5, frames]", "feeds 4 on axis 1 to an input that takes 5"),
        ("double[batch, 4, frames]", "feeds float32 to an input of float64"),
        ("float[batch, 4, frames, 1]", "feeds rank 3 to an input of rank 4"),
    ],
)
def test_a_pair_that_does_not_fit(memory, message):
    result = joined(decoder(memory))
    assert (result.ok, result.failure.node, result.failure.message) == (
        False,
        "hidden -> memory",
        message,
    )
    assert not chain_runs(decoder(memory), 8)


@pytest.mark.parametrize(
    ("connect", "message"),
    [
        ({"hiden": "memory"}, "No output is named 'hiden'. The outputs are: hidden, scores"),
        ({"hidden": "memo"}, "No input is named 'memo'"),
        ({"hid*": "memory"}, "the same number of"),
        ({"scores": "model1:audio"}, "in the order in which they run"),
        ({}, "how the models feed each other"),
    ],
)
def test_bad_connections(connect, message):
    with pytest.raises(shapewright.ReadError, match=message):
        shapewright.check(ENCODER.model, decoder().model, connect=connect)


def test_two_formats_and_variables_of_one_name():
    def product(rows, columns):
        def write(x):
            weights = tf.Variable(np.ones((rows, columns), "f"), name="w")
            return tf.identity(tf.matmul(x, weights), name="y")

        return tf_graphs.graph(write, fed("n", rows)).model

    last = parse("g (float[n, 2] z) => (out) { out = Concat<axis = 0>(z, z) }").model
    connect = {"model1:y": "x0", "model2:y": "z"}
    result = shapewright.check(product(3, 5), product(5, 2), last, connect=connect, run=True)
    assert (result.ok, str(result.outputs["out"])) == (True, "float32[2*x0_0, 2]")
    assert result.trials[0].runtime == "TensorFlow and onnxruntime"


def cached(second="Identity(longer1)", mask="mask"):
    """Two caches, a mask over all tokens, and 12 positions."""
    return parse(f"""g (float[n] x, float[total] mask, float[past] past_0, float[past] past_1)
            => (y, present_0, present_1) {{
        table = Constant<value_floats = [{", ".join(["0.0"] * 12)}]>()
        zero = Constant<value_int = 0>() one = Constant<value_int = 1>()
        back = Constant<value_ints = [-3]>() end = Constant<value_ints = [9223372036854775807]>()
        present_0 = Concat<axis = 0>(past_0, x) longer1 = Concat<axis = 0>(past_1, x)
        present_1 = {second}
        count = Size(present_0) at = Range(zero, count, one) positions = Gather(table, at)
        y = MatMul(positions, {mask})
    }}""")


def steps_in_onnxruntime(built, past, n):
    feeds = {"x": np.zeros(n, "f"), "past_0": np.zeros(past, "f"), "past_1": np.zeros(past, "f")}
    for count in range(50):
        mask = np.zeros(len(feeds["past_0"]) + n, "f")
        if (results := runs(built, {**feeds, "mask": mask})) is None:
            return count
        feeds["past_0"], feeds["past_1"] = results[1:]
    return None


@pytest.mark.parametrize("second", ["Identity(longer1)", "Slice(longer1, back, end)"])
@pytest.mark.parametrize(
    "dims", [{}, {"n": 5}, {"past": 3, "n": 2}, {"past": 3, "n": 1, "total": 4}, {"past": 11}]
)
def test_steps_are_those_that_run(second, dims):
    built = cached(second)
    result = shapewright.check(built.model, connect={"present_*": "past_*"}, dims=dims)
    wanted = steps_in_onnxruntime(built, dims.get("past", 0), dims.get("n", 1))
    assert (result.feedback.steps, result.ok) == (wanted, wanted > 1)
    assert "<= 12" in str(result.feedback.limits[0].condition)


def test_steps_with_a_relation():
    dims = {"total": "past + n", "n": 3}
    result = shapewright.check(cached().model, connect={"present_*": "past_*"}, dims=dims)
    assert result.feedback.steps == steps_in_onnxruntime(cached(), 0, 3) == 4


def test_steps_after_another_model():
    start = parse(
        "g (float[2] p) => (present_0, present_1) { present_0 = Neg(p) present_1 = Abs(p) }"
    )
    result = shapewright.check(start.model, cached().model, connect={"present_*": "past_*"})
    assert result.feedback.steps == steps_in_onnxruntime(cached(), 2, 1) == 10


@pytest.mark.parametrize(
    ("body", "steps"),
    [
        ("y = Neg(x)", None),
        ("y = Concat<axis = 2>(x, x)", None),
        ("y = Conv(x, w)", 49),
        ("y = Conv<strides = [2]>(x, w)", 5),
    ],
)
def test_states_that_stay_double_or_shrink(body, steps):
    built = parse(f"g (float[1, 1, n] x) => (y) <float[1, 1, 3] w = {{1, 1, 1}}> {{ {body} }}")
    result = shapewright.check(built.model, connect={"y": "x"}, dims={"n": 100}, run=True)
    assert (result.ok, result.status, result.feedback.steps) == (True, "runs", steps)
    state = [np.zeros((1, 1, 100), "f")]
    for _ in range(steps or 5):
        state = runs(built, {"x": state[0]})
    assert (runs(built, {"x": state[0]}) is None) == (steps is not None)


def test_a_state_that_does_not_fit_its_input():
    model = parse("g (float[4] x) => (y) { y = Concat<axis = 0>(x, x) }").model
    failure = shapewright.check(model, connect={"y": "x"}).failure
    assert failure.message == "feeds 8 on axis 0 to an input that takes 4"


def test_a_state_that_the_data_decides_is_not_counted():
    model = parse("g (float[n] x) => (y) { y = Unique(x) }").model
    result = shapewright.check(model, connect={"y": "x"}, strict=True)
    assert (result.ok, result.status, result.feedback.steps) == (False, "not proven", None)


@pytest.mark.parametrize(("past", "steps"), [(0, 4), (4, 3), (15, 1)])
def test_a_cache_whose_next_length_the_caller_names(past, steps):
    """As GroupQueryAttention's, which is the longer of the past and the mask."""
    built = parse("""g (float[n] x, float[total] mask, float[past] old) => (new, y, z) {
        zero = Constant<value_int = 0>() one = Constant<value_int = 1>()
        table = Constant<value_ints = [20]>() rows = ConstantOfShape(table)
        count = Size(mask) at = Range(zero, count, one) y = Gather(rows, at)
        both = Concat<axis = 0>(old, x) z = MatMul(both, mask)
        a = Shape(old) b = Shape(mask) longer = Max(a, b) new = ConstantOfShape(longer) }""")
    result = shapewright.check(built.model, connect={"new": "old"}, dims={"past": past, "n": 5})
    assert result.feedback.steps == steps
    for step in (steps - 1, steps):
        sizes = {"x": 5, "mask": past + 5 * step + 5, "old": past + 5 * step}
        results = runs(built, {name: np.zeros(size, "f") for name, size in sizes.items()})
        assert (results is None) == (step == steps)


def test_tflite_by_the_keys_of_its_signature():
    @tf.function(input_signature=[tf.TensorSpec([None, 4, None], name="memory")])
    def pairs(memory):
        return {"pairs": tf.reshape(memory, [-1, 8])}

    module = tf.Module()
    module.pairs = pairs
    converter = tf.lite.TFLiteConverter
    lite = converter.from_concrete_functions([pairs.get_concrete_function()], module).convert()
    options = {"connect": {"hidden": "memory"}, "run": True}
    for length, fits in ((4, True), (5, False)):
        dims = {"batch": 1, "length": length}
        result = shapewright.check(ENCODER.model, lite, dims=dims, **options)
        assert (result.ok, result.trials[0].error is None) == (fits, fits)


def test_steps_end_where_the_state_is_empty_and_a_node_refuses_that():
    model = parse("""g (float[1,1,n] x) => (y) {
        [pool] y = MaxPool<kernel_shape = [2]>(x) }""")
    feedback = shapewright.check(model.model, connect={"y": "x"}, dims={"n": 4}).feedback
    assert (feedback.steps, [limit.node for limit in feedback.limits]) == (4, ["pool"])
