"""Word sense induction, WiC, WSD, and their scorers."""
