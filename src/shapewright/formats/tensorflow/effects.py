"""Which of TensorFlow's operators may reach outside the process, by their definitions.

A stateful operator is refused unless it is listed as harmless. TensorFlow's flag misses some with
effects, so those are listed too.
"""

from __future__ import annotations

import re
from collections.abc import Callable

WRITES = "would write a file"
CONNECTS = "would open a connection"
_RUNS_CODE = "would run code from outside the graph"
_UNKNOWN = "may act outside this process"

# The first pattern that matches a whole name wins.
_EFFECTS = {
    r"WriteFile|Save(V2|Slices)?|MergeV2Checkpoints|DumpTensor|CalibrationStatisticsSaver"
    r"|SaveDataset.*|SnapshotDataset(V2)?|.*DatasetToTFRecord|Write\w*Summary|ImportEvent"
    r"|CreateSummary\w+Writer|StoreMinibatchStatisticsInFdo": WRITES,
    r"DataServiceDataset.*|RegisterDataset.*|DistributedSave|Rpc.*|TryRpc|RemoteCall"
    r"|_?(Host)?(Send|Recv)|Collective.*|_?Nccl.*|DTensor.*|WorkerHeartbeat": CONNECTS,
    r"(Eager)?PyFunc.*|XlaCustomCall.*|MlirPassthroughOp|DatasetFromGraph": _RUNS_CODE,
    r"Abort": "would end this process",
    # They read paths out of files, where no check sees them.
    r"Snapshot\w+|TPUPartitionedCall": _UNKNOWN,
}

# What they keep, they keep in memory.
_HARMLESS = (
    # control flow and calls, whose functions are checked by themselves
    r"_?(If|While)|Case|StatefulPartitionedCall|Xla(If|While|CallModule|Launch)|DeviceIndex",
    r"_(Device)?(Arg|Retval)",
    # variables and optimisers
    r"Variable(V2|Shape)?|TemporaryVariable|_?VarHandles?Op|VarIsInitializedOp|DisableCopyOnRead",
    r"_?ReadVariables?Op|Assign(Add|Sub)?VariableOp|DestroyResourceOp|Mutex(V2|Lock)",
    r"Resource((Sparse)?Apply|Scatter|Gather|Accumulator)\w*|ConsumeMutexLock",
    r"Resource(CountUpTo|StridedSliceAssign)|(Resource|Sparse)?ConditionalAccumulator",
    # random numbers
    r"Random(Uniform|StandardNormal|Gamma|Poisson|Shuffle|Crop|Dataset)\w*|Multinomial|Rng\w*Skip",
    r"(Parameterized)?TruncatedNormal|Stateful(Uniform|\w+Normal|RandomBinomial)\w*",
    r"\w+CandidateSampler|SampleDistortedBoundingBox(V2)?|NonDeterministicInts",
    r"StatelessRandomGet\w+|(Anonymous|Delete|Dummy)\w*(SeedGenerator|MemoryCache)",
    # containers
    r"TensorArray\w*|Stack(Push|Pop|Close)?(V2)?|Barrier|Add(Many)?SparseToTensorsMap",
    r"TakeManySparseFromTensorsMap|(GetSession|DeleteSession)(Handle|Tensor)(V2)?",
    r"(Anonymous)?(Mutable)?(Dense)?HashTable(OfTensors)?(V2)?|LookupTable\w+",
    r"InitializeTable(V2|FromDataset)|(Padding)?FIFOQueue(V2)?|PriorityQueue(V2)?|FakeQueue",
    r"Queue\w+V2|Stage(Peek|Size|Clear)?|Unstage",
    r"(Ordered)?Map(Stage|Unstage|UnstageNoKey|Peek|Size|IncompleteSize|Clear)",
    # datasets in memory
    r"(Tensor|TensorSlice|SparseTensorSlice|Range|List|Generator|Reduce|GlobalShuffle)Dataset",
    r"Shuffle(AndRepeat)?DatasetV\d|(Experimental)?(GroupByReducer|Random|ThreadPool)Dataset",
    r"(Experimental)?(ThreadPoolHandle|IteratorGetDevice|StatsAggregator(Handle|Summary)\w*)",
    r"(Anonymous|Make|Delete|OneShot|Serialize)?(MultiDevice)?Iterator\w*|DatasetToSingleElement",
    r"DummyIterationCounter|(Experimental)?SetStatsAggregatorDataset",
    # readers, which open nothing until they are read from
    r"(Identity|TextLine|WholeFile|TFRecord|FixedLengthRecord)Reader(V2)?",
    r"Reader(Num\w+|Reset|SerializeState)V2",
    # computations
    r"CudnnRNN\w*|(Is)?BoostedTrees\w+|Assert|CheckNumerics(V2)?|Print|Timestamp|Empty|DeepCopy",
    r"GuaranteeConst|SyncDevice|NegTrain|XlaDequantize|_ParallelConcatStart",
)

# Each reads from a path, which may be that of a remote file system: the inputs that hold it.
PATH_INPUTS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("ReadFile", "MatchingFiles", "Restore", "RestoreSlice", "RestoreV2"), (0,)),
    **dict.fromkeys(("InitializeTableFromTextFile", "InitializeTableFromTextFileV2"), (1,)),
    **dict.fromkeys(("TextLineDataset", "TFRecordDataset", "TFRecordDatasetV2"), (0,)),
    **dict.fromkeys(("FixedLengthRecordDataset", "FixedLengthRecordDatasetV2"), (0,)),
    **dict.fromkeys(("CSVDataset", "CSVDatasetV2", "ExperimentalCSVDataset"), (0,)),
    **dict.fromkeys(("MatchingFilesDataset", "ExperimentalMatchingFilesDataset"), (0,)),
    # These get their paths from a queue.
    **dict.fromkeys(("ReaderRead", "ReaderReadV2", "ReaderReadUpTo", "ReaderReadUpToV2"), (1,)),
    **dict.fromkeys(("ReaderRestoreState", "ReaderRestoreStateV2"), (1,)),
    "LoadAndRemapMatrix": (0,),
    "GenerateVocabRemapping": (0, 1),
}
PATH_ATTRIBUTES = {
    **dict.fromkeys(("DecodeProtoV2", "EncodeProto"), "descriptor_source"),
    "ImmutableConst": "memory_region_name",
    "RecordInput": "file_pattern",
    "Skipgram": "filename",
}
# Each is harmless while this attribute, which lists files and servers, is empty.
URL_ATTRIBUTES = {
    **dict.fromkeys(("DebugIdentity", "DebugIdentityV2", "DebugIdentityV3"), "debug_urls"),
    **dict.fromkeys(("DebugNanCount", "DebugNumericSummary"), "debug_urls"),
}
CACHES = ("CacheDataset", "CacheDatasetV2")  # in memory if their second input is ""
PRINT = "PrintV2"  # to a log, a standard stream, or `file://`
CONDITIONAL = {*PATH_INPUTS, *PATH_ATTRIBUTES, *URL_ATTRIBUTES, *CACHES, PRINT}


def effect_of(op: str, is_stateful: Callable[[str], bool]) -> str | None:
    """Why no node of this operator is run. For those in CONDITIONAL, the node decides."""
    for pattern, effect in _EFFECTS.items():
        if re.fullmatch(pattern, op):
            return effect
    if op in CONDITIONAL or not is_stateful(op) or re.fullmatch("|".join(_HARMLESS), op):
        return None
    return _UNKNOWN


def is_remote(path: bytes) -> bool:
    """Whether it has a scheme, such as `gs://`, other than those of local files and of bytes."""
    return not path.startswith((b"file://", b"bytes://")) and b"://" in path
