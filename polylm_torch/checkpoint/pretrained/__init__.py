"""Pretrained masked language models in Hugging Face's format, read as PolyLM models with one sense a word."""
