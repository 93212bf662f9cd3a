"""`python -m shapewright`."""

from shapewright.cli import main

main()
