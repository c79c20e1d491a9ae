"""Text in bulk: preparing it, storing it as ids, and finding words in it."""
