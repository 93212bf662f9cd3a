"""One package for each file format, behind one protocol: `format.Format`."""
