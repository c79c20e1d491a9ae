"""From text to token ids: tokeniser, tagger, lemmatiser, vocabulary and windows."""
