import numpy as np
import pytest

from support.onnx_models import check, fed, grid, single


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    "options",
    [{}, {"opset": 9}, {"training_mode": 1, "outputs": 3}],
    ids=["new", "old", "training"],
)
def test_batch_normalization_needs_a_parameter_for_each_channel(options):
    built = single("BatchNormalization", fed("n", "c", "w"), *[ones(3)] * 4, **options)
    assert check(built, grid(n=[1, 2], c=[1, 3, 4], w=[1, 5])).ran == 4


def test_batch_normalization_of_a_vector_has_one_channel():
    check(single("BatchNormalization", fed("n"), *[ones(1)] * 4), grid(n=[1, 4]))


def test_batch_normalization_that_is_not_spatial_fixes_the_whole_sample():
    built = single("BatchNormalization", fed("n", "c", "w"), *[ones(3, 2)] * 4, spatial=0, opset=7)
    assert check(built, grid(n=[1, 2], c=[1, 3], w=[1, 2, 3])).ran == 2


def test_instance_normalization():
    built = single("InstanceNormalization", fed("n", "c", "w"), ones(3), fed("b"))
    assert check(built, grid(n=[1, 2], c=[1, 3], w=[4], b=[1, 3])).ran == 2


@pytest.mark.parametrize("opset", [18, 21])
def test_group_normalization(opset):
    scale = fed("p")
    built = single("GroupNormalization", fed("n", "c", 3), scale, scale, num_groups=2, opset=opset)
    check(built, grid(n=[1, 2], c=[2, 3, 4], p=[1, 2, 3, 4]))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_layer_normalization_broadcasts_its_parameters(axis):
    built = single(
        "LayerNormalization", fed("n", "t", "h"), fed("s", 4), ones(1), axis=axis, outputs=3
    )
    check(built, grid(n=[1, 2], t=[1, 3], h=[1, 4, 5], s=[1, 2, 3]))


def test_statistics_have_the_stash_type():
    x, scale = fed("n", 4, dtype="float16"), np.ones(4, np.float16)
    built = single("LayerNormalization", x, scale, outputs=3)
    assert built.shapes() == ["float16[n, 4]", "float32[n, 1]", "float32[n, 1]"]


def test_rms_normalization():
    built = single("RMSNormalization", fed("n", "h"), ones(4), opset=23)
    assert check(built, grid(n=[1, 2], h=[1, 4, 5])).ran == 2


@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("LRN", {"size": 3}),
        ("LpNormalization", {"axis": 1}),
        ("MeanVarianceNormalization", {}),
        ("Dropout", {"outputs": 2}),
        ("Dropout", {"outputs": 2, "opset": 7}),
    ],
)
def test_operators_that_keep_the_shape(op, options):
    check(single(op, fed("n", "c", "h", 2), **options), grid(n=[1, 2], c=[1, 4], h=[1, 3]))
