"""Compiles each of the project's .proto files into the descriptor that is loaded at run time.

Usage: compile_schemas.py TARGET_FOLDER
"""

import sys
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc

SOURCES = Path(__file__).parent.parent / "src" / "shapewright" / "schemas"


def compile_schema(source: Path) -> bytes:
    """The file's own descriptor: unwrapping a descriptor set at start-up would cost an import."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "set")
        if protoc.main(["protoc", f"-I{SOURCES}", f"-o{output}", source.name]):
            sys.exit(f"{source.name} does not compile")
        (descriptor,) = FileDescriptorSet.FromString(output.read_bytes()).file
    return descriptor.SerializeToString()


if __name__ == "__main__":
    for source in SOURCES.glob("*.proto"):
        Path(sys.argv[1], f"{source.stem}.binpb").write_bytes(compile_schema(source))
