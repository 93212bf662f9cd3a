"""Protobuf bytes put together directly, for what no serializer would write."""


def varint(value):
    low, rest = value & 0x7F, value >> 7
    return bytes([low | 0x80]) + varint(rest) if rest else bytes([low])


def header(number, length):
    return varint(number << 3 | 2) + varint(length)


def field(number, value):
    return header(number, len(value)) + value


def model_around(graph):
    """An ONNX model of IR version 8 with these bytes as its graph."""
    return b"\x08\x08" + field(7, graph) + field(8, b"\x10\x11")
