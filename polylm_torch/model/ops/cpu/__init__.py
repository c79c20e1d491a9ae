"""Kernels for the CPU. Each computes what its namesake in ../plain.py does, and is tested against it."""
