"""Slices, gathers and scatters."""

from support.tflite_cases.making import AB, ABC, I32, ONE, ZERO, case, flags, whole
from support.tflite_models import floats, ints, weights

case("SLICE", AB, ints(1, 2), ints(2, -1))
for fields in (
    {},
    {"begin_mask": 1, "end_mask": 2},
    {"shrink_axis_mask": 1},
    {"ellipsis_mask": 1},
    {"new_axis_mask": 1},
):
    case(
        "STRIDED_SLICE", ABC, ints(1, -2), ints(4, 0), ints(2, -1), options="StridedSlice", **fields
    )
case("STRIDED_SLICE", AB, ints(1, 2), ints(2, 3), ints(1, 2), options="StridedSlice", offset=True)
case("GATHER", ABC, ints([0, 2]), options="Gather", axis=1)
case("GATHER", AB, whole("c", 2), options="Gather", axis=1, batch_dims=1)
case("GATHER_ND", ABC, ints([0, 2], [1, 1]))
case("SCATTER_ND", whole("a", 1), floats("b", 3), ints(4, 3))
case("SPARSE_TO_DENSE", whole("a"), ints(4), floats("b"), ZERO, options="SparseToDense")
case("DYNAMIC_UPDATE_SLICE", AB, floats(2, "c"), ints(0, 1))
case("ONE_HOT", whole("a", "b"), I32(4), ONE, ZERO, options="OneHot", axis=1)
case("WHERE", flags("a", "b"), gives="int64")
case("UNIQUE", floats("a"), gives="float32 int32", options="Unique")
case("TOPK_V2", AB, I32(3), gives="float32 int32")
case("SEGMENT_SUM", AB, ints(0, 0, 1))
for name in ("SUM", "PROD", "MAX", "MIN"):
    case(f"UNSORTED_SEGMENT_{name}", AB, ints(0, 2, 1), I32(4))
case("EMBEDDING_LOOKUP", whole("c"), AB)
case(
    "EMBEDDING_LOOKUP_SPARSE",
    *(whole("a"), whole("b", 2), ints(3, 2), floats("c"), weights(4, 5)),
    options="EmbeddingLookupSparse",
)
case("HASHTABLE_LOOKUP", whole("c"), ints(0, 1), AB, gives="float32 uint8")
BOXES = floats("a", 4), floats("b"), I32(3), ZERO, ZERO
case("NON_MAX_SUPPRESSION_V4", *BOXES, gives="int32 int32")
case("NON_MAX_SUPPRESSION_V5", *BOXES, ZERO, gives="int32 float32 int32")
