"""Hooks of MkDocs. The site mirrors the repository, so one link works in both, and three pages are filled in."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import polylm_torch
from polylm_torch.analysis.probes import OPTIONS
from polylm_torch.cli.main import COMMANDS

ROOT = Path(__file__).parents[2]
# The pages, and what they may link to.
FILES = (
    "*.md",
    "LICENSE",
    "docs/*.*",
    "checkpoints/**/*.md",
    "polylm_torch/**/*.py",
    "polylm_torch/**/LICENSE",
    "parity/*.py",
)

QUESTIONS = "senses disambiguate tag meaning similarity substitutes encode word_vectors"
MODEL_MEMBERS = [
    *(name for question in QUESTIONS.split() for name in (question, f"{question}_batch")),
    *("teach", "fit", "probe", "batch", "model", "save", "to"),
]
RESULTS = [
    "inference.senses.Sense",
    "inference.senses.Neighbour",
    "api.tagging.Tag",
    "api.tagging.TaggedLine",
    "api.questions.Substitute",
    "api.whole_texts.WordVectors",
    "api.senses.ListedSense",
    "api.find.Matches",
    "api.find.Match",
    "api.usage_result.Usage",
    "comparison.results.WordUsage",
    "comparison.results.SenseInUse",
    "comparison.results.Step",
    "comparison.shares.Shift",
    "comparison.collocates.Collocate",
    "api.new_models.InducedModel",
    "api.new_models.TaughtModel",
    "api.new_models.MappedModel",
    "api.model_info.ModelInfo",
    "evaluation.wsi.labelling.WsiResult",
    "evaluation.wsi.scoring.Scores",
    "evaluation.wic.WicResult",
    "evaluation.wsd.WsdResult",
    "analysis.probes.ProbeResult",
    "analysis.stability.Stability",
    "event_model.model.EventModel",
    "event_model.model.EventReport",
]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    of_theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = (path.relative_to(ROOT).as_posix() for pattern in FILES for path in sorted(ROOT.glob(pattern)))
    return Files([*of_theme, *(File(path, str(ROOT), config.site_dir, use_directory_urls=False) for path in paths)])


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if page.file.name == "api":
        return markdown + _api()
    if page.file.name == "commands":
        return markdown + _commands()
    if page.file.name == "methods":
        return re.sub(r"^- (\[.+\])\(\.\./(.+)\)$", _method, markdown, flags=re.MULTILINE)
    return markdown


def _api() -> str:
    calls = [name for name in polylm_torch.__all__ if name.islower()]
    parts = ["## Calls", *(f"::: polylm_torch.{name}" for name in calls), "::: polylm_torch.InputError"]
    parts += "## A loaded model", "`model.usage(...)` and `model.find(...)` are the calls above, without `model`."
    parts.append(f"::: polylm_torch.LoadedModel\n    options: {{members: {MODEL_MEMBERS}}}")
    parts += "## The spaCy component", "::: polylm_torch.spacy_component.make_component", "## Results"
    parts += (f"::: polylm_torch.{name}\n    options: {{inherited_members: false}}" for name in RESULTS)
    return "\n\n".join(parts)


def _commands() -> str:
    commands = ["polylm", *(f"polylm {name}" for name in COMMANDS.split()), *(f"polylm probe {x}" for x in OPTIONS)]
    commands += (f"python -m parity.{name}" for name in ("check", "drift", "bench"))
    return "\n\n".join(f"## {command}\n\n```text\n{_help(command)}```" for command in commands)


def _help(command: str) -> str:
    words = command.replace("polylm", "python -m polylm_torch").split()[1:]
    environment = os.environ | {"COLUMNS": "80"}
    return subprocess.check_output([sys.executable, *words, "--help"], text=True, cwd=ROOT, env=environment)


def _method(link: re.Match[str]) -> str:
    title, path = link.groups()
    text = ast.get_docstring(ast.parse((ROOT / path).read_bytes()))
    return f"## {title}(../{path})\n\n{text}\n"
