"""TensorFlow: the reader, its control flow, and the rules of its operators."""
