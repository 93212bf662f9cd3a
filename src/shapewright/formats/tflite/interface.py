"""Which subgraph is the model, and what users call its inputs, outputs and free dims."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from shapewright.engine.inputs import Selection
from shapewright.errors import ReadError, listed, no_such
from shapewright.formats.tflite.document import LiteFile, length_of
from shapewright.formats.tflite.operators import printed
from shapewright.formats.tflite.schema import Table
from shapewright.formats.tflite.tensors import DTYPES, pattern_of
from shapewright.graph.names import full_name
from shapewright.graph.nodes import Declared

# The format cannot name a dim, so `set` keeps the names in this entry of the metadata. It is JSON:
# for each subgraph's number, and each of its inputs, a list with a name or null for every axis.
DIM_NAMES_KEY = "shapewright.dims"
_MOST_NAME_BYTES = 1 << 20


def signature_keys(model: Table) -> list[str]:
    return [printed(signature.signature_key) for signature in model.signature_defs]


def choose_signature(file: LiteFile, selection: Selection) -> Table | None:
    """By default the first, as in LiteRT."""
    if selection.tags:
        raise ReadError(f"{file.name} is a TFLite model, which has no tags. Leave out --tags.")
    signatures, keys = file.model.signature_defs, signature_keys(file.model)
    if selection.signature is None:
        return next(iter(signatures), None)
    if selection.signature not in keys:
        have = f"The signatures are: {listed(keys)}." if keys else "It has none."
        raise ReadError(f"The model has no signature named {selection.signature!r}. {have}")
    chosen: Table = signatures[keys.index(selection.signature)]
    return chosen


def keys_of(entries: Sequence[Table]) -> dict[str, int]:
    """The tensor of each input or output of a signature."""
    return {printed(entry.name): entry.tensor_index for entry in entries if entry.name}


def find_tensor(name: str, names: Sequence[str], keys: Mapping[str, int]) -> int:
    """By its name, its key in the signature, or the first of its fused names."""
    if name not in names and name in keys:
        return keys[name]
    if (whole := full_name(name, names)) not in names:
        raise no_such("tensor", name, (*names, *keys))
    return names.index(whole)


def dim_names(file: LiteFile) -> dict[str, dict[str, list[object]]]:
    """Another tool may have changed the model since, so what does not fit is left out."""
    payload = file.metadata(DIM_NAMES_KEY)
    try:
        found = json.loads(file.content(payload)) if length_of(payload) < _MOST_NAME_BYTES else {}
        return {
            subgraph: {name: list(dims) for name, dims in inputs.items()}
            for subgraph, inputs in found.items()
        }
    except (ValueError, TypeError, AttributeError, RecursionError):
        return {}


def declared_input(tensor: Table, names: Sequence[object], *, states_ranks: bool) -> Declared:
    """Converters that do not `state_ranks` had no unknown ones."""
    dtype, pattern = DTYPES.get(tensor.type), pattern_of(tensor)
    if pattern is None:
        return Declared(dtype, None if states_ranks else ())
    pairs = zip(pattern, names if len(names) == len(pattern) else pattern, strict=True)
    return Declared(
        dtype, tuple(own if n is None and isinstance(own, str) else n for n, own in pairs)
    )
