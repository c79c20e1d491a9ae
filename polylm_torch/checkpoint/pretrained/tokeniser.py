"""An encoder's tokeniser, as transformers reads it. One that we would misread is refused."""

import json
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, BertWordPieceTokenizer, ByteLevelBPETokenizer, Tokenizer

from polylm_torch.checkpoint.locate import CONFIG_FILE, TOKENIZER_FILE
from polylm_torch.checkpoint.pretrained import files
from polylm_torch.checkpoint.validation import checked_stream
from polylm_torch.errors import InputError
from polylm_torch.files import read_json, read_text
from polylm_torch.text.streams.pieces import ATTACHED, PieceStream

Settings = Mapping[str, Any]

_TOKEN_SETTINGS = "unk_token", "pad_token", "mask_token", "cls_token", "sep_token"
_BERT_TOKENS = "[UNK]", "[PAD]", "[MASK]", "[CLS]", "[SEP]"
_ROBERTA_TOKENS = "<unk>", "<pad>", "<mask>", "<s>", "</s>"
# The classes that need nothing but the rules here to read a vocabulary, by its first file.
_PLAIN_CLASSES = {
    "vocab.txt": ("BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer"),
    "vocab.json": ("RobertaTokenizer", "GPT2Tokenizer"),
}
_GENERIC_CLASSES = "PreTrainedTokenizer", "TokenizersBackend"  # which take tokenizer.json as it is
_NORMALISER_KEYS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}
_N_WORDS_TRIED = 20


def read_stream(folder: Path, name: object) -> PieceStream:
    """Where tokenizer_config.json and tokenizer.json disagree, the first wins."""
    paths = files.vocabulary_files(folder, name)
    settings = _optional(folder / files.SPECIAL_TOKENS_FILE) | _optional(folder / files.SETTINGS_FILE)
    named_class = settings.get("tokenizer_class") or read_json(folder / CONFIG_FILE).get("tokenizer_class") or ""
    kind = str(named_class).removesuffix("Fast")
    _require_no_own_code(kind, paths[0], name)

    plain = _stream(paths, settings)
    description = json.loads(plain.tokenizer)
    if description["model"].get("end_of_word_suffix"):
        raise InputError(f"{name}: its tokeniser marks where words end, and only those that mark the start are read")
    tokenizer = plain.tokenizer
    if kind not in _GENERIC_CLASSES:
        tokenizer = _with_settings(tokenizer, settings)
    tokenizer = _without_unreachable_twins(tokenizer)
    tokenizer = _with_added_tokens(tokenizer, _added_tokens(folder, settings), name)
    if tokenizer == plain.tokenizer:
        stream = plain
    else:
        stream = checked_stream(PieceStream(tokenizer=tokenizer, special_tokens=plain.special_tokens), paths[0])
    _require_words(stream, name)
    return stream


def read_plain_stream(folder: Path, name: object) -> PieceStream:
    """By the vocabulary's own files. The senses of a slim model of format 3 or 4 were made for this reading."""
    return _stream(files.vocabulary_files(folder, name), _optional(folder / files.SETTINGS_FILE))


def _optional(path: Path) -> dict[str, Any]:
    return read_json(path) if path.is_file() else {}


def _require_no_own_code(kind: str, vocabulary: Path, name: object) -> None:
    is_described = vocabulary.name == TOKENIZER_FILE and kind != "BertJapaneseTokenizer"
    if kind and not is_described and kind not in (*_PLAIN_CLASSES.get(vocabulary.name, ()), *_GENERIC_CLASSES):
        raise InputError(
            f"{name} needs {kind}, which finds words by rules or a program of its own, such as MeCab. "
            f"Choose an encoder whose {TOKENIZER_FILE} holds all of its tokeniser"
        )


def _stream(paths: list[Path], settings: Settings) -> PieceStream:
    tokenizer = read_text(paths[0]) if paths[0].name == TOKENIZER_FILE else _built_tokenizer(paths, settings)
    usual = _BERT_TOKENS if '"[MASK]"' in tokenizer else _ROBERTA_TOKENS
    special = []
    for key, usual_token in zip(_TOKEN_SETTINGS, usual, strict=True):
        token = settings.get(key) or usual_token
        special.append(str(token.get("content") if isinstance(token, dict) else token))
    return checked_stream(PieceStream(tokenizer=tokenizer, special_tokens=tuple(special)), paths[0])


