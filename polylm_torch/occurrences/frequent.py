"""The commonest words of a text, for when the user names none."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from polylm_torch.corpus.paragraphs import Paragraph
from polylm_torch.errors import InputError
from polylm_torch.occurrences.lemmas import CAPITALISES_NOUNS, likeliest_lemma
from polylm_torch.text.content_words import content_words, stop_words
from polylm_torch.text.words import WORD

_MOST_FORMS = 500_000  # that are counted at a time


def count_lemmas(paragraphs: Iterable[Paragraph], language: str) -> Counter[str]:
    """Their use as names does not count."""
    runs: Counter[str] = Counter()  # between spaces, which is far quicker than finding each word
    for paragraph in paragraphs:
        runs.update(paragraph.text.split())
        if len(runs) > _MOST_FORMS:  # the rarer half can no longer catch up
            runs = Counter(dict(runs.most_common(_MOST_FORMS // 2)))
    forms: Counter[str] = Counter()
    for run, count in runs.items():
        for form in WORD.findall(run):
            forms[form] += count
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
    return list(islice(content_words(common, language), n))
