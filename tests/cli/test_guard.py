"""No output overwrites an input."""

import gzip
import json
import os

import pytest

from parity import check
from tests.helpers import TOY, contents

CONTEXTS = "semeval/test_data/nouns/bank.n.xml"
GOLD = "semeval/evaluation/unsup_eval/keys/all.key"


@pytest.fixture(autouse=True)
def files(polylm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    polylm("convert", TOY, "model")
    texts = {
        "table.tsv": "word\tsentence\nbank\tthe steep bank\n",
        "gold.key": "w 0 a\nw 1 b\n",
        "system.key": "w 0 a\nw 1 a\n",
        CONTEXTS: "<bank.n.test><bank.n.1><TargetSentence>a bank</TargetSentence></bank.n.1></bank.n.test>",
        GOLD: "bank.n bank.n.1 a\n",
    }
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    os.symlink("table.tsv", "soft")
    os.link("table.tsv", "hard")
    os.symlink("model", "alias")
    os.symlink("model/vocab.json", "vocabulary.png")


@pytest.mark.parametrize(
    "line",
    [
        "wsi model table.tsv --out table.tsv",
        "wsi model table.tsv --out ./model/../table.tsv",
        "wsi model table.tsv --json soft",
        "wsi model soft --out hard",
        "wsi model table.tsv --out both --json ./both",
        f"wsi model semeval --out {GOLD}",
        f"wsi model semeval --json {CONTEXTS}",
        "score --task 2010 gold.key system.key --json gold.key",
        "info model --json model/config.json",
        "senses model bank --json alias/optimizer.safetensors",
        "compare model alias --json model/model.safetensors",
        "plot model bank --out vocabulary.png",
    ],
)
def test_it_is_refused_and_nothing_changes(polylm, tmp_path, line):
    before = contents(tmp_path)
    assert polylm(*line.split()).refused("overwrite") and contents(tmp_path) == before


@pytest.mark.parametrize("flags", ["--corpus table.tsv --record soft", "--against gold.key --json gold.key"])
def test_the_parity_check_too(command, tmp_path, flags):
    before = contents(tmp_path)
    assert command(check.main, "--ckpt", "model", *flags.split()).refused("overwrite") and contents(tmp_path) == before


def test_an_earlier_result_is_replaced_even_beside_the_inputs(polylm):
    for _ in range(2):
        assert polylm("wsi", "model", "semeval", "--out", "semeval/my.key", "--json", "model/wsi.json").status == 0


def test_an_output_is_compressed_if_its_name_says_so(polylm, tmp_path):
    polylm("info", "model", "--json", "info.json.gz")
    assert json.loads(gzip.decompress((tmp_path / "info.json.gz").read_bytes()))["global_step"] == 6000
