"""Detectors, flow and padded networks: numbers that are a side of the image, or follow one."""

import numpy as np
import pytest

import shapewright
from support.sources import FORMATS, floats, freed, weights

ONNX = FORMATS["onnx"]
SQUARE, OTHER, NEW = (16, 16), (33, 45), (27, 19)
every_format = pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS)


def image(size):
    return (1, *size, 2)


def fed(size):
    return np.random.default_rng(0).normal(size=image(size)).astype("float32")


def export(source, size, form=ONNX):
    return form.export(lambda o, x, size: source(o, x, *size), size, image(size))


def edit_of(source, mode, old=SQUARE, other=OTHER, form=ONNX):
    model = export(source, old, form)
    [name] = shapewright.infer(model).outputs
    options = {
        "default": dict,
        "assume": lambda: {"assume": True},
        "like": lambda: {"like": [export(source, other, form)]},
        "data": lambda: {
            "data": {"x0": fed(other), name: form.run(export(source, other, form), fed(other))}
        },
    }
    return freed(form, model, image("hw"), **options[mode]())


def check(source, mode, old=SQUARE, other=OTHER, new=NEW, form=ONNX):
    result, edit = edit_of(source, mode, old, other, form)
    wanted = form.run(export(source, new, form), fed(new))
    np.testing.assert_allclose(form.run(result, fed(new)), wanted, rtol=1e-4, atol=1e-4)
    return edit


def coordinates(o, x):
    return o.slice(x, 0, 1, axis=3), o.slice(x, 1, 2, axis=3)


def each_side(function):
    return lambda o, x, h, w: o.concat(
        [function(o, z, n) for z, n in zip(coordinates(o, x), (w, h), strict=True)], 3
    )


