"""Holds a graph to its declarations, as far as onnxruntime does.

It loads no model with a false element type. It allocates the outputs of a branch or a scan from
their declared shapes, so a node that makes another shape fails. But it drops a declared shape that
contradicts what ONNX infers at load.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from shapewright.algebra import equal, symbols_of
from shapewright.engine.frame import Frame
from shapewright.engine.inference import infer_model
from shapewright.engine.inputs import Request
from shapewright.engine.walker import record_unloadable
from shapewright.formats.onnx.tensors import read_declared
from shapewright.graph.nodes import Declared, Graph, Model, Node
from shapewright.graph.records import SKIPPED, Remark, Requirement, Site
from shapewright.graph.tensor import Shape
from shapewright.schemas import Proto

if TYPE_CHECKING:
    from shapewright.engine.at_load import LoadFault

_FIX = "(`shapewright set MODEL -o OUT` writes true declarations)"
_FOLD = " (`shapewright set MODEL -o OUT` removes that side, which never runs)"


class Enforcement:
    """Gives each graph of one model a check, which runs after its nodes."""

    model: Model  # set once it is read
    doubt: str | None = None  # of the whole model

    def __init__(self) -> None:
        self._claims: dict[bytes, Declared] = {}
        self._enforced: set[tuple[Graph, str]] = set()
        self._knows_enforced = False
        self._has_failed_body = False
        self._load_faults: dict[str, tuple[LoadFault, str] | None] = {}  # by prefix

    def add(self, graph: Graph, holder: str = "") -> None:
        graph.check = partial(self._check, holder)

    def _check(self, holder: str, frame: Frame) -> None:
        graph, source = frame.graph, frame.graph.source
        allocates = holder in ("If", "Scan")
        inputs = source.input[:] if holder else ()
        for value in (*inputs, *source.value_info[:], *source.output[:]):
            y = frame.get(name := value.name)
            if y is None or y.dims is None:
                continue
            dtype, declared, kind = self._claim(value.type)
            if (
                kind == "tensor"
                and dtype
                and y.dtype
                and dtype != y.dtype
                and (site := _site(frame, name))
            ):
                problem = f"has {name} as {y.dtype}, but it is declared {dtype} {_FIX}"
                record_unloadable(frame, site, problem)
            elif allocates and declared is not None:
                self._check_shape(holder, frame, name, declared, y.dims, name in graph.outputs)
        if holder:
            self._has_failed_body |= frame.scope.failed
            return
        if self._has_failed_body:
            self._check_bodies_load(frame)
        first = next((node for node in graph.nodes if not node.call.is_idle), None)
        if self.doubt and first and not frame.scope.failed:
            frame.scope.remarks.append(Remark(SKIPPED, Site(frame.scope.prefix, first), self.doubt))

    def _check_bodies_load(self, frame: Frame) -> None:
        if any(requirement.condition is False for requirement in frame.scope.requirements):
            return
        if (prefix := frame.scope.prefix) not in self._load_faults:
            self._load_faults[prefix] = None  # for an inference on the way
            self._load_faults[prefix] = self._load_fault(frame)
        if found := self._load_faults[prefix]:
            found[0].record(frame, found[1])

    def _load_fault(self, frame: Frame) -> tuple[LoadFault, str] | None:
        """With the advice for it."""
        from shapewright.formats.onnx.load_inference import load_fault

        if (fault := load_fault(self.model, frame)) is None:
            return None
        if not fault.is_sure or fault.holder.node.op != "If":
            return fault, ""
        frames = infer_model(self.model, Request()).frame.walk()
        return fault, _FOLD * all(f.is_dead for f in frames if fault.site.node in f.graph.nodes)

    def _claim(self, declared: Proto) -> Declared:
        key = declared.SerializeToString()
        if key not in self._claims:
            self._claims[key] = read_declared(declared)
        return self._claims[key]

    def _check_shape(
        self,
        holder: str,
        frame: Frame,
        name: str,
        declared: Sequence[int | str | None],
        shape: Shape,
        is_output: bool,
    ) -> None:
        scope, pairs = frame.scope, list(zip(declared, shape, strict=False))
        stated = [(dim, size) for dim, size in pairs if isinstance(dim, int)]
        has_rank = len(declared) == len(shape)
        holds = all(dim == size or scope.facts.proves(equal(dim, size)) for dim, size in stated)
        if (holds if has_rank else holder == "If") or not (site := _site(frame, name)):
            return
        # An If allocates only a shape that is fixed throughout.
        is_allocated = is_output and has_rank and (holder == "Scan" or len(stated) == len(pairs))
        differs = any(isinstance(size, int) and size != dim for dim, size in stated)
        text = ", ".join("?" if dim is None else str(dim) for dim in declared)
        if is_allocated and (not differs or self._is_enforced(frame.graph, name)):
            self._enforced.add((frame.graph, name))
            template = "makes a size of {}, but its {} declares {} as [{}] {}"
            for dim, size in stated:
                values = size, holder, name, text, _FIX
                scope.record(Requirement(equal(size, dim), site, template, values))
        elif holder == "Scan" or not symbols_of(*(n for d, n in pairs if not isinstance(d, int))):
            made = ", ".join(map(str, shape))
            doubt = f"has {name} as [{made}], and onnxruntime may rely on its declared [{text}]"
            scope.remarks.append(Remark(SKIPPED, site, f"{doubt} {_FIX}"))

    def _is_enforced(self, graph: Graph, name: str) -> bool:
        """Whether the numbers differ only at the given sizes, which the loader does not see."""
        if not self._knows_enforced:
            self._knows_enforced = True
            infer_model(self.model, Request())
        return (graph, name) in self._enforced


def _site(frame: Frame, name: str) -> Site | None:
    """Of the node that makes the tensor, or else of the first that reads it."""
    nodes: list[Node] = [n for n in frame.graph.nodes if name in n.outputs or name in n.inputs]
    return Site(frame.scope.prefix, nodes[0]) if nodes else None
