"""Tiny random encoders of each family, saved by transformers, with tokenisers trained on the toy corpus."""

import string

import tokenizers
import torch

from tests.helpers import TOY_CORPUS

FAMILIES = "bert", "distilbert", "roberta", "xlm-roberta"
SIZES = {"hidden_size": 16, "intermediate_size": 56, "num_hidden_layers": 2, "num_attention_heads": 2}


def tokenizer_of(family, cased=False):
    text = [*TOY_CORPUS.read_text().splitlines()[:300], "The Bank’s café, z, [well-known]! 银行 河 在"] * 2
    roberta_tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    bert_tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    options = {"vocab_size": 330, "show_progress": False}
    if family == "roberta":
        tokenizer = tokenizers.ByteLevelBPETokenizer(trim_offsets=True)
        tokenizer.train_from_iterator(text, special_tokens=roberta_tokens, **options | {"vocab_size": 600})
    elif family == "xlm-roberta":
        tokenizer = tokenizers.SentencePieceUnigramTokenizer()
        tokenizer.train_from_iterator(text, special_tokens=roberta_tokens, unk_token="<unk>", **options)
    else:
        words = sorted(set(TOY_CORPUS.read_text().split()) - {"otter"})
        letters = [*string.ascii_letters, "é"]
        pieces = dict.fromkeys([*bert_tokens, *words, *letters, *(f"##{x}" for x in letters), *"’,[]-!<>银行河在"])
        tokenizer = tokenizers.BertWordPieceTokenizer({x: i for i, x in enumerate(pieces)}, lowercase=not cased)
    return tokenizer


def save_encoder(folder, family="bert", cased=False, **settings):
    """Returns transformers' model, with PolyLM's GELU and epsilon, and its tokeniser."""
    import transformers

    tokenizer = tokenizer_of(family, cased)
    common = {"vocab_size": tokenizer.get_vocab_size(), "max_position_embeddings": 34}
    if family == "distilbert":
        own = {"dim": 16, "hidden_dim": 56, "n_layers": 2, "n_heads": 2, "activation": "gelu_pytorch_tanh"}
    else:
        own = SIZES | {"hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-12}
    config = transformers.AutoConfig.for_model(family, **common | own | settings)
    model, generator = transformers.AutoModelForMaskedLM.from_config(config).eval(), torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            is_gain = "norm.weight" in name.lower()
            parameter.copy_(is_gain + 0.3 * torch.randn(parameter.shape, generator=generator))
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return model, tokenizer
