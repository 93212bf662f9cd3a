import pytest

from shapewright.cli.spellings import parse_dims, parse_inputs, parse_values


@pytest.mark.parametrize("name", ["x", "x:0", "a/b:0", "a=b", "x[0]", "0", "my input"])
@pytest.mark.parametrize(
    "shape", ["=1,3,8", ":1,3,8", ":[1,3,8]", ":1x3x8", "=(1, 3, 8)", " = 1 X 3 X 8", "[1,3,8]"]
)
def test_a_shape_as_other_tools_spell_it(name, shape):
    assert dict(parse_inputs(name + shape)) == {name: [1, 3, 8]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1x3", {"": [1, 3]}),
        ("[1,3]", {"": [1, 3]}),
        ("-1,?,None,0", {"": [None, None, None, 0]}),
        ("x:?x-1x3", {"x": [None, None, 3]}),
        ("x:Nx3xHxW", {"x": ["N", 3, "H", "W"]}),
        ("x=max_length", {"x": ["max_length"]}),
        ("x=box2", {"x": ["box2"]}),
        ("x=[]", {"x": []}),
        ("x=(5,)", {"x": [5]}),
        ("'a:0':1x3,b:2", {"a:0": [1, 3], "b": [2]}),
    ],
)
def test_other_shapes(text, expected):
    assert dict(parse_inputs(text)) == expected


def test_dims_and_values():
    assert dict(parse_dims("height=224,width:8")) == {"height": 224, "width": 8}
    assert dict(parse_dims("a=max(b, c),d=2*a,e=3")) == {"a": "max(b, c)", "d": "2*a", "e": 3}
    assert dict(parse_dims("past + 1=4")) == {"past + 1": 4}
    assert dict(parse_values("on:0=False")) == {"on:0": [False]}
    assert dict(parse_values(f"x=[0.5, {2**62 + 1}]")) == {"x": [0.5, 2**62 + 1]}


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_inputs, "x=", "Give a shape"),
        (parse_inputs, "x=1,,3", "Give a shape"),
        (parse_inputs, "x=1.5,3", "'1.5' is no size"),
        (parse_inputs, "x=1 3 8", "is no size"),
        (parse_inputs, "x=[1,3", "is no size"),
        (parse_dims, "224", "Give a name"),
        (parse_dims, "height=1.5", "whole number"),
        (parse_values, "sr=fast", "'fast' is not a number"),
    ],
)
def test_what_cannot_be_read_is_refused(parse, text, message):
    with pytest.raises(ValueError, match=message):
        list(parse(text))
