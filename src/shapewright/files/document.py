"""A model that has been read, and the way back to the bytes that were left behind."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeAlias

from google.protobuf.message import DecodeError

from shapewright.errors import ReadError
from shapewright.files.external import read_external
from shapewright.files.markers import Markers, Span
from shapewright.files.refusals import naming
from shapewright.files.sources import Source
from shapewright.schemas import Proto
from shapewright.schemas.wire import read_at

Encoding: TypeAlias = Literal["binary", "text", "json"]


class Document:
    """A model's root message. Its large tensors may lack their elements: read those via `whole`."""

    __slots__ = ("_markers", "_source", "encoding", "message", "name", "unread_types")

    def __init__(
        self,
        message: Proto,
        encoding: Encoding,
        name: str,
        source: Source,
        markers: Markers | None,
        unread_types: Sequence[str] = (),
    ) -> None:
        self.message = message
        self.encoding = encoding
        self.name = name
        self.unread_types = unread_types  # of each Any in text or JSON that had to be left empty
        self._source = source
        self._markers = markers

    @property
    def kind(self) -> str:
        """The root's full name, such as "onnx.ModelProto"."""
        return str(self.message.DESCRIPTOR.full_name)

    @property
    def path(self) -> Path | None:
        """The file's absolute path. Bytes, messages and pipes have none."""
        return self._source.path

    def whole(self, tensor: Proto) -> Proto:
        """A copy of `tensor` with its payload read back, or `tensor` itself if it lacks nothing."""
        if self._markers is None:
            return tensor
        skimmed = tensor.SerializeToString()
        if not self._markers.found_in(skimmed):
            return tensor
        with naming(self.name), self._source.open() as stream:
            restored = b"".join(
                read_at(stream, *piece) if isinstance(piece, Span) else piece
                for piece in self._markers.split(skimmed)
            )
            try:
                return tensor.FromString(restored)
            except DecodeError:
                raise ReadError("has a damaged tensor. Download or export it again.") from None

    def external_bytes(self, location: str, offset: int, length: int | None) -> bytes | None:
        """Bytes of a file beside the model, to its end if `length` is None.

        None if the file is missing, too short, not a regular file, or outside the model's folder.
        """
        return read_external(self.path, location, offset, length) if self.path else None
