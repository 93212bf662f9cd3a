"""Says what a file is, once it has turned out not to be a model that can be read."""

import re

from shapewright.files.refusals import NO_GRAPH
from shapewright.formats.protobuf.roots import ONNX_MODEL, Root
from shapewright.schemas.wire import LENGTH, VARINT, Outline

_EXPORT = "Export it with torch.onnx.export."
_WEIGHTS_ONLY = "which has weights but no graph. Export the model to ONNX or a SavedModel."
_CHECKPOINT = "Give the .meta file beside it, or the SavedModel's folder."
_UNPACK = "Unpack it and give the model inside."
_AGAIN = "Download or export it again."
_ZIP = rb"PK\x03\x04"
_BOM = rb"(?:\xef\xbb\xbf)?"

_MODEL_START = re.compile(
    # ONNX's IR version or a SavedModel's, then a field from the second to the opsets.
    rb"\x08(?:[\x01-\x3f](?:[\x12\x1a\x22\x28\x32\x3a\x42]|\Z)|\Z)"
    # A graph's first node and its name, or a MetaGraph's info and its version or operators.
    rb"|\n[\x80-\xff]{0,4}[\x01-\x7f]"
    rb"(?:\n[\x80-\xff]?[\x01-\x7f][ -~]|\x12[\x80-\xff]{0,3}[\x01-\x7f]\n)"
)

# Patterns for the start of a file. The first that matches wins.
_SIGNATURES = (
    (
        _BOM + rb"version https://(?:git-lfs|hawser)",
        "is a Git LFS pointer, not the model itself. Fetch the model with `git lfs pull`.",
    ),
    (
        _BOM + rb"(?i:\s*<(?:!doctype|!--|html|head|body|meta|script|\?xml))",
        "is a web page or other markup, not a model. Download the raw file instead.",
    ),
    (
        _BOM + rb"\s*<\s*ir_version\s*:",
        "is in ONNX's own text syntax, not protobuf's. Convert it with onnx.load and onnx.save.",
    ),
    (
        _BOM + rb"\s*(?:all_)?model_checkpoint_paths?\s*:",
        f"is a TensorFlow checkpoint's list of saves, not a model. {_CHECKPOINT}",
    ),
    (  # a table whose first entry has an empty key, and a header that counts the shards
        rb"(?:.{2,4})?\0\0[\x04-\x10]\x08.{1,4}\x1a.\x08",
        f"is a TensorFlow checkpoint's index, which has no graph. {_CHECKPOINT}",
    ),
    (rb"....ORTM", "is an ORT format model. Give the ONNX file that it was made from."),
    (rb"\x89HDF\r\n", "is an HDF5 file, such as a Keras model. Export it to a SavedModel or ONNX."),
    (
        _ZIP + rb".{26}(?:metadata\.json|config\.json|model\.weights\.h5)",
        "is a Keras model. Export it with model.export(path).",
    ),
    (
        _ZIP + rb".{26}[^/]*/(?:data\.pkl|data/\d|\.data/|code/|version|\.format_version)",
        f"is a PyTorch file. {_EXPORT}",
    ),
    (rb"PK\x03\x04|PK\x05\x06", f"is a zip archive. {_UNPACK}"),
    (
        rb"\x80[\x02\x03][\x8ac}\](]|\x80[\x04\x05]\x95",
        f"is a pickle, such as a PyTorch file. {_EXPORT}",
    ),
    (rb'.{4}\0{4}\{\s*"', f"is a safetensors file, {_WEIGHTS_ONLY}"),
    (rb"GGUF", f"is a GGUF file, {_WEIGHTS_ONLY}"),
    (rb"\x93NUMPY", "is a NumPy array, not a model. Give the model file."),
    (rb"\x1f\x8b\x08", f"is a gzip archive. {_UNPACK}"),
    (rb"BZh[1-9]", f"is a bzip2 archive. {_UNPACK}"),
    (rb"\xfd7zXZ\0", f"is an xz archive. {_UNPACK}"),
    (rb"\x28\xb5\x2f\xfd", f"is a Zstandard archive. {_UNPACK}"),
    (rb"7z\xbc\xaf\x27\x1c", f"is a 7z archive. {_UNPACK}"),
    (rb"Rar!\x1a\x07", f"is a RAR archive. {_UNPACK}"),
    (rb".{257}ustar", f"is a tar archive. {_UNPACK}"),
    (
        rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|\0{0,3}(?:[\t\n\r -~]\0{1,3}){16}",
        "is text in UTF-16 or UTF-32. Save it as UTF-8.",
    ),
)


def by_signature(head: bytes) -> str | None:
    return next((cause for start, cause in _SIGNATURES if re.match(start, head, re.DOTALL)), None)


def of_text(head: bytes, encoding: str) -> str:
    form = "JSON" if encoding == "json" else "text"
    return by_signature(head) or (
        f"is {form}, but not a model. "
        "Give an ONNX or TensorFlow model in binary, protobuf text or JSON form, or a TFLite model."
    )


def of_binary(head: bytes, outline: Outline, root: Root | None, name: str) -> str:
    if root in (None, ONNX_MODEL):
        # Nothing in a shard's bytes says what it is.
        if re.search(r"\.data-\d+-of-\d+$", name):
            return f"is a TensorFlow checkpoint's data, which has no graph. {_CHECKPOINT}"
        if cause := by_signature(head) or _other_message(outline):
            return cause
        if not _MODEL_START.match(head):
            return (
                "is not a model in any known format. "
                "If it is external data (weights), give the .onnx or .meta file beside it."
            )
    if outline.missing:
        return f"is truncated: it promises {outline.missing:,} more bytes than it has. {_AGAIN}"
    if root is None:
        return NO_GRAPH
    return f"is damaged or truncated, or nests more than 100 messages deep. {_AGAIN}"


def _other_message(outline: Outline) -> str | None:
    """Knows the protobuf messages that are often mistaken for a model by their top-level tags."""
    if outline.malformed or outline.missing:
        return None
    numbers = {each >> 3 for each in outline.tags if each & 7 == VARINT}
    blocks = {each >> 3 for each in outline.tags if each & 7 == LENGTH}
    if 2 in numbers and numbers <= {1, 2, 14} and blocks & {4, 5, 6, 7, 8, 9, 10, 11, 13}:
        return "is a single ONNX tensor, such as test data, not a model. Give the model file."
    if 1 in blocks and 12 in blocks and not numbers:
        return "is a bare ONNX graph. Wrap it in a model with onnx.helper.make_model."
    return None
