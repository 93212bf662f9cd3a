"""Learned positions of an image, which the source resizes to its cells."""

import numpy as np
import pytest

import shapewright
from support import edits
from support.onnx_graphs import Writer
from support.onnx_models import fed
from support.sources import weights

WIDTH = 8
FREE = {"x0": [1, WIDTH, "height", "width"]}


def resized(array, size, mode):
    g = Writer(21)
    y = g.Resize(g.name(fed(*array.shape)), None, None, [*array.shape[:2], *size], mode=mode)
    return edits.run(g.built(y), {"x0": array})[0]


def export(source, size):
    g = Writer(21)
    return g.built(source(g, g.name(fed(1, WIDTH, *size)), size)).model


def check(source, old, *, like=None, **options):
    others = like and export(source, like).SerializeToString()
    result, edit = edits.edited(export(source, old), inputs=FREE, like=others, **options)
    for size in ((3, 4), (11, 6)):
        feeds = edits.random_feeds(result, height=size[0], width=size[1])
        edits.assert_same(edits.run(result, feeds), edits.run(export(source, size), feeds))
    return [question.answer for question in edit.questions]


def folded(mode, side=5):
    return lambda g, x, size: g.Add(x, resized(weights(1, WIDTH, side, side), size, mode))


def test_a_grid_at_its_own_size_is_bicubic_by_convention():
    assert check(folded("cubic"), (5, 5), assume=True) == [
        "a learned grid with bicubic interpolation"
    ]


@pytest.mark.parametrize("mode", ["cubic", "linear"])
@pytest.mark.parametrize("old", [(5, 8), (7, 9)])
def test_an_enlarged_grid_shows_its_size_and_its_method(mode, old):
    answer = f"a learned grid of 5 x 5 with bi{mode} interpolation"
    assert check(folded(mode), old, assume=True) == [answer]
    assert check(folded(mode), old, like=(4, 3)) == [answer]


@pytest.mark.parametrize("old", [(4, 8), (3, 4)])
def test_an_oblong_grid_that_has_lost_values_is_not_guessed(old):
    with pytest.raises(shapewright.OpenQuestionsError):
        check(folded("cubic"), old, assume=True)


def test_the_other_export_may_have_the_whole_grid():
    check(folded("linear", 8), (4, 6), like=(8, 8))


@pytest.mark.parametrize("old", [(5, 5), (5, 8)])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_resize_of_a_grid_to_its_own_size_follows_the_image(old, is_transposed):
    def source(g, x, size):
        grid = weights(1, WIDTH, 5, 5)
        if is_transposed:
            grid = g.Transpose(grid.transpose(0, 2, 3, 1), perm=[0, 3, 1, 2])
        grid, flat = g.Resize(grid, None, None, [1, WIDTH, *size], mode="cubic"), [1, WIDTH, -1]
        return g.Add(g.Reshape(x, flat), g.Reshape(grid, flat))

    with pytest.raises(shapewright.OpenQuestionsError):
        check(source, old)
    check(source, old, assume=True)


def by_distance(g, x, size):
    """As in BEiT."""
    rows, columns = size
    values = resized(weights(1, 1, 9, 9), (2 * rows - 1, 2 * columns - 1), "linear")[0, 0]
    i, j = np.indices(size).reshape(2, -1)
    bias = values[i[:, None] - i + rows - 1, j[:, None] - j + columns - 1]
    cells = g.Reshape(x, [1, WIDTH, rows * columns])
    return g.Add(g.MatMul(g.Transpose(cells, perm=[0, 2, 1]), cells), bias)


@pytest.mark.parametrize("options", [{"assume": True}, {"like": (6, 8)}])
def test_values_by_distance_are_stretched(options):
    answers = check(by_distance, (5, 5), **options)
    assert answers == ["learned values by distance with linear interpolation"]
