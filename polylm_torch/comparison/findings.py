"""A study's results in words, for the terminal, the report and the JSON."""

from collections.abc import Sequence

from polylm_torch.comparison.chart import LEAST_FOR_A_LINE
from polylm_torch.comparison.grouping import Timeline
from polylm_torch.comparison.results import Comparison, SenseInUse, WordUsage
from polylm_torch.comparison.shares import LEVEL, Shift
from polylm_torch.comparison.statistics import LEAST_DOCUMENTS, LEAST_IN_ALL
from polylm_torch.induction.examples import LEAST_OCCURRENCES
from polylm_torch.model.centres import NO_SENSE

# For "none of these" to be more than the false alarms that any word has:
_LEAST_UNPLACED = 10
_LEAST_UNPLACED_SHARE = 0.2

_VERDICTS = {
    "senses": "Its senses shifted.",
    "topics": "Its senses held still, and its topics or style changed.",
    "usage": "It is used differently, but these documents do not show whether in its senses or only in its topics.",
    "no evidence": "These occurrences show no difference beyond chance.",
}


def finding(usage: WordUsage, comparison: Comparison) -> str:
    """What differs between the groups, for one word, and whether it seems to have a meaning that the model lacks."""
    return " ".join(filter(None, [_difference(usage, comparison), _about_unplaced(usage)]))


def _about_unplaced(usage: WordUsage) -> str:
    if not _may_have_a_new_meaning(usage):
        return ""
    count = f"{usage.n_unplaced:,} of {usage.n_labelled:,} occurrences have none of its senses."
    return f"{count} That is enough to be worth --induce, which may find a meaning that the model lacks."


def _may_have_a_new_meaning(usage: WordUsage) -> bool:
    """In one group, or in all together."""
    sizes = [*map(sum, usage.counts.values()), usage.n_labelled]
    pairs = zip([*usage.unplaced.values(), usage.n_unplaced], sizes, strict=True)
    are_many = any(n >= max(_LEAST_UNPLACED, _LEAST_UNPLACED_SHARE * size) for n, size in pairs)
    return are_many and usage.origin != "induced" and sum(usage.found.values()) >= LEAST_OCCURRENCES


def _difference(usage: WordUsage, comparison: Comparison) -> str:
    if len(comparison.groups) < 2:
        return ""
    if not usage.shift:
        kind = "group" if usage.change is None else "dated group"
        return f"It cannot be judged, since only one {kind} has it."
    sentences = [_VERDICTS.get(usage.verdict) or _why_not_judged(usage)]
    if usage.verdict in ("topics", "usage") and not _may_have_a_new_meaning(usage):
        remedy = "--granularity fine" if usage.origin == "induced" else "--induce"
        sentences.append(f"A meaning that has no sense of its own would look the same, and {remedy} may find one.")
    if len(usage.senses) > 1 and usage.verdict != "no evidence":
        sentences += _about_shift(usage, usage.shift, comparison.timeline)
    step = usage.largest_step
    if step and len(usage.steps) > 1 and usage.verdict == "senses":
        before, after = _in_full([step.before, step.after], comparison.timeline)
        largest = f"The largest single step is from {before} to {after}: {_size(step.shift)}."
        sentences.append(largest if step.shift.interval[0] > 0 else "No step from one group to the next is sure alone.")
    if usage.verdict == "no evidence" and usage.n_labelled < sum(usage.found.values()):
        sentences.append("A larger --sample might.")
    if 2 * usage.n_unsure > usage.n_labelled:
        sentences.append("The model is unsure of most of its occurrences, so trust the senses little.")
    untested = [group for group, n in usage.documents.items() if n and group not in usage.judged]
    if usage.judged and untested:
        left_out = _some(_in_full(untested, comparison.timeline), 5)
        sentences.append(f"The test leaves out {left_out}, where too few documents have it.")
    return " ".join(sentences)


