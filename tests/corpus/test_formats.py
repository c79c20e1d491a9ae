"""Tables of documents, and the other files that are not plain prose."""

import gzip
import json
import tracemalloc

import pandas
import pyarrow
import pytest

import polylm_torch
from polylm_torch.corpus.documents import Reader
from polylm_torch.errors import InputError
from tests.helpers import TOY, as_windows_saves_it

FRAME = pandas.DataFrame(
    {
        "Year": [1890, None, 1990],
        "id": ["a", "b", "c"],
        "Text": [
            'We sat on the bank, and said "no".\n\nThe river\nrose fast; it was late.',
            None,
            '"A loan?" he asked.',
        ],
        "Author": ["Ames, J.", "Böll", ""],
    }
)
DOCUMENTS = [
    ('We sat on the bank, and said "no".', "a", {"Year": "1890", "id": "a", "Author": "Ames, J."}),
    ("The river rose fast; it was late.", "a", {"Year": "1890", "id": "a", "Author": "Ames, J."}),
    ('"A loan?" he asked.', "c", {"Year": "1990", "id": "c", "Author": ""}),
]


def as_csv(separator=",", **options):
    return FRAME.to_csv(sep=separator, float_format="%d", **{"index": False, **options})


SAVED = {
    "a.csv": as_csv().encode(),
    "indexed.csv": as_csv(index=True).encode(),
    "windows.CSV": ("\ufeffLetters;;\n\n" + as_csv(";") + ";;;\n").replace("\n", "\r\n").encode(),
    "a.tsv": as_csv("\t").encode(),
    "unicode.txt": as_csv("\t").encode("utf-16"),
    "a.csv.gz": gzip.compress(as_csv().encode()),
    "a.jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "a.parquet": FRAME.to_parquet(),
    "part-0001": FRAME.to_parquet(),
}


def read(given, **options):
    paragraphs = Reader([], **options).reading(given).paragraphs()
    return [(x.text, x.document.id, dict(x.document.columns)) for x in paragraphs]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="text"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", SAVED)
def test_a_table_is_the_same_however_it_was_saved(saved, name):
    assert read(saved(SAVED[name], name)) == DOCUMENTS


def test_or_in_memory():
    for table in FRAME, FRAME.to_dict("records"), pyarrow.Table.from_pandas(FRAME):
        assert read(table) == DOCUMENTS
    dated = pandas.DataFrame({"body": ["A bank."], "date": pandas.to_datetime(["1890-03-01"])})
    assert read(dated, text_field="body") == [("A bank.", "", {"date": "1890-03-01"})]


def test_no_column_is_lost_to_another_of_its_name(saved):
    assert read(saved("note,text,note\n1,A bank.,2\n", "a.csv"))[0][2] == {"note": "1", "note_3": "2"}


def test_every_command_reads_a_table(polylm, saved, tmp_path):
    table = saved("year,body\n" + "".join(f"{1900 + n},the bank of {n} .\n" for n in range(30)), "a.csv")
    flags = "--text_field=body", "--language=en"
    assert polylm("prepare", table, "--out", tmp_path / "corpus", *flags).status == 0
    assert (tmp_path / "corpus/corpus.txt").read_text().startswith("the bank of 0 .\n")
    first = json.loads(polylm("tag", TOY, table, "--format=jsonl", *flags).out.splitlines()[0])
    assert (first["line"], first["text"], first["columns"]) == (2, "the bank of 0 .", {"year": "1900"})
    assert " of 30 in the text" in polylm("senses", TOY, "bank", "--text", table, *flags).out
    induced = polylm_torch.induce(TOY, pandas.read_csv(table), ["bank"], text_field="body", language="en")
    assert induced.occurrences == {"bank": 30}


def tokens(sentence):
    return "".join(f"{word}\tXX\t{word.lower()}\n" for word in sentence.split())


VERTICAL = (
    '<doc id="a1" year="1890" title="Salt &amp; tide">\n<p>\n<s>\n' + tokens("We did n't sit (") + "<g/>\n"
    f"{tokens('here ) .')}</s>\n<s>\n{tokens('A &lt; B')}</s>\n</p>\n</doc>\n"
    f"<text id='b1' year=1990>\n<s>\n{tokens('One .')}</s>\n<s>\n{tokens('Two .')}</s>\n</text>\n"
)


@pytest.mark.parametrize("name", ["a.vert", "a.txt"])
def test_a_vertical_file(saved, name):
    second = {"id": "b1", "year": "1990"}
    expected = [
        ("We didn't sit (here). A < B", "a1", {"id": "a1", "year": "1890", "title": "Salt & tide"}),
        ("One.", "b1", second),
        ("Two.", "b1", second),
    ]
    assert read(saved(VERTICAL, name)) == read(saved(as_windows_saves_it(VERTICAL), name)) == expected


