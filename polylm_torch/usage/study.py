"""A study of usage from start to end: choose the words, see that they have senses, label them and sum up."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from polylm_torch.corpus.sampling import Sample, count_lemmas, frequent_words
from polylm_torch.errors import InputError
from polylm_torch.induction.choice import PER_FREQUENT_WORD, PER_WORD, paragraphs_for
from polylm_torch.induction.from_text import LEAST_GIVEN, LEAST_OCCURRENCES, Induced, as_entry, induce, induce_from
from polylm_torch.induction.substitutes import Substitutes
from polylm_torch.progress import Progress
from polylm_torch.sense_model import SenseModel
from polylm_torch.text.languages import count_words, require_english
from polylm_torch.usage.census import Census, luck_at
from polylm_torch.usage.labelling import Labeller
from polylm_torch.usage.results import Findings, Occurrence, WordUsage
from polylm_torch.usage.sources import Corpora, Sources, Table
from polylm_torch.usage.tally import Tally

log = logging.getLogger(__name__)

N_FREQUENT, SAMPLE_OF_FREQUENT = 100, 100  # words, and occurrences of each in a group, where no words are named
_LEAST_IN_TWO_GROUPS = 10


@dataclass(frozen=True)
class Study:
    words: Sequence[str] = ()
    frequent: int | None = None
    sample: int | None = None
    induce: bool | None = None  # for all the words or for none; by default for those with no senses
    seed: int = 0
    language_is_given: bool = False
    keep_vectors: bool = False

    def run(
        self, model: SenseModel, sources: Sources, each: Callable[[Occurrence], object] = lambda _: None
    ) -> Findings:
        """`each` is given every occurrence that is labelled, in the order of the text. Few of them are kept."""
        if any(n is not None and n < 1 for n in (self.sample, self.frequent)):
            raise InputError("`sample` and `frequent` are whole numbers of 1 or more")
        words, groups = self._words(model, sources), sources.groups
        sample = self.sample or (SAMPLE_OF_FREQUENT if isinstance(sources, Corpora) and not self.words else None)
        log.info("looking for the words in the text")
        census = Census(sources.excerpts(words, model), sample, self.seed)
        found = {word: {group: census.counts[word, group] for group in groups} for word in words}
        absent = [word for word in words if not any(found[word].values())]
        if not (words := [word for word in words if word not in absent]):
            raise InputError(f"no form of {' or '.join(map(repr, absent[:10]))} is in the text")

        with TemporaryDirectory(prefix="polylm-", ignore_cleanup_errors=True) as scratch:
            induced = self._induce(model, sources, {word: sum(found[word].values()) for word in words}, Path(scratch))
            if induced:
                model = induced.model.on(model.device, model.network.precision)
            tallies = {
                word: Tally(word, model.n_senses(word), groups, {x: census.ends.get((word, x), 0) for x in groups})
                for word in words
            }
            total = sum(min(n, sample or n) for n in census.counts.values())
            log.info("%s", f"labelling {total:,} occurrences" + ("; --sample N takes fewer" if total > 10_000 else ""))
            with Progress("labelling", total) as progress:
                for some in Labeller(model, induced).label(census.sample if sample else sources.excerpts(words, model)):
                    for excerpt, occurrence, vector in some:
                        tallies[occurrence.word].add(occurrence, excerpt.position, luck_at(excerpt, self.seed), vector)
                        each(occurrence)
                    progress.advance(len(some))

        substitutes, usages = Substitutes(model), []
        for word in words:
            origin = "induced" if induced and word in induced.used else "model" if model.has_senses(word) else "none"
            usages.append(
                tallies.pop(word).usage(model, substitutes, origin, found[word], self.seed, self.keep_vectors)
            )
        faults = (sources.skipped, sources.doubtful) if isinstance(sources, Table) else ([], [])
        return Findings(groups, {usage.word: usage for usage in sorted(usages, key=_rank)}, absent, sample, *faults)

    def _words(self, model: SenseModel, sources: Sources) -> list[str]:
        language, listed = model.stream.language, [as_entry(model, word) for word in self.words]
        if isinstance(sources, Table):
            if language == "en" and not self.language_is_given:
                require_english(count_words(" ".join(row.passage.text for row in sources.rows[:1000])), "the table")
            if self.frequent:
                raise InputError("--frequent is for raw text; a table brings its own words")
            return list(dict.fromkeys(listed)) or sources.words
        for name, reader in sources.readers.items():
            if not next(paragraphs_for(model, reader), ""):  # which also judges its language
                raise InputError(f"{name} holds no text")
        if listed and not self.frequent:
            return list(dict.fromkeys(map(model.lemma_with_senses, listed)))
        log.info("counting the text's words")
        by_group = [count_lemmas(paragraphs_for(model, reader), language) for reader in sources.readers.values()]
        # A word can be compared as well as its second best group allows.
        counts = Counter({word: sorted(x[word] for x in by_group)[-2:][0] for word in chain.from_iterable(by_group)})
        frequent = frequent_words(counts, self.frequent or N_FREQUENT, _LEAST_IN_TWO_GROUPS, language)
        if not listed + frequent:
            where = " in each of two sources" if by_group[1:] else ""
            raise InputError(f"no content word occurs {_LEAST_IN_TWO_GROUPS} times{where}; name words with --words")
        return list(dict.fromkeys(listed + [as_entry(model, word) for word in frequent]))

    def _induce(self, model: SenseModel, sources: Sources, counts: dict[str, int], scratch: Path) -> Induced | None:
        least = LEAST_GIVEN if isinstance(sources, Table) else LEAST_OCCURRENCES
        needy = [word for word, n in counts.items() if n >= least and (self.induce or model.n_senses(word) == 1)]
        if not needy or self.induce is False:
            return None
        log.info("finding senses for %d of the words", len(needy))
        if isinstance(sources, Table):
            sample = Sample([row.passage for row in sources.excerpts(needy, model)], Counter(counts))
            return induce_from(model, needy, sample, scratch, least=least, seed=self.seed)
        paragraphs = chain.from_iterable(paragraphs_for(model, reader) for reader in sources.readers.values())
        wanted = dict.fromkeys(needy, PER_WORD if self.words else PER_FREQUENT_WORD)
        return induce(model, wanted, paragraphs, scratch, seed=self.seed)


def _rank(usage: WordUsage) -> tuple[bool, float]:
    return not usage.significant, -(usage.change or 0)
