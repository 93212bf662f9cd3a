import numpy as np
import pytest

from shapewright.messages import onnx, tensorflow
from shapewright.messages.tensorflow import AttrValue, DataType, ValuesDef

Dim, Shape = tensorflow.TensorShapeProto.Dim, onnx.TensorShapeProto
MAP = ValuesDef.get_descriptor().find_field_by_name("external_values")


def test_a_message_makes_each_list_and_map_once():
    shape = Shape.parse_from(b"\n\x00\n\x00")
    node, values = onnx.NodeProto(input=["a"]), ValuesDef(external_values={"k": "v"})
    assert shape.dim is shape.get_dim_list()
    assert node.input is node.input
    assert values.external_values is values.external_values


def test_merging_adds_to_a_map_in_place():
    builder = ValuesDef(external_values={"a": "1", "b": "2"}).to_builder()
    stored = builder._fields[MAP]
    builder.merge_from(ValuesDef(external_values={"c": "3", "a": "4"}).to_byte_array())
    builder.merge_from(ValuesDef(external_values={"d": "5"}))
    assert builder._fields[MAP] is stored
    assert list(builder.external_values.items()) == [("a", "4"), ("b", "2"), ("c", "3"), ("d", "5")]


def test_a_list_of_enums_is_read_and_written_as_numbers():
    builder = AttrValue.ListValue.new_builder().add_type_value(1).add_all_type_value([2, 3])
    built = builder.set_type_value(1, 999).build()
    assert built.type == (DataType.DT_FLOAT, 999, DataType.DT_INT32)
    numbers = (built.get_type_value(0), *built.get_type_value_list())
    assert (numbers, set(map(type, numbers))) == ((1, 1, 999, 3), {int})


def test_reflection_sees_a_map_as_entries():
    builder = ValuesDef(external_values={"a": "1", "b": ""}).to_builder()
    entry = builder.new_builder_for_field(MAP).set_key("c").set_value("3")
    builder.add_repeated_field(MAP, entry).set_repeated_field(MAP, 0, entry.set_key("z"))
    built = builder.build()
    entries = [built.get_repeated_field(MAP, i) for i in range(built.get_repeated_field_count(MAP))]
    assert [(entry.key, entry.value) for entry in entries] == [("z", "3"), ("b", ""), ("c", "3")]
    assert entries[1].to_byte_array() == b"\n\x01b\x12\x00"
    assert ValuesDef.new_builder().set_field(MAP, entries).build() == built
    with pytest.raises(TypeError, match="no live builder"):
        builder.get_repeated_field_builder(MAP, 0)


def test_a_fields_index_is_its_place_in_the_schema():
    fields = onnx.AttributeProto.get_descriptor().get_fields()
    assert [field.get_index() for field in fields] == list(range(len(fields)))


def test_numpys_bool_is_a_bool():
    assert tensorflow.TensorShapeProto(unknown_rank=np.True_).unknown_rank is True


def test_a_oneof_member_of_none_is_left_out():
    assert Shape.Dimension(dim_value=0, dim_param=None).has_dim_value()


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: Dim.new_builder(None), TypeError, "not None"),
        (lambda: Shape.new_builder().add_dim_builder(None), TypeError, "index must be an integer"),
        (lambda: Shape.new_builder().add_dim(None, Shape.Dimension()), TypeError, "index must"),
        (lambda: Dim.from_text(None), TypeError, "expected a str"),
        (lambda: Dim.from_json(None), TypeError, "expected a str"),
        (lambda: Shape.Dimension(dim_value=0, dim_param="n"), ValueError, "not both"),
        (lambda: Dim(size_=3), TypeError, "no field 'size_'"),
        (lambda: Dim(size=np.True_), TypeError, "an integer, not numpy.bool"),
        (lambda: Shape(dim=[Dim()]), TypeError, "not tensorflow.TensorShapeProto.Dim"),
        (lambda: Shape().get_dim(0), IndexError, "a list of length 0"),
    ],
)
def test_misuse_is_named(action, error, message):
    with pytest.raises(error, match=message):
        action()
