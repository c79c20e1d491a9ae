"""A model of word pieces, under names that the original's vocabulary files can hold."""

from dataclasses import replace

from polylm_torch.checkpoint.state import Checkpoint
from polylm_torch.text.streams.plain import PlainStream
from polylm_torch.text.vocabulary import ORIGINAL_SPELLING, Vocabulary


def respelled(checkpoint: Checkpoint) -> Checkpoint:
    """The original looks tokens up in lower case, and has its own special tokens. No id or tensor changes."""
    model = checkpoint.model
    vocabulary = checkpoint.model.vocabulary
    if vocabulary.spelling == ORIGINAL_SPELLING:
        return checkpoint
    special = dict(zip(vocabulary.spelling.special_tokens, ORIGINAL_SPELLING.special_tokens, strict=True))
    tokens = [special.get(token, f"token{index}") for index, token in enumerate(vocabulary.tokens)]
    vocabulary = Vocabulary(tokens, vocabulary.counts, vocabulary.n_senses)
    return replace(checkpoint, model=replace(model, vocabulary=vocabulary, stream=PlainStream()))
