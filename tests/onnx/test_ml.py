from functools import partial

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import shapewright
from support.onnx_models import check, fed, feeds_at, grid, ints, session, single

ml = partial(single, domain="ai.onnx.ml")

SIZES = grid(n=[1, 2], c=[1, 2, 3, 4])
KERNEL = {"kernel_params": [0.0] * 3}
STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_featureids": [1, 3, 3],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_values": [0.0] * 3,
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
}
NEW_STUMP = {
    "n_targets": 2,
    "tree_roots": [0],
    "nodes_featureids": [1],
    "nodes_modes": numpy_helper.from_array(np.zeros(1, np.uint8)),
    "nodes_splits": numpy_helper.from_array(np.zeros(1)),
    "nodes_truenodeids": [0],
    "nodes_trueleafs": [1],
    "nodes_falsenodeids": [1],
    "nodes_falseleafs": [1],
    "leaf_targetids": [0, 1],
    "leaf_weights": numpy_helper.from_array(np.ones(2)),
}


def leaves(prefix):
    fields = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 0], "weights": [1.0, 1.0]}
    return {f"{prefix}_{name}": values for name, values in fields.items()}


def support_vectors(classes, **more):
    return {
        "classlabels_ints": range(classes),
        "vectors_per_class": [1] * classes,
        "support_vectors": [1.0] * 3 * classes,
        "coefficients": [1.0] * classes * (classes - 1),
        "rho": [0.0] * (classes * (classes - 1) // 2),
        **KERNEL,
        **more,
    }


CLASSIFIERS = [
    (
        "LinearClassifier",
        {"coefficients": [1.0] * 3, "intercepts": [0.0], "classlabels_ints": [0, 1]},
    ),
    (
        "LinearClassifier",
        {"coefficients": [1.0] * 9, "intercepts": [0.0] * 3, "classlabels_strings": list("abc")},
    ),
    (
        "SVMClassifier",
        {"coefficients": [1.0] * 6, "rho": [0.0], "classlabels_ints": [0, 1], **KERNEL},
    ),
    ("SVMClassifier", support_vectors(2)),
    ("SVMClassifier", support_vectors(4)),
    ("SVMClassifier", support_vectors(4, prob_a=[1.0] * 6, prob_b=[1.0] * 6)),
]
TRANSFORMS = [
    ("Binarizer", {}),
    ("Imputer", {"imputed_value_floats": [1.0]}),
    ("Normalizer", {}),
    ("Scaler", {"scale": [1.0] * 3, "offset": [0.0] * 3}),
    ("Scaler", {"scale": [1.0], "offset": [0.0]}),
    ("OneHotEncoder", {"cats_int64s": [0, 1, 5]}),
    ("LinearRegressor", {"coefficients": [1.0] * 6, "targets": 2}),
    ("SVMRegressor", {"coefficients": [1.0] * 3, "rho": [0.0], **KERNEL}),
    ("ZipMap", {"classlabels_strings": list("abc")}),
]


@pytest.mark.parametrize(("op", "options"), CLASSIFIERS + TRANSFORMS)
def test_a_table_and_a_single_sample(op, options):
    outputs = 2 if op.endswith("Classifier") else 1
    check(ml(op, fed("n", "c"), outputs=outputs, **options), SIZES)
    check(ml(op, fed("c"), outputs=outputs, **options), grid(c=[1, 2, 3, 4]))


def test_scores_for_pairs_of_classes_are_a_departure():
    result = ml("SVMClassifier", fed("n", 3), outputs=2, **support_vectors(4)).infer()
    assert result.outputs["y1"].shape == ("n", 6)
    assert [note.kind for note in result.notes] == ["departure"]


@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("TreeEnsembleRegressor", {"n_targets": 2, **leaves("target")}),
        ("TreeEnsembleClassifier", {"classlabels_int64s": [0, 1], "outputs": 2, **leaves("class")}),
    ],
)
def test_trees_need_the_features_that_their_branches_read(op, options):
    assert check(ml(op, fed("n", "c", dtype="float64"), **STUMP, **options), SIZES).ran == 6


def test_the_new_tree_ensemble_keeps_the_dtype():
    built = ml("TreeEnsemble", fed("n", "c", dtype="float64"), version=5, **NEW_STUMP)
    assert check(built, SIZES).ran == 6


def test_extracting_features_makes_a_row_of_a_vector():
    check(ml("ArrayFeatureExtractor", fed("n", 2, "c"), ints(0, 2).reshape(2, 1)), SIZES)
    check(ml("ArrayFeatureExtractor", fed("c"), ints(1, 0, 1)), grid(c=[1, 2]))


def test_joined_features_are_cut_or_padded_to_their_widths():
    built = ml("FeatureVectorizer", fed("n", "c"), fed(2, 2), inputdimensions=[3, 2])
    assert check(built, SIZES).ran == 4


