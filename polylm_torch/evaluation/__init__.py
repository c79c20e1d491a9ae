"""Word sense induction, WiC, WSD, and their scorers."""

WORDNET_FOLDER = "/usr/share/wordnet"  # where Debian puts it
