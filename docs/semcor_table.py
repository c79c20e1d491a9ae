"""Write SemCor as tables of usages.

python docs/semcor_table.py semcor.data.xml semcor.gold.key.txt OUT_DIR

table.jsonl has 150 words, for `polylm wsi`, and words.txt has them as a senses file for `polylm train`.
map.jsonl is for `polylm learn_map`. It has none of the words that the evaluations ask about.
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
EVALUATED_WORDS = Path(__file__).with_name("evaluated-words.txt")  # of SemEval-2010 and 2013, DWUG EN, and WiC's tests
LEAST_IN_A_SENTENCE = 3  # usages, for it to be worth reading

Row = dict[str, Any]


def uses(data: Path, keys: Path) -> dict[tuple[str, str], list[Row]]:
    gold = {line.split()[0]: line.split()[1] for _, line in read_lines(keys)}
    rows: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for sentence in read_xml(data).descendants("sentence"):
        text = ""
        marked: list[Row] = []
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


def for_the_map(by_word: dict[tuple[str, str], list[Row]]) -> list[Row]:
    left_out = LEFT_OUT | set(EVALUATED_WORDS.read_text().split())
    rows = [row for of_word in by_word.values() for row in of_word if row["word"].lower() not in left_out]
    of_words = Counter(row["word"] for row in rows)
    rows = [row for row in rows if of_words[row["word"]] > 2]
    of_sentences = Counter(row["sentence"] for row in rows)
    return [row for row in rows if of_sentences[row["sentence"]] >= LEAST_IN_A_SENTENCE]


def write_table(path: Path, rows: list[Row]) -> None:
    write_text(path, "".join(json.dumps(row) + "\n" for row in rows))


def main(data: Path, keys: Path, out: Path) -> None:
    by_word = uses(data, keys)
    write_table(out / "map.jsonl", for_the_map(by_word))
    rng = random.Random(0)
    candidates = [(word, rows) for (word, _), rows in by_word.items() if word not in LEFT_OUT and is_ambiguous(rows)]
    rng.shuffle(candidates)
    chosen: dict[str, list[Row]] = {}
    for word, rows in candidates:
        if word not in chosen and len(chosen) < N_WORDS:
            chosen[word] = rng.sample(rows, min(MOST_USES, len(rows)))
    write_table(out / "table.jsonl", [row for rows in chosen.values() for row in rows])
    write_text(out / "words.txt", "".join(f"{word} 8\n" for word in sorted(chosen)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
