"""Word sense induction: its data, its keys and its scores."""
