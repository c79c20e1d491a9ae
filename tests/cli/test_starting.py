"""What can be refused without the model is refused without torch, which takes seconds to import."""

import subprocess
import sys

from tests.helpers import TOY, TOY_CORPUS

REFUSED = [
    "usage MODEL TEXT --sample 0",
    "usage MODEL nowhere.txt",
    "usage MODEL TEXT --every 10 --cuts 1900",
    "usage nowhere TEXT",
    "find MODEL TEXT --like unmarked",
    "induce MODEL --text TEXT --per_word 1 --out out",
    "induce MODEL --text TEXT --out MODEL",
    "teach MODEL nowhere.csv --out out",
    "learn_map MODEL nowhere.csv --out out",
    "senses MODEL bank --neighbours -1",
    "senses nowhere bank",
    "plot MODEL bank --out picture.bmp",
    "tag MODEL nowhere.txt",
    "wsi MODEL nowhere",
    "wic MODEL nowhere",
    "wsd MODEL nowhere",
    "probe layers MODEL TEXT --sample 0",
    "compare MODEL MODEL --moved -1",
    "convert MODEL MODEL",
    "export MODEL MODEL --format tf",
    "events TEXT --out out --epochs 0",
    "info nowhere",
    "download nothing",
    "train --model_dir out --corpus_path TEXT --steps -1",
]
PROGRAM = """
import sys
from polylm_torch.cli.main import main

for line in sys.stdin:
    status = main(line.rstrip().split("\\t"))
    print(status, "torch" in sys.modules)
"""


def test_a_refusal_does_not_wait_for_torch(tmp_path):
    paths = {"MODEL": str(TOY), "TEXT": str(TOY_CORPUS)}
    lines = ["\t".join(paths.get(word, word) for word in command.split()) for command in REFUSED]
    command = [sys.executable, "-c", PROGRAM]
    result = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert dict(zip(REFUSED, result.stdout.splitlines(), strict=True)) == dict.fromkeys(REFUSED, "2 False")
