import re
from pathlib import Path

from shapewright.algebra import parsing, polynomial
from shapewright.engine import simplification
from shapewright.formats.protobuf import skimming, text
from shapewright.formats.tensorflow import signatures
from shapewright.graph import nodes, records, tensor

PAGE = Path(__file__).parents[2] / "docs/limits.md"


def test_the_documented_limits_are_the_codes():
    rows = re.findall(r"^\| ([^|]+) \| ([\d,]+)[^|]* \|", PAGE.read_text("utf-8"), re.MULTILINE)
    assert {what: int(number.replace(",", "")) for what, number in rows} == {
        "Nesting of branches, loops and calls": nodes.MAX_NESTING,
        "Nesting of messages": skimming.MAX_DEPTH,
        "Rank": tensor.MAX_RANK,
        "Nodes in branches, loops and calls": records.MAX_NESTED_NODES,
        "Outputs of wide TensorFlow nodes": signatures.MAX_OUTPUTS,
        "Tracked contents of a tensor": tensor.MAX_CONTENTS,
        "Formula of a dim or an element": simplification.MAX_FORMULA,
        "Formula within a rule": polynomial.MAX_WEIGHT,
        "Formula in a dim's name": parsing.MAX_LENGTH,
        "Text or JSON file": text.MAX_TEXT_BYTES / 2**20,
    }
