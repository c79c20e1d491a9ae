"""`train --text`: the corpus is prepared in the run's folder, once for as long as the text stays the same."""

import logging
import shutil

from polylm_torch.corpus.documents import Reader
from polylm_torch.corpus.prepare import Preparer, prepare
from polylm_torch.errors import InputError
from polylm_torch.files import sha256
from polylm_torch.training.job import Job
from polylm_torch.writing import write_text

log = logging.getLogger(__name__)


def prepare_text(job: Job, preparer: Preparer) -> None:
    if not job.text:
        return
    reader = Reader(job.text, job.text_format, job.text_field, language=job.language)
    files = [path for path in reader.files() if path]
    for source in job.text:
        if source.is_dir() and job.model_dir.resolve().is_relative_to(source.resolve()):
            raise InputError(f"--model_dir lies in {source}, so the run's own files would be read as text; move it")
    reader.require_rereadable("the run could not be resumed")
    folder = job.corpus_path.parent
    recipe = f"{preparer.stream} {job.text_format} {job.text_field} {sha256(*files)}\n"
    if not ((folder / "source").is_file() and (folder / "source").read_bytes() == recipe.encode()):
        log.info("preparing the text")
        shutil.rmtree(folder, ignore_errors=True)
        prepare(reader, folder, preparer, job.workers)
        write_text(folder / "source", recipe)
