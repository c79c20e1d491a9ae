"""What Python programs call: plain strings in, and NumPy arrays and small dataclasses out."""
