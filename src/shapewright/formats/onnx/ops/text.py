"""Operators on strings and tokens."""

from __future__ import annotations

from shapewright.formats.onnx.ops import op
from shapewright.graph.axes import independent
from shapewright.graph.scope import require, same, unknown
from shapewright.graph.tensor import Tensor
from shapewright.rules.elementwise import elementwise, pointwise


@op("RegexFullMatch")
def regex_full_match(x: Tensor) -> Tensor:
    return pointwise(x, "bool")


@op("StringConcat")
def string_concat(a: Tensor, b: Tensor) -> Tensor:
    return elementwise(None, a, b)


@op("StringSplit")
def string_split(x: Tensor, *, maxsplit: int | None = None) -> list[Tensor]:
    # All strings are padded to the most parts, so no axis is independent.
    most = None if maxsplit is None or maxsplit < 0 else maxsplit + 1
    parts = 0 if 0 in x.shape else unknown("it counts the parts of a string", high=most)
    return [x.reshaped(*x.shape, parts), x.retyped("int64")]


@op("StringNormalizer")
def string_normalizer(x: Tensor, *, stopwords: tuple[str, ...] = ()) -> Tensor:
    require(x.rank in (1, 2), "needs an input of rank 1 or 2, not {}", x.rank)
    *rows, words = x.shape
    rows = [same(size, 1, "has {} rows, and takes only {}") for size in rows]
    require(words >= 1, "needs at least one word, not {}", words)
    # If every word is dropped, one empty string is left.
    return x.reshaped(*rows, unknown("it drops stop words", 1, words) if stopwords else words)


@op("TfIdfVectorizer")
def tf_idf_vectorizer(x: Tensor, *, ngram_indexes: tuple[int, ...]) -> Tensor:
    require(x.rank <= 2, "needs an input of rank 2 or less, not {}", x.rank)
    require(min(ngram_indexes, default=-1) >= 0, "needs n-gram indexes, none of them negative")
    rows = x.shape[:-1]
    for size in rows:
        require(size >= 1, "needs at least one row, not {}", size)
    independent(rows)
    return Tensor("float32", (*rows, max(ngram_indexes) + 1))
