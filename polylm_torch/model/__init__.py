"""The model and its losses: tensors in, tensors out, no files."""
