"""Hugging Face's masked language models as PolyLM models."""

import json
import shutil

import numpy as np
import pytest
import tokenizers
import torch
from safetensors.torch import load_file, save_file

import polylm_torch
from polylm_torch.inference.predictions import token_probabilities
from polylm_torch.text.streams.base import flatten
from polylm_torch.text.streams.pieces import ATTACHED
from tests.encoders import FAMILIES, save_encoder
from tests.helpers import LFS_POINTER, TOY_CORPUS, edit, query_about

TEXTS = ["The Bank’s otter, [well-known]!", "a zigzagging otter", "otter"]


def probabilities(model, word="otter"):
    queries = [query_about(model, text, word) for text in TEXTS]
    return np.stack(list(token_probabilities(model, queries)))


@pytest.mark.parametrize("family, cased", [*((family, False) for family in FAMILIES), ("bert", True)])
def test_token_probabilities_equal_those_of_transformers(monkeypatch, tmp_path, family, cased):
    theirs, tokenizer = save_encoder(tmp_path, family, cased)
    if "roberta" in family:  # whose head has the other GELU, whatever its config says
        monkeypatch.setattr(f"{type(theirs).__module__}.gelu", torch.nn.GELU("tanh"))
    start, end, mask = map(
        tokenizer.token_to_id, ("[CLS] [SEP] [MASK]" if "roberta" not in family else "<s> </s> <mask>").split()
    )
    model = polylm_torch.load(tmp_path)
    for text, ours in zip(TEXTS, probabilities(model), strict=True):
        encoding, offset = tokenizer.encode(text, add_special_tokens=False), text.index("otter")
        spelling = [index for index, (a, b) in enumerate(encoding.offsets) if b > offset and a < offset + 5]
        spelling = [index for index in spelling if encoding.tokens[index] != "▁"]
        ids = [start, *encoding.ids[: spelling[0]], mask, *encoding.ids[spelling[-1] + 1 :], end]
        with torch.no_grad():
            scores = theirs(torch.tensor([ids])).logits[0, ids.index(mask)]
        scores[[start, end, mask, theirs.config.pad_token_id]] = -torch.inf  # PolyLM never predicts these
        assert ours.max() > 10 * np.median(ours)
        np.testing.assert_allclose(ours, scores.softmax(-1), atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_words_keep_their_offsets_and_pieces(tmp_path, family):
    save_encoder(tmp_path, family)
    model = polylm_torch.load(tmp_path)
    stream, text = model.stream, "The  zigzagging otter, a bank. [MASK] <mask> 银行"
    sentence = stream.read(text)
    assert " ".join(text[start:end] for _, start, end in stream.split(text)[:7]) == "The zigzagging otter , a bank ."
    assert len(query_about(model, text, "zigzagging").slot) > 2 and stream.spelling.mask not in sentence.tokens
    assert (
        flatten(stream.analyse(["the", "zigzagging", "otter"]))[0][-8:]
        == stream.read("the zigzagging otter").tokens[-8:]
    )
    assert model.disambiguate(text, "银行").tolist() == [1]
    assert all(piece.split() == [piece] for piece in stream.pieces)


def test_a_word_is_read_apart_from_a_sign_that_the_tokeniser_lacks(encoder):
    stream = polylm_torch.load(encoder).stream
    assert stream.tokens("a 😍bank😍 ｂａｎｋ ſteep") == ["a", "[UNK]", "bank", "[UNK]", "bank", "steep"]


def test_a_word_of_several_pieces_is_one_slot(encoder):
    model = polylm_torch.load(encoder)
    long, short = (model.encode(f"the {word} saw it", word) for word in ("zigzagging", "bank"))
    np.testing.assert_array_equal(long, short)
    pieces = model.stream.read("the zigzagging saw it").tokens
    np.testing.assert_array_equal(model.encode(pieces, 1), short)
    assert model.disambiguate("the zigzagging saw it", "zigzagging").tolist() == [1]
    for wrong in "zig", (4, 7), (0, 15):
        with pytest.raises(polylm_torch.InputError):
            model.encode("the zigzagging saw it", wrong)
    with pytest.raises(polylm_torch.InputError, match="several pieces"):
        model.substitutes("the bank", "bank", candidates=["zigzagging"])


def test_other_ways_to_save_it(tmp_path):
    """Shards, the old names of LayerNorm's tensors, and a vocab.txt with no tokenizer.json."""
    theirs, tokenizer = save_encoder(tmp_path / "new")
    theirs.save_pretrained(tmp_path / "old", max_shard_size="20KB")
    tokenizer.save_model(str(tmp_path / "old"))
    shards = list((tmp_path / "old").glob("*.safetensors"))
    for path in shards:
        tensors = {key.replace("Norm.weight", "Norm.gamma"): x.clone() for key, x in load_file(path).items()}
        save_file(tensors, path)
    assert len(shards) > 1
    np.testing.assert_array_equal(*(probabilities(polylm_torch.load(tmp_path / name)) for name in ("new", "old")))


def without(part):
    def change(folder):
        tensors = load_file(folder / "model.safetensors")
        save_file({key: x.clone() for key, x in tensors.items() if part not in key}, folder / "model.safetensors")

    return change


def with_setting(**settings):
    def change(folder):
        (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | settings))

    return change


