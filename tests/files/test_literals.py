import random
import tracemalloc

import onnx
import pytest
from google.protobuf import text_format

from shapewright.formats.loading import load


def with_weights(data, note=""):
    model = onnx.ModelProto(ir_version=10, doc_string=note)
    model.graph.initializer.add(name="w", data_type=2, dims=[len(data)], raw_data=data)
    return model


@pytest.mark.parametrize("one_line", [False, True])
def test_long_literals_are_read_whole(one_line):
    choose = random.Random(0)
    data = bytes(choose.choices(b"\\\"'#\n\x00\x01\xff07aF ", k=100_000))
    model = with_weights(data, "é'# \\" * 20_000)
    text = text_format.MessageToString(model, as_utf8=True, as_one_line=one_line)
    commented = text.rstrip() + " # it's \"" + "no literal " * 5000
    assert load(commented.encode()).message.SerializeToString() == model.SerializeToString()


def test_a_weight_in_text_costs_a_few_times_its_size():
    text = text_format.MessageToBytes(with_weights(random.Random(0).randbytes(300_000)))
    load(text_format.MessageToBytes(with_weights(b"warm")))
    tracemalloc.start()
    load(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * len(text)
