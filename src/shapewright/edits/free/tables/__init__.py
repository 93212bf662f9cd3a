"""Finds the small programs that give a folded table at any size."""
