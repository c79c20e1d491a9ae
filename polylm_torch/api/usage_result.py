"""What `usage` returns, and the files that it can write."""

from __future__ import annotations

import html as markup
import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from polylm_torch.api.checks import PathName, as_path, as_words
from polylm_torch.api.outputs import require_picture, save_picture
from polylm_torch.comparison.findings import finding, notes
from polylm_torch.comparison.outputs import figures, summary_rows
from polylm_torch.comparison.report import html_report
from polylm_torch.comparison.results import Comparison, WordUsage
from polylm_torch.comparison.rows import Cell
from polylm_torch.corpus.spreadsheets import write_spreadsheet
from polylm_torch.errors import InputError
from polylm_torch.writing import write_json, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


log = logging.getLogger(__name__)

MOST_PANELS = 12  # words in a figure


class Usage(list[dict[str, Cell]]):
    """A row for each occurrence that was labelled, with the figures beside them. A notebook shows the report."""

    groups: list[str]
    words: dict[str, WordUsage]  # those that differ most come first
    findings: dict[str, str]  # what differs between the groups, for each word, in a few sentences
    notes: list[str]  # what a reader has to know to judge the figures
    n_undated: int  # documents that were left out, since their date or group is missing or cannot be read
    undated: list[str]  # the first of them, each with the cause
    skipped: list[str]  # rows of a table of usages, each with its line and the cause
    doubtful: list[str]

    def __init__(self, rows: Iterable[dict[str, Cell]], comparison: Comparison, provenance: dict[str, Any]) -> None:
        super().__init__(rows)
        self._comparison = comparison
        self._provenance = provenance
        self.groups = comparison.groups
        self.words = comparison.words
        self.findings = {word: finding(usage, comparison) for word, usage in comparison.words.items()}
        self.notes = notes(comparison)
        self.n_undated = comparison.n_undated
        self.undated = comparison.undated
        self.skipped = comparison.skipped
        self.doubtful = comparison.doubtful

    @property
    def summary(self) -> list[dict[str, str | int | float | None]]:
        """A row for each word, group and sense, with its count, share, interval and frequency per million words."""
        return list(summary_rows(self._comparison))

    def to_html(self, path: PathName | None = None) -> str:
        """The report, as one page that needs no other file. With a `path` it is written there too."""
        page = html_report(self._comparison, self._provenance["model"]["name"])
        if path:
            write_text(as_path(path, "path"), page)
        return page

    def to_csv(self, path: PathName) -> None:
        """Write the rows to `path`, for a spreadsheet."""
        write_spreadsheet(as_path(path, "path"), self)

    def to_summary(self, path: PathName) -> None:
        """Write `summary` to `path`, for a spreadsheet."""
        write_spreadsheet(as_path(path, "path"), self.summary)

    def to_json(self, path: PathName) -> None:
        """Write the figures to `path`, with the model and the options that gave them."""
        write_json(as_path(path, "path"), self._provenance | figures(self._comparison))

    def to_figure(self, path: PathName | None = None, words: Iterable[str] | None = None) -> Figure:
        """Draw words' senses over the groups, a panel for each. It needs matplotlib.

        Args:
            path: A .svg, .pdf or .png file to write.
            words: Up to 12 of those that were studied. By default, the first 12.

        Returns:
            The figure.

        Raises:
            InputError: If a word was not studied, or there are too many.
        """
        from polylm_torch.comparison.figure import draw_shares

        picture = as_path(path, "path")
        require_picture("path", picture)
        chosen = list(self.words)[:MOST_PANELS] if words is None else as_words(words)
        if not 1 <= len(chosen) <= MOST_PANELS:
            raise InputError(f"a figure has from 1 to {MOST_PANELS} words, not {len(chosen)}")
        if missing := [word for word in chosen if word not in self.words]:
            raise InputError(f"this study has no occurrences of {missing[0]!r}")
        if words is None and len(self.words) > MOST_PANELS:
            log.info("the figure has the first %d words", MOST_PANELS)
        figure = draw_shares([self.words[word] for word in chosen], self._comparison)
        if picture:
            save_picture(figure, picture)
        return figure

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles and the notebook's keep apart.
        style = "width: 100%; height: 56rem; border: 0"
        allowed = "allow-scripts allow-downloads allow-forms"
        return f'<iframe sandbox="{allowed}" style="{style}" srcdoc="{markup.escape(self.to_html())}"></iframe>'

    def __repr__(self) -> str:
        return f"<Usage: {len(self):,} occurrences of {len(self.words):,} words in {len(self.groups):,} groups>"
