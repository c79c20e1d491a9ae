"""The encoders that a model can be built on, by the name that `--contextualiser` takes."""

from polylm_torch.model.contextualisers.base import Contextualiser
from polylm_torch.model.contextualisers.bert import Bert
from polylm_torch.model.contextualisers.bilstm import BiLstm

CONTEXTUALISERS: dict[str, type[Contextualiser]] = {
    "bert": Bert,
    "bilstm": BiLstm,
}
