"""Sense vectors in word2vec's formats."""

from pathlib import Path

from polylm_torch.inference.senses import sense_vectors
from polylm_torch.sense_model import SenseModel, numbered
from polylm_torch.text.vocabulary_files import without_spaces
from polylm_torch.writing import open_output


def _key(model: SenseModel, word: str, number: int) -> str:
    name = model.sense_name(word, number)
    return without_spaces(f"{numbered(word, number)}={name}" if name else numbered(word, number))


def export_word2vec(model: SenseModel, path: Path) -> None:
    """Every sense of every word under the key word#k, with k from 1. A file with `.bin` gets the binary format."""
    vocabulary = model.vocabulary
    width = model.config.embedding_size
    vectors = {
        _key(model, token, number): vector
        for token, index in vocabulary.ids.items()
        if token not in vocabulary.spelling.special_tokens
        for number, vector in enumerate(sense_vectors(model, index)[0].cpu().numpy(), 1)
    }
    is_binary = ".bin" in (suffix.lower() for suffix in path.suffixes[-2:]) and path.suffix.lower() != ".txt"
    numbers = " ".join(["%.9g"] * width)  # nine digits give a float32 back exactly
    with open_output(path) as file:
        file.write(f"{len(vectors)} {width}\n".encode())
        for key, vector in vectors.items():
            values = vector.astype("<f4").tobytes() if is_binary else (numbers % tuple(vector.tolist())).encode()
            file.write(key.encode() + b" " + values + b"\n")
