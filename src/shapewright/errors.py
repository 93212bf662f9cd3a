"""The two errors that users see."""


class ModelError(Exception):
    """The model has a problem, or the request is refused. The command exits with 1."""


class ReadError(Exception):
    """The input cannot be read, or the request is malformed. The command exits with 2."""
