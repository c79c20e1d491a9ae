"""The road from a word to its occurrences and their vectors. docs/development.md follows one word along it."""
