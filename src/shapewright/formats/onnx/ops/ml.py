"""The operators of classical machine learning: the domain ai.onnx.ml."""

from __future__ import annotations

from functools import partial
from itertools import zip_longest

from shapewright.algebra import Size
from shapewright.formats.onnx import ops
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import departs, fail, require, same, unknown
from shapewright.graph.tensor import Collection, Tensor, unknown_dims
from shapewright.rules.elementwise import pointwise
from shapewright.rules.indexing import require_within

op = partial(ops.op, domain="ai.onnx.ml")

Ints = tuple[int, ...]
Floats = tuple[float, ...]
Strings = tuple[str, ...]

_FEATURES = "has {} features, and was fitted to {}"


def _table(x: Tensor) -> tuple[Size, Size]:
    """The numbers of samples and of features. A vector, or a scalar, is one sample."""
    if x.dims is None:
        samples, features = unknown_dims(2, "the rank of its input is not known")
        return samples, features
    if x.rank < 2:
        return 1, x.size
    samples, features = x.unpack(2)
    independent([samples])
    return samples, features


def _require_coefficients(features: Size, rows: int, coefficients: Floats) -> None:
    # onnxruntime runs with fewer features too, and leaves the last coefficients unread.
    fitted = len(coefficients) // max(rows, 1)
    require(features <= fitted, _FEATURES, features, fitted)


def _classified(samples: Size, scores: int, names: Strings) -> list[Tensor]:
    return [
        Tensor("string" if names else "int64", (samples,)),
        Tensor("float32", (samples, scores)),
    ]


@op("ArrayFeatureExtractor")
def array_feature_extractor(x: Tensor, indices: Tensor) -> Tensor:
    features = x.shape[x.axis(-1)]
    require(indices.size >= 1, "needs at least one index, not {}", indices.size)
    require_within(indices, features, False, from_back=False)
    independent(x.shape[:-1])
    return x.reshaped(*(x.shape[:-1] or (1,)), indices.size)


@op("Binarizer")
def binarizer(x: Tensor) -> Tensor:
    return pointwise(x)


@op("Imputer")
def imputer(x: Tensor) -> Tensor:
    independent(x.shape[:1] if x.rank > 1 else ())
    return x.alike()


@op("Normalizer")
def normalizer(x: Tensor) -> Tensor:
    _table(x)
    return x.retyped("float32")


@op("Scaler")
def scaler(x: Tensor, *, scale: Floats = ()) -> Tensor:
    if len(scale) > 1:
        same(x.shape[x.axis(1 if x.rank > 1 else 0)], len(scale), _FEATURES)
    independent(x.shape[:1] if x.rank > 1 else ())
    return x.retyped("float32")


@op("CastMap")
def cast_map(
    x: Tensor, *, cast_to: str = "TO_FLOAT", map_form: str = "DENSE", max_map: int = 1
) -> Tensor:
    dtype = {"TO_FLOAT": "float32", "TO_INT64": "int64", "TO_STRING": "string"}.get(cast_to)
    count = unknown("it counts the entries of a map") if map_form == "DENSE" else max_map
    return Tensor(dtype, (1, count))


@op("DictVectorizer")
def dict_vectorizer(
    x: Tensor, *, int64_vocabulary: Ints = (), string_vocabulary: Strings = ()
) -> Tensor:
    return x.reshaped(1, len(string_vocabulary or int64_vocabulary))


@op("ZipMap")
def zip_map(
    x: Tensor, *, classlabels_int64s: Ints = (), classlabels_strings: Strings = ()
) -> Tensor:
    samples, scores = _table(x)
    same(scores, len(classlabels_strings or classlabels_int64s), "has {} scores for {} labels")
    return Tensor(held=Collection(samples))


@op("FeatureVectorizer")
def feature_vectorizer(first: Tensor, *others: Tensor, inputdimensions: Ints = ()) -> Tensor:
    parts = [x for x in (first, *others) if x is not None]
    counts = [x.shape[0] if x.rank > 1 else 1 for x in parts if x.dims is not None]
    samples = counts[0] if counts else _table(first)[0]
    for count in counts:
        samples = same(samples, count, "joins {} samples with {}")
    if all(x.dims and x.rank > 1 for x in parts):
        along(*counts)
    return Tensor("float32", (samples, sum(inputdimensions)))


@op("CategoryMapper", "LabelEncoder")
def category_mapper(x: Tensor) -> Tensor:
    return pointwise(x, x.dtype and ("int64" if x.dtype == "string" else "string"))


