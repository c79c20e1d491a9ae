"""Proof that the port computes what the original does, and measurements of how fast."""
