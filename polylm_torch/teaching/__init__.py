"""Senses as a user wants them: taught by examples, named and merged. docs/senses.md explains them."""
