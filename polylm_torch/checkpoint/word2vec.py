"""Sense vectors in word2vec's formats."""

from pathlib import Path

from polylm_torch.sense_model import SenseModel
from polylm_torch.text.vocabulary_files import without_spaces
from polylm_torch.writing import open_output


def export_word2vec(model: SenseModel, path: Path) -> None:
    """Every sense of every word under the key word#k, with k from 1. A name with `.bin` gets the binary format."""
    vocabulary = model.vocabulary
    embeddings = model.network.embeddings.detach().cpu().numpy()
    rows = {
        f"{without_spaces(token)}#{slot + 1}": int(row)
        for token, index in vocabulary.ids.items()
        if token not in vocabulary.spelling.special_tokens
        for slot, row in enumerate(model.network.sense_rows[index, : vocabulary.n_senses[index]].tolist())
    }
    is_binary = ".bin" in (suffix.lower() for suffix in path.suffixes[-2:]) and path.suffix.lower() != ".txt"
    numbers = " ".join(["%.9g"] * embeddings.shape[1])  # nine digits give a float32 back exactly
    with open_output(path) as file:
        file.write(f"{len(rows)} {embeddings.shape[1]}\n".encode())
        for key, row in rows.items():
            vector = embeddings[row]
            values = vector.astype("<f4").tobytes() if is_binary else (numbers % tuple(vector.tolist())).encode()
            file.write(key.encode() + b" " + values + b"\n")
