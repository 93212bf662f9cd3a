"""The table of signatures and the rules, against TensorFlow's definitions of its operators."""

import inspect
import runpy
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from tensorflow.python.framework import op_def_registry

from shapewright.formats.tensorflow import ops, signatures

ROOT = Path(__file__).parents[2]
MODULES = [import_module(f"{ops.__name__}.{found.name}") for found in iter_modules(ops.__path__)]
ENTRIES = {name: entries for (_, name), entries in ops.RULES._entries.items()}
DEFINITIONS = {name: op_def_registry.get(name) for name in ENTRIES}

# From tf.contrib, from Addons, or known only to some builds.
UNDEFINED = {
    "Addons>GatherTree",
    "GatherTree",
    "ImageProjectiveTransform",
    "_FusedDepthwiseConv2dNative",
}


def parameters(name, *kinds):
    found = inspect.signature(ENTRIES[name][0].rule).parameters.values()
    return [parameter for parameter in found if parameter.kind in kinds]


def defined():
    return [(name, found) for name, found in DEFINITIONS.items() if found is not None]


def test_table_is_up_to_date():
    table = runpy.run_path(str(ROOT / "tools" / "generate_signatures.py"))["table"]()
    stored = Path(signatures.__file__).with_name("signatures.txt").read_text()
    assert set(table.splitlines()) ^ set(stored.splitlines()) == set(), "run `make schemas`"


def test_every_rule_is_of_a_known_operator():
    assert {name for name in ENTRIES if signatures.signature_of(name) is None} <= UNDEFINED


def test_no_operator_has_two_rules():
    assert [name for name, entries in ENTRIES.items() if len(entries) > 1] == []


def test_every_module_with_rules_is_searched():
    modules = [module.__name__.rpartition(".")[2] for module in MODULES if hasattr(module, "op")]
    assert sorted(modules) == sorted(ops.RULES.families[""])


def test_rules_take_only_attributes_that_exist():
    """One with a default serves several operators, of which one at least must have it."""
    needed, optional, found = set(), set(), set()
    for name, definition in defined():
        own = {attribute.name for attribute in definition.attr} | {"output_count"}
        for parameter in parameters(name, inspect.Parameter.KEYWORD_ONLY):
            key = ENTRIES[name][0].rule.__qualname__, parameter.name
            if parameter.name in own:
                found.add(key)
            elif parameter.default is parameter.empty:
                needed.add((name, parameter.name))
            else:
                optional.add(key)
    assert needed | (optional - found) == set()


def test_rules_take_as_many_inputs_as_there_are():
    misfits = []
    for name, definition in defined():
        if any(given.number_attr or given.type_list_attr for given in definition.input_arg):
            continue
        attributes = {attribute.name for attribute in definition.attr}
        taken = parameters(name, inspect.Parameter.POSITIONAL_OR_KEYWORD)
        taken = [parameter for parameter in taken if parameter.name not in attributes]
        least = sum(parameter.default is parameter.empty for parameter in taken)
        count = len(definition.input_arg)
        has_room = count <= len(taken) or parameters(name, inspect.Parameter.VAR_POSITIONAL)
        misfits += [] if least <= count and has_room else [name]
    assert misfits == []
