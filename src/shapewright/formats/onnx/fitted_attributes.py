"""Checks that the attributes of a fitted model agree with each other, as onnxruntime does at load.

These are the operators of ai.onnx.ml, and TfIdfVectorizer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import pairwise
from math import prod
from typing import Any, TypeAlias

from shapewright.graph.tensor import Tensor

Problems: TypeAlias = Iterator[str]

_TRANSFORMS = ("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT", *range(5))
_CHOICES: dict[str, tuple[int | str, ...]] = {
    "aggregate_function": ("AVERAGE", "SUM", "MIN", "MAX", *range(4)),
    "kernel_type": ("LINEAR", "POLY", "RBF", "SIGMOID"),
    "mode": ("TF", "IDF", "TFIDF"),
    "norm": ("MAX", "L1", "L2"),
    "post_transform": _TRANSFORMS,
}
_TESTS = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER")
_NODE_MODES = {"LEAF", *(f"BRANCH_{test}" for test in _TESTS)}


class _Attributes(dict[str, Any]):
    """One that is left out is an empty list."""

    def __missing__(self, name: str) -> tuple[()]:
        return ()

    def count(self, name: str) -> int:
        value = self[name] or self[f"{name}_as_tensor"]
        return prod(value.fixed_shape) if isinstance(value, Tensor) else len(value)

    def given(self, *names: str) -> Problems:
        """At least one of them."""
        if not any(map(self.count, names)):
            yield f"lacks its attribute {' or '.join(names)}"

    def as_long(self, first: str, *others: str) -> Problems:
        for name in others:
            if self.count(name) != self.count(first):
                yield f"has {self.count(name)} {name} for {self.count(first)} {first}"

    def at_least(self, name: str, count: int) -> Problems:
        if self.count(name) < count:
            yield f"has {self.count(name)} {name}, and needs {count}"

    def in_rows(self, name: str, rows: int) -> Problems:
        if rows and self.count(name) % rows:
            yield f"cannot divide {self.count(name)} {name} into {rows} rows"


def fitted_problem(op: str, attributes: Mapping[str, Any], input_count: int) -> str | None:
    own = _Attributes(attributes, input_count=input_count)
    for name, choices in _CHOICES.items():
        if name in own and own[name] not in choices:
            return f"has an unknown {name} {own[name]!r}"
    check = _CHECKS.get(op.rpartition(".")[2])
    return next(check(own), None) if check else None


def _within(name: str, numbers: Iterable[int], end: float = float("inf")) -> Problems:
    return (f"has {n} in its {name}, which is out of range" for n in numbers if not 0 <= n < end)


def _scaler(a: _Attributes) -> Problems:
    yield from a.given("scale")
    yield from a.as_long("scale", "offset")


def _one_of(*names: str) -> Callable[[_Attributes], Problems]:
    def check(a: _Attributes) -> Problems:
        yield from a.given(*names)
        if all(map(a.count, names)):
            yield f"has both {' and '.join(names)}"

    return check


def _feature_vectorizer(a: _Attributes) -> Problems:
    if a.count("inputdimensions") != a["input_count"]:
        yield f"has {a.count('inputdimensions')} inputdimensions for {a['input_count']} inputs"
    yield from _within("inputdimensions", a["inputdimensions"])


def _category_mapper(a: _Attributes) -> Problems:
    yield from a.given("cats_int64s")
    yield from a.as_long("cats_int64s", "cats_strings")


def _label_encoder(a: _Attributes) -> Problems:
    if a["opset"] < 2:
        yield from a.given("classes_strings")
        return
    keys, values = ([n for n in a if n.startswith(side)] for side in ("keys_", "values_"))
    if len(keys) != 1 or len(values) != 1:
        yield "needs one list of keys and one of values"
    else:
        yield from a.as_long(*keys, *values)


def _linear_classifier(a: _Attributes) -> Problems:
    yield from a.given("intercepts")
    rows = a.count("intercepts")
    labels = "classlabels_strings" if a["classlabels_strings"] else "classlabels_ints"
    yield from a.in_rows("coefficients", rows)
    if rows > 1:
        yield from a.at_least(labels, rows)
    elif a.count(labels) not in (0, 2):
        yield f"has {a.count(labels)} {labels} for one row of coefficients, and needs 2"


def _linear_regressor(a: _Attributes) -> Problems:
    if a.get("targets", 1) < 1:
        yield f"has {a['targets']} targets"


def _kernel(a: _Attributes) -> Problems:
    yield from a.given("rho")
    yield from a.given("coefficients")
    if "kernel_params" not in a:
        yield from a.given("kernel_params")
    elif a.count("kernel_params") not in (0, 3):
        yield f"has {a.count('kernel_params')} kernel_params, and needs 3"


def _svm_classifier(a: _Attributes) -> Problems:
    yield from _kernel(a)
    yield from a.given("classlabels_ints", "classlabels_strings")
    yield from a.as_long("prob_a", "prob_b")
    yield from _within("vectors_per_class", a["vectors_per_class"])
    if vectors := sum(a["vectors_per_class"]):
        labels = "classlabels_strings" if a["classlabels_strings"] else "classlabels_ints"
        classes = a.count(labels)
        yield from a.as_long(labels, "vectors_per_class")
        yield from a.in_rows("support_vectors", vectors)
        yield from a.at_least("coefficients", vectors * (classes - 1))
        yield from a.at_least("rho", classes * (classes - 1) // 2)


def _svm_regressor(a: _Attributes) -> Problems:
    yield from _kernel(a)
    if (vectors := a.get("n_supports", 0)) > 0:
        yield from a.in_rows("support_vectors", vectors)
        yield from a.at_least("coefficients", vectors)


def _trees(leaf: str, a: _Attributes) -> Problems:
    """`leaf` starts the names of the lists that give the leaves their weights."""
    labels = a.count("classlabels_strings") or a.count("classlabels_int64s")
    scores = a.get("n_targets", labels)
    if leaf == "class":
        yield from a.given("classlabels_int64s", "classlabels_strings")
    lists = "treeids", "featureids", "modes", "values", "truenodeids", "falsenodeids"
    yield from a.as_long("nodes_nodeids", *(f"nodes_{name}" for name in lists))
    yield from a.as_long(f"{leaf}_ids", f"{leaf}_treeids", f"{leaf}_nodeids", f"{leaf}_weights")
    yield from _within(f"{leaf}_ids", a[f"{leaf}_ids"], scores)
    if a.count("base_values") not in ((0, 1, 2) if 0 < labels <= 2 else (0, scores)):
        yield f"has {a.count('base_values')} base_values for {scores} scores"
    yield from (f"has an unknown node mode {mode!r}" for mode in {*a["nodes_modes"]} - _NODE_MODES)
    nodes = {*zip(a["nodes_treeids"], a["nodes_nodeids"], strict=True)}
    if len(nodes) < a.count("nodes_nodeids"):
        yield "has two nodes with one id in a tree"
    lists = "modes", "featureids", "treeids", "nodeids", "truenodeids", "falsenodeids"
    rows = zip(*(a[f"nodes_{name}"] for name in lists), strict=True)
    targets = {*zip(a[f"{leaf}_treeids"], a[f"{leaf}_nodeids"], strict=True)}
    for mode, feature, tree, node, true, false in rows:
        if mode != "LEAF":
            targets.update(((tree, true), (tree, false)))
            if feature < 0 or node in (true, false):
                yield f"has a broken branch, node {node} of tree {tree}"
    for tree, node in sorted(targets - nodes):
        yield f"refers to node {node} of tree {tree}, which it lacks"


def _tree_ensemble(a: _Attributes) -> Problems:
    lists = "modes", "splits", "truenodeids", "trueleafs", "falsenodeids", "falseleafs"
    yield from a.as_long("nodes_featureids", *(f"nodes_{name}" for name in lists))
    yield from a.as_long("leaf_targetids", "leaf_weights")
    yield from _within("leaf_targetids", a["leaf_targetids"], a.get("n_targets", float("inf")))
    yield from _within("nodes_featureids", a["nodes_featureids"])
    for root in a["tree_roots"]:
        pending, reached = [root], set[int]()
        while pending:
            node = pending.pop()
            if node in reached or not 0 <= node < a.count("nodes_featureids"):
                yield f"has a broken link to node {node} in the tree at {root}"
                return
            reached.add(node)
            for side in ("true", "false"):
                child = a[name := f"nodes_{side}nodeids"][node]
                if a[f"nodes_{side}leafs"][node]:
                    yield from _within(name, [child], a.count("leaf_targetids"))
                else:
                    pending.append(child)


def _tf_idf(a: _Attributes) -> Problems:
    least, most, starts = a["min_gram_length"], a["max_gram_length"], a["ngram_counts"]
    yield from a.given("pool_int64s", "pool_strings")
    yield from _within("max_skip_count", [a["max_skip_count"]])
    if not 1 <= least <= most <= len(starts):
        yield f"takes grams of {least} to {most} items, and has those of up to {len(starts)}"
    if a["weights"]:
        yield from a.as_long("ngram_indexes", "weights")
    ends = pairwise((*starts, a.count("pool_strings") or a.count("pool_int64s")))
    for length, (start, end) in enumerate(ends, 1):
        if not 0 <= start <= end or (end - start) % length:
            yield f"cannot cut items {start} to {end} of its pool into grams of {length}"


_CHECKS: dict[str, Callable[[_Attributes], Problems]] = {
    "CategoryMapper": _category_mapper,
    "FeatureVectorizer": _feature_vectorizer,
    "Imputer": _one_of("imputed_value_floats", "imputed_value_int64s"),
    "LabelEncoder": _label_encoder,
    "LinearClassifier": _linear_classifier,
    "LinearRegressor": _linear_regressor,
    "OneHotEncoder": _one_of("cats_int64s", "cats_strings"),
    "SVMClassifier": _svm_classifier,
    "SVMRegressor": _svm_regressor,
    "Scaler": _scaler,
    "TfIdfVectorizer": _tf_idf,
    "TreeEnsemble": _tree_ensemble,
    "TreeEnsembleClassifier": partial(_trees, "class"),
    "TreeEnsembleRegressor": partial(_trees, "target"),
}
