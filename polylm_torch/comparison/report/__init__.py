"""The report: one HTML page that needs no other file. Its scripts draw it from data.py's figures, as text alone."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from polylm_torch.comparison.report.data import occurrences_data, study_data
from polylm_torch.comparison.results import Comparison

# Each uses only those before it.
_SCRIPTS = "text.js corrections.js chart.js shares.js concordance.js word.js list.js main.js"
_STYLES = "screen.css print.css"


def html_report(comparison: Comparison, model_name: str) -> str:
    pages = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    pages.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return pages.get_template("page.html").render(
        study=study_data(comparison, model_name),
        occurrences=[occurrences_data(usage, comparison) for usage in comparison.words.values()],
        scripts=_joined(_SCRIPTS),
        styles=_joined(_STYLES),
    )


def _joined(names: str) -> str:
    return "\n".join(files(__package__).joinpath(name).read_text(encoding="utf-8") for name in names.split())
