"""Which graph of a file is meant, and which of its tensors are inputs and outputs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from shapewright.engine.inputs import Selection
from shapewright.errors import ReadError, listed, no_such
from shapewright.formats.protobuf.document import Document
from shapewright.formats.tensorflow.operations import Body, Op
from shapewright.schemas import Proto

PLACEHOLDERS = ("Placeholder", "PlaceholderV2")

_DEFAULT_SIGNATURE = "serving_default"
_GRADIENT = re.compile(r"(?:^|/)(?:gradients(?:_\d+)?|gradient_tape)/")
_UPDATE = re.compile(
    r"(Resource)?(Assign|(Sparse)?Apply|Scatter(?!Nd$))|Save|Restore|CountUpTo|StackPush"
)


def is_gradient(name: str) -> bool:
    """Whether the name lies in the scope that TensorFlow gives to gradients."""
    return _GRADIENT.search(name) is not None


def tags_of(meta: Proto) -> str:
    return ",".join(meta.meta_info_def.tags)


def choose_meta(document: Document, tags: Sequence[str] | None) -> Proto | None:
    """The MetaGraphDef, or None for a bare graph."""
    if document.kind == "tensorflow.GraphDef":
        metas = []
    else:
        is_saved = document.kind == "tensorflow.SavedModel"
        metas = list(document.message.meta_graphs) if is_saved else [document.message]
    if tags:
        found = [meta for meta in metas if set(meta.meta_info_def.tags) == set(tags)]
        if not found:
            have = "; ".join(filter(None, map(tags_of, metas))) or "none"
            raise ReadError(
                f"No graph has the tags {','.join(tags)}. The sets of tags are: {have}."
            )
        return found[0]
    return min(
        metas,
        key=lambda meta: (tags_of(meta) != "serve", "serve" not in meta.meta_info_def.tags),
        default=None,
    )


def signature_names(meta: Proto | None) -> list[str]:
    return sorted(
        name for name in (meta.signature_def if meta else ()) if not name.startswith("__")
    )


def choose_signature(meta: Proto | None, selection: Selection) -> str | None:
    names = signature_names(meta)
    if selection.signature is None:
        return _DEFAULT_SIGNATURE if _DEFAULT_SIGNATURE in names else next(iter(names), None)
    if selection.signature not in names:
        have = f"The signatures are: {listed(names)}." if names else "It has none."
        raise ReadError(f"The model has no signature named {selection.signature!r}. {have}")
    return selection.signature


def signature_tensors(infos: Mapping[str, Proto]) -> Iterator[tuple[str, str, Proto | None]]:
    """The key, name and TensorInfo of each tensor. A sparse or ragged one has several."""
    for key in sorted(infos):
        info = infos[key]
        if info.HasField("coo_sparse"):
            for field, name in info.coo_sparse.ListFields():
                yield f"{key}/{field.name.removesuffix('_tensor_name')}", name, None
        elif info.HasField("composite_tensor"):
            parts = enumerate(info.composite_tensor.components)
            yield from signature_tensors({f"{key}/{at}": part for at, part in parts})
        elif info.name:
            yield key, info.name, info


def find_tensor(body: Body, name: str) -> str:
    """The full name of a tensor that a user has typed as `x` or `x:0`."""
    op = body.get(name) or body.get(name.rpartition(":")[0])
    if op is not None and op.outputs and (name == op.name or name in op.outputs):
        return op.outputs[0] if name == op.name else name
    raise no_such("tensor", name, [tensor for op in body.values() for tensor in op.outputs])


def unread(placeholders: set[Op], body: Body, named: Collection[str]) -> set[Op]:
    """Those that no node reads and the user has not named. Freezing a loop leaves dozens."""
    unnamed = {op for op in placeholders if op.name not in named and op.outputs[0] not in named}
    return unnamed and unnamed.difference(*(op.needs for op in body.values()))


def guess_outputs(ops: Sequence[Op]) -> list[str]:
    """The ends of the graph, apart from what saves, initialises, trains or logs it."""
    followers: dict[Op, list[Op]] = defaultdict(list)
    aside: set[Op] = set()
    passive: set[Op] = set()  # gradients and summaries, which leave what they read an output
    for op in ops:
        name = op.kind.op
        waits_for = [control for control in op.controls if control not in aside]
        for source in op.sources + waits_for:
            followers[source].append(op)
        if "Summary" in name or is_gradient(op.name):
            passive.add(op)
        if op in passive or _UPDATE.match(name) or not aside.isdisjoint(op.sources):
            aside.add(op)
    # An input may reach what a loop carries only over the edge back to its Merge.
    fed, pending = set[Op](), [op for op in ops if op.kind.op in PLACEHOLDERS]
    while pending:
        if (op := pending.pop()) not in fed:
            fed.add(op)
            pending += followers[op]
    read = {source for op in ops if op not in passive for source in op.needs}
    ends = [op for op in ops if op.outputs and op not in read and op.kind.op not in PLACEHOLDERS]
    named = [op for op in ends if op.kind.op == "Identity" and op not in passive]
    ends = [op for op in ends if (op not in aside or op in named) and not is_pivot(op)]
    ends = [op for op in ends if not _is_leftover(op)] or ends
    # What ends inside a branch or a loop is left over from building it, and cannot be fetched.
    ends = [op for op in ends if len(op.place.chain) == 1] or ends
    plain = [op for op in ends if not op.kind.role]
    joins = [op for op in ends if op.kind.role in ("Merge", "Exit")]
    choices = ([op for op in plain if op in fed], [op for op in joins if op in fed], plain, joins)
    return [
        tensor
        for op in next(filter(None, choices), [])
        for tensor in op.outputs[: 1 if op.kind.role or "BatchNorm" in op.kind.op else None]
    ]


def _is_leftover(op: Op) -> bool:
    """A list or a handle, or one of the copies that TensorFlow makes of all a loop's variables."""
    if op.kind.dtypes and all(dtype in ("variant", "resource") for dtype in op.kind.dtypes):
        return True
    if op.kind.op != "Identity" or not op.sources:
        return False
    source = op.sources[0]
    is_copy = re.fullmatch(rf"{re.escape(source.name)}/Identity(_\d+)?", op.name) is not None
    return is_copy and source.kind.op in ("While", "StatelessWhile")


def is_pivot(op: Op) -> bool:
    """A copy of a predicate, or of a loop's variable, that control flow made and nothing uses."""
    if op.kind.op != "Identity" or not op.sources:
        return False
    return op.sources[0].kind.role == "Switch" or op.name.endswith("/pred_id")
