"""The commonest words of a text, for when the user names none."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from polylm_torch.corpus.paragraphs import Paragraph
from polylm_torch.errors import InputError
from polylm_torch.occurrences.lemmas import CAPITALISES_NOUNS, likeliest_lemma
from polylm_torch.text.content_words import content_words, stop_words
from polylm_torch.text.words import UNSPACED, WORD

_MOST_FORMS = 500_000  # that are counted at a time
_MOST_RUNS = 100_000
# The tagger takes these for adjectives, or WordNet lists them, but nobody asks about their senses.
_ENGLISH_FUNCTION_WORDS = {"few", "less", "many", "more", "most", "much", "not", "now", "other", "own", "same", "such"}


class WordCounts:
    """Of text as it comes, in bounded memory."""

    def __init__(self) -> None:
        self._runs: Counter[str] = Counter()  # between spaces, which is far quicker than finding each word
        self._forms: Counter[str] = Counter()
        self._total = 0

    def add(self, text: str) -> None:
        self._runs.update(text.split())
        if len(self._runs) > _MOST_RUNS:
            self._settle()

    def forms(self) -> Counter[str]:
        self._settle()
        return self._forms

    def total(self) -> int:
        self._settle()
        return self._total

    def _settle(self) -> None:
        for run, count in self._runs.items():
            for form in WORD.findall(run):
                self._forms[form] += count
                self._total += count
            if not run.isascii():  # where no spaces part the words, each character counts as one
                self._total += count * len(UNSPACED.findall(run))
        self._runs.clear()
        if len(self._forms) > _MOST_FORMS:  # the rarer half can no longer catch up
            self._forms = Counter(dict(self._forms.most_common(_MOST_FORMS // 2)))


def count_lemmas(paragraphs: Iterable[Paragraph], language: str) -> Counter[str]:
    counts = WordCounts()
    for paragraph in paragraphs:
        counts.add(paragraph.text)
    return lemmas_of(counts.forms(), language)


def lemmas_of(forms: Counter[str], language: str) -> Counter[str]:
    """Their use as names does not count."""
    lemmas: Counter[str] = Counter()
    for form, count in forms.items():
        if not form[0].isupper():
            lemmas[likeliest_lemma(form, language)] += count
        elif language in CAPITALISES_NOUNS and (lemma := likeliest_lemma(form, language))[0].isupper():
            lemmas[lemma] += count
    return lemmas


def frequent_words(counts: Counter[str], n: int, least: int, language: str) -> list[str]:
    """The n commonest content words that occur `least` times."""
    if not stop_words(language):
        raise InputError(f"there is no list of stop words for the language {language!r}; name words with --words")
    common = (word for word, count in counts.most_common() if count >= least)
    if language == "en":
        common = (word for word in common if word not in _ENGLISH_FUNCTION_WORDS)
    return list(islice(content_words(common, language), n))
