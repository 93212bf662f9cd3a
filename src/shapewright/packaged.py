"""Reads the data files that come with the package."""

import os


def packaged(module_file: str, name: str) -> bytes:
    """The file of this name beside a module."""
    with open(os.path.join(os.path.dirname(module_file), name), "rb") as stream:
        return stream.read()
