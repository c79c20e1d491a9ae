"""Word sense induction, WiC, WSD, and their scorers."""

WORDNET_FOLDER = "/usr/share/wordnet"  # where Debian puts it
# For each choice, the columns of `wic.features` that it takes.
WIC_FEATURES = {"both": slice(None), "vectors": slice(0, 1), "senses": slice(1, 2), "meaning": slice(2, 3)}
