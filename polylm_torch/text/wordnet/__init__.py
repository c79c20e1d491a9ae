"""WordNet 3.0's lemma lists and exception files, under the licence beside them.

`<pos>.lemmas.gz` is the first column of WordNet's `index.<pos>`; `<pos>.exc.gz` is `<pos>.exc`.
"""
