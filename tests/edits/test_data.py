"""The source's outputs at another size settle questions, and the result must reproduce them."""

import numpy as np
import pytest

import shapewright
from support.sources import FORMATS, C, assert_is_source, floats, freed, weights

ONNX = FORMATS["onnx"]


def reference(form, source, n, traced=36):
    x = np.random.default_rng(1).normal(size=(1, n, C)).astype("float32")
    [name] = shapewright.infer(form.export(source, traced)).outputs
    return {"x0": x, name.removesuffix(":0"): form.run(form.export(source, n), x)}


def by_data(source, n, form=ONNX, **options):
    return freed(form, form.export(source, 36), data=reference(form, source, n), **options)


def sampler(o, x, n):
    return o.mul(o.div(o.slice(x, None, None, n // 4), 2.0 * n), 0.7)


@pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS)
def test_the_readings_that_reproduce_the_outputs_are_taken(form):
    result, edit = by_data(sampler, 59, form)
    assert [(q.answer, q.source) for q in edit.questions] == [
        (answer, "data") for answer in ("n//4", "2*n", "stays")
    ]
    assert edit.assumptions[0].endswith("is n//4 (--data)")
    assert edit.comparisons[-1].against == "the source's outputs"
    assert_is_source(form, result, sampler, 17, 83)


def test_a_table_is_borne_out():
    def source(o, x, n):
        scores = o.matmul(x, o.transpose(x, [0, 2, 1]))
        return o.softmax(o.add(scores, floats(np.triu(np.full((n, n), -1e9), 1))))

    result, edit = by_data(source, 50)
    assert [q.source for q in edit.questions] == ["data"]
    assert_is_source(ONNX, result, source, 7, 83)


def test_the_batch_may_be_freed_too():
    data = {name: np.concatenate([x, -x]) for name, x in reference(ONNX, sampler, 59).items()}
    result, _ = freed(ONNX, ONNX.export(sampler, 36), ("batch", "n", C), data=data)
    assert_is_source(ONNX, result, sampler, 17)


@pytest.mark.parametrize(
    ("source", "n", "message"),
    [
        (lambda o, x, n: o.slice(x, None, None, 9), 38, "Data at n=40 would decide q1"),
        (lambda o, x, n: o.top(x, n // 8), 30, "would decide q1"),  # n//9 gives 4 and 3 too
        (lambda o, x, n: o.mul(x, 0.7), 36, "the model's own sizes"),
        (lambda o, x, n: o.mul(x, n**0.3), 59, "No readings that were tried"),
        (lambda o, x, n: o.maximum(o.tanh(x), -1.7), 59, "do not depend on q1"),
        # 2*n and n//4 make up for each other at every multiple of 4.
        (lambda o, x, n: o.mul(o.div(x, 72.0), 9.0), 60, "Other readings reproduce the data too"),
    ],
)
def test_a_question_on_which_the_run_has_no_bearing_stays_open(source, n, message):
    with pytest.raises(shapewright.OpenQuestionsError, match=message):
        by_data(source, n)


def test_a_shorter_run_does_not_accept_the_end_of_a_table():
    def source(o, x, n):  # the table's length does not move with every step of the size
        return o.add(o.conv(x, 4, 4), weights(9, C)[: n // 4])

    with pytest.raises(shapewright.OpenQuestionsError, match="beyond the end of the table"):
        by_data(source, 20)
    assert_is_source(ONNX, by_data(source, 20, assume=True)[0], source, 8, 36)
    assert_is_source(ONNX, by_data(source, 20, shape=(1, 20, C))[0], source, 20)


def test_the_data_overrules_a_convention():
    _, edit = by_data(sampler, 59, assume=True)
    assert [q.answer for q in edit.questions] == ["n//4", "2*n", "stays"]


@pytest.mark.parametrize("options", [{"assume": True}, {"answers": {"q1": "stays"}}])
def test_nothing_is_written_unless_the_outputs_are_reproduced(tmp_path, options):
    def source(o, x, n):
        return o.mul(x, n**0.3)

    model, data = ONNX.export(source, 36), reference(ONNX, source, 59)
    with pytest.raises(shapewright.ModelError, match="differs from the source's outputs"):
        shapewright.set_shapes(
            model, tmp_path / "out.onnx", inputs={"x0": (1, "n", C)}, data=data, **options
        )
    assert not list(tmp_path.iterdir())


def test_outputs_under_another_name_are_pointed_out():
    data = dict(zip(("x0", "logits"), reference(ONNX, sampler, 59).values(), strict=True))
    with pytest.raises(shapewright.OpenQuestionsError, match="logits, which is no input or output"):
        freed(ONNX, ONNX.export(sampler, 36), data=data)


def test_every_refusal_ends_with_the_next_step():
    model = ONNX.export(lambda o, x, n: o.matmul(o.reshape(x, [n, C]), weights(C, C)), 36)
    with pytest.raises(shapewright.ModelError, match=f"needs a size of {C}, not 7") as caught:
        freed(ONNX, model, (1, 36, 7))
    assert str(caught.value).endswith("export the model again at the new size.")
    with pytest.raises(shapewright.OpenQuestionsError) as caught:
        freed(ONNX, ONNX.export(sampler, 36))
    steps = " ".join(caught.value.lines[-2:])
    assert all(flag in steps for flag in ("--like", "--data", "--answer", "--assume"))


def test_tables_that_a_softmax_cannot_tell_apart_are_no_rivals():
    def source(o, x, n):
        scores = o.matmul(x, o.transpose(x, [0, 2, 1]))
        return o.softmax(o.add(scores, floats(np.arange(1 - n, 1) / 4)))

    assert_is_source(ONNX, by_data(source, 50)[0], source, 7, 83)


def test_data_beyond_the_end_of_a_table_is_pointed_out():
    with pytest.raises(shapewright.OpenQuestionsError, match="longer than the table"):
        by_data(lambda o, x, n: o.add(x, weights(60, C)[:n]), 50)
