"""ONNX: the reader, and the rules of its operators."""
