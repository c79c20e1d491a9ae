import bz2
import gzip
import lzma
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from polylm_torch.corpus.prepare import split_examples
from polylm_torch.text.streams.lemmas import LemmaStream
from tests.helpers import TOY, TOY_CORPUS, as_windows_saves_it

TEXT = "The banks closed.\nRivers don't.\n"


@pytest.fixture
def prepared(polylm, tmp_path):
    def run(content, *flags, name="text.txt"):
        (tmp_path / name).write_bytes(content)
        result = polylm("prepare", tmp_path / name, "--out", tmp_path / "out", *flags)
        assert result.status == 0, result.err
        return (tmp_path / "out/corpus.txt").read_text()

    return run


def test_a_pretokenised_corpus_gives_the_originals_vocabulary(prepared, tmp_path):
    assert prepared(TOY_CORPUS.read_bytes(), "--pretokenized") == TOY_CORPUS.read_text()
    assert (tmp_path / "out/vocab.txt").read_bytes() == (TOY / "vocab.txt").read_bytes()


def test_workers_keep_the_order(prepared, monkeypatch, tmp_path):
    monkeypatch.setattr("polylm_torch.corpus.prepare._JOB_CHARACTERS", 5000)
    assert prepared(TOY_CORPUS.read_bytes(), "--nolemmatize", "--workers", 2) == TOY_CORPUS.read_text()
    assert (tmp_path / "out/vocab.txt").read_bytes() == (TOY / "vocab.txt").read_bytes()


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.txt", TEXT.encode()),
        ("a.txt", as_windows_saves_it(TEXT)),
        ("a.gz", gzip.compress(TEXT.encode())),
        ("a.bz2", bz2.compress(TEXT.encode())),
        ("a.xz", lzma.compress(TEXT.encode())),
        ("wiki_00", f'<doc id="1" url="u" title="T">\n{TEXT}</doc>\n'.encode()),
        ("wiki_00", b'{"id": "1", "text": "The banks closed.\\nRivers don\'t."}\n'),
    ],
    ids=["plain", "windows", "gzip", "bzip2", "xz", "WikiExtractor", "WikiExtractor json"],
)
def test_every_container_gives_the_same_stream(prepared, name, content):
    assert prepared(content, name=name) == "the bank <PL> close <PAST> .\nriver <PL> do <N3RD> n't .\n"


def test_wikitext_markup(prepared, tmp_path):
    content = b" = = Early life = = \n \n A well @-@ known <unk> of 1 @,@ 200 @.@ 5 m . \n"
    assert prepared(content, "--nolemmatize") == "early life\na well - known <UNK> of 1,200.5 m .\n"
    assert "<unk>" not in (tmp_path / "out/vocab.txt").read_text()


def test_long_paragraphs_are_cut_after_sentences_and_never_before_a_suffix():
    tokens = ["a", "b", ".", "c", "d", "e", "f", "<PL>", "g", "h"]
    assert [" ".join(example) for example in split_examples(tokens, 4, LemmaStream())] == [
        "a b .",
        "c d e",
        "f <PL> g h",
    ]


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("a.txt", b"fine\ncaf\xe9\n", "a.txt, line 2"),
        ("a.txt", b"\n \n", "no text"),
        ("a.gz", gzip.compress(b"cut short")[:-9], "a.gz"),
    ],
    ids=["latin-1", "empty", "truncated"],
)
def test_bad_input_writes_nothing(polylm, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert polylm("prepare", tmp_path / name, "--out", tmp_path / "out").refused(cause)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_line_past_the_limit_is_refused(polylm, monkeypatch, tmp_path):
    monkeypatch.setattr("polylm_torch.files.MAX_LINE_CHARACTERS", 60)
    assert polylm("prepare", TOY_CORPUS, "--out", tmp_path / "out").refused("line 1", "over 60")


def test_no_more_workers_than_windows_allows(prepared, monkeypatch):
    asked = []
    monkeypatch.setattr("polylm_torch.corpus.prepare._JOB_CHARACTERS", 5000)
    monkeypatch.setattr("polylm_torch.corpus.prepare.sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(
        "polylm_torch.corpus.prepare.ProcessPoolExecutor", lambda n, _: asked.append(n) or ThreadPoolExecutor(1)
    )
    prepared(TOY_CORPUS.read_bytes(), "--pretokenized", "--workers", 128)
    assert asked == [61]
