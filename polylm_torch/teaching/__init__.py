"""Senses as a user wants them: taught by examples, named and merged. docs/teaching.md is the guide."""
