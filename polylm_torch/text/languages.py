"""Keeping English rules away from text that plainly is not English."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping

import regex

from polylm_torch.errors import InputError
from polylm_torch.text.forms import has_lemmatiser, is_known
from polylm_torch.text.words import ALPHABETIC

log = logging.getLogger(__name__)

# A fifth of most English text, and in few other languages.
_ENGLISH = {
    *("the", "of", "and", "to", "that", "it", "with", "you", "he", "she", "this"),
    *("be", "are", "were", "have", "not", "they", "from", "but"),
}
_LEAST_ENGLISH = 0.03  # as a share of the words
_LEAST_FOREIGN = 0.25
SAMPLE_CHARACTERS = 100_000  # from which a text's language is judged
_LATIN = regex.compile(r"\p{Latin}")


def language_code(given: str) -> str:
    """The code that the rules go by: `de` for `deu` and `ger` too."""
    if not isinstance(given, str) or not re.fullmatch("[a-z]{2,3}", given):
        raise InputError(f"a language is given by its ISO 639 code, such as de or fr, not as {given!r}")
    if len(given) == 2 or has_lemmatiser(given):
        return given

    from iso639 import Lang, is_language  # not before it is needed, since it reads large tables

    if not is_language(given, ("pt2b", "pt2t", "pt3")):
        return given
    return Lang(given).pt1 or given


def checked_language(given: str) -> str:
    code = language_code(given)
    if not has_lemmatiser(code):
        log.warning("there is no lemmatiser for the language %r, so each form counts as a word", code)
    return code


def require_english_text(texts: Iterable[str], what: object, other_scripts_too: bool = True) -> None:
    """Judged by the first of the texts."""
    counts: Counter[str] = Counter()
    room = SAMPLE_CHARACTERS
    for text in texts:
        counts.update(ALPHABETIC.findall(text[:room].lower()))
        room -= len(text)
        if room <= 0:
            break
    require_english(counts, what, other_scripts_too)


def require_english(counts: Mapping[str, int], what: object, other_scripts_too: bool = True) -> None:
    """`counts` are of lower-case words. A list of terms has no English stop words either, and it passes."""
    common = Counter({word: n for word, n in counts.items() if ALPHABETIC.fullmatch(word)}).most_common(2000)
    total = sum(n for _, n in common)
    if sum(n for word, n in common if word in _ENGLISH) >= _LEAST_ENGLISH * total:
        return
    is_latin = sum(n for word, n in common if _LATIN.match(word)) >= total / 2
    if not is_latin and not other_scripts_too:
        return
    n_foreign = sum(n for word, n in common if _is_foreign(word))
    if is_latin and not n_foreign:
        return

    import stopwordsiso

    def stop_words_of(language: str) -> int:
        stop_words = stopwordsiso.stopwords(language)
        return sum(n for word, n in common if word in stop_words and len(word) > 1)

    likeliest = max(sorted(stopwordsiso.langs()), key=stop_words_of)
    is_other = stop_words_of(likeliest) >= max(3, _LEAST_FOREIGN * total, 1.5 * stop_words_of("en"))
    if (is_other and n_foreign) or n_foreign > max(15, total / 2) or not is_latin:
        guess = f"--language {likeliest}, which it looks like" if is_other else "--language and its ISO 639 code"
        raise InputError(
            f"{what} does not seem to be English, and English rules would garble it. Give {guess}, "
            "with a model that knows the language, such as `multilingual`; or insist with --language en"
        )


def _is_foreign(word: str) -> bool:
    return len(word) > 2 and not is_known(word, "en")
