"""The report: one HTML page that needs no other file. The template escapes all that it is given."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from polylm_torch.comparison import chart, findings
from polylm_torch.comparison.results import Comparison
from polylm_torch.comparison.rows import UsageRow

_MOST_FACTS = 4  # beside an example
_LONGEST_FACT = 40  # characters


def html_report(comparison: Comparison, model_name: str) -> str:
    pages = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"percent": "{:.0%}".format, "thousands": "{:,}".format, "chance": findings.chance}
    pages.filters |= {"across": _across, "down": _down, "facts": _facts}
    template = pages.get_template("report.html")
    return template.render(comparison=comparison, model_name=model_name, chart=chart, findings=findings)


def _across(share: float) -> float:
    return round(100 * share, 1)


def _down(share: float) -> float:
    return _across(1 - share)


def _facts(row: UsageRow) -> list[str]:
    """Its group, and the first short cells of its document, such as its year and author."""
    cells = [cell for cell in row.columns.values() if 0 < len(cell) <= _LONGEST_FACT]
    return list(dict.fromkeys([row.group, *cells]))[: 1 + _MOST_FACTS]