@op("LabelEncoder", since=2)
def label_encoder(
    x: Tensor,
    *,
    values_floats: Floats = (),
    values_int64s: Ints = (),
    values_strings: Strings = (),
    values_tensor: Tensor | None = None,
) -> Tensor:
    lists = {"float32": values_floats, "int64": values_int64s, "string": values_strings}
    listed = next((dtype for dtype, values in lists.items() if values), None)
    return pointwise(x, listed or (values_tensor.dtype if values_tensor else None))


@op("OneHotEncoder")
def one_hot_encoder(x: Tensor, *, cats_int64s: Ints = (), cats_strings: Strings = ()) -> Tensor:
    independent(x.shape)
    return Tensor("float32", (*x.shape, len(cats_int64s or cats_strings)))


@op("LinearClassifier")
def linear_classifier(
    x: Tensor,
    *,
    coefficients: Floats,
    intercepts: Floats = (),
    classlabels_ints: Ints = (),
    classlabels_strings: Strings = (),
) -> list[Tensor]:
    samples, features = _table(x)
    _require_coefficients(features, len(intercepts), coefficients)
    labels = len(classlabels_strings or classlabels_ints)
    # One row of coefficients for two labels gives a score for each.
    scores = labels if not intercepts or (len(intercepts), labels) == (1, 2) else len(intercepts)
    return _classified(samples, scores, classlabels_strings)


@op("LinearRegressor")
def linear_regressor(x: Tensor, *, coefficients: Floats = (), targets: int = 1) -> Tensor:
    samples, features = _table(x)
    _require_coefficients(features, targets, coefficients)
    return Tensor("float32", (samples, targets))


@op("SVMClassifier")
def svm_classifier(
    x: Tensor,
    *,
    classlabels_ints: Ints = (),
    classlabels_strings: Strings = (),
    coefficients: Floats = (),
    prob_a: Floats = (),
    support_vectors: Floats = (),
    vectors_per_class: Ints = (),
) -> list[Tensor]:
    samples, features = _table(x)
    scores = classes = len(classlabels_strings or classlabels_ints) or 1
    vectors = sum(vectors_per_class)
    fitted = len(support_vectors) // vectors if vectors else len(coefficients) // classes
    same(features, fitted, _FEATURES)
    if vectors and not prob_a:  # one score for each pair of classes
        scores = max(2, classes * (classes - 1) // 2)
        departs(scores, classes, "scoring each pair of classes")
    return _classified(samples, scores, classlabels_strings)


@op("SVMRegressor")
def svm_regressor(
    x: Tensor, *, coefficients: Floats = (), n_supports: int = 0, support_vectors: Floats = ()
) -> Tensor:
    samples, features = _table(x)
    fitted = len(support_vectors) // n_supports if n_supports > 0 else len(coefficients)
    same(features, fitted, _FEATURES)
    return Tensor("float32", (samples, 1))


def _samples_for_trees(x: Tensor, feature_ids: Ints, modes: Strings = ()) -> Size:
    """Nodes without a mode are branches."""
    samples, features = _table(x)
    if x.dims is not None and x.rank == 1:
        features = 1  # onnxruntime reads only the first element of a vector
    read = (
        at for at, mode in zip_longest(feature_ids, modes[: len(feature_ids)]) if mode != "LEAF"
    )
    last = max(read, default=-1)
    require(last < features, "reads feature {} of {}", last, features)
    return samples


@op("TreeEnsembleClassifier")
def tree_ensemble_classifier(
    x: Tensor,
    *,
    classlabels_int64s: Ints = (),
    classlabels_strings: Strings = (),
    nodes_featureids: Ints = (),
    nodes_modes: Strings = (),
) -> list[Tensor]:
    samples = _samples_for_trees(x, nodes_featureids, nodes_modes)
    return _classified(samples, len(classlabels_strings or classlabels_int64s), classlabels_strings)


@op("TreeEnsembleRegressor")
def tree_ensemble_regressor(
    x: Tensor,
    *,
    n_targets: int | None = None,
    nodes_featureids: Ints = (),
    nodes_modes: Strings = (),
) -> Tensor:
    samples = _samples_for_trees(x, nodes_featureids, nodes_modes)
    return Tensor("float32", (samples, n_targets or fail("lacks its attribute n_targets")))


@op("TreeEnsemble")
def tree_ensemble(x: Tensor, *, nodes_featureids: Ints, n_targets: int | None = None) -> Tensor:
    samples = _samples_for_trees(x, nodes_featureids)
    return x.reshaped(samples, n_targets or fail("lacks its attribute n_targets"))
