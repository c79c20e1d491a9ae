"""Model folders, ours and those of the original program."""
