"""The two errors that users see, and their private kinds."""

from collections.abc import Iterable


class ModelError(Exception):
    """The model has a problem, or the request is refused. The command exits with 1."""


class ReadError(Exception):
    """The input cannot be read, or the request is malformed. The command exits with 2."""


class ExplainedError(ModelError):
    """A refusal that takes several lines to explain."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.lines = list(lines)
        super().__init__("\n".join(self.lines))


class RuntimeRefusedError(ModelError):
    """onnxruntime or TensorFlow did not run the model."""
