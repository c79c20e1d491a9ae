"""Text as people bring it."""

import io
import json
import tarfile
import textwrap
import zipfile

import pytest

import polylm_torch
from polylm_torch.corpus.documents import Reader
from polylm_torch.errors import InputError
from tests.helpers import TINY, TOY, TOY_CORPUS

PARAGRAPHS = [
    "It was late when the ferryman came to the bank of the river, and he was very tired of the well-known road.",
    "Next day he crossed the international bridge, which had been built by the people of the town long before.",
]
WRAPPED = (
    "It was late when the ferryman came to the\r\nbank of the river, and he was _very_ tired of the well-\r\n"
    "known road.\r\n\r\nNext day he crossed the inter\u00ad\r\nnational bridge, which had been built by the peo-\r\n"
    "ple of the town long before.\r\n"
)
BOOK = "\n\n".join(textwrap.fill(paragraph, 45) for paragraph in PARAGRAPHS)
CONLLU = (
    "# sent_id = 1\n# text = Otters swim.\n1\tOtters" + "\t_" * 8 + "\n\n1\tVoles" + "\t_" * 8 + "\n2\tdig" + "\t_" * 8
)
SUBTITLES = "1\n00:00:01,000 --> 00:00:02,500\n<i>Otters</i>\nswim\n\n2\n00:00:03,000 --> 00:00:04,000\nfast.\n"


def texts(reader):
    return [paragraph.text for paragraph in reader.paragraphs()]


def archive(kind):
    buffer = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(buffer, "w") as file:
            file.writestr("a.txt", "Otters swim.")
    else:
        with tarfile.open(fileobj=buffer, mode="w:gz") as file:
            file.add(TOY_CORPUS, "a.txt")
    return buffer.getvalue()


@pytest.fixture
def saved(tmp_path):
    def save(content, name="text"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "content, paragraphs",
    [
        (WRAPPED, PARAGRAPHS),
        (textwrap.fill(PARAGRAPHS[0], 45) + "\n  " + textwrap.fill(PARAGRAPHS[1], 45), PARAGRAPHS),
        (
            f"A notice.\n\n*** START OF THE PROJECT GUTENBERG EBOOK\n\n{BOOK}\n\n"
            "*** END OF THE PROJECT GUTENBERG EBOOK\n\nTerms.",
            PARAGRAPHS,
        ),
        ("\n".join(PARAGRAPHS).encode("utf-16"), PARAGRAPHS),
        (b"\xfe\xff" + "\r\n".join(PARAGRAPHS).encode("utf-16-be"), PARAGRAPHS),
        ("\r".join(PARAGRAPHS), PARAGRAPHS),
        (
            '{"url": "u", "text": "Otters swim.\\nThe caf\\u00e9 shut."}\n\n'
            '{"id":3,"text":"Voles \\ud83d"}\n{"text":null}',
            ["Otters swim.", "The café shut.", "Voles"],
        ),
        ("Otters swim.\nThe \0eld is\x1b wet.\n", ["Otters swim.", "The  eld is  wet."]),
        (
            '<doc id="1" url="https://example.org/1" title="Otter">\n'
            'Otters weigh &lt; 40 kg&copy.\n&lt;templatestyles src="Box/styles.css" /&gt;\n</doc>\n',
            ["Otters weigh < 40 kg&copy."],
        ),
        (CONLLU, ["Otters swim.", "Voles dig"]),
        (SUBTITLES, ["Otters swim fast."]),
        ("WEBVTT\n\n00:01.000 --> 00:02.500\nOtters swim.\n", ["Otters swim."]),
    ],
    ids=[
        "wrapped",
        "indented",
        "gutenberg",
        "utf-16",
        "utf-16-be",
        "mac",
        "jsonl",
        "controls",
        "entities",
        "conllu",
        "srt",
        "vtt",
    ],
)
def test_paragraphs(saved, content, paragraphs):
    assert texts(Reader([saved(content)])) == paragraphs


def test_sentences_and_titles_on_lines_of_their_own_are_not_joined(saved):
    sentences = TOY_CORPUS.read_text().replace(" . ", " .\n").splitlines()[:300]
    for lines in sentences, [sentence.removesuffix(" .") for sentence in sentences]:
        assert texts(Reader([saved("\n".join(lines))])) == lines


