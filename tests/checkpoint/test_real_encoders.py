"""The comparison with transformers that docs/results.md reports. It downloads 5 GB, so it runs only when asked."""

import os

import numpy as np
import pytest
import torch

import polylm_torch
from polylm_torch.inference.predictions import token_probabilities
from tests.helpers import query_about

SENTENCES = {
    "I deposited my paycheck at the bank.": "bank",
    "The band played rock and jazz, didn't it?": "played",
    "Paris is the capital of France.": "France",
    "She ordered a café au lait (and nothing else) in 1999.": "nothing",
    "Die Kinder spielen im Garten.": "Garten",
}


@pytest.mark.skipif(not os.environ.get("POLYLM_REAL_ENCODERS"), reason="set POLYLM_REAL_ENCODERS=1")
@pytest.mark.parametrize(
    "name",
    [
        *(f"google-bert/bert-{kind}" for kind in ("base-uncased", "base-cased", "large-uncased")),
        *("google-bert/bert-base-multilingual-cased", "distilbert/distilbert-base-uncased"),
        *("FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"),
    ],
)
def test_token_probabilities(monkeypatch, name):
    from transformers import AutoModelForMaskedLM, AutoTokenizer

    model, tokenizer = polylm_torch.load(f"hf://{name}"), AutoTokenizer.from_pretrained(name)
    queries = [query_about(model, text, word) for text, word in SENTENCES.items()]
    ours = np.stack(list(token_probabilities(model, queries)))

    @torch.no_grad()
    def difference(**settings):
        theirs, rows = AutoModelForMaskedLM.from_pretrained(name, **settings), []
        for text, word in SENTENCES.items():
            encoding = tokenizer(text)
            first, last = (encoding.char_to_token(text.index(word) + offset) for offset in (0, len(word) - 1))
            ids = torch.tensor(
                [[*encoding.input_ids[:first], tokenizer.mask_token_id, *encoding.input_ids[last + 1 :]]]
            )
            scores = theirs(ids).logits[ids == tokenizer.mask_token_id][0]
            scores[model.vocabulary.unpredictable_ids] = -torch.inf
            rows.append(scores.double().softmax(-1))
        return np.abs(ours - torch.stack(rows).numpy()).max()

    as_trained = difference()
    for family in "roberta", "xlm_roberta":  # whose heads ignore the setting
        monkeypatch.setattr(f"transformers.models.{family}.modeling_{family}.gelu", torch.nn.GELU("tanh"))
    gelu = "gelu_pytorch_tanh"
    alike = difference(**{"activation": gelu} if "distil" in name else {"hidden_act": gelu, "layer_norm_eps": 1e-12})
    print(f"\n| `{name}` | {alike:.0e} | {as_trained:.0e} |")
    assert alike < 1e-5
