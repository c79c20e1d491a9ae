"""What `model.usage` returns."""

import html
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from polylm_torch.files import write_text
from polylm_torch.usage.outputs import figures, spreadsheet
from polylm_torch.usage.report import html_report
from polylm_torch.usage.results import Findings, Occurrence


class Usage(list[dict[str, Any]]):
    """A row for each occurrence that was labelled, with the figures beside them. A notebook shows the report."""

    def __init__(self, rows: Iterable[dict[str, Any]], findings: Findings, model_name: str) -> None:
        super().__init__(rows)
        self._findings, self._model_name = findings, model_name
        self.groups, self.words, self.notes = findings.groups, findings.words, findings.notes
        self.skipped, self.doubtful = findings.skipped, findings.doubtful

    def to_html(self, path: Path | str | None = None) -> str:
        page = html_report(self._findings, self._model_name)
        if path:
            write_text(Path(path).expanduser(), page)
        return page

    def to_csv(self, path: Path | str) -> None:
        with spreadsheet(Path(path).expanduser()) as write_row:
            for row in self:
                write_row(Occurrence._make(row[name] for name in Occurrence._fields))

    def to_json(self, path: Path | str) -> None:
        write_text(Path(path).expanduser(), json.dumps(figures(self._findings), indent=2) + "\n")

    def _repr_html_(self) -> str:
        # In a frame, so that the page's styles and the notebook's keep apart.
        style = "width: 100%; height: 40rem; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'

    def __repr__(self) -> str:
        return f"<Usage: {len(self):,} occurrences of {len(self.words):,} words in {len(self.groups):,} groups>"
