"""The public result types and their JSON."""
