"""Every model that is judged."""

from dataclasses import replace

from accuracy.cases import BATCH, Case, Export, Format, HubFile, Input, Span, WheelFile

_LENGTH = {"length": Span(9, 16, 27, 44)}
_AREA = {"height": Span(64, 96, 160, 192), "width": Span(96, 128, 192, 224)}
_SAMPLES = {"samples": Span(900, 1600, 2700, 4100)}

_IDS = Input("ids", (BATCH, "length"), "int64", range(3, 90))
_TEXT = (_IDS,), _LENGTH
_MASKED_TEXT = (_IDS, Input("mask", (BATCH, "length"), "int64", range(2))), _LENGTH
_CACHE = [Input(name, (BATCH, 2, "past", 8)) for name in ("key0", "value0", "key1", "value1")]
_IMAGE = (Input("image", (BATCH, 3, "height", "width")),), _AREA
_AUDIO = (Input("audio", (BATCH, "samples")),), _SAMPLES
_TORCH = {
    "roberta": _MASKED_TEXT,
    "mpnet": _MASKED_TEXT,
    "modernbert": _TEXT,
    "mistral": _TEXT,
    "bloom": _TEXT,
    "qwen3": ((_IDS, *_CACHE), {"length": Span(3, 5, 7, 10), "past": Span(6, 12, 19, 30)}),
    "resnet": _IMAGE,
    "mobilevit": _IMAGE,
    "dinov2": _IMAGE,
    "pvt_v2": _IMAGE,
    "swinv2": _IMAGE,
    "glpn": _IMAGE,
    "wavlm": _AUDIO,
}

_KERAS_TEXT = (_IDS._replace(dtype="int32"),), _LENGTH
_KERAS_IMAGE = (Input("image", (BATCH, "height", "width", 3)),), _AREA
_KERAS = {
    "mobilenet_v3": _KERAS_IMAGE,
    "efficientnet_v2": _KERAS_IMAGE,
    "inception_v3": _KERAS_IMAGE,
    "xception": _KERAS_IMAGE,
    "unet": _KERAS_IMAGE,
    "retinanet": _KERAS_IMAGE,
    "espcn": _KERAS_IMAGE,
    "encoder": _KERAS_TEXT,
    "decoder": _KERAS_TEXT,
    "bilstm": _KERAS_TEXT,
    "wavenet": _AUDIO,
    "jasper": _AUDIO,
}
_FIXED_IN_TFLITE = ("decoder", "bilstm")  # With a free length, the converter refuses them.


def _keras_case(name: str, form: Format) -> Case:
    case = Case(name, form, Export("keras", name), *_KERAS[name])
    is_fixed = form == "TFLite" and name in _FIXED_IN_TFLITE
    return replace(case, variants=("fixed", "second")) if is_fixed else case


_TOKENS = Input("input_ids", (BATCH, "length"), "int64", range(1, 100))
_PITCH = "basic-pitch==0.4.0", "basic_pitch/saved_models/icassp_2022/nmp"
_PITCH_AUDIO = Input("serving_default_input_2:0", (BATCH, 43844, 1))
_PUBLISHED_FREE = [
    Case(
        "minilm",
        "ONNX",
        HubFile(
            "Xenova/all-MiniLM-L6-v2",
            "751bff37182d3f1213fa05d7196b954e230abad9",
            "onnx/model_quantized.onnx",
        ),
        (
            _TOKENS,
            _TOKENS._replace(name="attention_mask", values=range(2)),
            _TOKENS._replace(name="token_type_ids", values=range(2)),
        ),
        {"length": Span(9, 16, 27, 513)},
        draws=4,
    ),
    Case(
        "piper",
        "ONNX",
        HubFile(
            "rhasspy/piper-voices",
            "787e2bde51f316fdd6727dbe37b765f37c766413",
            "en/en_US/john/medium/en_US-john-medium.onnx",
        ),
        (
            _TOKENS._replace(name="input"),
            Input("input_lengths", (BATCH,), "int64", range(3, 16)),
            Input("scales", (3,), values=(0.667, 1.0, 0.8)),
        ),
        {"length": Span(3, 7, 10, 15)},
        draws=2,
    ),
    Case(
        "kokoro",
        "ONNX",
        HubFile(
            "onnx-community/Kokoro-82M-v1.0-ONNX",
            "1939ad2a8e416c0acfeecc08a694d14ef25f2231",
            "onnx/model_quantized.onnx",
        ),
        (
            _TOKENS._replace(dims=(1, "length")),
            Input("style", (1, 256)),
            Input("speed", (1,), values=range(3, 7)),
        ),
        {"length": Span(3, 4, 6, 7)},
        draws=0,
    ),
    Case(
        "silero_vad",
        "ONNX",
        WheelFile("silero-vad==6.2.0", "silero_vad/data/silero_vad_half.onnx"),
        (Input("input", (BATCH, "samples")), Input("state", (2, BATCH, 128))),
        {"samples": Span(320, 512, 544, 576)},
    ),
    Case("basic_pitch", "ONNX", WheelFile(_PITCH[0], _PITCH[1] + ".onnx"), (_PITCH_AUDIO,), {}),
    Case(
        "basic_pitch",
        "TensorFlow",
        WheelFile(*_PITCH),
        (_PITCH_AUDIO._replace(name="input_2"),),
        {},
    ),
    Case("basic_pitch", "TFLite", WheelFile(_PITCH[0], _PITCH[1] + ".tflite"), (_PITCH_AUDIO,), {}),
]
_MEDIAPIPE = {
    "face_landmark/face_landmark": 192,
    "hand_landmark/hand_landmark_lite": 224,
    "iris_landmark/iris_landmark": 64,
    "palm_detection/palm_detection_lite": 192,
    "pose_detection/pose_detection": 224,
}

CASES = [
    *(
        Case(f"{name}-{exporter}", "ONNX", Export(exporter, name), inputs, spans)
        for name, (inputs, spans) in _TORCH.items()
        for exporter in ("torchscript", "dynamo")
    ),
    *(_keras_case(name, form) for name in _KERAS for form in ("TensorFlow", "TFLite")),
    *(replace(case, variants=("free",)) for case in _PUBLISHED_FREE),
    *(
        Case(
            path.partition("/")[0],
            "TFLite",
            WheelFile("mediapipe==0.10.21", f"mediapipe/modules/{path}.tflite"),
            (Input("input_1", (BATCH, side, side, 3)),),
            {},
            variants=("fixed",),
        )
        for path, side in _MEDIAPIPE.items()
    ),
]
