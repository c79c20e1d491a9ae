"""Text that has been cleaned, and still knows where each of its characters came from."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from polylm_torch.text.tokeniser import Span

Replacement = tuple[int, int, str]  # a start, an end, and the text that takes their place


class _Step(NamedTuple):
    """Some replacements that were made at once: their spans in the text before, and in the text after."""

    before: list[Span]
    after: list[Span]


class EditedText(NamedTuple):
    text: str
    steps: tuple[_Step, ...] = ()

    def with_replacements(self, replacements: Iterable[Replacement]) -> EditedText:
        """They must come in the order of the text, and not overlap."""
        step = _Step([], [])
        parts: list[str] = []
        old_end = new_end = 0
        for start, end, new in replacements:
            parts += self.text[old_end:start], new
            new_start = new_end + start - old_end
            old_end = end
            new_end = new_start + len(new)
            step.before.append((start, end))
            step.after.append((new_start, new_end))
        if not parts:
            return self
        return EditedText("".join(parts) + self.text[old_end:], (*self.steps, step))

    def part(self, start: int, end: int) -> EditedText:
        steps = (*self.steps, _Step([(0, start)], [(0, 0)])) if start else self.steps
        return EditedText(self.text[start:end], steps)

    def original_span(self, span: Span) -> Span:
        """Where a span of this text stood before any edit."""
        for step in reversed(self.steps):
            span = _moved(span, step.after, step.before)
        return span

    def edited_span(self, span: Span) -> Span:
        """Where a span of the original is now. If it lies outside this part, it is empty or reaches past the end."""
        for step in self.steps:
            span = _moved(span, step.before, step.after)
        return span


def _moved(span: Span, sources: list[Span], targets: list[Span]) -> Span:
    """From one side of a step to the other. An end that falls inside a replacement takes in all of it."""
    start, end = span
    last_begun = bisect_right(sources, start, key=lambda source: source[0]) - 1
    if last_begun >= 0:
        distance = start - sources[last_begun][1]
        start = targets[last_begun][1] + distance if distance >= 0 else targets[last_begun][0]
    last_begun = bisect_left(sources, end, key=lambda source: source[0]) - 1
    if last_begun >= 0:
        end = targets[last_begun][1] + max(0, end - sources[last_begun][1])
    return start, end
