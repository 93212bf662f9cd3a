"""Fused recurrent cells."""

from support.tflite_cases.making import AB, ABC, case
from support.tflite_models import State, floats, weights

CELL = weights(4, 3), weights(4, 4), weights(4), State((2, 4))
GATES = (
    *[weights(4, 3)] * 4,
    *[weights(4, 5)] * 4,
    *[None] * 3,
    *[weights(4)] * 4,
    weights(5, 4),
    None,
)
MEMORY = State((2, 5)), State((2, 4))
case("RNN", AB, *CELL, options="RNN")
case("LSTM", AB, *GATES, *MEMORY, options="LSTM")
case("SVDF", AB, weights(4, 3), weights(4, 5), None, State((2, 20)), options="SVDF", rank=2)
case(
    "LSTM",
    *(AB, floats("c", 2), weights(8, 5), weights(8), floats("c", 2)),
    gives="float32 " * 4,
    options="LSTM",
    kernel_type=1,
    fused_activation_function=4,
)
for is_set in (False, True):
    ORDER = {"time_major": is_set}
    BOTH = {**ORDER, "merge_outputs": is_set, "gives": "float32 " * (2 - is_set)}
    case("UNIDIRECTIONAL_SEQUENCE_RNN", ABC, *CELL, options="SequenceRNN", **ORDER)
    case(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        *(ABC, *GATES, *MEMORY),
        options="UnidirectionalSequenceLSTM",
        **ORDER,
    )
    case(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        *(ABC, *CELL, *CELL, None, None, None),
        options="BidirectionalSequenceRNN",
        **BOTH,
    )
    case(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        *(ABC, *GATES, *GATES, *MEMORY, *MEMORY, *[None] * 9),
        options="BidirectionalSequenceLSTM",
        **BOTH,
    )