def _built_tokenizer(paths: list[Path], settings: Settings) -> str:
    """For a folder from before there was a tokenizer.json."""
    try:
        if len(paths) == 2:
            add_prefix_space = settings.get("add_prefix_space", False)
            return ByteLevelBPETokenizer(*map(str, paths), add_prefix_space, trim_offsets=True).to_str()
        return BertWordPieceTokenizer(
            str(paths[0]),
            lowercase=settings.get("do_lower_case", True),
            strip_accents=settings.get("strip_accents"),
            handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        ).to_str()
    except Exception as error:  # the library raises no narrower type
        raise InputError(f"cannot make a tokeniser from {paths[0]}: {error}") from error


def _with_settings(tokenizer: str, settings: Settings) -> str:
    description = json.loads(tokenizer)
    before = json.dumps(description)
    for step in _steps(description.get("normalizer"), "normalizers"):
        for setting, key in _NORMALISER_KEYS.items():
            if step["type"] == "BertNormalizer" and setting in settings:
                step[key] = settings[setting]
    adds_space = settings.get("add_prefix_space")
    for step in _steps(description.get("pre_tokenizer"), "pretokenizers") if adds_space is not None else ():
        if step["type"] == "ByteLevel":
            step["add_prefix_space"] = adds_space
    after = json.dumps(description)
    return tokenizer if after == before else after


def _steps(part: dict[str, Any] | None, key: str) -> list[dict[str, Any]]:
    """A part of a tokeniser is absent, one step, or a sequence of them under `key`."""
    return part.get(key, [part]) if part else []


def _without_unreachable_twins(tokenizer: str) -> str:
    """A vocabulary can have `Die` beside `die` though all text is lower-cased. The first must not pass for the word."""
    description = json.loads(tokenizer)
    is_uncased = any(step.get("lowercase") for step in _steps(description.get("normalizer"), "normalizers"))
    if not is_uncased or description["model"].get("type", "WordPiece") != "WordPiece":
        return tokenizer
    vocabulary = description["model"]["vocab"]
    twins = [piece for piece in vocabulary if piece != piece.lower() and piece.lower() in vocabulary]
    for piece in twins:
        vocabulary[f"unreachable {piece}"] = vocabulary.pop(piece)
    return json.dumps(description) if twins else tokenizer


def _added_tokens(folder: Path, settings: Settings) -> dict[int, str]:
    """By their ids."""
    try:
        listed = {int(index): token for token, index in _optional(folder / files.ADDED_TOKENS_FILE).items()}
        for index, token in (settings.get("added_tokens_decoder") or {}).items():
            listed[int(index)] = token["content"]
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{folder}: the list of added tokens is malformed ({error!r})") from error
    return listed


def _with_added_tokens(description: str, added: Mapping[int, str], name: object) -> str:
    if not added:
        return description
    tokenizer = Tokenizer.from_str(description)
    missing = {index: token for index, token in sorted(added.items()) if tokenizer.token_to_id(token) is None}
    for index, token in missing.items():
        tokenizer.add_tokens([AddedToken(token)])
        if tokenizer.token_to_id(token) != index:
            raise InputError(f"{name}: the added token {token!r} has the id {index}, which is not the next free one")
    return tokenizer.to_str() if missing else description


def _require_words(stream: PieceStream, name: object) -> None:
    """Pieces that we take for whole words must be what the tokeniser makes of those words."""
    words = (piece for piece in stream.pieces if piece.isalpha() and len(piece) > 1)
    tried = list(islice(words, _N_WORDS_TRIED))
    n_read = 0
    for word in tried:
        pieces = stream.corpus_tokens(f"{word} {word}")
        n_read += "".join(piece.removeprefix(ATTACHED) for piece in pieces).endswith(word)
    if 2 * n_read <= len(tried):
        raise InputError(f"{name}: its tokeniser does not show which pieces start a word, in any way that is read")
