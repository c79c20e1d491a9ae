"""Write 150 words of SemCor as a table for `polylm wsi`, and as a senses file for `polylm train`.

python docs/semcor_table.py semcor.data.xml semcor.gold.key.txt OUT_DIR
"""

import json
import random
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from polylm_torch.evaluation.xml import read_xml
from polylm_torch.files import read_lines
from polylm_torch.writing import write_text

N_WORDS, LEAST_USES, MOST_USES = 150, 40, 60
POS = {"NOUN": "n", "VERB": "v", "ADJ": "j"}
LEFT_OUT = {"be", "have", "do", "person", "group", "location"}  # auxiliaries, and what SemCor calls names

Row = dict[str, Any]


def uses(data: Path, keys: Path) -> dict[tuple[str, str], list[Row]]:
    gold = {line.split()[0]: line.split()[1] for _, line in read_lines(keys)}
    rows = defaultdict(list)
    for sentence in read_xml(data).descendants("sentence"):
        text, marked = "", []
        for node in sentence:
            form, lemma, pos = (node.text or "").replace("_", " "), node.get("lemma", ""), POS.get(node.get("pos", ""))
            if text and not re.fullmatch(r"[.,;:?!)]|'s|n't", form):
                text += " "
            if pos and node.get("id") in gold and lemma.isalpha() and form.isalpha():
                place = {"start": len(text), "end": len(text) + len(form)}
                marked.append({"word": lemma, "pos": pos, **place, "label": gold[node.attrib["id"]]})
            text += form
        for row in marked:
            rows[row["word"], row["pos"]].append(row | {"sentence": text})
    return rows


def is_ambiguous(rows: list[Row]) -> bool:
    return len(rows) >= LEAST_USES and max(Counter(row["label"] for row in rows).values()) < 0.9 * len(rows)


def main(data: Path, keys: Path, out: Path) -> None:
    rng = random.Random(0)
    candidates = [
        (word, rows) for (word, _), rows in uses(data, keys).items() if word not in LEFT_OUT and is_ambiguous(rows)
    ]
    rng.shuffle(candidates)
    chosen: dict[str, list[Row]] = {}
    for word, rows in candidates:
        if word not in chosen and len(chosen) < N_WORDS:
            chosen[word] = rng.sample(rows, min(MOST_USES, len(rows)))
    write_text(out / "table.jsonl", "".join(json.dumps(row) + "\n" for rows in chosen.values() for row in rows))
    write_text(out / "words.txt", "".join(f"{word} 8\n" for word in sorted(chosen)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
