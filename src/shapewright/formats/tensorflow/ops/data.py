"""Where data comes from: datasets, iterators, optionals, files and Python functions."""

from __future__ import annotations

import re

from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.handles import handle_to, require_fit, scalars, some_tensor
from shapewright.formats.tensorflow.signatures import operator_names
from shapewright.graph.scope import UnknowableError, require, unknown
from shapewright.graph.tensor import Maybe, Pattern, Tensor

_OPEN = "the dataset leaves it open"
_DATASET = re.compile(r"(?!Reduce).*Dataset(Reader|V\d)?")
_READERS = ("FixedLengthRecord", "Identity", "TFRecord", "TextLine", "WholeFile")


@op("IteratorGetNext", "IteratorGetNextSync", "MultiDeviceIteratorGetNextFromShard")
@op("DatasetToSingleElement", "ReduceDataset", "GetElementAtIndex")
def element(*inputs: Tensor, output_shapes: tuple[Pattern, ...]) -> list[Tensor]:
    """The runtime holds each element to the declared shapes."""
    return [some_tensor(pattern, _OPEN) for pattern in output_shapes]


@op("MapDefun")
def map_rows(first: Tensor, *others: Tensor, output_shapes: tuple[Pattern, ...]) -> list[Tensor]:
    rows = first.shape[first.axis(0)]
    return [some_tensor(shape, "its function leaves it open", (rows,)) for shape in output_shapes]


@op("OptionalFromValue")
def optional_of(*components: Tensor) -> Tensor:
    """The gradient of a branch gets each of the branch's tensors in an optional of its own."""
    return Tensor(None, (), held=Maybe(1, components[0]) if len(components) == 1 else None)


@op("OptionalNone")
def empty_optional() -> Tensor:
    return Tensor(None, (), held=Maybe(0, Tensor()))


@op("OptionalGetValue")
def optional_value(
    optional: Tensor, *, output_types: tuple[str, ...], output_shapes: tuple[Pattern, ...]
) -> list[Tensor]:
    # After a branch, an optional of unknown contents stands for its own value, as a variant.
    value = optional.held.value if isinstance(optional.held, Maybe) else Tensor()
    if value.dims is None or value.dtype == "variant" or output_types != (value.dtype,):
        return element(output_shapes=output_shapes)
    for pattern in output_shapes:
        require_fit(value, pattern)
    return [value]


@op("LMDBReader", *(f"{kind}Reader{version}" for kind in _READERS for version in ("", "V2")))
def reader() -> Tensor:
    return handle_to()


@op("ReaderReadUpTo", "ReaderReadUpToV2")
def read_up_to(source: Tensor, files: Tensor, count: Tensor) -> list[Tensor]:
    most = count.scalar(0)
    require(most >= 0, "reads {} records", most)
    return [Tensor(None, (unknown("a file may end early", high=most),))] * 2


@op("RecordInput")
def record_batch(*, batch_size: int) -> Tensor:
    return Tensor(None, (batch_size,))


@op("MatchingFiles")
def matching_files(patterns: Tensor) -> Tensor:
    return Tensor(None, (unknown("it counts files"),))


@op("SerializeIterator")
def iterator_state(iterator: Tensor) -> Tensor:
    return Tensor(None, (unknown("it counts the parts of an iterator's state"),))


@op("ImmutableConst", "InfeedDequeue", "OutfeedDequeue", "OutfeedDequeueV2")
def declared_tensor(*device: Tensor, shape: Pattern = None) -> Tensor:
    return some_tensor(shape, "it is left open")


@op("InfeedDequeueTuple", "OutfeedDequeueTuple", "OutfeedDequeueTupleV2")
def declared_tensors(*device: Tensor, shapes: tuple[Pattern, ...]) -> list[Tensor]:
    return [declared_tensor(shape=shape) for shape in shapes]


@op("PyFunc", "PyFuncStateless", "EagerPyFunc")
def python_function(*arguments: Tensor, output_count: int) -> list[Tensor]:
    if output_count:
        raise UnknowableError("it calls a Python function, which the file does not hold")
    return []


@op("ParseTensor", "UncompressElement", "GetSessionTensor")
def stored_tensor(stored: Tensor) -> Tensor:
    raise UnknowableError("its shape is a part of its data")


op(*filter(_DATASET.fullmatch, operator_names()))(scalars)
op("DatasetCardinality", "ExperimentalDatasetCardinality", "DatasetFingerprint")(scalars)
op("DatasetFromGraph", "DatasetToGraph", "DatasetToGraphV2", "GetOptions", "WindowOp")(scalars)
op("WrapDatasetVariant", "UnwrapDatasetVariant", "CompressElement", "SerializeTensor")(scalars)
op("Iterator", "IteratorV2", "OneShotIterator", "MultiDeviceIterator")(scalars)
op("AnonymousIterator", "AnonymousIteratorV2", "AnonymousIteratorV3")(scalars)
op("AnonymousMultiDeviceIterator", "AnonymousMultiDeviceIteratorV3")(scalars)
op("IteratorToStringHandle", "IteratorFromStringHandle", "IteratorFromStringHandleV2")(scalars)
op("MultiDeviceIteratorToStringHandle", "MultiDeviceIteratorFromStringHandle")(scalars)
op("IteratorGetDevice", "ExperimentalIteratorGetDevice", "IteratorGetModelProto")(scalars)
op("MultiDeviceIteratorInit", "IteratorGetNextAsOptional", "OptionalHasValue")(scalars)
op("AnonymousMemoryCache", "AnonymousSeedGenerator", "AnonymousRandomSeedGenerator")(scalars)
op("DummyMemoryCache", "DummySeedGenerator", "DummyIterationCounter")(scalars)
op("StatsAggregatorHandle", "StatsAggregatorHandleV2", "StatsAggregatorSummary")(scalars)
op("ExperimentalStatsAggregatorHandle", "ExperimentalStatsAggregatorSummary")(scalars)
op("ThreadPoolHandle", "ExperimentalThreadPoolHandle")(scalars)
op("ReaderRead", "ReaderReadV2", "ReaderSerializeState", "ReaderSerializeStateV2")(scalars)
op("ReaderNumRecordsProduced", "ReaderNumRecordsProducedV2", "ReadFile")(scalars)
op("ReaderNumWorkUnitsCompleted", "ReaderNumWorkUnitsCompletedV2")(scalars)
op("GetSessionHandle", "GetSessionHandleV2", "DeviceIndex", "ComputeBatchSize")(scalars)
