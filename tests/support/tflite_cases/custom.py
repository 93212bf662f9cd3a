"""The common custom operators."""

import struct

import numpy as np
from flatbuffers import flexbuffers

from support.tflite_cases.making import (
    AB,
    I32,
    case,
)
from support.tflite_models import floats

DETECTION = {"max_detections": 3, "max_classes_per_detection": 2, "num_classes": 2}
THRESHOLDS = {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
SCALES = {f"{name}_scale": 5.0 for name in "xyhw"}
case(
    "TFLite_Detection_PostProcess",
    *(floats("n", "a", 4), floats(1, "b", "c"), np.ones((5, 4), "float32")),
    gives="float32 " * 4,
    custom=flexbuffers.Dumps(DETECTION | THRESHOLDS | SCALES),
)
case("AudioSpectrogram", AB, custom=flexbuffers.Dumps({"window_size": 3, "stride": 2}))
BANK = {"upper_frequency_limit": 4000, "lower_frequency_limit": 20, "filterbank_channel_count": 8}
case(
    "Mfcc",
    *(floats("a", "b", 65), I32(16000)),
    custom=flexbuffers.Dumps(BANK | {"dct_coefficient_count": 4}),
)


def pool_options(padding, *sizes):
    """As MediaPipe stores them: a C struct."""
    return struct.pack(f"<{1 + len(sizes)}i", padding, *sizes).ljust(40, b"\0")
