"""What a target's name asks for."""

import os
from pathlib import Path

from shapewright.errors import ModelError, ReadError
from shapewright.files.sources import SAVED_MODEL_FILES
from shapewright.formats.protobuf.document import Encoding
from shapewright.formats.protobuf.roots import META_GRAPH, ONNX_MODEL, SAVED_MODEL

_TEXT = (".pbtxt", ".txtpb", ".textproto", ".textpb", ".prototxt", ".pbtext", ".txt", ".ascii")
_JSON = (".json", ".onnxjson")
_TFLITE = "a TFLite model"
_PROMISES = {
    ".onnx": ONNX_MODEL.kind,
    ".onnxjson": ONNX_MODEL.kind,
    ".meta": META_GRAPH.kind,
    **dict.fromkeys((".onnxtxt", ".onnxtext"), "ONNX's own text syntax"),
    **dict.fromkeys((".h5", ".hdf5", ".keras"), "a Keras model"),
    **dict.fromkeys((".pt", ".pth"), "a PyTorch file"),
    **dict.fromkeys((".safetensors", ".gguf", ".npy", ".npz"), "weights alone"),
    **dict.fromkeys((".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst"), "an archive"),
    **dict.fromkeys((".tflite", ".lite"), _TFLITE),
    ".ort": "an ORT format model",
}


def encoding_of(target: Path) -> Encoding:
    suffix = target.suffix.lower()
    return "text" if suffix in _TEXT else "json" if suffix in _JSON else "binary"


def promised_kind(target: str | os.PathLike[str]) -> str | None:
    """The root's full name, or the other format, that a file of this name should hold."""
    path = Path(target)
    if path.name in SAVED_MODEL_FILES:
        return SAVED_MODEL.kind
    if encoding_of(path) != "binary" and path.suffix.lower() not in _PROMISES:
        path = Path(path.stem)
    return _PROMISES.get(path.suffix.lower())


def check_page_name(name: str) -> None:
    _require_name(name)
    if promised_kind(name):
        raise ModelError(f"{name} is a model's name. Choose one such as report.html.")


def _require_name(name: str) -> None:
    if not name or "\0" in name:
        raise ReadError(f"{name!r} is not a file name. Give the path to write to.")


def check_name(name: str, kind: str) -> None:
    _require_name(name)
    promised = promised_kind(name)
    if promised not in (None, kind):
        extension = ".onnx" if kind == ONNX_MODEL.kind else ".pb"
        raise ModelError(
            f"The name {name} promises {promised}, but the model is {kind}, and stays so. "
            f"Choose a name such as model{extension}, model.pbtxt or model.json."
        )


def check_tflite_name(name: str) -> None:
    _require_name(name)
    is_protobuf = encoding_of(Path(name)) != "binary" or Path(name).suffix.lower() == ".pb"
    promised = promised_kind(name) or ("protobuf, text or JSON" if is_protobuf else _TFLITE)
    if promised != _TFLITE or is_protobuf:
        raise ModelError(
            f"The name {name} promises {'text or JSON' if promised == _TFLITE else promised}, but "
            "the model is a TFLite flatbuffer, and stays so. Choose a name such as model.tflite."
        )


def names_folder(name: str) -> bool:
    """Whether a SavedModel written here is a whole folder, as in `out`, `out/` or `out-1.2`."""
    path = Path(name)
    if path.exists():
        return path.is_dir()
    return name.endswith(("/", os.sep)) or not path.suffix[1:2].isalpha()
