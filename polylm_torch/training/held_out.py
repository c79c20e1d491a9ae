"""The text that a run is scored on and does not train on."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

from polylm_torch.checkpoint.state import Checkpoint, HeldOutLoss, Run
from polylm_torch.corpus.store import Corpus, open_corpus
from polylm_torch.inference.predictions import mean_lm_loss
from polylm_torch.model.batch import Batch
from polylm_torch.sense_model import SenseModel
from polylm_torch.training.batches import Batches
from polylm_torch.training.curriculum import Portion
from polylm_torch.training.job import Job
from polylm_torch.training.suitability import describe_corpus, require_suitable

N_BATCHES = 50
_ONE_IN = 50  # of a corpus's examples is set aside
_MOST_EXAMPLES = 2000
_LEAST_CORPUS = 10  # examples
_ROWS = 16  # in a batch of those: there are too few for more


def examples_to_set_aside(corpus: Corpus) -> int:
    return min(_MOST_EXAMPLES, -(-len(corpus) // _ONE_IN)) if len(corpus) >= _LEAST_CORPUS else 0


@dataclass(frozen=True)
class HeldOut:
    """The same batches at every evaluation and in every run, whatever its seed."""

    name: str
    batches: list[Batch]

    def score(self, model: SenseModel, step: int) -> HeldOutLoss:
        return HeldOutLoss(step, mean_lm_loss(model, self.batches), self.digest)

    @cached_property
    def digest(self) -> str:
        content = b"".join(tensor.numpy().tobytes() for batch in self.batches for tensor in batch)
        return hashlib.sha256(content).hexdigest()[:16]


def choose_held_out(job: Job, checkpoint: Checkpoint, run: Run, corpus: Corpus) -> HeldOut | None:
    model = checkpoint.model
    options = checkpoint.training.options
    name = "held-out"
    if job.valid_path:
        text = open_corpus(job.valid_path, model, job.cache / "held-out")
        describe_corpus("held-out text", text, model)
        if not job.allow_mismatch:
            require_suitable(job.valid_path, text, model, "hold out text that is more like the corpus")
    elif run.set_aside:
        text = corpus.divided(run.set_aside)[1]
        options = replace(options, batch_size=_ROWS)
        describe_corpus("held out from the end of the corpus", text, model)
    elif run.is_continued:
        text = corpus
        options = replace(options, batch_size=_ROWS)
        name = "(nothing is held out) training"
    else:
        return None
    return HeldOut(name, Batches(Portion(text), model.vocabulary, options, seed=0).pool(0)[:N_BATCHES])