def notes(comparison: Comparison) -> list[str]:
    """What a reader has to know to judge the figures."""
    words = comparison.words.values()
    notes = []
    if induced := [usage.word for usage in words if usage.origin == "induced"]:
        notes.append(f"The senses of these words were found in this text: {_some(induced)}.")
    if borrowed := [f"{usage.word} ({usage.senses_of})" for usage in words if usage.senses_of != usage.word]:
        notes.append(f"These have no senses of their own, and use those of the one in brackets: {_some(borrowed)}.")
    if without := [usage.word for usage in words if usage.origin == "none"]:
        notes.append(f"These have no senses in the model, and were given none: {_some(without)}.")
    if with_new := [usage.word for usage in words if _may_have_a_new_meaning(usage)]:
        notes.append(f"Many uses of these words fit none of their senses, so try --induce: {_some(with_new)}.")
    if comparison.absent:
        notes.append(f"These do not occur: {_some(comparison.absent)}.")
    if comparison.sample and any(max(usage.found.values()) > comparison.sample for usage in words):
        notes.append(f"Where a group has more, {comparison.sample:,} occurrences of a word were drawn at random.")
    if (n_tested := sum(usage.p is not None for usage in words)) > 1:
        n = sum(usage.significant for usage in words)
        notes.append(f"{n:,} of {n_tested:,} words differ significantly, at a false discovery rate of {LEVEL:.0%}.")
    if len(words) > 1 and any(usage.significant for usage in words):
        notes.append(
            "Where `senses` differ, their shares shifted. With `topics` they held still, and `usage` could be either."
        )
    if len(comparison.groups) > 1:
        notes += _about_timeline(comparison) + _about_small_groups(comparison)
    if comparison.undated:
        n = comparison.n_undated
        notes.append(f"Documents left out for want of a date or group: {n:,}. The first is {comparison.undated[0]}.")
    if comparison.skipped:
        notes.append(f"Rows skipped: {len(comparison.skipped):,}.")
    if comparison.doubtful:
        notes.append(f"Rows whose word may not be there: {len(comparison.doubtful):,}.")
    return notes


def chance(p: float | None) -> str:
    """A small one must not be rounded to 0."""
    if p is None:
        return "-"
    return f"{p:.3f}" if p >= 0.001 else f"{p:.4f}"


def _about_timeline(comparison: Comparison) -> list[str]:
    if comparison.timeline:
        undated = [group for group in comparison.groups if group not in comparison.timeline.times]
        note = f"These groups have no date, so the timeline and shifts leave them out: {_some(undated)}."
        return [note] if undated else []
    if len(comparison.groups) >= LEAST_FOR_A_LINE:
        return ["The groups are not drawn over time, since their names do not give each a date of its own."]
    return []


def _about_small_groups(comparison: Comparison) -> list[str]:
    small = [group for group, size in comparison.sizes.items() if size.documents < LEAST_DOCUMENTS]
    if not small:
        return []
    return [
        f"These groups have under {LEAST_DOCUMENTS} documents, too few to tell the group's habits from one text's: "
        f"{_some(small)}. A file of running text is one document; if each line is from another text, "
        "give --text_format documents."
    ]


def _why_not_judged(usage: WordUsage) -> str:
    fullest = sorted(usage.documents.items(), key=lambda item: -item[1])[:2]
    numbers = " and ".join(f"{n:,} of {group}" for group, n in fullest)
    return (
        f"It cannot be judged, since too few documents have it: {numbers}. "
        f"The test needs {LEAST_DOCUMENTS} in each of two groups, and {LEAST_IN_ALL} in all."
    )


def _about_shift(usage: WordUsage, shift: Shift, timeline: Timeline | None) -> list[str]:
    sentences = [f"{_sides(shift, timeline)}, the shift is {_size(shift)}."]
    for verb, numbers in ("rose", shift.gained), ("fell", shift.lost):
        for number in numbers:
            index = usage.index_of(number)
            name = _called(usage.senses[index])
            before, after = shift.shares_before[index], shift.shares_after[index]
            if timeline:
                sentences.append(f"{name} {verb} from {before:.0%} to {after:.0%}.")
            else:
                sentences.append(f"{name} has {after:.0%} in {shift.after[0]}, and {before:.0%} elsewhere.")
    return sentences


def _called(sense: SenseInUse) -> str:
    if sense.number == NO_SENSE:
        return f'"{sense.name.capitalize()}"'
    description = sense.name or ", ".join(sense.substitutes[:3])
    return f"Sense #{sense.number} ({description})" if description else f"Sense #{sense.number}"


def _in_full(groups: list[str], timeline: Timeline | None) -> list[str]:
    return list(map(timeline.in_full, groups)) if timeline else groups


def _sides(shift: Shift, timeline: Timeline | None) -> str:
    last, first = _in_full([shift.before[-1], shift.after[0]], timeline)
    if len(shift.before) == len(shift.after) == 1:
        return f"Comparing {last} with {first}"
    if timeline:
        return f"With the groups divided between {last} and {first}"
    return f"Between the other groups and {first}"


def _size(shift: Shift) -> str:
    low, high = shift.interval
    return f"{shift.size:.0%} (interval {100 * low:.0f} to {100 * high:.0f})"


def _some(names: Sequence[str], most: int = 20) -> str:
    listed = ", ".join(names[:most])
    if len(names) <= most:
        return listed
    return f"{listed} and {len(names) - most:,} more"
