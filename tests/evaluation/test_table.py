"""Tables as they are published."""

import json
import tarfile

import pytest

from polylm_torch.evaluation.wsi.table import read_table
from tests.helpers import SHARED, TOY, needs_shared, plain_model

OFFSETS = "word,sentence,start,end"


def read(tmp_path, content, language="en"):
    (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(tmp_path / "table", plain_model(language))


def foci(data):
    return [instance.occurrence.form for instance in data.instances]


@pytest.mark.parametrize(
    "content, focus",
    [
        (f'{OFFSETS}\nrock,"A title\n\nThey played rock.",21,25\n', "rock"),
        (f'{OFFSETS}\r\nrock,"A title\r\nThey played rock.",21,25\r\n', "rock"),
        (f'{OFFSETS}\nrock,"{"word " * 40_000}rock",200000,200004\n', "rock"),
        ('word\tsentence\tstart\tend\nrock\t"They played rock all night."\t13\t17\n', "rock"),
        ('word\tsentence\tstart\tend\nrock\t"They played rock all night."\t12\t16\n', "rock"),
        ('word\tsentence\tstart\tend\nrock\t"Play ""rocks""\nnow"\t6\t11\n', "rocks"),
        (f"{OFFSETS}\nrock,post-rock,5,9\n", "rock"),
        (f"{OFFSETS}\n银行,我在银行工作。,2,4\n", "银行"),
        ("word\tsentence\n银行\t我在银行工作。\n", "银行"),
        ("word\tsentence\nhope\tShe hoped for rain.\n".encode("utf-16"), "hoped"),
        ("word\tsentence\nsee\tI saw the film.\n", "saw"),
        ("word\tsentence\nstare\tHe stared at a star.\n", "stared"),
        ('{"word": "rock", "sentence": "\\ud83d rock\\u0000", "id": "\\ud83d1"}', "rock"),
    ],
    ids=lambda value: ascii(value)[:50],
)
def test_the_focus_is_found(tmp_path, content, focus):
    data = read(tmp_path, content)
    assert (foci(data), data.skipped, data.doubtful) == ([focus], [], [])


def test_dwug(tmp_path):
    data = read(
        tmp_path,
        "lemma\tpos\tdate\tgrouping\tidentifier\tdescription\tcontext\tindexes_target_token\n"
        'rock_nn\tnn1\t1850\t1\ta-1\t \t"The ship struck a rock at dawn.\t19:23\n'
        'rock_nn\tnn2\t1990\t2\tb-1\t \tShe likes rock, hard rocks"\t21:26\n',
    )
    assert [(item, name) for item, name, _ in data.instances] == [("rock.n", "a-1"), ("rock.n", "b-1")]
    assert (foci(data), data.doubtful) == (["rock", "rocks"], [])


def test_russe(tmp_path):
    data = read(
        tmp_path,
        "context_id\tword\tgold_sense_id\tpredict_sense_id\tpositions\tcontext\n"
        "1\tзамок\t1\t\t0-5, 8-13\tзамок и замки\n2\tбалка\t2\t\t2-6\tу балки\n",
        "ru",
    )
    assert (foci(data), data.doubtful) == (["замок", "балки"], [])
    assert data.gold == {"замок": {"1": {"1": 1}}, "балка": {"2": {"2": 1}}}


def test_bad_and_doubtful_rows_are_reported_and_counted(polylm, tmp_path):
    rows = ["rock,They love rock.,5,9", "rat,They rated it.,,", 'rock,"a rock,,', "rock,rock,x,", "rock,a rock,2,6"]
    (tmp_path / "table").write_text("\n".join([OFFSETS, *rows, "rock,rock,7,11"]))
    result = polylm("wsi", TOY, tmp_path / "table", "--json", tmp_path / "result")
    figures = json.loads((tmp_path / "result").read_text())
    assert (result.status, figures["instances"], len(figures["doubtful"])) == (0, 2, 1)
    assert [fault.split(", line ")[1][0] for fault in figures["skipped"]] == ["3", "4", "5", "7"]
    assert "line 2: the offsets are on 'love'" in result.err and "rows skipped: 4" in result.out


def test_an_id_counts_once(tmp_path):
    (fault,) = read(tmp_path, "id\tword\tsentence\n1\tbank\tbank\n1\tbank\ta bank\n").skipped
    assert fault.endswith("line 3: the id '1' is used twice")


@needs_shared
@pytest.mark.parametrize("name, language, n_rows", [("dwug-en", "en", 9107), ("nordiachange", "nb", 1749)])
def test_every_row_of_the_published_sets(tmp_path, name, language, n_rows):
    with tarfile.open(next((SHARED / "data/change" / name).glob("*.tar.xz"))) as archive:
        archive.extractall(tmp_path, [member for member in archive if "uses." in member.name], filter="data")
    data = read_table(tmp_path, plain_model(language))
    assert (len(data.instances), data.skipped) == (n_rows, [])
    assert language != "en" or len(data.doubtful) == 7  # six are on `lassi`, and one on `pining` for `pin`


def test_a_space_after_each_separator_is_no_part_of_a_cell(tmp_path):
    (tmp_path / "t.csv").write_text('word, sentence, start, end\nrock, "Oh, a rock, a rock.", 14, 18\n')
    data = read_table(tmp_path / "t.csv", plain_model())
    assert (data.instances[0].occurrence.start, data.skipped, data.doubtful) == (14, [], [])
