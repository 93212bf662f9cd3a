"""Other exports of the same source settle questions, or are refused."""

import math
import os

import numpy as np
import onnx
import pytest
import tensorflow as tf

import shapewright
from support.sources import FORMATS, C, assert_is_source, floats, freed, weights
from support.twins import source_of

ONNX = FORMATS["onnx"]
every_format = pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS)


def like(form, source, traced, *others, **options):
    exports = [form.export(source, n) for n in others]
    return freed(form, form.export(source, traced), like=exports, **options)


def crop(o, x, n):
    return o.slice(x, (n - 9) // 2, (n - 9) // 2 + 9)


SOURCES = {
    "step": (lambda o, x, n: o.slice(x, None, None, n // 4), ["n//4"]),
    "fixed step": (lambda o, x, n: o.slice(x, None, None, 9), ["stays"]),
    "rounded up": (lambda o, x, n: o.top(x, (n + 4) // 5), ["(n + 4)//5"]),
    "pad": (lambda o, x, n: o.pad(x, n // 2, 0), ["n//2", "stays"]),
    "pad to a length": (lambda o, x, n: o.pad(x, 0, 100 - n), ["stays", "100 - n"]),
    "repeats": (lambda o, x, n: o.tile(o.mean(x, 1), [1, n + 2, 1]), ["n + 2"]),
    "centre": (crop, ["(n - 9)//2", "(n + 1)//2 + 4"]),
    "index": (lambda o, x, n: o.gather(x, [n // 3]), ["n//3"]),
    "indices": (lambda o, x, n: o.gather(x, [0, n // 3, n - 1]), ["[0, n//3, n - 1]"]),
    "half more": (lambda o, x, n: o.tile(o.mean(x, 1), [1, 3 * n // 2, 1]), ["3*n//2"]),
    "trimmed": (lambda o, x, n: o.slice(x, n // 5, n - n // 5), ["n//5", "(4*n + 4)//5"]),
    "root": (lambda o, x, n: o.mul(x, 0.3 / math.sqrt(n)), ["0.3/sqrt(n)"]),
    "logarithm": (lambda o, x, n: o.mul(x, math.log2(n)), ["log(n)/log(2)"]),
    "unbiased": (lambda o, x, n: o.mul(x, n / (n - 1)), ["n/(n - 1)"]),
    "fill": (lambda o, x, n: o.add(x, floats(np.full((1, n, 1), 3.0 * n))), ["3*n"]),
}


@every_format
@pytest.mark.parametrize("name", SOURCES)
def test_a_number_gets_the_formula_that_fits_both(form, name):
    source, answers = SOURCES[name]
    result, edit = like(form, source, 36, 59)
    assert [(q.answer, q.source) for q in edit.questions] == [(a, "like") for a in answers]
    assert_is_source(form, result, source, 17, 46, 83)


@every_format
def test_a_number_that_an_idiom_would_keep_is_asked_again(form):
    def source(o, x, n):  # at 10, the 1 looks like that of `1 - x`
        return o.sub(n / 10, x)

    result, edit = like(form, source, 10, 23)
    assert [q.answer for q in edit.questions] == ["n/10"]
    assert_is_source(form, result, source, 37)


def test_a_position_that_looks_like_the_last_is_asked_again():
    def source(o, x, n):
        return o.slice(x, 0, -(n // 8))

    result, _ = like(ONNX, source, 15, 40)
    assert_is_source(ONNX, result, source, 29, 64)


def test_sizes_that_are_too_close_name_one_that_decides():
    source = SOURCES["step"][0]
    with pytest.raises(shapewright.OpenQuestionsError, match="at n=40, would decide q1") as caught:
        like(ONNX, source, 36, 38)
    assert caught.value.questions[0].readings == ("stays", "n//4")
    result, _ = like(ONNX, source, 36, 38, 40)
    assert_is_source(ONNX, result, source, 23)


def test_formulas_that_are_equally_good_are_refused():
    def source(o, x, n):
        return o.top(x, n // 9)

    with pytest.raises(shapewright.OpenQuestionsError, match="One more export") as caught:
        like(ONNX, source, 20, 30)
    assert {"n//9", "n//10"} <= {*caught.value.questions[0].readings}


def test_a_size_that_no_export_moves_settles_nothing():
    def export(rows, columns):
        return ONNX.export(lambda o, x, n: o.div(x, 0.7), 0, (1, rows, columns))

    with pytest.raises(shapewright.OpenQuestionsError, match="would decide q1"):
        freed(ONNX, export(8, 8), (1, "rows", "columns"), like=export(8, 21))


@every_format
@pytest.mark.parametrize(("traced", "other"), [(14, 29), (29, 14)])
def test_the_longer_learned_table_is_used(form, traced, other):
    def source(o, x, n):
        return o.add(x, weights(40, C)[:n])

    result, edit = like(form, source, traced, other)
    assert [requirement.condition for requirement in edit.requires] == ["n <= 29"]
    assert_is_source(form, result, source, 3, 20, 29)


def test_a_table_that_is_no_part_of_the_other_is_refused():
    with pytest.raises(shapewright.OpenQuestionsError, match="No reading gives the constant"):
        like(ONNX, lambda o, x, n: o.add(x, weights(n, C) * n), 14, 29, assume=True)


@every_format
def test_a_node_that_does_nothing_may_be_missing_from_the_other(form):
    def source(o, x, n):
        return o.tanh(o.pad(x, 0, -n % 8) if n % 8 else x)

    result, _ = like(form, source, 21, 32, 51)
    assert_is_source(form, result, source, 16, 26, 47)


def test_an_export_with_more_nodes_is_edited_in_the_models_place():
    def source(o, x, n):
        return o.tanh(o.pad(x, 0, -n % 8) if n % 8 else x)

    form = FORMATS["tensorflow"]
    result, edit = like(form, source, 32, 21, 51, run=True)
    assert edit.changes[0].endswith("which has nodes that the model left out")
    assert_is_source(form, result, source, 16, 26, 47)
    with pytest.raises(shapewright.ModelError, match="swap the two files"):
        like(ONNX, source, 32, 21, 51)  # its output has another name


def test_an_export_with_weights_that_cannot_be_compared_does_not_replace_the_model(tmp_path):
    def saved(n, scale):
        module = tf.Module()
        module.w = tf.Variable(scale * weights(C, C))

        @tf.function(input_signature=[tf.TensorSpec([1, n, C], name="x")])
        def serve(x):
            padded = tf.pad(x, [[0, 0], [0, -n % 8], [0, 0]]) if n % 8 else x
            return {"y": tf.tanh(padded @ module.w)}

        tf.saved_model.save(module, str(tmp_path / str(n)), serve)
        return tmp_path / str(n)

    model, others = saved(32, 1), [saved(21, 2), saved(51, 2)]
    with pytest.raises(shapewright.ModelError, match="swap the two files"):
        shapewright.set_shapes(model, tmp_path / "out", inputs={"x": [1, "n", C]}, like=others)


def test_names_order_and_merged_nodes_do_not_matter():
    def source(o, x, n):
        if n == 36:  # as if the exporter had merged equal nodes
            return o.add(y := o.div(x, 2.0 * n), o.tanh(y))
        second = o.tanh(o.div(x, 2.0 * n))
        return o.add(o.div(x, 2.0 * n), second)

    for sizes in ((36, 59), (59, 36)):
        assert_is_source(ONNX, like(ONNX, source, *sizes)[0], source, 20)


def test_merged_nodes_that_differ_in_the_other_are_refused():
    def source(o, x, n):
        y = o.div(x, 2.0 * n)
        return o.add(y, o.tanh(y if n == 36 else o.div(x, 72.0)))

    with pytest.raises(shapewright.ModelError, match="has other values"):
        like(ONNX, source, 36, 59)


@every_format
@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda o, x, n: o.matmul(o.reshape(x, [n, C]), weights(C, C) + n), "other weights"),
        (lambda o, x, n: o.tanh(x) if n < 40 else o.erf(x), r"it has .*Erf.* where .*Tanh"),
        (lambda o, x, n: o.conv(x, 3, n // 12), "`stride`"),
        (lambda o, x, n: o.add(x, weights(C, n)[:, 1]), "has other values"),
    ],
)
def test_another_model_is_refused_with_the_first_difference(form, source, message):
    with pytest.raises(shapewright.ModelError, match=message):
        like(form, source, 36, 59)


def test_an_answer_that_the_other_export_belies_is_refused():
    with pytest.raises(shapewright.ModelError, match="has 14 for `step`"):
        like(ONNX, SOURCES["step"][0], 36, 59, answers={"q1": "stays"})


def test_a_new_number_is_spoken_of_as_the_user_gave_it():
    source = SOURCES["step"][0]
    result, edit = like(ONNX, source, 36, 59, shape=(1, 83, C))
    assert any(change.endswith(f"at x0=1,59,{C}") for change in edit.changes)
    assert_is_source(ONNX, result, source, 83)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((1, 36, C), "the model's own n=36"), ((2, 59, C), "must have 1 on axis 0")],
)
def test_inputs_must_differ_in_the_freed_sizes_alone(shape, message):
    source = SOURCES["fixed step"][0]
    other = onnx.load_from_string(ONNX.export(source, 0, shape))
    with pytest.raises(shapewright.ModelError, match=message):
        freed(ONNX, ONNX.export(source, 36), like=other)


@every_format
@pytest.mark.parametrize("seed", range(int(os.environ.get("TWINS", "25"))))
def test_an_edit_by_two_more_exports_is_right_or_refused(form, seed):
    source, traced, twin, is_plain = source_of(seed)
    try:
        result, _ = like(form, source, traced, 2 * traced + 11, 3 * traced + 25)
    except shapewright.ModelError:
        assert not is_plain
    else:
        assert_is_source(form, result, source, twin)


def test_the_longer_export_shows_the_width_of_a_band():
    def source(o, x, n):
        distances = np.subtract.outer(np.arange(n), np.arange(n))
        mask = floats(np.where((distances >= 0) & (distances < 16), 0, -1e9))
        return o.softmax(o.add(o.matmul(x, o.transpose(x, [0, 2, 1])), mask))

    result, edit = like(ONNX, source, 13, 29)
    assert not edit.requires
    assert_is_source(ONNX, result, source, 5, 70)


def test_a_constant_that_is_no_number_is_equal_to_itself():
    def source(o, x, n):
        return o.where(np.ones(C, bool), o.div(x, 2.0 * n), floats(math.nan))

    assert_is_source(ONNX, like(ONNX, source, 36, 59)[0], source, 20)


def test_nested_graphs_are_paired_too():
    def source(o, x, n):
        def step(count, y):
            y = tf.cond(tf.reduce_sum(y) > 0, lambda: y / (2.0 * n), lambda: y + n // 4)
            return count + 1, y

        return tf.while_loop(lambda count, y: count < 3, step, (0, x))[1]

    form = FORMATS["tensorflow"]
    result, edit = like(form, source, 36, 59)
    assert {q.answer for q in edit.questions} == {"stays", "2*n", "n//4"}
    assert_is_source(form, result, source, 20, 21, 83)


def test_one_side_does_not_follow_the_other_by_chance():
    def export(height, width):
        even = [1, 1, *(n + n % 2 for n in (height, width))]
        return onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 18]>
            g (float[1, 1, {height}, {width}] x) => (y) <int64[4] to = {{{str(even)[1:-1]}}}> {{
            y = Resize<mode = "linear">(x, "", "", to) }}""")

    with pytest.raises(shapewright.ModelError, match="another proportion"):
        shapewright.set_shapes(export(3, 4), inputs={"x": [1, 1, "h", "w"]}, like=[export(5, 6)])


def test_placeholders_that_nothing_reads_may_differ():
    def export(n):
        with tf.Graph().as_default() as graph:
            x = tf.compat.v1.placeholder(tf.float32, (1, n), "x")
            tf.compat.v1.placeholder(tf.float32, (n,), f"unused_{n}")
            tf.divide(x, 2.0 * n, "y")
        return graph.as_graph_def()

    edit = shapewright.set_shapes(export(9), inputs={"x": [1, "n"]}, like=[export(14)])
    assert [question.answer for question in edit.questions] == ["2*n"]


def test_a_table_that_only_one_export_folded_with_its_repeats():
    def export(n, *, is_folded):
        mask = np.triu(np.full((1, n, n), -np.inf, "float32"), 1)
        repeats = "mask = Identity(table)" if is_folded else "mask = Tile(table, heads)"
        model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 18]>
            g (float[2, {n}, {n}] x) => (y) <int64[3] heads = {{2, 1, 1}}> {{
            {repeats} y = Add(x, mask) }}""")
        table = np.tile(mask, (2, 1, 1)) if is_folded else mask
        model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
        return model

    ours, theirs = export(13, is_folded=True), export(22, is_folded=False)
    edit = shapewright.set_shapes(ours, inputs={"x": [2, "n", "n"]}, like=[theirs])
    assert [question.answer for question in edit.questions] == ["a causal mask"]


def test_an_odd_divisor_does_not_beat_the_last_position_of_a_size():
    def source(o, x, n):  # n//17 gives 5 and 9 too
        return o.concat([o.conv(x, 16, 16), o.mul(o.slice(x, 0, 1), n // 16 - 1.0)], 1)

    assert_is_source(ONNX, like(ONNX, source, 96, 160)[0], source, 32, 400)


def test_a_constant_that_only_one_export_has_folded_is_computed():
    def source(o, x, n):
        angles = floats(np.arange(n)[:, None] * [1, 0.1])
        if n < 30:
            table = np.concatenate([np.sin(angles), np.cos(angles)], 1)
        else:
            table = o.concat([o.g.Sin(angles), o.g.Cos(angles)], 1)
        return o.add(o.slice(x, 0, 4, axis=2), table)

    assert_is_source(ONNX, like(ONNX, source, 21, 90)[0], source, 7, 120)
