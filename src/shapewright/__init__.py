"""Every shape of a model as an exact formula of its input sizes."""
