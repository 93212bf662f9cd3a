"""Each case is a source that builds a static graph at any size. One export must give them all."""

from pathlib import Path

import numpy as np
import pytest

import shapewright
from shapewright.edits.free.conventions import CONVENTIONS
from shapewright.edits.free.idioms import IDIOMS
from support.sources import FORMATS, C, assert_is_source, floats, freed, weights

OLD, NEW = 12, (8, 20)


@pytest.fixture(params=FORMATS)
def form(request):
    return FORMATS[request.param]


def windows(o, x, n):
    blocks = o.matmul(o.reshape(x, [1, n // 4, 4 * C]), weights(4 * C, 4 * C))
    return o.reshape(o.softmax(blocks), [1, n, C])


def skip(o, x, n):
    return o.concat([x, o.resize(o.pool(o.conv(x, 1), 2), n)], 2)


def two_parts(o, x, n):
    joined = o.tanh(o.concat([x, o.conv(x, 2, 2)], 1))
    return o.split(joined, [n, n // 2])[1]


def gelu(o, x, n):
    return o.mul(o.mul(x, 0.5), o.add(o.erf(o.div(x, 2**0.5)), 1.0))


def normalised(o, x, n):
    return o.mul(o.div(x, o.sqrt(o.add(o.mean(o.pow(x, 2.0), 2), 1e-5))), weights(C))


def scores(o, x):
    return o.div(o.matmul(x, o.transpose(x, [0, 2, 1])), C**0.5)


def interleaved(o, x, n):
    return o.concat([o.slice(x, 0, None, 2), o.slice(x, 1, None, 2)], 2)


SETTLED = {
    "a reshape": lambda o, x, n: o.matmul(o.reshape(x, [n, C]), weights(C, 2)),
    "windows that weights pin": windows,
    "a resize that meets its skip": skip,
    "position ids": lambda o, x, n: o.add(x, o.gather(weights(40, C), np.arange(n), 0)),
    "a slice of a table": lambda o, x, n: o.add(x, o.slice(weights(40, C), 0, n, axis=0)),
    "a uniform constant": lambda o, x, n: o.concat([x, np.ones((1, n, 1), "float32")], 2),
    "a fill": lambda o, x, n: o.concat([x, o.fill([1, n, 1], 0)], 2),
    "an expansion": lambda o, x, n: o.concat([x, o.broadcast(o.mean(x, 1), [1, n, C])], 2),
    "a tile": lambda o, x, n: o.concat([x, o.tile(o.mean(x, 1), [1, n, 1])], 2),
    "a range": lambda o, x, n: o.mul(o.transpose(x, [0, 2, 1]), o.range(n)),
    "a pad that an equation gives": lambda o, x, n: o.add(x, o.conv(o.pad(x, 2, 0), 3)),
    "a crop that an equation gives": lambda o, x, n: o.add(
        x, o.slice(o.concat([x, o.tanh(x)], 1), 0, n)
    ),
    "a class token": lambda o, x, n: o.gather(o.concat([weights(1, 3, C), x], 1), 0),
    "parts that were joined": two_parts,
    "the last step": lambda o, x, n: o.slice(x, -1),
    "interleaved slices": interleaved,
    "GELU": gelu,
    "a normalisation": normalised,
    "attention": lambda o, x, n: o.matmul(o.softmax(scores(o, x)), x),
    "a bias that is all alike": lambda o, x, n: o.add(o.conv(x, 1), np.full(C, 0.1, "float32")),
}
BY_CONVENTION = {
    "stays": lambda o, x, n: o.div(o.slice(x, 2), 7.0),
    "earlier-size": lambda o, x, n: o.resize(o.conv(x, 4), n),
    "scale": lambda o, x, n: o.resize(x, 3 * n),
    "to-the-end": lambda o, x, n: o.slice(o.tanh(x), 0, n),
    "from-the-end": lambda o, x, n: o.gather(x, n - 2),
    "halves": lambda o, x, n: o.slice(x, 0, n // 2),
    "centred": lambda o, x, n: o.add(
        o.conv(x, 2, 2), o.slice(x, (n - n // 2) // 2, (n - n // 2) // 2 + n // 2)
    ),
    "outer-grows": lambda o, x, n: o.sum(o.reshape(x, [1, n // 4, 4, C]), 2),
    "equal-parts": lambda o, x, n: o.split(x, 2)[1],
    "same-padding": lambda o, x, n: o.conv(o.pad(x, n % 2, 1), 3, 2),
    "pad-to-multiple": lambda o, x, n: o.matmul(
        o.reshape(o.pad(x, 0, -n % 7), [1, -(-n // 7), 7 * C]), weights(7 * C, 2)
    ),
    "global-pool": lambda o, x, n: o.pool(x, n, "mean"),
    "fixed-window": lambda o, x, n: o.pool(x, 4),
    "adaptive-pool": lambda o, x, n: o.matmul(
        o.reshape(o.pool(x, n // 4, "mean"), [1, 4 * C]), weights(4 * C, 2)
    ),
    "count": lambda o, x, n: o.div(o.sum(x, 1), float(n)),
    "coordinates": lambda o, x, n: o.mul(o.transpose(x, [0, 2, 1]), o.div(o.range(n), n - 1.0)),
    "table": lambda o, x, n: o.add(scores(o, x), floats(np.triu(np.full((n, n), -1e9), 1))),
}
# The convention is false for these. Each comes with its answer.
ANSWERED = {
    "2*n": lambda o, x, n: o.div(x, 2.0 * n),
    "log2(n)": lambda o, x, n: o.div(x, floats(np.log2(n))),
    "n**0.75": lambda o, x, n: o.mul(x, floats(n**0.75)),
    "1/sqrt(n)": lambda o, x, n: o.mul(x, floats(n**-0.5)),
    "1/n": lambda o, x, n: o.concat([x, np.full((1, n, 1), 1 / n, "float32")], 2),
    "n": lambda o, x, n: o.mul(x, floats([1, 1, n, 1, n])),
    "n//4": lambda o, x, n: o.slice(x, None, None, n // 4),
    "n // 4": lambda o, x, n: o.top(x, n // 4),
    "-(n//2)": lambda o, x, n: o.slice(x, -(n // 2)),
    "n + 2": lambda o, x, n: o.cumsum(o.tile(o.mean(x, 1), [1, n + 2, 1]), 1),
    "32 - n": lambda o, x, n: o.concat([x, np.zeros((1, 32 - n, C), "float32")], 1),
    "n//3": lambda o, x, n: o.pool(x, n // 3),
}
REFUSED = {
    "needs 5.n to be 60, because of the constant": lambda o, x, n: o.matmul(
        o.reshape(x, [1, n * C]), weights(n * C, 2)
    ),
    "was unrolled": lambda o, x, n: o.concat([o.gather(x, at) for at in range(n)], 1),
    "starts a loop that was unrolled": lambda o, x, n: o.concat([*o.split(x, n)][::-1], 1),
}


@pytest.mark.parametrize("case", SETTLED)
def test_equations_and_idioms_need_no_flag(form, case):
    result, edit = freed(form, form.export(SETTLED[case], OLD))
    assert (edit.assumptions, edit.questions) == ((), ())
    assert_is_source(form, result, SETTLED[case], *NEW)


@pytest.mark.parametrize("convention", BY_CONVENTION)
def test_a_convention_needs_assume(form, convention):
    source = BY_CONVENTION[convention]
    with pytest.raises(shapewright.OpenQuestionsError, match="--assume") as refusal:
        freed(form, form.export(source, OLD))
    result, edit = freed(form, form.export(source, OLD), assume=True)
    assert [q.id for q in edit.questions] == [q.id for q in refusal.value.questions]
    assert f"(convention {convention})" in "".join(edit.assumptions)
    assert_is_source(form, result, source, *NEW, *([9] if "pad" in convention else []))


@pytest.mark.parametrize("answer", ANSWERED)
def test_an_answer_settles_what_no_convention_does(form, answer):
    source = ANSWERED[answer]
    with pytest.raises(shapewright.OpenQuestionsError) as refusal:
        freed(form, form.export(source, OLD))
    [question] = refusal.value.questions
    result, edit = freed(form, form.export(source, OLD), answers={question.id: answer})
    assert [q.source for q in edit.questions] == ["answer"]
    assert_is_source(form, result, source, *((9, 18) if answer == "n//3" else NEW))


@pytest.mark.parametrize("reason", REFUSED)
def test_refused_even_with_assume(form, reason):
    with pytest.raises(shapewright.ModelError, match=reason):
        freed(form, form.export(REFUSED[reason], OLD), assume=True)


def test_a_crop_does_not_hide_a_table_that_was_made_for_the_size(form):
    def source(o, x, n):
        return o.add(o.slice(x, 0, n - 1), weights(n - 1, C))

    with pytest.raises(shapewright.OpenQuestionsError):
        freed(form, form.export(source, OLD))


def test_a_number_that_is_nearly_an_activation_is_a_question(form):
    def source(o, x, n):
        return o.mul(o.mul(x, 0.5 * 13 / n), o.add(o.erf(o.div(x, 2**0.5)), 1.0))

    with pytest.raises(shapewright.OpenQuestionsError, match=r"times 0\.541667"):
        freed(form, form.export(source, OLD))


def layers(o, x, n):
    return o.slice(o.div(o.tanh(o.div(x, 2.0 * n)), 24.0), 3)


def test_alike_questions_share_an_id_and_can_be_answered_apart(form):
    model = form.export(layers, OLD)
    with pytest.raises(shapewright.OpenQuestionsError, match="where 3 numbers came") as refusal:
        freed(form, model)
    start, divisors = refusal.value.questions
    assert (start.id, start.traced, divisors.id, len(divisors.nodes)) == ("q1", 3, "q2", 2)
    assert divisors.readings == ("stays", "2*n")
    with pytest.raises(shapewright.OpenQuestionsError) as refusal:
        freed(form, model, answers={"q1": "stays"})
    assert [question.id for question in refusal.value.questions] == ["q2"]
    result, _ = freed(form, model, answers={"q2.1": "2*n"}, assume=True)
    assert_is_source(form, result, layers, *NEW)


@pytest.mark.parametrize(
    ("answers", "problem"),
    [
        ({"q1": "n//2"}, "gives 6 at n=12, where the file has 3"),
        ({"q1": "n/4"}, "must be whole"),
        ({"q2": "2*m"}, "neither `stays` nor a formula of n"),
        ({"q9": "stays"}, "no question q9. They are q1 to q2"),
    ],
)
def test_bad_answers(answers, problem):
    form = FORMATS["onnx"]
    with pytest.raises(shapewright.ReadError, match=problem):
        freed(form, form.export(layers, OLD), answers=answers, assume=True)


def test_from_one_fixed_size_to_another(form):
    result, edit = freed(form, form.export(skip, OLD), (1, 22, C), run=True)
    assert [list(y.shape) for y in edit.outputs.values()] == [[1, 22, 2 * C]]
    assert_is_source(form, result, skip, 22)
    with pytest.raises(shapewright.ModelError, match="needs a size of 21, not 20"):
        freed(form, form.export(windows, OLD), (1, 21, C))


def test_a_size_that_is_declared_free_but_held_by_constants_is_repaired(form):
    source = SETTLED["position ids"]
    result, edit = freed(
        form, form.export(source, OLD, (1, "n" if form.suffix == ".onnx" else None, C))
    )
    assert [str(r.condition) for r in edit.requires] == ["n <= 40"]
    assert_is_source(form, result, source, 7)


def test_an_old_size_of_1_hides_masks(form):
    model = form.export(lambda o, x, n: o.cumsum(x, 1), 1)
    with pytest.raises(shapewright.OpenQuestionsError, match="no mask or positions along n"):
        freed(form, model)


def test_the_docs_list_every_idiom_and_convention():
    text = Path(__file__).parents[2].joinpath("docs", "free.md").read_text()
    rows = [f"| `{name}` | {meaning} |" for name, meaning in (IDIOMS | CONVENTIONS).items()]
    assert [row for row in rows if row not in text] == []


def test_learned_queries_have_the_scale_of_attention(form):
    def attention(o, queries, keys):
        scores = o.matmul(queries, o.transpose(keys, [0, 2, 1]))
        return o.matmul(o.softmax(o.mul(scores, C**-0.5)), keys)

    def source(o, x, n):
        return attention(o, attention(o, weights(1, 30, C), weights(1, 30, C)), x)

    assert_is_source(form, freed(form, form.export(source, OLD))[0], source, *NEW)


def test_the_count_of_a_sum_is_not_taken_for_the_scale_of_attention(form):
    def source(o, x, n):  # at 4, dividing by n looks like 1/sqrt(16)
        y = o.matmul(x, weights(1, C, 16))
        return o.matmul(y, o.div(o.matmul(o.transpose(y, [0, 2, 1]), y), float(n)))

    with pytest.raises(shapewright.OpenQuestionsError):
        freed(form, form.export(source, 4))
    assert_is_source(form, freed(form, form.export(source, 4), assume=True)[0], source, *NEW)
