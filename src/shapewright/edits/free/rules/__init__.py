"""For each kind of node: what becomes of its axes, and which of its numbers may be sizes."""
