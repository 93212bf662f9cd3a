"""The modules that a node came from, as PyTorch's newer exporter records them beside its name."""

from __future__ import annotations

import re
from itertools import pairwise

from shapewright.graph.nodes import Node

# Its value is such as `['', 'blocks.2', 'blocks.2.mlp', 'linear_8']`: the last is the node itself.
_KEY = "pkg.torch.onnx.name_scopes"
_QUOTED = re.compile(r"'([^']*)'")


def recorded_scope(node: Node) -> tuple[str, ...]:
    entries = getattr(node.source, "metadata_props", ())
    text = next((str(entry.value) for entry in entries if entry.key == _KEY), "")
    modules = [name for name in _QUOTED.findall(text)[:-1] if name[:1] not in ("", "_")]
    return tuple(_own_name(*pair) for pair in pairwise(["", *modules]))


def _own_name(parent: str, module: str) -> str:
    """A number alone would say too little."""
    own = module.removeprefix(f"{parent}.")
    return f"{parent.rpartition('.')[2]}.{own}" if parent and own.isdigit() else own
