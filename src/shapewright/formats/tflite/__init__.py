"""TensorFlow Lite (LiteRT): flatbuffers whose weights stay on disk."""
