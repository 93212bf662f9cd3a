"""Compiles each of the project's .proto files into the descriptor that is loaded at run time.

Usage: compile_schemas.py TARGET_FOLDER
"""

import json
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import grpc_tools
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet
from grpc_tools import protoc

SOURCES = Path(__file__).parent.parent / "src" / "shapewright" / "schemas"
WELL_KNOWN = Path(grpc_tools.__file__).with_name("_proto")
FIELDS, NESTED, MESSAGES = 2, 3, 4  # steps of a path in a descriptor's source information


def compile_schema(source: Path) -> FileDescriptorProto:
    """The file's own descriptor: unwrapping a descriptor set at start-up would cost an import."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "set")
        options = [f"-I{SOURCES}", f"-I{WELL_KNOWN}", f"-o{output}", "--include_source_info"]
        if protoc.main(["protoc", *options, source.name]):
            sys.exit(f"{source.name} does not compile")
        (descriptor,) = FileDescriptorSet.FromString(output.read_bytes()).file
    return descriptor


def names(scope: str, messages: Iterable[DescriptorProto], *path: int) -> Iterator[tuple]:
    for at, message in enumerate(messages):
        name = f"{scope}.{message.name}"
        yield (*path, at), name
        for index, field in enumerate(message.field):
            yield (*path, at, FIELDS, index), f"{name}.{field.name}"
        yield from names(name, message.nested_type, *path, at, NESTED)


def comments_in(file: FileDescriptorProto) -> dict[str, str]:
    by_path = dict(names(file.package, file.message_type, MESSAGES))
    return {
        by_path[tuple(place.path)]: " ".join(place.leading_comments.split())
        for place in file.source_code_info.location
        if place.leading_comments and tuple(place.path) in by_path
    }


if __name__ == "__main__":
    comments = {}
    for source in sorted(SOURCES.glob("*.proto")):
        descriptor = compile_schema(source)
        comments |= comments_in(descriptor)
        descriptor.ClearField("source_code_info")
        Path(sys.argv[1], f"{source.stem}.binpb").write_bytes(descriptor.SerializeToString())
    Path(sys.argv[1], "comments.json").write_text(json.dumps(comments, indent=0) + "\n")
