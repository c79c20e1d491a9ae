"""How results show themselves in a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from polylm_torch.api.tagging import Tag
    from polylm_torch.inference.senses import Sense

_MOST_ROWS = 50
_CONTEXT = 80  # characters on each side of a word


class InContext(NamedTuple):
    """A cell with a word in bold."""

    text: str
    start: int
    end: int


def html_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [_row("th", header), *(_row("td", row) for row in rows[:_MOST_ROWS])]
    more = f"<p>and {len(rows) - _MOST_ROWS:,} more</p>" if len(rows) > _MOST_ROWS else ""
    # The classes keep a notebook from reading a user's dollar signs as a formula.
    return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</table>{more}'


def _row(tag: str, cells: Iterable[object]) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align: left">{_cell(cell)}</{tag}>' for cell in cells) + "</tr>"


def _cell(cell: object) -> str:
    if not isinstance(cell, InContext):
        return escape(str(cell))
    text, start, end = cell
    before = text[:start] if start <= _CONTEXT else "…" + text[start - _CONTEXT : start]
    after = text[end:] if len(text) - end <= _CONTEXT else text[end : end + _CONTEXT] + "…"
    return f"{escape(before)}<b>{escape(text[start:end])}</b>{escape(after)}"


class SenseList(list["Sense"]):
    """A list of senses, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        rows = [[f"{x.word}#{x.number}", x.name, f"{x.prior:.0%}", " ".join(x.substitutes)] for x in self]
        return html_table(["sense", "name", "share", "substitutes"], rows)


class TagList(list["Tag"]):
    """A list of tags, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        rows = [[tag.text, tag.start, tag.label, f"{max(tag.probabilities):.2f}" if tag.sense else ""] for tag in self]
        return html_table(["text", "start", "sense", "probability"], rows)
