"""Writes a graph. Usage, in benchmarks/: python -m graphs FILE KIND SIZE"""

import sys
from pathlib import Path

from graphs import LARGE, NESTED

Path(sys.argv[1]).write_bytes((LARGE | NESTED)[sys.argv[2]](int(sys.argv[3])))