@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("CategoryMapper", {"cats_int64s": [0], "cats_strings": ["a"]}),
        ("LabelEncoder", {"classes_strings": ["a"]}),
        ("LabelEncoder", {"keys_int64s": [0], "values_floats": [1.0], "version": 2}),
        (
            "LabelEncoder",
            {
                "keys_int64s": [0],
                "values_tensor": numpy_helper.from_array(np.ones(1)),
                "default_tensor": numpy_helper.from_array(np.ones(1)),
                "version": 4,
            },
        ),
    ],
)
def test_encoders_change_only_the_dtype(op, options):
    check(ml(op, fed("n", "c", dtype="int64"), **options), SIZES)


@pytest.mark.parametrize(
    ("op", "options", "shape"),
    [
        ("CastMap", {"map_form": "SPARSE", "max_map": 5}, (1, 5)),
        ("CastMap", {}, (1, "castmap_1")),
        ("DictVectorizer", {"int64_vocabulary": [1, 2, 3]}, (1, 3)),
    ],
)
def test_a_map_becomes_one_row(op, options, shape):
    built = ml(op, fed(), **options)
    value = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    built.model.graph.input[0].type.CopyFrom(helper.make_map_type_proto(TensorProto.INT64, value))
    assert built.infer().outputs["y0"].shape == shape


TABLE, IDS = fed(2, 3), fed(2, 3, dtype="int64")
TREES = {**STUMP, "base_values": [0.0, 0.0], "post_transform": "NONE"}
GRAMS = {
    "mode": "TFIDF",
    "ngram_indexes": [4, 0, 1],
    "ngram_counts": [0, 2],
    "pool_int64s": [1, 2, 3, 4],
    "max_skip_count": 0,
    "min_gram_length": 1,
    "max_gram_length": 2,
    "weights": [1.0] * 3,
}
SUPPORTS = {"coefficients": [1.0] * 2, "n_supports": 2, "support_vectors": [1.0] * 6, "rho": [0.0]}
FITTED = [
    *((partial(ml, op, TABLE, outputs=2), options) for op, options in CLASSIFIERS),
    *((partial(ml, op, TABLE), options) for op, options in TRANSFORMS),
    (
        partial(ml, "TreeEnsembleRegressor", fed(2, 4)),
        {"n_targets": 2, **TREES, **leaves("target")},
    ),
    (
        partial(ml, "TreeEnsembleClassifier", fed(2, 4), outputs=2),
        {"classlabels_int64s": [0, 1], **TREES, **leaves("class")},
    ),
    (
        partial(ml, "TreeEnsemble", fed(2, 3, dtype="float64"), version=5),
        {**NEW_STUMP, "aggregate_function": 1, "post_transform": 0},
    ),
    (partial(ml, "Normalizer", TABLE), {"norm": "L1"}),
    (partial(ml, "SVMRegressor", TABLE), {**SUPPORTS, **KERNEL, "kernel_type": "RBF"}),
    (partial(ml, "CategoryMapper", IDS), {"cats_int64s": [0, 1], "cats_strings": ["a", "b"]}),
    (partial(ml, "LabelEncoder", IDS), {"classes_strings": ["a", "b"]}),
    (partial(ml, "LabelEncoder", IDS, version=4), {"keys_int64s": [0], "values_strings": ["a"]}),
    (partial(single, "TfIdfVectorizer", IDS), GRAMS),
]


def spoiled(value):
    yield None
    if isinstance(value, list | range):
        first, *rest = value
        yield from (rest or None, [first, first, *rest])
        yield from ([other, *rest] for other in spoiled(first) if other is not None)
    elif isinstance(value, int):
        yield from (-1, 0, 1, 9)
    elif isinstance(value, str):
        yield "ODD"
    elif isinstance(value, TensorProto):
        yield numpy_helper.from_array(np.tile(numpy_helper.to_array(value), 2))


@pytest.mark.parametrize(("make", "options"), FITTED, ids=[make.args[0] for make, _ in FITTED])
def test_spoiled_attributes_run_exactly_where_they_are_said_to(make, options):
    changes = [{name: other} for name, value in options.items() for other in spoiled(value)]
    for change in ({}, *changes):
        built = make(**{**options, **change})
        try:
            runs = bool(session(built.model).run(None, feeds_at(built, {})))
        except Exception:  # noqa: BLE001 - onnxruntime's errors share no narrower base
            runs = False
        assert shapewright.check(built.model).status == ("runs" if runs else "fails"), change


@pytest.mark.parametrize("widths", [[3], [3, 3, 3], [3, -1]])
def test_joined_features_need_a_width_each(widths):
    built = ml("FeatureVectorizer", TABLE, TABLE, inputdimensions=widths)
    assert "inputdimensions" in shapewright.check(built.model).failure.message
