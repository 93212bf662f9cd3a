"""Strings and Unicode. A string is one element, so its length is always data."""

from __future__ import annotations

from functools import reduce

from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.handles import scalars
from shapewright.formats.tensorflow.ops.math import bits_of
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import divide_exactly, require, same, unknown
from shapewright.graph.tensor import Shape, Tensor, vector
from shapewright.rules import reducing
from shapewright.rules.elementwise import broadcast_in_parallel, pointwise
from shapewright.rules.generating import as_count

_TEXT = "it depends on the text"


@op("AsString", "StringToNumber", "StringLength", "StringLower", "StringUpper", "StringStrip")
@op("StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong")
@op("RegexReplace", "StaticRegexReplace", "RegexFullMatch", "StaticRegexFullMatch")
@op("EncodeBase64", "DecodeBase64", "DecodeCompressed", "DecodeJSONExample")
@op("UnicodeScript", "UnicodeTranscode")
def each_string(x: Tensor, *patterns: Tensor) -> Tensor:
    return pointwise(x, None)


def _equal_shapes(a: Shape, b: Shape) -> Shape:
    require(len(a) == len(b), "joins ranks {} and {}", len(a), len(b))
    return tuple(same(*pair, "joins sizes of {} and {}") for pair in zip(a, b, strict=True))


@op("StringJoin")
def join(*parts: Tensor) -> Tensor:
    """A scalar goes with any shape, and nothing else broadcasts."""
    shapes = [part.dims for part in parts if part.dims]
    if not shapes:
        return Tensor(None, () if all(part.dims == () for part in parts) else None)
    shape = reduce(_equal_shapes, shapes)
    for column in zip(*shapes, strict=True):
        along(*column)
    return Tensor(None, shape)


@op("ReduceJoin")
def join_along(x: Tensor, axes: Tensor, *, keep_dims: bool) -> Tensor:
    if axes.size == 0:
        return pointwise(x)
    if not axes.is_constant:
        return reducing.reduce_unknown_axes(x, axes.size, keep_dims)
    return reducing.reduce_axes(x, axes.ints(), keep_dims)


@op("UnsortedSegmentJoin")
def join_segments(x: Tensor, ids: Tensor, count: Tensor) -> Tensor:
    return x.reshaped(as_count(count), *x.shape[ids.rank :])


@op("Substr")
def substring(x: Tensor, start: Tensor, length: Tensor) -> Tensor:
    if start.dims == ():
        return pointwise(x)
    return x.reshaped(*broadcast_in_parallel(x.shape, start.shape, length.shape))


@op("StringSplit", "StringSplitV2")
def split(x: Tensor, separator: Tensor) -> list[Tensor]:
    (batch,) = x.unpack(1)
    count = unknown("it counts the words")
    longest = unknown("it counts the words of the longest string", high=count)
    return [Tensor(None, (count, 2)), Tensor(None, (count,)), vector([batch, longest])]


@op("StringNGrams")
def ngrams(words: Tensor, splits: Tensor) -> list[Tensor]:
    return [Tensor(None, (unknown("it counts the n-grams"),)), splits.alike()]


@op("UnicodeDecode", "UnicodeDecodeWithOffsets")
def decode_unicode(x: Tensor) -> list[Tensor]:
    rows = unknown("the rank of an input is not known") if x.dims is None else x.size
    characters = Tensor(None, (unknown("it counts the characters"),))
    return [Tensor(None, (rows + 1,)), characters, characters]


@op("UnicodeEncode")
def encode_unicode(characters: Tensor, splits: Tensor) -> Tensor:
    (count,) = splits.unpack(1)
    require(count >= 1, "has no row splits")
    return Tensor(None, (count - 1,))


@op("DecodeRaw")
def decode_raw(x: Tensor) -> Tensor:
    return Tensor(None, (*x.shape, unknown(_TEXT)))


@op("DecodePaddedRaw")
def decode_padded(x: Tensor, length: Tensor, *, out_type: str) -> Tensor:
    size = length.scalar(1)
    require(size >= 1, "pads to {} bytes", size)
    independent(x.shape)
    return Tensor(None, (*x.shape, divide_exactly(size, bits_of(out_type) // 8)))


@op("Fingerprint")
def fingerprint(x: Tensor, method: Tensor) -> Tensor:
    batch = x.shape[x.axis(0)]
    independent([batch])
    return Tensor(None, (batch, 8))


@op("SdcaFprint")
def wide_fingerprint(x: Tensor) -> Tensor:
    return Tensor(None, (*x.unpack(1), 2))


op("StringFormat")(scalars)
