"""Einsum, against onnxruntime."""

import pytest

from support.onnx_models import check, fed, grid, single


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk->ik", ["ab", "cd"]),
        ("ij, jk", ["ab", "cd"]),
        ("bij,bjk->bik", ["abc", "dcb"]),
        ("ij,ij->ij", ["ab", "cd"]),
        ("i,i", ["a", "b"]),
        ("i,j", ["a", "b"]),
        ("ji", ["ab"]),
        ("aB->Ba", ["ab"]),
        ("ii->i", ["ab"]),
        ("ii", ["ab"]),
        ("iij,j->ij", ["abc", "d"]),
        ("...ii->...i", ["abc"]),
        ("...ij,...jk->...ik", ["abc", "dcb"]),
        ("...j,...j", ["abc", "dbc"]),
        ("i...j,j->j...i", ["abc", "d"]),
        ("...i->i", ["a"]),
        ("i->...i", ["a"]),
        ("ij,jk,kl->il", ["ab", "cd", "ba"]),
        (",i->i", ["", "a"]),
        ("ij->", ["ab"]),
    ],
)
def test_einsum(equation, shapes):
    built = single("Einsum", *(fed(*shape) for shape in shapes), equation=equation)
    check(built, grid(**dict.fromkeys(sorted(set("".join(shapes))), (1, 2, 3))))


def test_valid_equations_that_onnxruntime_refuses():
    assert single("Einsum", fed("m", "n"), equation="aB").shapes() == ["float32[n, m]"]
    uneven = single("Einsum", fed("a", "b", 3), fed("b", 3), equation="...j,...j")
    assert uneven.shapes() == ["float32[a, b]"]


@pytest.mark.parametrize(
    "equation", ["i", "ijk", "ij,j", "ij->k", "ij->ii", "i.j", "i1", "...i->i", "...ijk"]
)
def test_malformed_equation_cannot_run(equation):
    result = single("Einsum", fed(2, 3), equation=equation).infer()
    assert not all(r.condition.evaluate({}) for r in result.requires)
