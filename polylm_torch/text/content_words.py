"""Which words are worth giving senses to."""

from collections.abc import Iterable, Iterator

from polylm_torch.errors import InputError
from polylm_torch.text.lemmatiser import known_lemmas
from polylm_torch.text.tagger import tag
from polylm_torch.text.words import ALPHABETIC


def content_words(words: Iterable[str], language: str) -> Iterator[str]:
    """In English the nouns, verbs and adjectives. In another language, all but its stop words."""
    words = (word for word in words if ALPHABETIC.fullmatch(word))
    if language == "en":
        return filter(_is_english_content_word, words)

    import stopwordsiso

    stop_words = stopwordsiso.stopwords({"nb": "no", "nn": "no"}.get(language, language))
    if not stop_words:
        raise InputError(f"there is no list of stop words for the language {language!r}; name the words yourself")
    return (word for word in words if len(word) > 1 and word.lower() not in stop_words)


def _is_english_content_word(word: str) -> bool:
    if len(word) < 3 or word == "have":
        return False
    # Out of context, the tagger takes words such as `right`, `close` and `sphere` for adverbs.
    (label,) = tag([word])
    in_wordnet = any(word in known_lemmas(pos) for pos in ("noun", "verb", "adj"))
    return label.startswith(("NN", "VB", "JJ")) or (label.startswith(("RB", "WRB")) and in_wordnet)
