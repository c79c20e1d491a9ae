"""The work of wiki-bert, and of the peers that run the BERT which it is made of. Torch is imported only for it."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import polylm_torch

_BERT = "google-bert/bert-base-uncased"
_CLS, _SEP = 101, 102
_N_WINDOWS = 32
_N_OCCURRENCES = 64


def encoding(job: dict[str, Any]) -> Callable[[], object]:
    """Every fourth token's vector, in the same windows on each side."""
    import torch

    from polylm_torch.inference.passes import VISIBLE, Query, read_vectors
    from polylm_torch.model.devices import choose_device

    windows = _windows(_N_WINDOWS, job["length"])
    if job["implementation"] != "transformers":
        model = polylm_torch.load("wiki-bert", job["device"], job["implementation"])
        texts = windows[:, 1:-1].tolist()
        queries = [Query.of_token(text, focus) for text in texts for focus in range(0, len(text), 4)]
        return lambda: read_vectors(model, queries, VISIBLE)

    from transformers import BertForMaskedLM

    device = choose_device(job["device"])
    theirs: Any = BertForMaskedLM.from_pretrained(_BERT)
    theirs = theirs.to(device)
    rows = torch.from_numpy(windows).to(device)
    # As far as the same vectors, and with no scores for the whole vocabulary.
    return torch.no_grad()(lambda: theirs.cls.predictions.transform(theirs.bert(rows)[0][:, 1:-1:4]).cpu())


def labelling(job: dict[str, Any]) -> Callable[[], object]:
    """Occurrences that share no window. The peer reads the job's length for each, and wiki-bert its usual one."""
    if job["implementation"] == "onnxruntime":
        session = _onnx_session()
        batches = np.split(_windows(_N_OCCURRENCES, job["length"]), 4)
        return lambda: [session.run(None, {"ids": batch}) for batch in batches]

    from polylm_torch.inference.meaning import read_meanings
    from polylm_torch.inference.passes import Query, usual_reading

    model = polylm_torch.load("wiki-bert", job["device"], job["implementation"])
    reading = usual_reading(model)
    texts = _windows(_N_OCCURRENCES, reading.visible_window)[:, 1:-1].tolist()
    queries = [Query.of_token(text, len(text) // 2) for text in texts]
    return lambda: read_meanings(model, queries, reading)


def _windows(n: int, length: int) -> np.ndarray:
    ids = np.random.default_rng(0).integers(2000, 20_000, (n, length))
    ids[:, 0] = _CLS
    ids[:, -1] = _SEP
    return ids


def _onnx_session() -> Any:
    """BERT's encoder in ONNX Runtime's dynamic int8 and its default optimisations."""
    import onnxruntime
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from transformers import BertModel

    class LastLayer(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.bert = BertModel.from_pretrained(_BERT, add_pooling_layer=False, attn_implementation="eager")

        def forward(self, ids: torch.Tensor) -> torch.Tensor:
            return self.bert(ids)[0]

    example = torch.from_numpy(_windows(2, 8))
    axes = {"ids": {0: "rows", 1: "tokens"}}
    with TemporaryDirectory(prefix="polylm-") as scratch:
        exact = Path(scratch, "float32.onnx")
        rounded = Path(scratch, "int8.onnx")
        torch.onnx.export(LastLayer().eval(), (example,), exact, input_names=["ids"], dynamic_axes=axes, dynamo=False)
        quantize_dynamic(exact, rounded)
        return onnxruntime.InferenceSession(rounded, providers=["CPUExecutionProvider"])
