"""Giving words senses from their contexts, with no gradient step."""
