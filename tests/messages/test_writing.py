import io
import pickle
import random

import pytest

from shapewright.messages import DecodeError, _encoding, onnx, tensorflow

Dim, Shape = tensorflow.TensorShapeProto.Dim, onnx.TensorShapeProto


def nested(levels):
    message = tensorflow.FullTypeDef(s="leaf")
    for _ in range(levels):
        message = tensorflow.FullTypeDef(args=[message])
    return message


@pytest.fixture
def encoded(monkeypatch):
    """Grows by one for each message that is written field by field."""
    calls, encode = [], _encoding.encode
    monkeypatch.setattr(_encoding, "encode", lambda *parts: calls.append(1) or encode(*parts))
    return calls


def test_a_built_shape_is_joined_from_the_bytes_of_its_dims(encoded):
    shape = Shape(dim=[Shape.Dimension(dim_value=size) for size in (1, -1, 300)])
    encoded.clear()
    assert shape.to_byte_array().hex() == "0a020801" + "0a0b08ffffffffffffffffff01" + "0a0308ac02"
    assert len(encoded) == 1


def test_a_tidy_parsed_map_is_written_as_it_came(encoded):
    data = bytes.fromhex("12050a017a120012060a0161120131")
    assert tensorflow.ValuesDef.parse_from(data).to_byte_array() == data
    assert not encoded


def test_an_untidy_parsed_map_is_written_as_a_built_one():
    with_unknown_field = "12070a016112001801"
    entries = ["1200", "12030a016b", "1203120176", "12060a016b120177", with_unknown_field]
    pick = random.Random(0)
    for _ in range(300):
        data = bytes.fromhex("".join(pick.choices(entries, k=pick.randint(1, 5))))
        parsed = tensorflow.ValuesDef.parse_from(data)
        assert parsed.to_byte_array() == parsed.to_builder().build().to_byte_array(), data.hex()


def test_an_unknown_field_with_a_known_number_is_appended():
    dim = Dim(size=3, name="c").to_builder().set_unknown_fields(b"\x08\x07\x12\x01\xff").build()
    assert dim.to_byte_array().hex() == "0803120163" + "08071201ff"
    assert tensorflow.TensorShapeProto(dim=[dim]).to_byte_array()[2:] == dim.to_byte_array()
    assert Dim.from_json(dim.to_json()) == Dim.from_text(dim.to_text()) == Dim(size=3, name="c")
    assert pickle.loads(pickle.dumps(dim)) == dim


class Trickle(io.RawIOBase):
    def __init__(self, room=100):
        self.taken, self.room = b"", room

    def write(self, data):
        part = bytes(data[: min(2, self.room - len(self.taken))])
        self.taken += part
        return len(part) or None


def test_short_writes_lose_nothing():
    dim, stream = Dim(size=3, name="rgb"), Trickle()
    dim.write_delimited_to(stream)
    dim.write_to(stream)
    assert stream.taken == b"\x07" + dim.to_byte_array() * 2
    with pytest.raises(BlockingIOError, match="only 3 bytes"):
        dim.write_to(Trickle(room=3))


def test_a_writer_need_not_count():
    class Writer(list):
        write = list.append

    Dim(size=3).write_to(writer := Writer())
    assert writer == [b"\x08\x03"]


@pytest.mark.parametrize("method", ["to_json", "to_text"])
def test_a_string_that_is_not_utf8_has_no_text_form(method):
    with pytest.raises(ValueError, match="dim_param is not UTF-8"):
        getattr(Shape.parse_from(b"\n\x03\x12\x01\xff"), method)()


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (Dim.from_text, r'name: "\377"'),
        (Dim.from_text, 'name: "\ud800"'),
        (tensorflow.AttrValue.from_text, "type: 99999999999"),
        (Dim.from_json, "[]"),
        (Dim.from_json, '""'),
        (Dim.from_json, "null"),
        (Shape.from_json, '{"dim": [[]]}'),
        (tensorflow.ControlFlowContextDef.from_json, '{"condCtxt": []}'),
        (tensorflow.NodeDef.from_json, '{"attr": {"a": []}}'),
    ],
)
def test_bad_text_raises_decode_error(read, text):
    with pytest.raises(DecodeError):
        read(text)


@pytest.mark.parametrize(
    ("write", "read"),
    [("to_byte_array", "parse_from"), ("to_json", "from_json"), ("to_text", "from_text")],
)
def test_every_form_reads_a_hundred_levels_and_writes_more(write, read):
    read = getattr(tensorflow.FullTypeDef, read)
    assert read(getattr(nested(100), write)()) == nested(100)
    for levels in (101, 150):
        too_deep = getattr(nested(levels), write)()
        with pytest.raises(DecodeError):
            read(too_deep)


def test_pickling_is_not_held_to_the_parsers_depth():
    parsed = tensorflow.FullTypeDef.parse_from(nested(100).to_byte_array())
    for message in (parsed, tensorflow.FullTypeDef(args=[parsed]), nested(150)):
        assert pickle.loads(pickle.dumps(message)) == message


@pytest.mark.parametrize("seed", range(20))
def test_a_long_parsed_list_is_edited_as_a_built_one(seed):
    built = Shape(dim=[Shape.Dimension(dim_value=size) for size in range(100)])
    results = []
    for start in (built, Shape.parse_from(built.to_byte_array())):
        choose, builder, states = random.Random(seed), start.to_builder(), [start]
        odd = Shape.Dimension.new_builder().set_unknown_fields(b"\x08\x01").set_denotation("d")
        for _ in range(8):
            at = choose.randrange(90)
            match choose.randrange(8):
                case 0:
                    builder.remove_dim(at)
                case 1:
                    builder.add_dim(at, Shape.Dimension(dim_param="new"))
                case 2:
                    builder.set_dim(at, odd.build())
                case _:
                    builder.get_dim_builder(at).set_dim_value(-at)
            states.append(builder.build())
        assert [pickle.loads(pickle.dumps(state)) for state in states] == states
        results.append([(state, hash(state), state.to_byte_array()) for state in states])
    assert results[0] == results[1]


def test_changing_one_of_many_dims_writes_only_that_one(encoded):
    data = Shape(dim=[Shape.Dimension(dim_value=size) for size in range(100)]).to_byte_array()
    builder = Shape.parse_from(data).to_builder()
    builder.get_dim_builder(3).set_dim_value(7)
    encoded.clear()
    assert Shape.parse_from(builder.build().to_byte_array()).dim[3].dim_value == 7
    assert len(encoded) <= 3
