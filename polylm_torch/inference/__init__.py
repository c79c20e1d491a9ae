"""Questions to a model about tokens, in batches."""
