"""Holds shapewright and its peers against the real runtimes. See docs/benchmarks.md."""

import os
import sys

# Several of the libraries report their use over the network unless they are told not to.
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

# TensorFlow turns oneDNN on for some processors, and an empty convolution then has another shape.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

# The models are so small that more threads only cost time.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "KERAS_BACKEND": "tensorflow"}
