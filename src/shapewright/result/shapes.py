"""The result of `infer`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from shapewright.algebra import Symbol, equal, symbols_of
from shapewright.analysis.accepted import Constraint, constraints_of
from shapewright.analysis.tensors import Loss, Row, lacks_rank, plumbing_in, rank_losses, rows
from shapewright.analysis.verdict import unproven_nodes
from shapewright.engine.inference import Inference
from shapewright.graph import tensor as internal
from shapewright.graph.dtypes import FLOAT_BITS
from shapewright.graph.records import NO_RULE, Site
from shapewright.result.records import Note, Requirement, Summary, Unknown, Values, as_json
from shapewright.result.sizes import Condition, wrap
from shapewright.result.tensors import Tensor, port_fields, public_tensor, sizes_in, tensor_json

if TYPE_CHECKING:
    from shapewright.result.padding import Padder
    from shapewright.result.requests import Gate, Verdict


class Shapes:
    """Every tensor of a model, with its shape as a formula of the input sizes."""

    def __init__(self, inference: Inference) -> None:
        self._inference = inference

    @cached_property
    def tensors(self) -> Mapping[str, Tensor]:
        """All of them, in the order of the nodes. Inner ones are named `node/branch/tensor`."""
        return {row[0]: self._tensor(row) for row in self._rows}

    @cached_property
    def shown(self) -> Mapping[str, Tensor]:
        """`tensors` without a SavedModel's other signatures, saver, variables and calls."""
        ends = (*self._inference.inputs.values(), *self._inference.outputs.values())
        hidden = set(plumbing_in(self._inference)).difference(ends)
        return {name: tensor for name, tensor in self.tensors.items() if name not in hidden}

    @cached_property
    def inputs(self) -> Mapping[str, Tensor]:
        return self._named(self._inference.inputs)

    @cached_property
    def outputs(self) -> Mapping[str, Tensor]:
        return self._named(self._inference.outputs)

    @cached_property
    def requires(self) -> tuple[Requirement, ...]:
        """The conditions on the input sizes, with those by which sizes were filled in."""
        inference = self._inference
        filled = (Constraint(equal(size, n), source) for size, n, source in inference.filled)
        return tuple(
            public_requirement(c, inference) for c in (*filled, *constraints_of(inference))
        )

    @cached_property
    def filled(self) -> Mapping[str, int]:
        """The sizes that were not given, but to which the given ones leave one number."""
        return {size.name: number for size, number, _ in self._inference.filled}

    @cached_property
    def unproven(self) -> tuple[Note, ...]:
        """The nodes that may fail although the sizes meet all that is required."""
        undecided: dict[Site, str] = {}
        for site, text in unproven_nodes(self._inference):
            undecided.setdefault(site, text)
        return tuple(
            Note(kind="not proven", node=site.name, op=site.node.op, message=text)
            for site, text in undecided.items()
            if site.name not in self._follow_ups
        )

    @cached_property
    def unknowns(self) -> Mapping[str, Unknown]:
        """Each name in a formula that is no input size: where it arose, and its bounds."""
        return unknowns_in(self._inference, (size for x in self._distinct for size in sizes_in(x)))

    @cached_property
    def assumes(self) -> tuple[str, ...]:
        """The premises that the formulas depend on."""
        return tuple(text for _, text in self._inference.premises())

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        scope = self._inference.scope
        found = [("overridden", None, text) for text in self._inference.bound.conflicts]
        failures = [("fails", r.site, r.text) for r in scope.requirements if r.condition is False]
        return tuple(
            Note(kind=kind, node=site and site.name, op=site and site.node.op, message=text)
            for kind, site, text in dict.fromkeys((*found, *failures, *scope.remarks))
            if site is None or kind != "skipped" or site.name not in self._follow_ups
        )

    @cached_property
    def summary(self) -> Summary:
        model = self._inference.model
        remarks = (r for scope in self._inference.frame.scopes() for r in scope.remarks)
        return Summary(
            format=model.format,
            details=model.details,
            parameters=model.parameters,
            operators=dict(Counter(model.operators).most_common()),
            without_rule=sorted({r.site.node.op for r in remarks if r.kind == NO_RULE}),
        )

    def accepts(self, feeds: Mapping[str, Any]) -> Verdict:
        """Whether the model takes these arrays, or arrays of these shapes, by input name.

        The result is false, with a `reason`, if the run would fail. Threads may share this.
        """
        return self._gate.accepts(feeds)

    def round_up(self, sizes: Mapping[str, int] | None = None, /, **named: int) -> dict[str, int]:
        """The least sizes from these on that run: `round_up(height=100, width=64)`.

        Threads may share this.

        Raises:
            ReadError: The model has no such size.
            ModelError: No such sizes run.
        """
        return self._padder.round_up({**(sizes or {}), **named})

    @cached_property
    def _gate(self) -> Gate:
        from shapewright.result.requests import Gate

        return Gate(self._inference)

    @cached_property
    def _padder(self) -> Padder:
        from shapewright.result.padding import Padder

        return Padder(self._inference)

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, as `shapewright shapes --json` prints it."""
        shared = {tensor: tensor_json(tensor) for tensor in self._distinct}
        losses, tensors = self._losses, {}
        for name, tensor, frame, node in self._rows:
            tensors[name] = entry = shared[tensor].copy()
            if node is not None:
                entry["node"], entry["op"] = frame.scope.prefix + node.name, node.call.op
            if frame.is_dead:
                entry["dead"] = True
            if name in losses:
                entry["lost"] = str(losses[name])
        for name, values in self._values.items():
            tensors[name]["values"] = values.to_dict()
        for name, port in self._inference.model.ports.items():
            tensors[name].update(as_json(port_fields(port)))
        return {
            "model": self.summary.to_dict(),
            "inputs": {key: tensors[name] for key, name in self._inference.inputs.items()},
            "outputs": {key: tensors[name] for key, name in self._inference.outputs.items()},
            "tensors": tensors,
            "requires": as_json(self.requires),
            **({"filled": dict(self.filled)} if self.filled else {}),
            "unproven": as_json(self.unproven),
            "unknowns": as_json(self.unknowns),
            "assumes": list(self.assumes),
            "notes": as_json(self.notes),
        }

    def __repr__(self) -> str:
        sides = (", ".join(f"{k}: {v}" for k, v in s.items()) for s in (self.inputs, self.outputs))
        return "<Shapes {} -> {}>".format(*sides)

    def _repr_html_(self) -> str:
        from shapewright.result.notebook import shapes_table

        return shapes_table(self)

    @cached_property
    def _rows(self) -> list[Row]:
        return list(rows(self._inference))

    @cached_property
    def _distinct(self) -> set[internal.Tensor]:
        return {row[1] for row in self._rows}

    @cached_property
    def _values(self) -> Mapping[str, Values]:
        inference, facts = self._inference, self._inference.scope.facts
        fed = inference.bound.tensors
        if not (
            inference.scope.environment.has_lookups or any(inference.frame[n].values for n in fed)
        ):
            return {}
        from shapewright.analysis.input_values import value_bounds

        found = {}
        for name, ends in value_bounds(inference).items():
            low, high = (None if end is None else wrap(end, facts) for end in ends)
            found[name] = Values(min=low, max=high, truncated=fed[name].dtype in FLOAT_BITS)
        return found

    @cached_property
    def _losses(self) -> Mapping[str, Loss]:
        return rank_losses(self._inference) if any(map(lacks_rank, self._distinct)) else {}

    @cached_property
    def _follow_ups(self) -> set[str]:
        """The nodes that only pass on an unknown rank."""
        makers = {
            frame.scope.prefix + node.name
            for name, _, frame, node in self._rows
            if node is not None and name in self._losses
        }
        return makers - {node for node, _ in self._losses.values()}

    def _named(self, names: Mapping[str, str]) -> dict[str, Tensor]:
        wanted = set(names.values())
        found = {row[0]: self._tensor(row) for row in self._rows if row[0] in wanted}
        return {key: found[name] for key, name in names.items()}

    def _tensor(self, row: Row) -> Tensor:
        name, tensor, frame, node = row
        result = public_tensor(tensor, self._inference.scope.facts)
        result.values = self._values.get(name)
        result.is_dead = frame.is_dead
        if port := self._inference.model.ports.get(name):
            for field, value in port_fields(port).items():
                setattr(result, field, value)
        if node is not None:
            result.node, result.op = frame.scope.prefix + node.name, node.op
        if name in self._losses:
            result.lost = str(self._losses[name])
        return result


def public_requirement(constraint: Constraint, inference: Inference) -> Requirement:
    return Requirement(
        condition=Condition(constraint.condition, inference.assumed),
        node=constraint.source.site.name,
        op=constraint.source.site.node.op,
        reason=constraint.source.text,
        first_sizes=constraint.first_sizes,
    )


def unknowns_in(inference: Inference, formulas: Iterable[object]) -> dict[str, Unknown]:
    """Those in the formulas, and in the bounds of those."""
    found: dict[str, Symbol] = {}
    pending = set(symbols_of(*formulas))
    while pending:
        symbol = pending.pop()
        if not symbol.is_input and symbol.name not in found:
            found[symbol.name] = symbol
            pending |= symbols_of(symbol.low, symbol.high)
    if not found:
        return {}
    from shapewright.analysis.deciders import Deciders

    ordered, deciders = sorted(found.values(), key=lambda s: s.order), Deciders(inference)
    return {s.name: _unknown(inference, s, deciders.inputs(s.name)) for s in ordered}


def _unknown(inference: Inference, symbol: Symbol, inputs: Iterable[str]) -> Unknown:
    _, site, reason = inference.scope.environment.origins[symbol.name]
    facts = inference.scope.facts
    low, high = (
        None if end is None else wrap(facts.simplify(end), facts)
        for end in (symbol.low, symbol.high)
    )
    node, op = (site.name, site.node.op) if site else (None, None)
    return Unknown(node=node, op=op, reason=reason, min=low, max=high, inputs=tuple(inputs))
