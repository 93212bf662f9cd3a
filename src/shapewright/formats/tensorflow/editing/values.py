"""Writes the values of a patch as TensorFlow nodes, each where it is needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from shapewright.edits.functions import Array
from shapewright.edits.patch import Feed, Patch, Value
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError
from shapewright.formats.tensorflow.editing import sites
from shapewright.formats.tensorflow.editing.functions import copy_of
from shapewright.formats.tensorflow.editing.holders import Holder
from shapewright.formats.tensorflow.editing.nodes import write_constant
from shapewright.formats.tensorflow.editing.operators import FUNCTIONS
from shapewright.formats.tensorflow.placement import is_loop_switch
from shapewright.formats.tensorflow.reader import Source
from shapewright.formats.tensorflow.regions import Branch
from shapewright.graph.nodes import HIDDEN, Node, shown

_OPERATORS = {function: op for op, function in reversed(FUNCTIONS.items())}
_INDEX = "int32"


class ValueWriter:
    def __init__(self, patch: Patch, inference: Inference) -> None:
        self._patch, self._top = patch, inference.frame
        self._source: Source = inference.model.graph.source
        top = Holder(self._source.library, self._source.library.graph)
        self.sites: dict[int, tuple[Frame, sites.Site]] = {
            id(self._top): (self._top, sites.Site(top))
        }
        self._callers: dict[tuple[int, Node], sites.Caller] = {}
        self._written: dict[tuple[sites.Site, Value], str] = {}
        # A signature's keys are tensors of the neutral graph too.
        self._keyed = {key: tensor for tensor, key in self._source.fed.items()}
        nodes = inference.model.graph.nodes
        self._keyed.update((n.outputs[0], n.inputs[0]) for n in nodes if n.source is None)
        # What an entry function gave for the outputs of its call, before any was delivered.
        self.results: dict[tuple[sites.Site, str], str] = {}

    def site(self, frame: Frame) -> sites.Site:
        if id(frame) not in self.sites:
            self.sites[id(frame)] = frame, self._new_site(frame)
        return self.sites[id(frame)][1]

    def _new_site(self, frame: Frame) -> sites.Site:
        assert frame.outer is not None
        node, at = holding(frame)
        outer, frames = self.site(frame.outer), frame.outer.regions[node].frames
        if isinstance(node.source, Branch):
            return sites.Arm(outer, node.source, at if node.source.is_case else 1 - at)
        if frame.graph.keeps_names:
            head = self.site(frames[0]) if at else None
            return (
                sites.Trip(head) if isinstance(head, sites.Head) else sites.Head(outer, node.source)
            )
        if (key := (id(frame.outer), node)) not in self._callers:
            feeds = (change for change in self._patch.changes if isinstance(change, Feed))
            self._callers[key] = sites.Caller(
                outer.holder.body[node.name].proto,
                lambda: [self.site(each).holder for each in frames],
                {change.operand for change in feeds if change.node.node is node},
            )
        holder = Holder(self._source.library, copy_of(frame.graph.source))
        return sites.Function(holder, outer, self._callers[key])

    def is_entry(self, site: sites.Site) -> bool:
        """Whether `tf.saved_model.load` calls this function without the graph around it."""
        meta = self._source.meta
        return (
            isinstance(site, sites.Function)
            and meta is not None
            and not site.outer.holder.in_function
            and site.holder.proto.signature.name in meta.object_graph_def.concrete_functions
        )

    def tensor(self, frame: Frame, name: str) -> str:
        """The file's name for a tensor of the neutral graph."""
        holder = self.site(frame).holder
        tensor = shown(name) if holder.in_function else self._keyed.get(name, shown(name))
        if name.startswith(f"{HIDDEN}>"):  # what a Merge holds when its loop has ended
            switches = (op for op in holder.body.values() if op.kind.role and is_loop_switch(op))
            tensor = next(op.outputs[0] for op in switches if op.inputs[0] == tensor)
        op = holder.body[tensor.partition(":")[0]]
        if op.kind.role == "Switch" and is_loop_switch(op) and tensor == op.outputs[0]:
            if op not in holder.tree.exits:
                raise ModelError(f"the edit needs {tensor}, which does not leave its loop")
            return holder.tree.exits[op].outputs[0]
        return tensor

    def text(self, value: Value, site: sites.Site) -> str:
        """How a node at this site names the value."""
        if (site, value) not in self._written:
            self._written[site, value] = self._text(value, site)
        return self._written[site, value]

    def _text(self, value: Value, site: sites.Site) -> str:
        home, settings = self.site(value.frame), value.settings
        if value.primitive == "constant":
            return self.constant(settings["array"], site)
        if value.primitive in ("tensor", "output"):
            is_raw = value.primitive == "output"
            name = settings["node"].node.outputs[settings["port"]] if is_raw else settings["name"]
            tensor, holder = self.tensor(value.frame, name), home.holder
            if (site, tensor) in self.results:
                return self.results[site, tensor]
            op = holder.body[tensor.partition(":")[0]]
            depth = len(holder.tree.placement.place_of(op, tensor).chain)
            if holder is site.holder and depth >= site.depth:
                # No plain node can read these two where the neutral graph has them.
                is_early = op.kind.role == "Enter" and depth > site.depth
                if is_early or op.kind.role == "NextIteration":
                    return str(op.proto.input[0])
                return holder.raw_text(tensor) if is_raw else holder.text(tensor)
        elif home is site or self.is_entry(site):
            return self._node(value, site, [self.text(x, site) for x in value.inputs])
        if not isinstance(site, sites.Inner) or value.dtype is None:
            raise ModelError("the edit needs a tensor at a place that it cannot reach")
        return site.take(self.text(value, site.outer), value.dtype)

    def constant(self, array: Array, site: sites.Site) -> str:
        node = site.holder.add("Const", ())
        write_constant(node, array, site.controls)
        return site.holder.output(node)

    def pairs(self, amounts: Value, site: sites.Site) -> str:
        """A vector of amounts before and after each axis, as the matrix that operators take."""
        if amounts.primitive == "constant":
            return self.constant(amounts.settings["array"].reshape(-1, 2), site)
        inputs = [self.text(amounts, site), self.constant(np.array([-1, 2], _INDEX), site)]
        return site.holder.output(
            site.holder.add("Reshape", inputs, T=amounts.dtype, Tshape=_INDEX)
        )

    def _node(self, value: Value, site: sites.Site, inputs: Sequence[str]) -> str:
        op, inputs, attributes = self._parts(value, site, inputs)
        return site.holder.output(site.holder.add(op, inputs, "", **attributes))

    def _parts(
        self, value: Value, site: sites.Site, inputs: Sequence[str]
    ) -> tuple[str, Sequence[str], Mapping[str, Any]]:
        """The operator, the inputs and the attributes of a value's node."""
        settings, first, last = value.settings, value.inputs[0].dtype, value.inputs[-1].dtype
        ints = partial(_ints, self, site)
        match value.primitive:
            case "shape":
                return "Shape", inputs, {"T": first, "out_type": value.dtype}
            case "cast":
                return "Cast", inputs, {"SrcT": first, "DstT": value.dtype}
            case "reshape":
                return "Reshape", inputs, {"T": first, "Tshape": last}
            case "transpose":
                return (
                    "Transpose",
                    [*inputs, ints(settings["order"])],
                    {"T": first, "Tperm": _INDEX},
                )
            case "concat":
                types = {"T": first, "N": len(inputs), "Tidx": _INDEX}
                return "ConcatV2", [*inputs, ints(settings["axis"])], types
            case "gather":
                types = {"Tparams": first, "Tindices": last, "Taxis": _INDEX}
                return "GatherV2", [*inputs, ints(settings["axis"])], types
            case "range":
                return "Range", [ints(0), *inputs, ints(1)], {"Tidx": first}
            case "tile":
                return "Tile", inputs, {"T": first, "Tmultiples": last}
            case "pad":
                amounts = self.pairs(value.inputs[1], site)
                return "Pad", [inputs[0], amounts], {"T": first, "Tpaddings": last}
            case "reduce":
                types = {"T": first, "Tidx": _INDEX, "keep_dims": True}
                return settings["function"].title(), [*inputs, ints(settings["axes"])], types
            case "matmul":
                return "BatchMatMulV2", inputs, {"T": first}
        is_whole = settings["function"] == "divide" and "int" in (last or "")
        return "FloorDiv" if is_whole else _OPERATORS[settings["function"]], inputs, {"T": last}


def _ints(values: ValueWriter, site: sites.Site, numbers: Sequence[int] | int) -> str:
    return values.constant(np.array(numbers, _INDEX), site)


def holding(frame: Frame) -> tuple[Node, int]:
    """The node that holds a frame, and which of its frames that is."""
    assert frame.outer is not None
    return next(
        (node, at)
        for node, region in frame.outer.regions.items()
        for at, inner in enumerate(region.frames)
        if inner is frame
    )
