"""Corpus, batches, optimiser and the training loop."""
