"""The neutral graph: nodes, what is known of a tensor, and the scope in which rules work."""
