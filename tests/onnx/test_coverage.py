"""Holds the registered rules against the onnx package's schemas."""

import inspect

import pytest
from onnx import defs, helper

from shapewright.formats.onnx.ops import LATEST_OPSETS, find_rule

SCHEMAS = defs.get_all_schemas_with_history()
FILLED_IN = {"opset", "output_count"}
MISSPELT = {"foward": "forward"}  # in the first version of GRU
# These schemas forget to demand an attribute.
NO_MEANING_WITHOUT = ["ai.onnx.LpPool-1 kernel_shape", "ai.onnx.Reshape-1 shape"]


def label(schema):
    return f"{schema.domain or 'ai.onnx'}.{schema.name}-{schema.since_version}"


def rule_of(schema):
    return find_rule(schema.domain, schema.name, schema.since_version)


def ruled():
    """Each schema that has a rule, with the rule's parameters."""
    for schema in SCHEMAS:
        if rule := rule_of(schema):
            yield schema, inspect.signature(rule).parameters


def default_of(attribute):
    if not attribute.default_value.type:
        return None
    value = helper.get_attribute_value(attribute.default_value)
    if isinstance(value, list):
        return tuple(item.decode() if isinstance(item, bytes) else item for item in value)
    return MISSPELT.get(value.decode(), value.decode()) if isinstance(value, bytes) else value


def test_every_version_of_every_operator_has_a_rule():
    assert [label(schema) for schema in SCHEMAS if rule_of(schema) is None] == []


@pytest.mark.parametrize("domain", LATEST_OPSETS)
def test_the_latest_opset_is_that_of_the_schemas(domain):
    assert LATEST_OPSETS[domain] == max(s.since_version for s in SCHEMAS if s.domain == domain)


def test_keyword_defaults_are_those_of_the_schemas():
    compared = {
        f"{label(schema)} {name}": (parameters[name].default, default_of(attribute))
        for schema, parameters in ruled()
        for name, attribute in schema.attributes.items()
        if name in parameters
        and parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
        and default_of(attribute) is not None
    }
    assert compared
    assert {key: pair for key, pair in compared.items() if pair[0] != pytest.approx(pair[1])} == {}


def test_no_rule_demands_what_a_schema_leaves_optional():
    demanded = []
    for schema, parameters in ruled():
        for at, (name, parameter) in enumerate(parameters.items()):
            if parameter.default is not parameter.empty or name in FILLED_IN:
                continue
            if name in schema.attributes:
                is_given = schema.attributes[name].required
            elif parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
                is_given = at < schema.min_input
            else:
                is_given = parameter.kind is parameter.VAR_POSITIONAL
            if not is_given:
                demanded.append(f"{label(schema)} {name}")
    assert [entry for entry in demanded if entry not in NO_MEANING_WITHOUT] == []


def test_rules_take_every_input_of_their_schemas():
    short = []
    for schema, parameters in ruled():
        kinds = [parameter.kind for parameter in parameters.values()]
        taken = kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD)
        if inspect.Parameter.VAR_POSITIONAL not in kinds and taken < schema.max_input:
            short.append(label(schema))
    assert short == []
