"""Models whose layers are planted, so that the right answer is known."""

import random
from itertools import product

import torch

from polylm_torch.api.model import LoadedModel
from polylm_torch.model.config import ModelConfig
from polylm_torch.model.contextualisers import CONTEXTUALISERS
from polylm_torch.model.contextualisers.base import Contextualiser, at_positions
from polylm_torch.sense_model import new_network
from polylm_torch.text.streams.plain import PlainStream
from polylm_torch.text.vocabulary import Vocabulary


def planted_model(monkeypatch, vocabulary, layers, max_seq_len=16, reads_visible=False):
    """A model of width 16 with these functions of its input as layers."""

    class Planted(Contextualiser):
        def initialise(self, generator):
            pass

        def forward(self, x, lengths, dropout, positions):
            x = x * (torch.arange(x.shape[1]) < lengths[:, None])[..., None]
            return [x, *(layer(x) for layer in layers[:-1]), at_positions(layers[-1](x), positions)]

    monkeypatch.setitem(CONTEXTUALISERS, "planted", Planted)
    sizes = {"n_prediction_layers": len(layers), "max_seq_len": max_seq_len, "use_disambiguation_layer": False}
    network = new_network(ModelConfig(16, contextualiser="planted", **sizes), vocabulary, torch.Generator())
    return LoadedModel(network, vocabulary, PlainStream(), reads_visible)


TOPICS = {
    topic: [topic + "".join(letters) + "ment" for letters in product("bcdfghk", "aeiou", "lmnprtv", "ai")]
    for topic in ("river", "money", "music")
}
ENGLISH = "bank otter key table house garden window letter road chair book door lamp horse shirt boat"
PLURALS = {noun: f"{noun}s" for noun in ENGLISH.split()} | {"schloss": "schlösser", "hund": "hunde", "zug": "züge"}


def topic_model(monkeypatch):
    """A word's vector is its own embedding plus the topic of its sentence. A plural lies far from its singular."""
    words = [word for of_topic in TOPICS.values() for word in of_topic]
    random.Random(0).shuffle(words)
    vocabulary = Vocabulary.from_counts([(word, 9) for word in [*words, *PLURALS, *PLURALS.values()]], 0)

    def with_topic(x):
        return x + 0.3 * x.sum(1, keepdim=True) * (torch.arange(16) < len(TOPICS))

    model = planted_model(monkeypatch, vocabulary, [with_topic], reads_visible=True)
    generator = torch.Generator().manual_seed(0)
    embeddings = 0.2 * torch.randn(vocabulary.n_sense_rows, 16, generator=generator)
    rows = model.network.sense_rows[:, 0]
    for axis, of_topic in enumerate(TOPICS.values()):
        embeddings[rows[vocabulary.encode(of_topic)], axis] += 0.7
    for singular, plural in PLURALS.items():
        singular_row, plural_row = rows[vocabulary.encode([singular, plural])]
        embeddings[plural_row] = embeddings[singular_row]
        embeddings[singular_row, 3:] -= 0.4
        embeddings[plural_row, 3:] += 0.4
    model.network.embeddings.data = embeddings
    return model


def about(topic, word, n, seed=0):
    """Sentences of that topic, with the word in the singular and the plural by turns."""
    rng = random.Random(f"{topic} {word} {seed}")
    return [" ".join([*rng.sample(TOPICS[topic], 6), PLURALS[word] if number % 2 else word]) for number in range(n)]


def labelled_table(path, words):
    """Each of the words in every topic, which is its label."""
    rows = [f"{word}\t{text}\t{topic}\n" for word in words for topic in TOPICS for text in about(topic, word, 10)]
    path.write_text("word\tsentence\tlabel\n" + "".join(rows), encoding="utf-8")
    return path
