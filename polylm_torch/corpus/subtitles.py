"""What is spoken in SRT, WebVTT and SBV files."""

import re
from collections.abc import Iterable, Iterator

from polylm_torch.corpus.edits import EditedText, Replacement
from polylm_torch.corpus.layouts import ENDS_SENTENCE, LONGEST_BLOCK, TIMES, Line

# Also the times of single words, and spaces at a line's end.
_STYLE = re.compile(r"</?[a-zA-Z][^<>]{0,100}>|<[\d:.]{5,14}>|\{\\[^{}]{0,100}\}|(?<!\s)\s+$")
_OPENS_REMARK = re.compile(r"(?:NOTE|STYLE|REGION|WEBVTT)(?:\s|$)")

_Marked = tuple[Line, bool]  # with whether it is spoken


def spoken_blocks(lines: Iterable[Line]) -> Iterator[tuple[list[Line], EditedText]]:
    """Every line, with the others of its sentence, which can run over several subtitles; and what they say."""
    block: list[_Marked] = []
    last_said = ""
    for subtitle in _marked(_subtitles(lines)):
        block += subtitle
        last_said = next((_said(line) for line, is_spoken in reversed(subtitle) if is_spoken), last_said)
        if ENDS_SENTENCE.search(last_said) or len(block) >= LONGEST_BLOCK:
            yield _with_speech(block)
            block = []
            last_said = ""
    if block:
        yield _with_speech(block)


def _subtitles(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """Each starts at its times, and has the name or number of the next at its end. The first is the file's header."""
    subtitle: list[Line] = []
    for line in lines:
        if subtitle and TIMES.match(line.text):
            yield subtitle
            subtitle = []
        subtitle.append(line)
    if subtitle:
        yield subtitle


def _marked(subtitles: Iterator[list[Line]]) -> Iterator[list[_Marked]]:
    """Captions that roll up show a line again while the next is added. It was spoken once."""
    shown: list[str] = []
    shown_until = -1.0
    subtitle = next(subtitles, None)
    while subtitle:
        following = next(subtitles, None)
        new = []
        if times := TIMES.match(subtitle[0].text):
            start, end = map(_seconds, times.groups())
            captions = _captions(subtitle[1:], is_last=following is None)
            new = [line for line in captions if start > shown_until or _said(line) not in shown]
            shown = list(map(_said, captions))
            shown_until = end
        numbers = {line.number for line in new}
        yield [(line, line.number in numbers) for line in subtitle]
        subtitle = following


def _captions(lines: list[Line], is_last: bool) -> list[Line]:
    """Of the lines after a subtitle's times. A blank one does not end it, since YouTube's have those inside."""
    captions = []
    follows_blank = False
    for line in lines:
        if follows_blank and _OPENS_REMARK.match(line.text):
            break
        names_the_next = not is_last and follows_blank and line is lines[-1]
        if _said(line) and not names_the_next:
            captions.append(line)
        follows_blank = not line.text.strip()
    filled = [line for line in lines if line.text.strip()]
    if not is_last and len(captions) > 1 and captions[-1] is filled[-1] and captions[-1].text.strip().isdecimal():
        captions.pop()  # the number of the next, where the blank lines are not as they should be
    return captions


def _said(line: Line) -> str:
    return " ".join(_STYLE.sub("", line.text).split())


def _seconds(time: str) -> float:
    parts = time.replace(",", ".").split(":")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))


def _with_speech(block: list[_Marked]) -> tuple[list[Line], EditedText]:
    lines = [line for line, _ in block]
    whole = EditedText("\n".join(line.text for line in lines))
    return lines, whole.with_replacements(_unspoken(block))


def _unspoken(block: list[_Marked]) -> Iterator[Replacement]:
    start = 0
    for line, is_spoken in block:
        end = start + len(line.text) + 1
        if is_spoken:
            yield from ((start + style.start(), start + style.end(), "") for style in _STYLE.finditer(line.text))
        else:
            yield start, end, ""
        start = end