def levels(o, x, h, w):
    """Their cells, joined, and their sizes."""
    sizes, parts = [(h, w), (-(-h // 2), -(-w // 2))], [x]
    parts.append(o.slice(o.slice(x, 0, None, 2), 0, None, 2, axis=2))
    flat = [o.reshape(y, [1, a * b, 2]) for y, (a, b) in zip(parts, sizes, strict=True)]
    return o.concat(flat, 1), sizes


def prior_sizes(o, x, h, w):
    cells, sizes = levels(o, x, h, w)
    priors = [np.full((a * b, 2), 5 << at) / [w, h] for at, (a, b) in enumerate(sizes)]
    return o.mul(cells, floats(np.concatenate(priors)))


def flow(o, x, h, w):
    layer = o.reshape(o.matmul(o.reshape(x, [h * w, 2]), weights(2, 2)), [1, h, w, 2])
    return o.mul(layer, floats([w, h]))


SCALED = {
    "boxes": lambda o, x, h, w: o.mul(o.tanh(x), floats([w, h])),
    "flow": flow,
    "last position": each_side(lambda o, z, n: o.div(z, n - 1.0)),
    "half of it": each_side(lambda o, z, n: o.div(z, (n - 1) / 2)),
    "anchors": lambda o, x, h, w: o.mul(
        o.reshape(x, [h * w, 1, 2]), floats(np.array([[3, 5], [7, 9], [1, 11]]) / [w, h])
    ),
    "priors": prior_sizes,
}


@pytest.mark.parametrize("mode", ["assume", "like", "data"])
@pytest.mark.parametrize("name", SCALED)
def test_a_square_export_tells_x_from_y(name, mode):
    check(SCALED[name], mode, (14, 14))


@every_format
@pytest.mark.parametrize("old", [(14, 14), (10, 14)])
@pytest.mark.parametrize("name", ["flow", "anchors"])
def test_sides_are_not_taken_for_learned_values(form, name, old):
    with pytest.raises(shapewright.OpenQuestionsError):
        edit_of(SCALED[name], "default", old, form=form)
    check(SCALED[name], "assume", old, form=form)


def test_a_last_column_of_6_is_no_relu6():
    source = each_side(lambda o, z, n: o.g.Clip(o.g.Exp(o.g.Exp(z)), 0.0, n - 1.0))
    with pytest.raises(shapewright.OpenQuestionsError):
        edit_of(source, "default", (7, 7))
    check(source, "assume", (7, 7))


def test_a_flat_index_counts_along_the_width():
    def source(o, x, h, w):
        index = o.g.ArgMax(o.reshape(x, [1, h * w, 2]), axis=1)
        return o.concat([o.g.Mod(index, np.int64(w)), o.div(index, np.int64(w))], 1)

    check(source, "assume")


def bordered(o, x, h, w):
    cells, sizes = levels(o, x, h, w)
    grids = [(np.stack(np.mgrid[:a, :b][::-1], -1) + 0.5) / [b, a] for a, b in sizes]
    shares = np.concatenate([grid.reshape(-1, 2) for grid in grids])
    is_valid = ((shares > 0.01) & (shares < 0.99)).all(-1, keepdims=True)
    logits = np.where(is_valid, np.log(shares / (1 - shares)), np.inf)
    return o.tanh(o.add(o.mul(cells, floats(is_valid)), floats(logits)))


@every_format
@pytest.mark.parametrize("mode", ["assume", "like"])
def test_the_invalid_edge_of_anchors_grows_with_the_level(form, mode):
    check(bordered, mode, (56, 56), (21, 63), (161, 9), form)


def convolved(o, x, padding):
    channels = o.g.Pad(o.transpose(x, [0, 3, 1, 2]), [0, 0, *padding[0], 0, 0, *padding[1]])
    return o.transpose(o.g.Conv(channels, weights(2, 2, 3, 3), strides=[2, 2]), [0, 2, 3, 1])


@pytest.mark.parametrize("mode", ["like", "data"])
def test_same_padding_that_shows_on_one_axis_counts_for_the_other(mode):
    check(lambda o, x, h, w: convolved(o, x, [(h % 2, w % 2), (1, 1)]), mode, other=(33, 46))


def whole_strides(o, x, h, w):
    return convolved(o, x, [(1, 1), (h % 2, w % 2)])


@pytest.mark.parametrize("mode", ["like", "data"])
def test_a_causal_pad_may_fill_the_last_stride(mode):
    check(whole_strides, mode)
    with pytest.raises(shapewright.OpenQuestionsError, match="would decide"):
        edit_of(whole_strides, mode, other=(34, 48))


def test_a_crop_takes_off_a_pad_that_was_enlarged():
    def source(o, x, h, w):
        padded = o.g.Pad(x, [0, 0, 0, 0, 0, -h % 8, 0, 0])
        rows = h + -h % 8
        windows = o.reshape(o.softmax(o.reshape(padded, [1, rows // 8, 8, w, 2])), [1, rows, w, 2])
        return o.slice(o.g.Resize(windows, None, floats([1, 2, 1, 1])), 0, 2 * h)

    edit = check(source, "assume", (21, 5))
    assert "2*h" in [question.answer for question in edit.questions]


def test_a_pool_beside_a_global_one_is_adaptive():
    def source(o, x, h, w):
        x, window = o.transpose(x, [0, 3, 1, 2]), [h // 2, w // 2]
        cells = o.g.AveragePool(x, kernel_shape=window, strides=window)
        return o.add(cells, o.g.GlobalAveragePool(x))

    check(source, "assume", new=(24, 10))


@pytest.mark.parametrize("mode", ["like", "data"])
def test_a_small_number_is_no_share_of_a_large_size(mode):
    edit = check(lambda o, x, h, w: o.mul(o.slice(x, 2), 2.0), mode, (64, 64), (83, 75))
    assert {question.answer for question in edit.questions} == {"stays"}


def test_rows_that_are_rolled_before_a_flattened_sum():
    def windows(o, x, h, w):
        tiles = o.softmax(o.reshape(x, [1, h // 4, 4, w // 4, 4, 2]))
        return o.reshape(tiles, [1, h, w, 2])

    def source(o, x, h, w):
        y = windows(o, x, h, w)
        for axis in (1, 2):
            y = o.concat([o.slice(y, 2, axis=axis), o.slice(y, 0, 2, axis=axis)], axis)
        return o.add(o.reshape(x, [1, h * w, 2]), o.reshape(y, [1, h * w, 2]))

    check(source, "assume", (20, 20), new=(12, 28))
