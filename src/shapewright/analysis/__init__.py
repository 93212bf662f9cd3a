"""Questions put to an inferred graph."""
