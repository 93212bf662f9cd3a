"""Sizes that hide where a weight or a filter's own number would be."""

import numpy as np
import pytest

import shapewright
from support.sources import FORMATS, C, assert_is_source, floats, freed, weights

ONNX = FORMATS["onnx"]
every_format = pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS)
SWAP = [0, 2, 1]


def sinusoids(n, width=4):
    angles = np.arange(n)[:, None] / 100 ** np.linspace(0, 1, width // 2)
    return floats(np.concatenate([np.sin(angles), np.cos(angles)], 1))


def assumed(source, old, *sizes, form=ONNX):
    result, edit = freed(form, form.export(source, old), assume=True)
    assert_is_source(form, result, source, *sizes)
    return {question.convention for question in edit.questions}


def padded_conv(o, x, size, stride, before, after):
    x, kernel = o.transpose(x, SWAP), weights(C, C, size)
    return o.transpose(o.g.Conv(x, kernel, strides=[stride], pads=[before, after]), SWAP)


def through_levels(o, x):
    """Runs only at multiples of 4."""
    low = o.transpose(padded_conv(o, padded_conv(o, x, 3, 2, 1, 1), 3, 2, 1, 1), SWAP)
    high = o.g.ConvTranspose(low, weights(C, C, 4), strides=[4])
    return o.add(x, o.transpose(high, SWAP))


@every_format
def test_positions_whose_length_meets_nothing_are_a_question(form):
    def source(o, x, n):
        return o.add(o.slice(o.mean(x, 1), 0, 4, axis=2), sinusoids(3 * n))

    with pytest.raises(shapewright.OpenQuestionsError, match="a constant of 60"):
        freed(form, form.export(source, 20))
    result, _ = freed(form, form.export(source, 20), like=form.export(source, 33))
    assert_is_source(form, result, source, 9, 46)


@every_format
def test_learned_queries_are_no_question(form):
    def source(o, x, n):
        return o.add(o.mean(x, 1), weights(60, C))

    assert_is_source(form, freed(form, form.export(source, 20))[0], source, 9, 46)


def test_a_flattened_grid_of_cells_follows_the_image():
    def export(rows, columns):
        def source(o, x, _):
            cells = np.meshgrid(np.linspace(-1, 1, columns), np.linspace(-1, 1, rows))
            scale = o.reshape(o.g.ReduceMax(x, [2, 3]), [1, 1, 2])
            grid = o.mul(floats(np.stack(cells, -1).reshape(1, -1, 2)), o.tanh(scale))
            return o.g.GridSample(x, o.reshape(grid, [1, rows, columns, 2]))

        return ONNX.export(source, 0, (1, 2, rows, columns))

    with pytest.raises(shapewright.OpenQuestionsError):
        freed(ONNX, export(12, 18), (1, 2, "h", "w"))
    result, _ = freed(ONNX, export(12, 18), (1, 2, "h", "w"), assume=True)
    x = weights(1, 2, 21, 9)
    np.testing.assert_allclose(ONNX.run(result, x), ONNX.run(export(21, 9), x), atol=1e-4)


def test_a_pad_that_was_folded_into_a_convolution_is_a_question():
    def source(o, x, n):
        return through_levels(o, padded_conv(o, x, 3, 1, 1, 1 + -n % 4))

    with pytest.raises(shapewright.OpenQuestionsError, match="pad of 3 after 22"):
        freed(ONNX, ONNX.export(source, 22))
    assert "pad-to-multiple" in assumed(source, 22, 16, 37, 43)


def test_patches_that_are_padded_only_in_the_other_export_are_so_at_any_size():
    def source(o, x, n):  # the second pad is 0 in both files
        return padded_conv(o, padded_conv(o, x, 4, 4, 0, -n % 4), 2, 2, 0, (n + 3) // 4 % 2)

    with pytest.raises(shapewright.OpenQuestionsError, match="would decide"):
        freed(ONNX, ONNX.export(source, 32), like=ONNX.export(source, 53))
    result, _ = freed(ONNX, ONNX.export(source, 32), like=ONNX.export(source, 49))
    assert_is_source(ONNX, result, source, 18, 27, 61)


def stacked(o, x, n):
    return o.reshape(o.slice(x, 0, n // 4 * 4), [1, n // 4, 4 * C])


def cropped_back(o, x, n):
    frames = o.transpose(o.conv(o.pad(x, 4, 4), 8, 4), SWAP)
    y = o.g.ConvTranspose(frames, weights(C, C, 8), strides=[4])
    return o.slice(o.transpose(y, SWAP), 4, 4 + n)


def pooled_and_back(o, x, n):
    rows = o.tile(o.reshape(o.conv(x, 2, 2), [1, n // 2, 1, C]), [1, 1, 2, 1])
    return o.pad(o.reshape(rows, [1, n // 2 * 2, C]), 0, n % 2)


def scores(o, x):
    return o.matmul(x, o.transpose(x, SWAP))


CONVENTIONAL = {
    "pad before skips": (lambda o, x, n: through_levels(o, o.pad(x, 0, -n % 4)), 22),
    "crop before skips": (lambda o, x, n: through_levels(o, o.slice(x, 0, n // 4 * 4)), 22),
    "crop to windows": (stacked, 22),
    "crop of a pad": (cropped_back, 24),
    "pad to an earlier size": (pooled_and_back, 23),
    "root of a count": (lambda o, x, n: o.div(o.sum(x, 1), n**0.5), 22),
    "mean of scores": (lambda o, x, n: o.matmul(o.div(scores(o, x), float(n)), x), 22),
    "pairs": (lambda o, x, n: o.div(o.sum(o.sum(scores(o, x), 1), 2), n * (n - 1.0)), 22),
    "last position": (
        lambda o, x, n: o.div(o.g.Cast(o.g.ArgMax(x, axis=1), to=1), n - 1.0),
        22,
    ),
    "triangle": (lambda o, x, n: o.matmul(floats(np.tri(n)), x), 22),
    "projected positions": (
        lambda o, x, n: o.add(
            x, o.matmul(o.g.Sin(floats(np.arange(n)[:, None] / [2, 30])), weights(2, C))
        ),
        22,
    ),
    "taps": (
        lambda o, x, n: o.gather(o.pad(x, 1, 1), np.arange(3)[:, None] + np.arange(n)),
        22,
    ),
}


@pytest.mark.parametrize("name", CONVENTIONAL)
def test_a_convention_follows_it(name):
    assumed(*CONVENTIONAL[name], 16, 37, 43)


def test_a_padded_pool_that_is_as_wide_as_the_map_keeps_its_window():
    def source(o, x, n):
        return o.g.AveragePool(o.transpose(x, SWAP), kernel_shape=[3], pads=[1, 1])

    assert assumed(source, 3, 2, 9) == {"fixed-window"}


def test_a_layer_over_positions_is_not_cut():
    with pytest.raises(shapewright.ModelError, match="because of the constant"):
        assumed(lambda o, x, n: o.matmul(weights(n, n), x), 22)


def test_learned_values_by_distance_are_no_mask_of_chunks():
    def source(o, x, n):
        i, j = np.indices((n, n))
        buckets = np.minimum(np.abs(i - j), 5 + np.log(np.abs(i - j) / 5 + 1e-9).clip(0) // 1)
        return o.add(scores(o, x), weights(20)[buckets.astype(int) + 10 * (j > i)])

    _, edit = freed(ONNX, ONNX.export(source, 39), assume=True)
    assert [q.answer for q in edit.questions] == ["learned values by distance cut to size"]


def test_learned_values_under_a_mask_of_the_last_positions_are_not_cut():
    def source(o, x, n):
        return o.add(x, floats(np.where(np.indices((n, C)).sum(0) > n, -1e9, weights(n, C))))

    with pytest.raises(shapewright.OpenQuestionsError):
        assumed(source, 22)


def test_a_samplers_range_and_the_pair_that_it_takes_are_no_questions():
    def export(rows, columns):
        def source(o, x, _):
            cells = floats(np.stack(np.meshgrid(range(columns), range(rows)), -1)[None])
            halves = o.g.Split(cells, axis=3, num_outputs=2, outputs=2)
            pairs = zip(halves, (columns, rows), strict=True)
            grid = o.concat([o.sub(o.div(o.mul(z, 2.0), n - 1.0), 1.0) for z, n in pairs], 3)
            return o.add(x, o.g.GridSample(x, grid, align_corners=1))

        return ONNX.export(source, 0, (1, 3, rows, columns))

    _, edit = freed(ONNX, export(12, 18), (1, 3, "h", "w"), assume=True)
    assert [q.answer for q in edit.questions] == ["even steps", "w - 1", "h - 1"]
