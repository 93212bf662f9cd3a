"""Walks a graph: applies rules, joins branches and solves loops."""
