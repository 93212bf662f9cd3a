"""Reads a protobuf model without its weights, and writes it back with them."""
