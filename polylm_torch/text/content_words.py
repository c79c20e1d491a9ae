"""Which words are worth giving senses to."""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from polylm_torch.text.forms import is_in_wordnet
from polylm_torch.text.tagger import tag
from polylm_torch.text.words import ALPHABETIC


def content_words(words: Iterable[str], language: str) -> Iterator[str]:
    """In English the nouns, verbs and adjectives. In another language, all but its stop words."""
    words = (word for word in words if ALPHABETIC.fullmatch(word))
    if language == "en":
        return filter(_is_english_content_word, words)

    return (word for word in words if len(word) > 1 and word.lower() not in stop_words(language))


@cache
def stop_words(language: str) -> set[str]:
    """None are known for some languages."""
    import stopwordsiso

    return stopwordsiso.stopwords({"nb": "no", "nn": "no"}.get(language, language))


@lru_cache(maxsize=1 << 16)
def _is_english_content_word(word: str) -> bool:
    if len(word) < 3 or word == "have":
        return False
    # Out of context, the tagger takes words such as `right`, `close` and `sphere` for adverbs.
    (label,) = tag([word])
    return label.startswith(("NN", "VB", "JJ")) or (label.startswith(("RB", "WRB")) and is_in_wordnet(word))
