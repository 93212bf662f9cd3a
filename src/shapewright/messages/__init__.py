"""Immutable protobuf messages with fluent builders, as Java generates them.

The types are in `shapewright.messages.onnx` and `shapewright.messages.tensorflow`.
"""

from shapewright.messages._builder import Builder
from shapewright.messages._descriptors import Descriptor, FieldDescriptor, OneofDescriptor
from shapewright.messages._message import Message
from shapewright.messages._wire import DecodeError

__all__ = ["Builder", "DecodeError", "Descriptor", "FieldDescriptor", "Message", "OneofDescriptor"]
