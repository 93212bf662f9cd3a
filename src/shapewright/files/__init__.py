"""Reads and writes files safely, whatever their format."""
