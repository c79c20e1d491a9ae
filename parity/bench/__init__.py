"""Measurements of speed and memory, apart from the proof."""
