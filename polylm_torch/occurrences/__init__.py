"""The road from a word to its occurrences, their vectors and their senses.

Each step is written once. Follow `banks` through `polylm usage wiki-bert old/ new/ --words bank --sample 100`, which
`Study.run` drives.

1. `entries.py` decides what the user means: an `Entry`, with its lemma, any part of speech, and any word that lends
   it senses.
2. A `Reader` of `corpus/documents.py` yields `Paragraph`s. Each knows its `Document`, and the edits that joined its
   lines, so offsets can go back to the user's text.
3. A `Lexicon` searches each paragraph. `lemmas.py` says that `banks` can be `bank`. If it can be another word too,
   `english.py` asks the tagger.
4. The result is an `Occurrence`: a paragraph, a span and the entry. `usage_table.py` makes one from a table's row,
   and `locating.py` from a Python query.
5. A `Sampler` keeps the 100 luckiest of each group. Luck is a hash of the seed, the passage and its place.
6. `vectors.py` tokenises the text around each, and `inference/windows.py` cuts a window: a `Query`.
7. `inference/passes.py` lets queries with one window share a pass, and runs the network. `inference/meaning.py` mixes
   the layers into a meaning vector. `induce` clusters these.
8. `senses_from_vectors` scores that against the centres of the fine senses, or where there are none the contextual
   vector against their embeddings. The softmax is summed into coarse senses.

No step looks at the other words that were asked for, so an occurrence has one sense whichever command asks.
"""
