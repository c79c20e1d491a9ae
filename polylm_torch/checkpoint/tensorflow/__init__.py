"""The model folders of the original program, read and written without TensorFlow."""