def with_no_setting(key):
    def change(folder):
        config = json.loads((folder / "config.json").read_text())
        del config[key]
        (folder / "config.json").write_text(json.dumps(config))

    return change


def with_marked_word_ends(folder):
    tokenizer = tokenizers.CharBPETokenizer(unk_token="[UNK]")
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokenizer.train([str(TOY_CORPUS)], vocab_size=200, special_tokens=special, show_progress=False)
    tokenizer.save(str(folder / "tokenizer.json"))


@pytest.mark.parametrize(
    "change, cause",
    [
        (with_setting(model_type="gpt2"), "architecture 'gpt2'"),
        (with_setting(hidden_act="relu"), "hidden_act='relu'"),
        (with_setting(position_embedding_type="relative_key"), "relative_key"),
        (with_setting(hidden_size="16"), "whole number"),
        (with_setting(hidden_size=8), "sizes"),
        (with_setting(intermediate_size=32), "3 times the width"),
        (with_setting(num_hidden_layers=1), "more layers"),
        (with_setting(num_hidden_layers=3), "lacks the tensor bert.encoder.layer.2"),
        (without("cls."), "without its masked-LM head"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "can run code"),
        (lambda folder: (folder / "model.safetensors").write_text(LFS_POINTER), "git lfs pull"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "no tokenizer.json"),
        (lambda folder: (folder / "tokenizer.json").write_text("{}"), "not a tokeniser"),
        (lambda folder: edit(folder / "tokenizer.json", "[SEP]", "[END]"), "special tokens"),
        (with_setting(tokenizer_class="BertJapaneseTokenizer"), "MeCab"),
        (with_marked_word_ends, "marks where words end"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_reason(polylm, encoder, tmp_path, change, cause):
    change(shutil.copytree(encoder, tmp_path / "copy"))
    assert polylm("info", tmp_path / "copy").refused(cause)


def test_an_output_table_of_its_own_is_refused(polylm, tmp_path):
    save_encoder(tmp_path, tie_word_embeddings=False)
    assert polylm("info", tmp_path).refused("output table")


@pytest.mark.parametrize(
    "family, change",
    [
        ("xlm-roberta", with_setting(model_type="camembert", architectures=["CamembertForMaskedLM"])),
        ("bert", with_no_setting("model_type")),
        ("xlm-roberta", with_no_setting("model_type")),
        ("roberta", with_no_setting("pad_token_id")),
        ("bert", lambda folder: (folder / "bert_model.ckpt.index").write_bytes(b"")),
    ],
)
def test_harmless_differences_change_nothing(tmp_path, family, change):
    save_encoder(tmp_path, family)
    before = probabilities(polylm_torch.load(tmp_path))
    change(tmp_path)
    np.testing.assert_array_equal(probabilities(polylm_torch.load(tmp_path)), before)


@pytest.mark.parametrize(
    "family, cased, settings",
    [
        ("bert", False, {"tokenizer_class": "BertTokenizer", "do_lower_case": False}),
        ("bert", True, {"tokenizer_class": "BertTokenizer", "do_lower_case": True, "strip_accents": False}),
        ("roberta", False, {"tokenizer_class": "RobertaTokenizer", "add_prefix_space": True}),
    ],
)
def test_the_tokenisers_settings_count_as_they_do_in_transformers(tmp_path, family, cased, settings):
    import transformers

    save_encoder(tmp_path, family, cased)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    model = polylm_torch.load(tmp_path)
    text = "The Bank café 银行"
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path).encode(text, add_special_tokens=False)
    assert model.vocabulary.encode(model.stream.read(text).tokens) == theirs


def test_substitutes_for_a_first_word_count_its_spelling_without_a_space(tmp_path):
    save_encoder(tmp_path, "roberta")
    model = polylm_torch.load(tmp_path)
    (of_tokens,) = token_probabilities(model, [query_about(model, "otter swam", "otter")])
    (substitute,) = model.substitutes("otter swam", "otter", candidates=["the"])
    spellings = model.vocabulary.encode(["the", ATTACHED + "the"])
    assert substitute.probability == pytest.approx(of_tokens[spellings].sum())


def test_a_language_may_have_its_code_of_three_letters(encoder):
    assert polylm_torch.load(encoder).in_language("deu").stream.language == "de"


def test_a_run_never_writes_into_its_folder(polylm, encoder):
    assert polylm("train", "--model_dir", encoder, "--corpus_path", TOY_CORPUS).refused("Hugging Face", "--init_from")


def test_converting_keeps_the_tokeniser(polylm, encoder, tmp_path):
    assert polylm("convert", encoder, tmp_path / "ours").status == 0
    ours = polylm_torch.load(tmp_path / "ours")
    np.testing.assert_array_equal(probabilities(ours), probabilities(polylm_torch.load(encoder)))
    assert ours.reads_visible
    edit(tmp_path / "ours/tokenizer.json", '"lowercase": true', '"lowercase": false')
    assert polylm("info", tmp_path / "ours").refused("tokenizer.json", "checksum")
