"""The command line."""

import json
import sys

import shapewright


def main() -> None:
    print(json.dumps(shapewright.infer(sys.argv[-1]).to_dict()))
