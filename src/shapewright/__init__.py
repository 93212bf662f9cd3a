"""Every shape of a model as an exact formula of its input sizes.

`__init__.pyi` lists the public names. Each loads on first use, so that no task pays for another's
start-up.
"""

import ast
from functools import cache
from importlib import import_module
from typing import Any

from shapewright.packaged import packaged as _packaged

__version__ = "0.1.0"


@cache
def _modules() -> dict[str, str]:
    stub = ast.parse(_packaged(__file__, "__init__.pyi"))
    imports = (node for node in stub.body if isinstance(node, ast.ImportFrom))
    return {alias.name: str(node.module) for node in imports for alias in node.names}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name not in _modules():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_modules()[name]), name)


def __dir__() -> list[str]:
    return sorted(_modules())
