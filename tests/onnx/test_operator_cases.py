"""The onnx package's own cases for its operators, with the answers taken out of the models."""

import warnings
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import shapewright
from support.onnx_models import session

MAX_CONSTANT = 64

# The sizes of their outputs depend on the elements of their inputs.
DATA_DEPENDENT = {
    "Compress",
    "ImageDecoder",
    "NonMaxSuppression",
    "NonZero",
    "StringNormalizer",
    "StringSplit",
    "Unique",
}

# The cases with a size that is not stated, each also in its expanded form if it has one.
INEXACT = {
    # The tensors of a sequence differ in size, or its input declares no length.
    *("identity_sequence", "identity_opt", "loop13_seq", "loop16_seq_none", "split_to_sequence_2"),
    *("optional_get_element_optional_sequence", "optional_get_element_sequence"),
    *("sequence_insert_at_back", "sequence_insert_at_front", "sequence_map_extract_shapes"),
    *("sequence_map_identity_1_sequence", "sequence_map_identity_1_sequence_1_tensor"),
    *("sequence_map_add_1_sequence_1_tensor", "sequence_map_add_2_sequences"),
    "sequence_map_identity_2_sequences",
    # The ends are in half precision.
    *("range_float16_type_positive_delta", "range_bfloat16_type_positive_delta"),
}


class Verdict(NamedTuple):
    name: str
    counts: bool  # the sizes decide its shapes
    is_exact: bool
    wrong: list
    crashes: list
    requirements: list


def as_proto(value):
    if isinstance(value, np.ndarray | np.generic):
        return numpy_helper.from_array(np.asarray(value))
    return value if isinstance(value, onnx.TensorProto) else None


def without_answers(case):
    """The case's model, with small inputs made constant and nothing declared but the inputs."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph = model.graph
    for declared, value in zip(list(graph.input), case.data_sets[0][0], strict=True):
        tensor = as_proto(value) if declared.type.HasField("tensor_type") else None
        if tensor is not None and np.prod(tensor.dims) <= MAX_CONSTANT:
            graph.initializer.append(tensor)
            graph.initializer[-1].name = declared.name
            graph.input.remove(declared)
    for output in graph.output:
        output.ClearField("type")
    del graph.value_info[:]
    return model


def dtype_name(tensor):
    name = onnx.TensorProto.DataType.Name(tensor.data_type).lower()
    return {"float": "float32", "double": "float64"}.get(name, name)


def claims_on(claim, value, result):
    """Pairs of what was stated, or None for nothing, and the truth."""
    if isinstance(value, list):
        yield from claims_on_size(claim.length, len(value), result)
        for item in value:
            yield from claims_on(claim.element or shapewright.Tensor(), item, result)
    elif (tensor := as_proto(value)) is not None:
        yield claim.dtype, dtype_name(tensor)
        yield None if claim.shape is None else len(claim.shape), len(tensor.dims)
        for dim, size in zip(claim.shape or (), tensor.dims, strict=False):
            yield from claims_on_size(dim, size, result)


def claims_on_size(dim, size, result):
    yield dim if isinstance(dim, int) else None, size
    if unknown := result.unknowns.get(str(dim)):
        if isinstance(unknown.min, int):
            yield size >= unknown.min, True
        if isinstance(unknown.max, int):
            yield size <= unknown.max, True


def pools_dilated_with_same_padding(node):
    given = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    is_same = given.get("auto_pad", b"").startswith(b"SAME")
    return node.op_type.endswith("Pool") and is_same and max(given.get("dilations", [1])) > 1


def judge(case):
    model, truths = without_answers(case), case.data_sets[0][1]
    departs = any(map(pools_dilated_with_same_padding, model.graph.node))
    if departs:  # the runtime's answer is the truth, not the case's
        names = [declared.name for declared in case.model.graph.input]
        truths = session(case.model).run(None, dict(zip(names, case.data_sets[0][0], strict=True)))
    result = shapewright.infer(model)
    pairs = [
        pair
        for claim, truth in zip(result.outputs.values(), truths, strict=True)
        for pair in claims_on(claim, truth, result)
    ]
    return Verdict(
        case.name,
        counts=not departs and DATA_DEPENDENT.isdisjoint(n.op_type for n in model.graph.node),
        is_exact=all(stated == truth for stated, truth in pairs),
        wrong=[(stated, truth) for stated, truth in pairs if stated not in (None, truth)],
        crashes=[note for note in result.notes if note.kind in ("bug", "no rule")],
        requirements=[*result.requires, *(note for note in result.notes if note.kind == "fails")],
    )


@pytest.fixture(scope="module")
def verdicts():
    # Importing the cases computes their outputs, which takes seconds: only these tests pay.
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some overflow on purpose
        cases = collect_testcases()
    assert len(cases) > 1000
    return [judge(case) for case in cases]


@pytest.mark.parametrize("fault", ["wrong", "crashes", "requirements"])
def test_no_case_shows_a_fault(verdicts, fault):
    assert {v.name: getattr(v, fault) for v in verdicts if getattr(v, fault)} == {}


def test_all_cases_are_exact_but_those_named(verdicts):
    inexact = [verdict.name for verdict in verdicts if verdict.counts and not verdict.is_exact]
    assert {name.removeprefix("test_").removesuffix("_expanded") for name in inexact} == INEXACT
