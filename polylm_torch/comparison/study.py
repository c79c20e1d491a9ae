"""A study of usage from start to end: choose the words, see that they have senses, label them and sum up."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from polylm_torch.comparison.concordance import MOST_CITED, fair_share
from polylm_torch.comparison.counts import Counts, Lottery
from polylm_torch.comparison.labelling import label
from polylm_torch.comparison.results import Comparison, GroupSize, WordUsage
from polylm_torch.comparison.rows import Cell, carried_names, cells_of
from polylm_torch.comparison.sources import Corpora, GroupedTable, Sources
from polylm_torch.comparison.statistics import false_discovery_rates
from polylm_torch.comparison.summary import Setting, WordSummary
from polylm_torch.errors import InputError
from polylm_torch.induction.examples import (
    LEAST_OCCURRENCES,
    PER_FREQUENT_WORD,
    PER_WORD,
    given_passages,
    sample_passages,
)
from polylm_torch.induction.from_text import LEAST_GIVEN, Induced, induce
from polylm_torch.induction.naming import Namer
from polylm_torch.occurrences.entries import Entry, entries_for, lack_tagger, why_absent
from polylm_torch.occurrences.frequent import frequent_words, lemmas_of
from polylm_torch.occurrences.occurrence import Occurrence
from polylm_torch.progress import Progress
from polylm_torch.sense_model import SenseModel

log = logging.getLogger(__name__)

N_FREQUENT = 100  # words, where none are named
SAMPLE_OF_FREQUENT = 100  # occurrences of each of those in a group

RowTaker = Callable[[dict[str, Cell]], object]

_LEAST_IN_TWO_GROUPS = 10
_MANY_OCCURRENCES = 10_000  # to label, from which a sample is suggested


class Studied(NamedTuple):
    comparison: Comparison
    model: SenseModel  # with the senses that were made for it


@dataclass(frozen=True)
class Study:
    words: Sequence[str] = ()
    frequent: int | None = None
    sample: int | None = None
    induce: bool | None = None  # for all the words or for none; by default for those with no senses
    seed: int = 0
    keep_vectors: bool = False

    def run(self, model: SenseModel, sources: Sources, takers: Sequence[RowTaker] = ()) -> Studied:
        """Each of the `takers` is given the row of every occurrence that is labelled, in the order of the text."""
        asked = self._entries(model, sources)
        sample = self.sample or (SAMPLE_OF_FREQUENT if isinstance(sources, Corpora) and not self.words else None)
        log.info("looking for the words in the text")
        counts = Counts(sources.occurrences(asked, model), sample, self.seed)
        entries = [entry for entry in asked if counts.total(entry)]
        if not entries:
            raise InputError(why_absent(asked, model))
        absent = [entry for entry in asked if not counts.total(entry)]
        if lack_tagger(absent, model):
            log.warning("%s", why_absent(absent, model))

        census = sources.census(model)
        groups = sources.groups(model)
        timeline = sources.grouping.timeline(groups)
        if timeline:
            groups = timeline.in_order(groups)
        columns = carried_names(census.columns)
        if census.left_out:
            log.warning("%s", f"documents left out: {census.n_left_out:,}, such as {census.left_out[0]}")

        with TemporaryDirectory(prefix="polylm-", ignore_cleanup_errors=True) as scratch:
            induced = self._induce(model, sources, entries, counts, Path(scratch))
        if induced:
            model = induced.model.on(model.device, model.network.precision)
        most_cited = fair_share([counts.n_to_label(entry) for entry in entries], MOST_CITED)
        setting = Setting(model, groups, timeline, census, counts, Lottery(self.seed, "kept"), most_cited, self.seed)
        summaries = {entry: WordSummary(entry, setting) for entry in entries}
        with _labelling_progress(counts, sample) as progress:
            for some in label(model, counts.sample if sample else _occurrences(model, sources, entries, counts)):
                for labelled in some:
                    summaries[labelled.occurrence.entry].add(labelled)
                    if takers:
                        row = cells_of(labelled.row._asdict(), columns)
                        for take in takers:
                            take(row)
                progress.advance(len(some))

        namer = induced.namer if induced else Namer(model)
        newly_induced = induced.used if induced else {}
        usages = [summaries.pop(x).usage(namer, x.name in newly_induced, self.keep_vectors) for x in entries]
        is_text = isinstance(sources, Corpora)
        n_words = {group: census.words[group].total() if is_text else None for group in groups}
        comparison = Comparison(
            groups,
            sizes={group: GroupSize(census.n_documents[group], n_words[group]) for group in groups},
            timeline=timeline,
            columns=columns,
            words={usage.word: usage for usage in sorted(_corrected(usages), key=_rank, reverse=True)},
            absent=[entry.name for entry in absent],
            sample=sample,
            n_undated=census.n_left_out,
            undated=census.left_out,
            skipped=sources.skipped if isinstance(sources, GroupedTable) else [],
            doubtful=sources.doubtful if isinstance(sources, GroupedTable) else [],
        )
        return Studied(comparison, model)

    def _entries(self, model: SenseModel, sources: Sources) -> list[Entry]:
        listed = entries_for(self.words, model)
        if isinstance(sources, GroupedTable):
            if self.frequent:
                raise InputError("--frequent is for raw text; a table brings its own words")
            return listed or sources.entries(model)
        for reader in sources.readers:
            if not next(reader.paragraphs_for(model.stream), None):  # which also judges its language
                raise InputError(f"{reader.group} holds no text")
        if listed and not self.frequent:
            return listed
        frequent = entries_for(self._frequent_words(model, sources), model)
        if not listed + frequent:
            where = " in each of two groups" if len(sources.groups(model)) > 1 else ""
            raise InputError(f"no content word occurs {_LEAST_IN_TWO_GROUPS} times{where}; name words with --words")
        return list(dict.fromkeys(listed + frequent))

    def _frequent_words(self, model: SenseModel, corpora: Corpora) -> list[str]:
        log.info("counting the text's words")
        language = model.stream.language
        by_group = [lemmas_of(words.forms(), language) for words in corpora.census(model).words.values()]
        # A word can be compared as well as its second best group allows.
        counts: Counter[str] = Counter()
        for word in sorted({word for of_group in by_group for word in of_group}):
            two_best = sorted((of_group[word] for of_group in by_group), reverse=True)[:2]
            counts[word] = min(two_best)
        return frequent_words(counts, self.frequent or N_FREQUENT, _LEAST_IN_TWO_GROUPS, language)

    def _induce(
        self, model: SenseModel, sources: Sources, entries: Sequence[Entry], counts: Counts, scratch: Path
    ) -> Induced | None:
        def needs_senses(entry: Entry) -> bool:
            return not model.has_senses(entry.word_in(model)) or entry.borrows_senses

        least = LEAST_GIVEN if isinstance(sources, GroupedTable) else LEAST_OCCURRENCES
        totals = {entry: counts.total(entry) for entry in entries}
        needy = {entry: n for entry, n in totals.items() if n >= least and (self.induce or needs_senses(entry))}
        if not needy or self.induce is False:
            return None
        log.info("finding senses for %d of the words", len(needy))
        occurrences = _occurrences(model, sources, list(needy), counts)
        if isinstance(sources, GroupedTable):
            passages = given_passages(occurrences, self.seed)
        else:
            sizes = dict.fromkeys(needy, PER_WORD if self.words else PER_FREQUENT_WORD)
            passages = sample_passages(occurrences, sizes, self.seed, in_context=model.reads_visible)
        return induce(model, needy, passages, scratch, least, self.seed)


def _occurrences(model: SenseModel, sources: Sources, entries: Sequence[Entry], counts: Counts) -> Iterator[Occurrence]:
    if counts.held is None:
        return sources.occurrences(entries, model)
    wanted = set(entries)
    return (occurrence for occurrence in counts.held if occurrence.entry in wanted)


def _labelling_progress(counts: Counts, sample: int | None) -> Progress:
    total = len(counts.sample) if sample else counts.found.total()
    advice = "; --sample N takes fewer" if total > _MANY_OCCURRENCES else ""
    log.info("%s", f"labelling {total:,} occurrences{advice}")
    return Progress("labelling", total)


def _corrected(usages: Sequence[WordUsage]) -> list[WordUsage]:
    """For the number of words that were tested."""
    tested = {usage.word: usage.p for usage in usages if usage.p is not None}
    rates = dict(zip(tested, false_discovery_rates(list(tested.values())), strict=True))
    return [replace(usage, q=rates.get(usage.word)) for usage in usages]


def _rank(usage: WordUsage) -> tuple[bool, float, float, float]:
    """The higher, the more it differs."""
    sure, size = usage.shift.strength if usage.shift else (0, -1)
    return usage.significant, sure if usage.verdict == "senses" else 0, size, usage.change or 0
