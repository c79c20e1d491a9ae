"""Text in bulk: preparing it, storing it as ids, and finding words in it."""

CORPUS_FILE = "corpus.txt"  # in a folder that `prepare` writes