def test_a_line_end_can_fall_between_two_blocks_of_a_file(saved, monkeypatch):
    monkeypatch.setattr("polylm_torch.files._BLOCK", 3)
    (document,) = Reader([saved("ab\r\né\r\n\rcd")]).open_files()
    assert [tuple(line) for (line,), *_ in document.blocks] == [(1, "ab"), (2, "é"), (3, ""), (4, "cd")]


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("a", archive("zip"), "is a zip file"),
        ("a.tar.gz", archive("tar"), "is a tar file"),
        ("a", "%PDF-1.4\n1 0 obj", "a PDF file"),
        ("a", "<!DOCTYPE html>\n<p>Otters swim.</p>", "HTML"),
        ("a", '[\n{"text": "Otters swim."}\n]', "not JSON Lines"),
        ("a.csv", "id,body\n1,Otters swim.", "a table"),
        ("a", '{"body": "Otters swim."}', "line 1.*--text_field.*it has body"),
        ("a", '{"text": "Otters"}\n{"text": "swim', "line 2.*JSON Lines"),
        ("a", "Otters swim.".encode("utf-16-le"), "not UTF-8"),
        ("a", "Otters".encode("utf-16") + b"\x3d\xd8a\0", "UTF-16 text that is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_running_text_is_named(saved, name, content, cause):
    with pytest.raises(InputError, match=cause):
        texts(Reader([saved(content, name)]))


def test_a_folder_stands_for_its_files_and_flags_overrule_the_guess(saved, tmp_path):
    saved("b", "books/b.txt"), saved('{"body": "a"}', "books/a.jsonl"), saved(b"\0\0\0", "books/.DS_Store")
    assert texts(Reader([tmp_path / "books"], text_field="body")) == ["a", "b"]
    assert texts(Reader([tmp_path / "books"], layout="lines")) == ['{"body": "a"}', "b"]


@pytest.fixture
def prepared(polylm, saved, tmp_path):
    def prepare(text, *flags):
        result = polylm("prepare", saved(text), "--out", tmp_path / "out", *flags)
        return (tmp_path / "out/corpus.txt").read_text() if result.status == 0 else result.err

    return prepare


@pytest.mark.parametrize(
    "text, flags, expected",
    [
        ("The ﬁelds ﬂooded.", [], "the field <PL> flood <PAST> .\n"),
        ("The cafe\u0301 didn’t.", ["--nolemmatize"], "the café did n't .\n"),
        ("वह किताब पढ़ती है", ["--nolemmatize"], "वह किताब पढ़ती है\n"),
        ("She hoped.", [], "she hope <PAST> .\n"),
        ("She hoped.", ["--like", "wiki-mini"], "she hop <PAST> .\n"),
        ("Das sind die Häuser und das Auto.", [], "--language de"),
        ("Das sind die Häuser und das Auto.", ["--nolemmatize"], "--language de"),
        ("Das sind die Häuser.", ["--language=de"], "der sein der haus .\n"),
        ("我在银行工作。", ["--nolemmatize"], "must be segmented first"),
        ("我 在 银行 工作 。", ["--language=zh"], "我 在 银行 工作 。\n"),
    ],
)
def test_prepare(prepared, text, flags, expected):
    assert expected in prepared(text, *flags)


def test_the_language_is_saved_with_the_model_and_keeps_senses_from_stop_words(train, polylm, saved, tmp_path):
    text = saved("Die Katze und der Hund sind auf den Bänken.\nDas Kind und die Bank sind nicht da.\n" * 60)
    flags = "--model_dir", tmp_path / "run", "--preset=quick", *TINY[:8], "--steps=2"
    assert polylm("train", "--corpus_path", text, *flags).refused("--language de")
    assert polylm("train", "--text", text, *flags).refused("--language de")
    assert polylm("train", "--text", text, "--language=de", *flags).status == 0
    model = polylm_torch.load(tmp_path / "run")
    assert {tag.word for tag in model.tag("Die Katzen und die Bänke")} <= {"katze", "bank"}
    assert model.stream.language == "de" and model.senses("Bank") and len(model.disambiguate("Zwei Bänke", "Bank"))


def test_train_prepares_text_once_and_as_its_model_reads_it(polylm, saved, tmp_path):
    files = saved(TOY_CORPUS.read_text()[:9000].upper(), "a"), saved("The Banks closed.", "b")
    flags = "train", "--model_dir", tmp_path / "run", "--init_from", TOY, "--text", *files
    assert "preparing" in polylm(*flags, "--steps=1").err
    assert (tmp_path / "run/.prepared/corpus.txt").read_text().endswith("the banks closed .\n")
    again = polylm(*flags, "--steps=2")
    assert again.status == 0 and "preparing" not in again.err and "has changed" not in again.err


def test_tag_gives_a_line_for_each_line(polylm, saved):
    out = polylm("tag", "wiki-mini", saved(WRAPPED), "--words", "bank", "bridge").out
    assert out.count("\n") == 7 and out.count("#") == 2 and "\n\nNext" in out
    lines = polylm("tag", "wiki-mini", saved('{"text": "A\\nbank \\ud83d"}\n\n'), "--format=jsonl").out.splitlines()
    first, second = map(json.loads, lines)
    assert (first["tags"][0]["start"], second) == (2, {"line": 2, "text": "", "tags": []})
    assert polylm("tag", "wiki-mini", saved("a"), "--words", "the").refused("no senses")


def test_pretokenized_words_stay_whole(train, polylm, saved, tmp_path):
    text = saved("the plane_nn fly over the sea\na flat plane_nn cut the cone\n")
    thresholds = "--min_occurrences_for_vocab=1", "--min_occurrences_for_polysemy=2"
    assert train("run", *TINY, *thresholds, "--corpus_path", text, "--steps=1").status == 0
    assert polylm("tag", tmp_path / "run", text, "--pretokenized").out.count("plane_nn#") == 2
    table = saved("word\tsentence\nplane_nn\tthe plane_nn fly\n", "table")
    assert "plane_nn plane_nn.1 plane_nn." in polylm("wsi", tmp_path / "run", table, "--pretokenized").out


def test_tag_keeps_english_rules_from_another_language(polylm, tmp_path):
    (tmp_path / "de").write_text("Die Kinder spielen nicht im Garten, weil es regnet und der Wind weht.\n" * 9)
    assert polylm("tag", "wiki-mini", tmp_path / "de").refused("--language de", "`multilingual`")
    assert polylm("tag", "wiki-mini", tmp_path / "de", "--language=de").refused("`multilingual`")
    assert polylm("tag", "wiki-mini", tmp_path / "de", "--language=en").status == 0


def test_json_lines_below_a_comment_and_terminal_colours_never_enter_the_corpus(polylm, tmp_path):
    (tmp_path / "a.jsonl").write_text('// an export\n{"text": "Otters swim."}\n')
    assert polylm("prepare", tmp_path / "a.jsonl", "--out", tmp_path / "out").refused("line 1", "JSON Lines")
    assert texts(Reader([]).reading(["\x1b[1;32mOtters\x1b[0m swim."])) == ["Otters swim."]
