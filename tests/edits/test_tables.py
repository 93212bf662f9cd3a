"""Each case makes a table for any size. The table of one export must give those of the others."""

from functools import partial

import numpy as np
import onnx
import pytest

import shapewright
from shapewright.edits.described import DescribedModel
from support import edits
from support.onnx_graphs import Writer
from support.onnx_models import fed
from support.sources import FORMATS, floats, freed, weights

LOWEST = np.finfo("float32").min
OLD, NEW = 20, (3, 13, 47)
WIDTH = 8


@pytest.fixture(params=FORMATS)
def form(request):
    return FORMATS[request.param]


def rows(n):
    return np.arange(n, dtype="float32")[:, None]


def distance(n):
    return np.arange(n) - np.arange(n)[:, None]


def angles(positions, count=WIDTH // 2):
    return floats(positions) * floats(10000 ** -(np.arange(count) / count))


def halves(x):
    return np.concatenate([np.sin(x), np.cos(x)], -1)


def interleaved(x):
    return np.stack([np.sin(x), np.cos(x)], -1).reshape(*x.shape[:-1], -1)


def hidden(is_hidden, fill=LOWEST):
    return np.where(is_hidden, fill, 0)


def t5_buckets(d, exact=4, limit=32):
    wide = exact + np.log(np.maximum(abs(d), 1) / exact) / np.log(limit / exact) * exact + 1e-9
    near = np.where(abs(d) < exact, abs(d), np.minimum(wide.astype(int), 2 * exact - 1))
    return near + 2 * exact * (d > 0)


SLOPES = 2.0 ** -np.arange(1, 5)[:, None, None]
# By what the list of changes calls them: tables of [n, channels].
ALONG = {
    "even steps": lambda n: rows(n) * SLOPES.ravel(),
    "even steps/angles": lambda n: angles(rows(n)),
    "even steps counted from the end": lambda n: (rows(n) - n + 1) * SLOPES.ravel(),
    "even steps counted from the middle": lambda n: rows(n) - (n - 1) / 2,
    "even steps spread between fixed ends": lambda n: np.linspace(-1, 1, n)[:, None],
    "even steps spread between fixed ends/taps": lambda n: (
        2 * (rows(n) + floats([-1, 0, 1])) / (n - 1) - 1
    ),
    "even steps as fractions of the size": lambda n: (rows(n) + 0.5) / n,
    "sinusoids of positions": lambda n: halves(angles(rows(n))),
    "sinusoids of positions/from 2": lambda n: interleaved(angles(rows(n) + 2)),
    "sinusoids of positions/sines alone": lambda n: np.sin(angles(rows(n))),
    "sinusoids of positions/scaled": lambda n: 1.19 * halves(angles(rows(n))),
    "sinusoids of positions counted from the end": lambda n: halves(angles(rows(n)[::-1])),
    "sinusoids of positions as fractions of the size": lambda n: interleaved(
        angles((rows(n) + 1) / (n + 1e-6) * 2 * np.pi)
    ),
    "sinusoids of positions spread between fixed ends": lambda n: np.hanning(n)[:, None],
    "sinusoids of positions/plus a bias": lambda n: halves(angles(rows(n))) + weights(WIDTH),
    "reciprocals of even steps": lambda n: 1 / (rows(n) + 1),
    "exponentials of even steps": lambda n: floats([0.9, 0.97]) ** rows(n),
    "a pattern that repeats every 3": lambda n: weights(3, WIDTH)[np.arange(n) % 3],
    "a pattern that rises every 4": lambda n: rows(n) // 4,
    "the same throughout but for the first 1 and the last 1": lambda n: (
        3.0 - (rows(n) == 0) - (rows(n) == n - 1)
    ),
    "even steps and sinusoids of positions by channel": lambda n: np.concatenate(
        [rows(n), halves(angles(rows(n), 2))], 1
    ),
}
# Tables of [heads, n, n].
PAIRWISE = {
    "a causal mask": lambda n: hidden(distance(n) > 0, -np.inf),
    "a causal mask with a window of 6": lambda n: hidden((distance(n) > 0) | (distance(n) <= -6)),
    "a banded mask that reaches 4 far": lambda n: hidden(abs(distance(n)) > 4, -1e4),
    "a pattern of the distance that repeats every 3": lambda n: hidden(
        (distance(n) > 0) | (distance(n) % 3 > 0)
    ),
    "a mask of chunks of 6": lambda n: hidden(np.arange(n) // 6 > rows(n) // 6),
    "even steps by distance": lambda n: -SLOPES * abs(distance(n)),
    "even steps by distance/causal": lambda n: np.where(
        distance(n) > 0, LOWEST, SLOPES * distance(n)
    ),
    "even steps under a causal mask": lambda n: np.where(
        distance(n) > 0, LOWEST, SLOPES * np.arange(n)
    ),
    "exponentials of even steps by distance": lambda n: np.where(
        distance(n) > 0, 0, (1 - SLOPES / 8) ** -distance(n)
    ),
    "values by distance that stay the same from 5 on": lambda n: weights(2, 11)[
        :, np.clip(distance(n), -5, 5) + 5
    ],
    "values by distance that stay the same from 12 on": lambda n: weights(2, 16)[
        :, t5_buckets(distance(n), limit=16)
    ],
}
# Tables of [height, width, channels], which the source flattens.
GRIDS = {
    "even steps": lambda y, x, h, w: np.stack([8 * x + 4, 8 * y + 4], -1),
    "even steps spread between fixed ends": lambda y, x, h, w: np.stack(
        [2 * x / (w - 1) - 1, 2 * y / (h - 1) - 1], -1
    ),
    "even steps as fractions of the size": lambda y, x, h, w: np.stack(
        [(x + 0.5) / w, (y + 0.5) / h, 0 * x + 0.05], -1
    ),
    "sinusoids of positions": lambda y, x, h, w: np.concatenate(
        [halves(angles(y[..., None])), halves(angles(x[..., None]))], -1
    ),
    "sinusoids of positions as fractions of the size": lambda y, x, h, w: np.concatenate(
        [interleaved(angles((z[..., None] + 0.5) / n * 2 * np.pi)) for z, n in ((y, h), (x, w))], -1
    ),
    "sinusoids of positions as fractions of the size/plus a level's embedding": lambda *grid: (
        GRIDS["sinusoids of positions as fractions of the size"](*grid) + weights(2 * WIDTH)
    ),
    "a mask of shifted windows": lambda y, x, h, w: (
        weights(16)
        + hidden((y == h - 1)[..., None] & (np.arange(16) > 7), -100)
        + hidden((x == w - 1)[..., None] & (np.arange(16) < 3), -100)
    ),
}


def check(form, source, shape_of, names, old, news, text, **options):
    """Frees an export at `old`, and holds it against the exports at the other sizes."""
    model = form.export(source, old, shape_of(old))
    result, edit = freed(form, model, shape_of(names), assume=True, **options)
    assert f" is {text.partition('/')[0]} (" in "".join(edit.assumptions)
    for size in news:
        x = np.random.default_rng(0).normal(size=shape_of(size)).astype("float32")
        found, wanted = form.run(result, x), form.run(form.export(source, size, x.shape), x)
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)
    return edit


def column(n):
    return (1, n, 1)


def added(table):
    return lambda o, x, n: o.add(x, floats(table(n))[None])


def on_scores(table):
    return lambda o, x, n: o.add(o.matmul(x, o.transpose(x, [0, 2, 1])), floats(table(n)))


def flattened(o, x, h, w):
    return o.reshape(x, [1, h * w, 1])


def image(size):
    return (1, *size, 1)


def cells(table, h, w):
    return floats(table(*np.mgrid[:h, :w], h, w)).reshape(1, h * w, -1)


@pytest.mark.parametrize("text", ALONG)
def test_a_table_along_one_axis(form, text):
    check(form, added(ALONG[text]), column, "n", OLD, NEW, text)


@pytest.mark.parametrize("text", PAIRWISE)
def test_a_table_of_pairs(form, text):
    check(form, on_scores(PAIRWISE[text]), column, "n", OLD, NEW, text)


@pytest.mark.parametrize("old", [(7, 9), (6, 6)])
@pytest.mark.parametrize("text", GRIDS)
def test_a_flattened_grid_keeps_its_factors(form, text, old):
    def source(o, x, size):
        return o.add(flattened(o, x, *size), cells(GRIDS[text], *size))

    check(form, source, image, ("h", "w"), old, [(9, 7), (3, 12)], text)


def test_two_windows_show_a_shifted_mask(form):
    text = "a mask of shifted windows"

    def source(o, x, size):
        return o.add(flattened(o, x, *size), cells(GRIDS[text], *size))

    check(form, source, image, ("h", "w"), (2, 2), [(3, 5)], text)


def test_anchors_over_levels(form):
    def source(o, x, size):
        levels = [x, o.slice(o.slice(x, 0, None, 2), 0, None, 2, axis=2)]
        sizes = [size, [-(-n // 2) for n in size]]
        joined = o.concat([flattened(o, y, *n) for y, n in zip(levels, sizes, strict=True)], 1)
        anchors = [cells(GRIDS["even steps"], *n) * 2**at for at, n in enumerate(sizes)]
        return o.add(joined, np.concatenate(anchors, 1))

    check(form, source, image, ("h", "w"), (8, 12), [(12, 8), (5, 17)], "even steps for each level")


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_slow_cosine_takes_its_frequency_from_the_sine(form, dtype):
    def source(o, x, n):
        turns = np.tile(angles(rows(n), 16), 2)
        cos, sin = (floats(f(turns).astype(dtype))[None] for f in (np.cos, np.sin))
        return o.add(o.mul(x, cos), o.mul(o.tanh(x), sin))

    result, _ = freed(form, form.export(source, OLD, column(OLD)), column("n"), assume=True)
    x = np.ones(column(2000 if dtype == "float32" else 100), "float32")
    wanted = form.run(form.export(source, x.shape[1], x.shape), x)
    np.testing.assert_allclose(
        form.run(result, x), wanted, atol=1e-3 if dtype == "float32" else 5e-3
    )


def test_bucket_numbers_go_on_by_their_law(form):
    def source(o, x, n):
        bias = o.gather(weights(16), t5_buckets(distance(n)), 0)
        return o.add(o.matmul(x, o.transpose(x, [0, 2, 1])), bias)

    text = "distances in logarithmic buckets up to 32"
    check(form, source, column, "n", 14, (5, 70), text)


def relative_shift(o, x, n):
    scores = o.matmul(x, weights(1, 1, 99)[..., 50 - n : 49 + n])
    scores = o.concat([np.zeros((1, n, 1), "float32"), scores], 2)
    shifted = o.reshape(o.slice(o.reshape(scores, [1, 2 * n, n]), 1), [1, n, 2 * n - 1])
    return o.add(o.matmul(x, o.transpose(x, [0, 2, 1])), o.slice(shifted, 0, n, axis=2))


SHORTER = {
    "a learned table cut to size": added(lambda n: weights(50, WIDTH)[:n]),
    "a learned table cut around its middle": relative_shift,
    "learned values by distance cut to size": on_scores(
        lambda n: weights(2, 32)[:, t5_buckets(distance(n), 8, 128)]
    ),
}


@pytest.mark.parametrize("text", SHORTER)
def test_a_learned_table_is_cut_and_the_limit_stated(form, text):
    edit = check(form, SHORTER[text], column, "n", OLD, (2, 13, OLD), text)
    assert f"n <= {OLD}" in [str(own.condition) for own in edit.requires]
    model = form.export(SHORTER[text], OLD, column(OLD))
    with pytest.raises(shapewright.OpenQuestionsError):
        freed(form, model, column("n"))
    with pytest.raises(shapewright.ModelError, match=r"would need .* no formula goes on"):
        freed(form, model, column(OLD + 1), assume=True)


@pytest.mark.parametrize(
    "source",
    [
        on_scores(lambda n: np.cos(2 * np.pi * rows(n) * np.arange(n) / n)),
        added(lambda n: np.tanh(np.linspace(-2, 2, n))[:, None]),
    ],
)
def test_a_computed_table_that_fits_nothing_is_not_cut(form, source):
    with pytest.raises(shapewright.OpenQuestionsError):
        freed(form, form.export(source, OLD, column(OLD)), column("n"), assume=True)


def test_a_learned_grid_is_not_cut_by_convention(form):
    def source(o, x, size):
        return o.add(flattened(o, x, *size), weights(1, 63, WIDTH))

    with pytest.raises(shapewright.OpenQuestionsError):
        freed(form, form.export(source, (7, 9), image((7, 9))), image("hw"), assume=True)


@pytest.mark.parametrize("mode", ["cubic", "linear"])
def test_a_learned_grid_can_be_interpolated_on_request(form, mode):
    learned, token = weights(1, WIDTH, 7, 9), weights(1, 1, WIDTH)

    def table(size):
        g = Writer(21)
        resized = g.Resize(g.name(fed(*learned.shape)), None, None, [1, WIDTH, *size], mode=mode)
        [y] = edits.run(g.built(resized), {"x0": learned})
        return np.concatenate([token, y.reshape(1, WIDTH, -1).transpose(0, 2, 1)], 1)

    def source(o, x, size):
        return o.add(o.concat([weights(1, 1, 1), flattened(o, x, *size)], 1), table(size))

    text = f"a learned grid with bi{mode} interpolation in parts"
    check(form, source, image, "hw", (7, 9), [(9, 7), (3, 20)], text, answers={"q1": text})


def test_one_value_off_spoils_a_formula(form):
    def table(n):
        values = halves(angles(rows(n)))
        values[n // 2, 1] += 1e-3
        return values

    check(form, added(table), column, "n", OLD, [OLD], "a learned table cut to size")


def test_every_reading_that_fits_is_offered(form):
    source = added(lambda n: rows(n) / 16)
    model = form.export(source, 16, column(16))
    with pytest.raises(shapewright.OpenQuestionsError) as refusal:
        freed(form, model, column("n"))
    [question] = refusal.value.questions
    assert question.readings[:2] == ("even steps as fractions of the size", "even steps")
    result, _ = freed(form, model, column("n"), answers={question.id: "even steps"})
    x = np.zeros(column(5), "float32")
    edits.assert_same([form.run(result, x)], [rows(5)[None] / 16])


def test_the_end_of_a_centre_crop_follows_its_start(form):
    def source(o, x, n):
        return o.slice(x, (n - 6) // 2, (n - 6) // 2 + 6)

    model = form.export(source, OLD, column(OLD))
    result, _ = freed(form, model, column("n"), answers={"q1": "(n - 6)//2"}, assume=True)
    x = rows(31)[None]
    edits.assert_same([form.run(result, x)], [x[:, 12:18]])


def test_the_seam_of_a_roll_is_no_earlier_size(form):
    def source(o, x, n):
        x = o.reshape(o.tanh(o.reshape(x, [1, n // 4, 4])), [1, n, 1])
        return o.concat([o.slice(x, 2), o.slice(x, 0, 2)], 1)

    result, _ = freed(form, form.export(source, 8, column(8)), column("n"), assume=True)
    x = rows(16)[None] / 16
    edits.assert_same([form.run(result, x)], [np.roll(np.tanh(x), -2, 1)])


def test_window_regions_that_are_not_compared_yet(form):
    def regions(y, x, h, w):
        cell = np.arange(4)
        own = 3 * ((y == h - 1)[..., None] & (cell > 1)) + (
            (x == w - 1)[..., None] & (cell % 2 > 0)
        )
        return (own[..., None] - own[..., None, :]).reshape(h, w, -1)

    def source(o, x, size):
        return o.add(flattened(o, x, *size), cells(regions, *size))

    check(form, source, image, ("h", "w"), (2, 2), [(3, 5)], "a mask of shifted windows")


def test_a_constant_that_lists_sizes_follows_them(form):
    def source(o, x, size):
        return o.mul(flattened(o, x, *size), floats([*size[::-1]] * 2))

    check(form, source, image, ("h", "w"), (7, 9), [(9, 7)], "w")


def test_a_pad_does_not_stand_in_for_a_table_unasked(form):
    def source(o, x, n):
        return o.add(x, o.pad(o.mul(o.mean(x, 1), weights(1, n - 2, 1)), 0, 2))

    with pytest.raises(shapewright.OpenQuestionsError, match="the length 18 that it pads"):
        freed(form, form.export(source, OLD, column(OLD)), column("n"))


def stepped(steps, table):
    """The input is a cache. The new steps are made of its mean, and meet a table."""

    def source(o, x, past):
        new = o.broadcast(o.mean(x, 1), [1, steps, 1])
        keys = o.transpose(o.concat([x, new], 1), [0, 2, 1])
        return table(o, new, keys, past + np.arange(steps)[:, None], past + steps)

    return source


def rotated(o, new, keys, positions, total, stretch=1):
    turns = np.tile(angles(positions, 8) / floats([1] * 6 + [stretch] * 2), 2)[None]
    mixed = o.add(o.mul(new, floats(np.cos(turns))), o.mul(o.tanh(new), floats(np.sin(turns))))
    return o.matmul(o.sum(o.mul(mixed, weights(16)), 2), keys)


CACHED = {
    "sinusoids of positions that go on after the cache": rotated,
    "sinusoids of positions that go on after the cache/stretched": partial(rotated, stretch=8),
    "a mask": lambda o, new, keys, positions, total: o.add(
        o.matmul(new, keys), floats(hidden(abs(np.arange(total) - positions + 3) > 3))[None]
    ),
}


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("text", CACHED)
def test_positions_and_masks_follow_a_cache(form, text, steps):
    source = stepped(steps, CACHED[text])
    if text == "a mask":
        text = (
            "a causal mask with a window of 7 from the end"
            if steps > 1
            else "the same throughout but for the last 6 in parts"
        )
    check(form, source, column, "past", 11, (2, 60), text)


@pytest.mark.parametrize("external", [False, True])
def test_large_weights_are_only_sampled(form, external, monkeypatch, tmp_path):
    def source(o, x, n):
        return o.matmul(o.matmul(x, weights(1, 1, 300)), weights(4, 300, 1000))

    path, read = tmp_path / f"model{form.suffix}", []
    path.write_bytes(form.export(source, OLD, column(OLD)))
    if external and form.suffix == ".onnx":
        onnx.save(onnx.load(path), path, save_as_external_data=True)
    original = DescribedModel.array
    monkeypatch.setattr(
        DescribedModel,
        "array",
        lambda model, node, at, **_: read.append(node.input(at).size) or original(model, node, at),
    )
    edit = shapewright.set_shapes(path, inputs={"x0": column("n")})
    assert [str(y.shape[1]) for y in edit.outputs.values()] == ["n"]
    assert max(read) == 300
