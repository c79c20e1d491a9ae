import json
import re

import pytest

from polylm_torch.evaluation.wsi.semeval import read_semeval
from polylm_torch.evaluation.wsi.table import read_table
from polylm_torch.text.streams.plain import PlainStream
from tests.helpers import FINISHED, SHARED, TOY, as_windows_saves_it, needs_shared, plain_model

CONTEXTS_2013 = "contexts/senseval2-format/semeval-2013-task-13-test-data.senseval2.xml"
XML_2013 = """<?xml version="1.0" encoding="UTF-8"?>
<corpus><lexelt item="bank.n">
<instance id="bank.n.1"><context>The otter\u0085saw the steep <head>bank</head></context></instance>
<instance id="bank.n.2"><context>that <head>bank</head> was private</context></instance>
</lexelt><lexelt item="odd.j">
<instance id="odd.j.1"><context>a <head>odder</head> judge</context></instance>
</lexelt><lexelt item="judge.n">
<instance id="judge.n.1"><context>a <head>judge</head> ruled</context></instance>
</lexelt></corpus>
"""
XML_2010 = """<straighten.v.test>
<straighten.v.1>It bent<TargetSentence>He half-straightened it</TargetSentence>Then left</straighten.v.1>
</straighten.v.test>
"""


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_2013_answers_every_instance_and_counts_what_it_cannot_tell_apart(polylm, tmp_path):
    write(tmp_path / CONTEXTS_2013, as_windows_saves_it(XML_2013))
    write(tmp_path / "keys/gold/all.key", "bank.n bank.n.1 river/5\nbank.n bank.n.2 money/5\n")
    result = polylm("wsi", TOY, tmp_path, "--out", tmp_path / "key", "--json", tmp_path / "wsi.json")
    lines = (tmp_path / "key").read_text().splitlines()
    assert re.fullmatch(r"bank\.n bank\.n\.1( bank\.n\.[1-4]/[01]\.\d{4})+", lines[0])
    assert lines[2:] == ["odd.j odd.j.1 odd.j.1/1.0000", "judge.n judge.n.1 judge.n.1/1.0000"]
    assert all(
        text in result.out for text in ("unknown to the model: 1", "one sense: 1", "one cluster per lemma", "random")
    )
    polylm("score", "--task", 2013, tmp_path / "keys/gold/all.key", tmp_path / "key", "--json", tmp_path / "score.json")
    assert (
        json.loads((tmp_path / "wsi.json").read_text())["fbc"]
        == json.loads((tmp_path / "score.json").read_text())["fbc"]
    )


@pytest.mark.parametrize(
    "as_published, words, focus",
    [
        (False, "It bent He half - straightened it Then left", "straightened"),
        (True, "It bentHe half - straightened itThen left", "half"),
    ],
)
def test_2010_joins_and_focus(tmp_path, as_published, words, focus):
    write(tmp_path / "test_data/verbs/straighten.v.xml", XML_2010)
    ((_, _, occurrence),) = read_semeval(tmp_path, PlainStream(), as_published).instances
    assert (PlainStream().tokens(occurrence.paragraph.text), occurrence.form) == (words.lower().split(), focus)


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("</head> was", " was", "line 4: malformed XML"),
        ("<head>odder</head>", "odder", "line 6: the instance has no <head>"),
        ('item="odd.j"', 'item="odd"', "lemma.pos"),
        ("<corpus>", '<!DOCTYPE c [<!ENTITY e SYSTEM "secret.txt">]><corpus>&e;', "line 2: XML entities"),
    ],
)
def test_malformed_xml_names_the_file_and_line(polylm, tmp_path, old, new, cause):
    write(tmp_path / CONTEXTS_2013, XML_2013.replace(old, new))
    assert polylm("wsi", TOY, tmp_path).refused("senseval2.xml", cause)


CLEAN = 'word\tsentence\tlabel\nbank\t"Hi," said the banks\tmoney\nbank\tthe bank; steep\triver\n'


@pytest.mark.parametrize(
    "content",
    [
        as_windows_saves_it(CLEAN),
        'Word,Sentence,Label\nbank,"""Hi,"" said the banks",money\n,,\nbank,the bank; steep,river\n',
        'My study\nlabel;word;sentence;\nmoney;bank;"""Hi,"" said the banks";\nriver;bank;"the bank; steep";\n',
        '"word"\t"sentence"\t"label"\n"bank"\t"""Hi,"" said the banks"\t"money "\nBank\tthe bank; steep\triver\n',
        'word,sentence,label\nbank,"""Hi,"" said\nthe banks",money\nbank,the bank; steep,river\n',
        '{"word": "bank", "sentence": "\\"Hi,\\" said the banks", "label": "money"}\n'
        '{"lemma": "bank", "text": "the bank; steep", "label": "river", "start": 4, "end": 8}\n',
    ],
    ids=["windows", "commas", "semicolons", "quoted", "line break in a cell", "json"],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    def read(path):
        data = read_table(path, plain_model())
        return data.gold, [(item, name, x.paragraph.text, x.start, x.form) for item, name, x in data.instances]

    clean = read(write(tmp_path / "a/table", CLEAN))
    assert clean[1][0] == ("bank", "bank.1", '"Hi," said the banks', 15, "banks")
    assert read(write(tmp_path / "b/table", content)) == clean


@pytest.mark.parametrize(
    "content, cause",
    [
        ("bank\tthe bank\n", "line 1: expected a header"),
        ("word\tsentence\nbank\tthe court\n", "line 2: no form of 'bank'"),
        ("word\tsentence\nbank\tbank on banks\n", "line 2: 'bank' is in the sentence more than once"),
        ("word,sentence\nbank,well, the bank\n", "line 2: 3 cells under 2 columns"),
        ('word,sentence,label\n\nbank,"the bank,x\n', "line 3: unbalanced"),
        ('{"word": "bank"}\n', "line 1: the `sentence` is missing"),
        (CLEAN.encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_table_that_cannot_be_read(polylm, tmp_path, content, cause):
    assert polylm("wsi", TOY, write(tmp_path / "table.tsv", content)).refused("table.tsv", cause)


def test_numbers_and_accents_have_one_spelling(tmp_path):
    rows = "id,word,sentence,label,start,end\n1.0,cafe\u0301,a café,2.00,2.0,6.0E+00\n2,café,a cafe\u0301,2,,\n"
    assert read_table(write(tmp_path / "table", rows), plain_model()).gold == {"café": {"1": {"2": 1}, "2": {"2": 1}}}


def test_without_labels_it_prints_the_key_and_a_collapsed_model_is_called_that(polylm, tmp_path):
    rows = "bank\tthat bank was private .\n" * 6 + "bank\tthe otter saw the steep bank .\n" * 6
    out = polylm("wsi", FINISHED, write(tmp_path / "table.tsv", "word\tsentence\n" + rows)).out
    assert "bank bank.12 bank.1\n" in out and "collapsed" in out


@needs_shared
@pytest.mark.parametrize("task, n_instances", [("2010", 8915), ("2013", 4672)])
def test_the_official_sets_are_answered_in_full(polylm, tmp_path, task, n_instances):
    assert polylm("wsi", TOY, SHARED / f"data/SemEval-{task}", "--out", tmp_path / "key").status == 0
    assert len({line.split()[1] for line in (tmp_path / "key").read_text().splitlines()}) == n_instances