ROLLING = (
    "WEBVTT\nKind: captions\n\n00:00:01.000 --> 00:00:03.000 align:start\n \nwe<00:00:01.500><c> sat</c>\n\n"
    "00:00:03.000 --> 00:00:03.010\nwe sat\n \n\n00:00:03.010 --> 00:00:05.000\nwe sat\non<00:00:04.000><c> it</c>\n"
)
PLUS = "# global.columns = ID FORM UPOS PARSEME:MWE\n# newdoc id = d1\n1\tOtters\tNOUN\t*\n2\tswim\tVERB\t1:V\n"
PLAY = (
    "Terms of use.\n\n*** START OF THE PROJECT GUTENBERG EBOOK A PLAY ***\n\nBOY.\nOnly I, sir.\n\n"
    "End of the Project Gutenberg EBook of A Play\n\n*** END OF THE PROJECT GUTENBERG EBOOK A PLAY ***\n\nA licence.\n"
)


@pytest.mark.parametrize(
    "content, paragraphs",
    [
        ("WEBVTT\n\n" + "STYLE\n::cue {\n color: red;\n}\n\n" * 4 + "00:01.000 --> 00:03.000\nWe sat.\n", ["We sat."]),
        (ROLLING, ["we sat on it"]),
        (
            "WEBVTT\n\nintro\n00:01.000 --> 00:02.000\nNo.\n\nNOTE a remark\n\nnext\n00:05.000 --> 00:06.000\nNo.\n",
            ["No.", "No."],
        ),
        ("0:00:01.000,0:00:02.000\nWe sat  \n\n0:00:02.000,0:00:03.000\nin 1984\n", ["We sat in 1984"]),
        (PLUS, ["Otters swim"]),
        ("# a remark\n" * 80 + "1\tOtters" + "\t_" * 8, ["Otters"]),
        ("<!-- #vrt positional-attributes: ref word -->\n<text>\n1\tOtters\n2\tswim\n</text>\n", ["Otters swim"]),
        (PLAY, ["BOY.", "Only I, sir."]),
        (json.dumps({"text": PLAY}), ["BOY.", "Only I, sir."]),
        ("1\tWe sat down.\n2\tHe paid.\n", ["We sat down.", "He paid."]),
        ('["Laughter"]\nThank you.\n', ['["Laughter"]', "Thank you."]),
        ("[\nA poem opens so.\n", ["[", "A poem opens so."]),
        ("<ann> hello there\n<bo> hi\n", ["<ann> hello there", "<bo> hi"]),
        ("Images, text, and sound\nall matter.\n", ["Images, text, and sound", "all matter."]),
    ],
    ids=range(14),
)
def test_only_the_text_is_read(saved, content, paragraphs):
    assert [text for text, *_ in read(saved(content))] == paragraphs


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("a", "##9001\t\t\n" + tokens("We sat on the bank ."), "wlp files of COHA.*plain text"),
        ("a", "".join(f"9002\t{n}\tbank\tbank\tnn1\n" for n in range(5)), "wlp files of COHA"),
        ("a", "-DOCSTART- -X- O\n\nEU NNP B-ORG\n", "CoNLL"),
        ("a", '<TEI xmlns="http://www.tei-c.org/ns/1.0">\n<teiHeader>', "HTML or XML"),
        ("a", "<DOC>\n<TEXT>We sat on the bank.</TEXT>\n</DOC>", "HTML or XML"),
        ("a.xml", "We sat on the <hi>bank", "HTML or XML"),
        ("a", '["We sat.", "He paid."]', "not JSON Lines"),
        ("a", "[Script Info]\nTitle: a film\n", "SubStation"),
        ("a.csv", "year,body\n1890,A bank.\n", "column `text`, not 'year,body'.*--text_field"),
        ("a.csv", "year,text\n1890,A bank, a river.\n", "line 2: 3 cells under 2 columns"),
        ("a.csv", 'year,text\n1890,"A bank.\n1891,A river.\n', "line 2: unbalanced"),
        ("a.jsonl", '{"text": ["A", "bank"]}', "no text under 'text'.*list"),
        ("a.parquet", SAVED["a.parquet"][:300], "cannot read .* as Parquet"),
    ],
    ids=range(13),
)
def test_what_cannot_be_read_is_named(saved, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(content, name))


@pytest.mark.parametrize(
    "content, options, n",
    [
        ("A bank.\nA river.\n", {}, 1),
        ("A bank.\nA river.\n", {"layout": "documents"}, 2),
        ("1\tA bank.\n2\tA river.\n", {}, 2),
        ('<doc id="1">\nA bank.\nA loan.\n</doc>\n<doc id="2">\nA river.\n</doc>\n', {}, 2),
        ('{"text": "A bank.\\nA loan."}\n{"text": "A bank.\\nA loan."}', {}, 2),
        (VERTICAL, {}, 2),
        (PLUS + "\n" + PLUS, {}, 2),
    ],
    ids=range(7),
)
def test_what_a_document_is(saved, content, options, n):
    assert len({paragraph.document.key for paragraph in Reader([saved(content)], **options).paragraphs()}) == n


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.vert"])
def test_a_table_is_read_as_a_stream(saved, name):
    sentence = "We sat on the bank of the river until it was dark ."
    head, row = {
        "a.csv": ("year,text\n", f"1890,{sentence * 80}\n"),
        "a.jsonl": ("", json.dumps({"text": sentence * 80}) + "\n"),
        "a.vert": ("", f"<doc>\n{tokens('x' * 4000)}</doc>\n"),
    }[name]
    path = saved(head + row * 2000, name)
    tracemalloc.start()
    n = sum(1 for _ in Reader([path]).paragraphs())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert n == 2000 and peak < path.stat().st_size / 2
