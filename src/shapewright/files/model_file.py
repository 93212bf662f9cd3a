"""What the code outside a format knows of a model's file."""

from pathlib import Path
from typing import Protocol


class ModelFile(Protocol):
    """A model whose structure has been read. Its weights are still on disk."""

    @property
    def name(self) -> str:
        """As the user gave it."""

    @property
    def kind(self) -> str:
        """The format and its root type, such as "onnx.ModelProto"."""

    @property
    def path(self) -> Path | None:
        """Absolute. Bytes, messages and pipes have none."""

    def copy(self) -> "ModelFile":
        """One that may be edited."""
